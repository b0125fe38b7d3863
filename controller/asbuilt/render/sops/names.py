"""Kustomize names a Secret after an unkeyed hash of its content, against which anyone who sees
the name could check a guess. Where that content was encrypted, the name gets a keyed one."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from asbuilt.core.hashing import PROCESS_KEY, keyed_digest
from asbuilt.core.objects import CONFIG_MAP, SECRET, Json
from asbuilt.render.draft import Draft, Probes, Rendering

_HASHED = re.compile(r"(.+-)[2456789bcdfghkmt]{10}")

_Stem = tuple[str, str, str]  # the kind, the namespace, and the name without its hash


def with_keyed_names(draft: Draft, key: bytes | None) -> Draft:
    """Without the stack's key, these names are known after apply."""
    unreached = {name for _, name in _hashed(draft.masked)}
    reached = {stem: name for stem, name in _hashed(draft.main) if name not in unreached}
    if not reached:
        return draft
    guessed = {name for _, name in _hashed(draft.guessed)}

    def keyed(rendering: Rendering | None, *, other: bool = False) -> Rendering | None:
        names = {}
        for stem, name in _hashed(rendering):
            if stem in reached:
                differs = other and (key is None or reached[stem] not in guessed)
                seed = [reached[stem], "other"] if differs else reached[stem]
                names[name] = stem[2] + keyed_digest(key or PROCESS_KEY, seed)[:10]
        if not (rendering and names):
            return rendering
        objects = (replace(raw, manifest=renamed(raw.manifest, names)) for raw in rendering.objects)
        return rendering._replace(objects=tuple(objects))

    return replace(
        draft,
        main=keyed(draft.main) or draft.main,
        repeated=keyed(draft.repeated),
        guessed=keyed(draft.guessed or (None if key else draft.main), other=True),
        masked=keyed(draft.masked),
        probes=Probes(*map(keyed, draft.probes)),
    )


def renamed(value: Json, names: Mapping[str, str]) -> Json:
    """A name that ends in a hash means the same wherever it stands."""
    if isinstance(value, dict):
        return {key: renamed(each, names) for key, each in value.items()}
    if isinstance(value, list):
        return [renamed(each, names) for each in value]
    for old, new in names.items() if isinstance(value, str) else ():
        if old in value:
            value = value.replace(old, new)
    return value


def is_hashed(name: object) -> bool:
    return bool(_HASHED.fullmatch(str(name)))


def _hashed(rendering: Rendering | None) -> Iterator[tuple[_Stem, str]]:
    for raw in rendering.objects if rendering else ():
        kind, metadata = raw.manifest["kind"], raw.manifest["metadata"]
        if kind in (CONFIG_MAP.name, SECRET.name) and (
            found := _HASHED.fullmatch(str(metadata.get("name")))
        ):
            yield (kind, str(metadata.get("namespace")), found[1]), found[0]
