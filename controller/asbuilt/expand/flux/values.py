"""A HelmRelease's values, put together as helm-controller does."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, field

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import load_all
from asbuilt.expand.flux import specs
from asbuilt.expand.flux.entries import Entries
from asbuilt.render.draft import Variant
from asbuilt.render.helm.assignments import put, set_value, steps_of
from asbuilt.render.placeholders import texts_of, veil


@dataclass(frozen=True, slots=True)
class Layer:
    """One entry of `valuesFrom` that is there."""

    source: specs.ValuesSource
    entries: Entries = field(repr=False)
    origin: Origin

    def __str__(self) -> str:
        return f"the key {self.source.values_key} of {self.entries.ref}"

    @property
    def sensitive(self) -> frozenset[str]:
        """A message may quote one value of a document, as well as the whole."""
        secret = self.entries.secret
        readable = secret and self.source.values_key in secret.known
        return self.entries.sensitive.union(texts_of(self.value(Variant.REAL)) if readable else ())

    @property
    def is_opaque(self) -> bool:
        """Whether it is an encrypted document of which not even the keys can be seen."""
        secret, key = self.entries.secret, self.source.values_key
        if not secret or key not in secret.encrypted or self.source.target_path:
            return False
        return _outline(secret.encrypted[key]) is None

    def value(self, variant: Variant) -> Json:
        source, key, secret = self.source, self.source.values_key, self.entries.secret
        if secret and key in secret.encrypted:
            if source.target_path:
                return secret.texts(variant)[key]
            if (outline := _outline(secret.encrypted[key])) is None:
                return {str(self): secret.texts(variant)[key]}  # only to be compared
            if variant in (Variant.MAIN, Variant.REAL):
                return outline
            return veil(outline, key, Variant.MASKED)
        text = secret.known[key] if secret else self.entries.texts(variant)[key]
        try:
            if source.target_path:
                value = text if source.literal else set_value(text)
            else:
                value = values_of(text.encode(), key)
        except InputError as error:
            why = "it is no YAML map" if secret and not source.target_path else error
            raise InputError(Problem(f"cannot read {self}: {why}", self.origin)) from None
        return secret.shown(key, value, variant) if secret else value


def composed(layers: Sequence[Layer], inline: Json, variant: Variant) -> Json:
    """Flux merges the inline values before each `targetPath`, and again at the end. They share
    their maps with the result, so a path that lies in such a map wins, and any other loses."""
    result: dict[str, Json] = {}
    inline = copy.deepcopy(inline)
    for layer in layers:
        if path := layer.source.target_path:
            result = merged(result, inline)
            if not (steps := steps_of(path)):
                raise InputError(Problem(f"cannot read the targetPath {path!r}", layer.origin))
            put(result, steps, layer.value(variant))
        else:
            result = merged(result, copy.deepcopy(layer.value(variant)))
    return merged(result, inline)


def merged(under: dict[str, Json], over: dict[str, Json]) -> dict[str, Json]:
    result = dict(under)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


def values_of(data: bytes, file: str) -> dict[str, Json]:
    """Helm reads the first document only."""
    for document in load_all(data, file):
        if not isinstance(document.value, dict):
            raise InputError(Problem("Helm's values are a map of keys", document.origin))
        return document.value
    return {}


def _outline(text: str) -> Json:
    """SOPS leaves the keys of a YAML file readable. Its values are placeholders by now."""
    try:
        return values_of(text.encode(), "")
    except InputError:
        return None
