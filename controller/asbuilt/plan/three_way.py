"""The patch of `kubectl apply` and of Helm: what left Git goes, what others added stays. Pure."""

import orjson

from asbuilt.core.live import LAST_APPLIED
from asbuilt.core.objects import Json, Manifest, ObjectRef, annotations
from asbuilt.plan import ownership
from asbuilt.plan.ownership import FieldSet

# An exported object has these, and so can what kubectl has kept of it.
_IDENTITY = ("name", "namespace", "uid", "resourceVersion", "creationTimestamp", "managedFields")


def last_applied(live: Manifest) -> Manifest | None:
    try:
        found = orjson.loads(annotations(live)[LAST_APPLIED])
    except (KeyError, orjson.JSONDecodeError):
        return None
    return found if isinstance(found, dict) else None


def patched(live: Manifest, old: Manifest | None, new: Manifest) -> Manifest:
    """`managedFields` tells which lists are merged by key. Those of a custom resource never are."""
    shape = ownership.shape(live) if ObjectRef.of(live).built_in else {}
    # Every tool has marks of its own in these two maps, so neither is ever removed whole.
    new = new | {"metadata": {"labels": {}, "annotations": {}} | new["metadata"]}
    result: Manifest = _merged(live, old, new, shape)
    metadata = {key: value for key, value in result["metadata"].items() if value != {}}
    names = {key: live["metadata"][key] for key in _IDENTITY if key in live["metadata"]}
    return result | {"metadata": metadata | names}


def _merged(live: Json, old: Json, new: Json, shape: FieldSet) -> Json:
    if isinstance(live, dict) and isinstance(new, dict):
        was = old if isinstance(old, dict) else {}
        kept = {key: value for key, value in live.items() if key in new or key not in was}
        return kept | {
            key: _merged(live.get(key), was.get(key), value, shape.get(f"f:{key}", {}))
            for key, value in new.items()
        }
    if isinstance(live, list) and isinstance(new, list) and shape.keys() - {"."}:
        return _merged_items(live, old if isinstance(old, list) else [], new, shape)
    return new


def _merged_items(live: list[Json], old: list[Json], new: list[Json], shape: FieldSet) -> Json:
    """In Git's order. What others added stays ahead of the items that it was ahead of."""
    keys = [ownership.node_key(shape, item) for item in live]
    place = {key: at for at, key in enumerate(keys) if key}
    was = {key: item for item in old if (key := ownership.node_key(shape, item))}
    wanted = [(ownership.node_key(shape, item) or "", item) for item in new]
    known = was.keys() | {key for key, _ in wanted}
    added = [at for at, key in enumerate(keys) if key not in known and live[at] not in new]
    result = []
    for key, item in wanted:
        while added and added[0] < place.get(key, 0):
            result.append(live[added.pop(0)])
        there = key in place
        result.append(_merged(live[place[key]], was.get(key), item, shape[key]) if there else item)
    return result + [live[at] for at in added]
