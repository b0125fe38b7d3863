"""A Secret that a deployer takes values from."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from asbuilt.blueprint.expressions import Reference
from asbuilt.core.hashing import PROCESS_KEY, keyed_digest
from asbuilt.core.objects import Json, ObjectRef
from asbuilt.render import placeholders
from asbuilt.render.draft import Variant


@dataclass(frozen=True, slots=True)
class SecretValues:
    ref: ObjectRef
    known: Mapping[str, str] = field(repr=False)
    # For each key whose value cannot be read, the text with placeholders that stands for it.
    encrypted: Mapping[str, str] = field(default_factory=dict, repr=False)
    veiled: bool = False  # for a pull request, whose render sees no value

    @property
    def identity(self) -> Json:
        """For `Recipe.inputs`."""
        return keyed_digest(PROCESS_KEY, [dict(self.known), dict(self.encrypted)])

    @property
    def sensitive(self) -> frozenset[str]:
        """For `Draft.secrets`."""
        return frozenset(filter(None, self.known.values()))

    @property
    def guessed(self) -> bool:
        """Whether placeholders stand in, so that the draft needs a `guessed` rendering."""
        return bool(self.encrypted) or self.veiled

    def texts(self, variant: Variant) -> dict[str, str]:
        """Every key, with its value or with what stands in for it in this rendering."""
        stand_ins = {
            key: placeholders.unknown(Reference("", f"{self.ref} {key} {text}"), variant)
            for key, text in self.encrypted.items()
        }
        return stand_ins | {key: self.shown(key, text, variant) for key, text in self.known.items()}

    def shown(self, key: str, value: Json, variant: Variant) -> Json:
        """`value`, parsed from `known[key]`, as this rendering may see it. Its shape is kept."""
        if variant is Variant.MASKED or (self.veiled and variant is not Variant.REAL):
            seed = keyed_digest(PROCESS_KEY, [self.ref, key, self.known[key]])
            return placeholders.veil(value, seed, variant)
        return value
