"""Stand-ins for values that are not known yet, or that a render may not see.

Rendering with two sets of them shows which fields they reach. Each is valid as base64 and as a
name, and the sets differ from the first character on.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from asbuilt.blueprint.expressions import Filling, Reference
from asbuilt.blueprint.values import plain, text_of
from asbuilt.core.hashing import PROCESS_KEY, digest, keyed_digest
from asbuilt.core.objects import Json
from asbuilt.render.desired import OutputKey, Outputs
from asbuilt.render.draft import Variant

if TYPE_CHECKING:
    from asbuilt.blueprint.reader import CheckedBlueprint


@dataclass(frozen=True, slots=True)
class Values:
    blueprint: "CheckedBlueprint"
    outputs: Outputs = field(repr=False)
    key: bytes | None = field(repr=False)
    veiled: bool

    def is_known(self, reference: Reference) -> bool:
        return not reference.component or OutputKey(*reference) in self.outputs

    def filling(self, variant: Variant, reference: Reference) -> Filling:
        sensitive = self.blueprint.is_sensitive(reference)
        if not self.is_known(reference):
            placeholder = unknown(reference, variant)
            return Filling(placeholder, True, placeholder if sensitive else None)
        value = self._real(reference)
        if not sensitive:
            return Filling(value)
        # With the name in it, a pull request cannot compare a secret with guesses of its own.
        named = [str(reference), plain(value), text_of(value)]
        fingerprint = keyed_digest(self.key, named) if self.key else unknown(reference, variant)
        if not self.key and self._is_encrypted(reference):
            fingerprint = unknown(Reference("", keyed_digest(PROCESS_KEY, named)), variant)
        if variant is Variant.MASKED or (self.veiled and variant is not Variant.REAL):
            value = veil(value, fingerprint, variant)
        return Filling(value, fingerprint=fingerprint)

    def secrets(self, references: tuple[Reference, ...]) -> frozenset[str]:
        return frozenset(
            text
            for reference in references
            if self.blueprint.is_sensitive(reference) and self.is_known(reference)
            if not (self.veiled and self._is_encrypted(reference))  # only a stand-in
            for text in texts_of(self._real(reference))
        )

    def _is_encrypted(self, reference: Reference) -> bool:
        return not reference.component and self.blueprint.inputs[reference.name].encrypted

    def _real(self, reference: Reference) -> Json:
        if reference.component:
            return self.outputs[OutputKey(*reference)]
        return self.blueprint.inputs[reference.name].value


def unknown(reference: Reference, variant: Variant) -> str:
    seed = digest(str(reference))
    if variant is Variant.DIGITS:
        return str(10**7 + int(seed, 16) % 10**7)
    return f"pending{seed[:21]}" if variant is Variant.LETTERS else f"unknown{seed[:17]}"


def veil(value: Json, seed: str, variant: Variant) -> Json:
    """Keeps the value's shape and whether it is empty, on which charts decide."""
    if isinstance(value, dict):
        return {key: veil(item, digest([seed, key]), variant) for key, item in value.items()}
    if isinstance(value, list):
        return [veil(item, digest([seed, index]), variant) for index, item in enumerate(value)]
    value, seed = plain(value), digest(seed)
    other = variant is not Variant.MAIN
    if value is None or value == "":
        return value
    if isinstance(value, bool):
        return not value if variant is Variant.MASKED else other
    if isinstance(value, str):
        return f"masked{seed[-22:]}" if other else f"veiled{seed[:18]}"
    return 10_000 * (1 + other) + int(seed, 16) % 10_000


def texts_of(value: Json) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_of(item)
    elif not isinstance(plain(value), bool) and (text := text_of(value)):
        yield text
