"""Who owns which field, and what is left once asbuilt takes over from another tool.

A server-side apply removes only fields that we own. What kubectl, Helm, Argo CD or Flux wrote
would stay for ever, so asbuilt treats their fields as its own. A dry run cannot show that, and
these functions work it out from `managedFields`, where a field set is a tree of `f:name`,
`k:{key}` and `v:value` nodes.
"""

import re
from collections.abc import Iterable

import orjson

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import InputError
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.live import LAST_APPLIED
from asbuilt.core.objects import Json, Manifest, annotations, dig

FieldSet = dict[str, "FieldSet"]

_PREDECESSORS = re.compile(
    r"kubectl.*|helm|helm-controller|kustomize-controller|argocd-(application-)?controller"
    r"|before-first-apply"
)
# Helm writes under the name of the program that calls it, which often ends in a version.
_CALLS_HELM = re.compile(r"[Hh]elm|terraform-provider-helm")
_VERSION = re.compile(r"[-_.]?v?[0-9].*|\.exe$")
_RELEASE = "meta.helm.sh/release-name"
# Never taken over, whoever wrote them. Matched against paths such as `spec/replicas`.
_LEFT_ALONE = re.compile(
    "|".join((
        r"status|metadata/(finalizers|ownerReferences)",
        r"spec/(replicas|volumeName|claimRef|finalizers)",
        r"spec/template/metadata/annotations/kubectl\.kubernetes\.io/restartedAt",
        r"metadata/annotations/((deployment|pv|volume|volume\.beta)\.kubernetes\.io/|deprecated\.).*",
        # Another tool's marks stay until someone detaches it, so that the warning stays too.
        r"metadata/(annotations|labels)/(meta\.helm\.sh|argocd\.argoproj\.io|\w+\.toolkit\.fluxcd\.io)/.*",
        # To remove one of these as drift would clear the way for a delete.
        r"metadata/annotations/(asbuilt\.dev/prune|helm\.sh/resource-policy)",
        r"metadata/labels/app\.kubernetes\.io/(managed-by|instance)",
    ))
)  # fmt: skip
_LEFT_ALONE_DEPTH = 5
_LAST_APPLIED = ("metadata", "annotations", LAST_APPLIED)
# Elsewhere, what nobody owns is a default, and goes with the field that it lies in.
_OPEN_MAPS = frozenset({"annotations", "binaryData", "data", "labels", "metadata", "spec"})
_SHARED_MAPS: FieldSet = {"f:metadata": {"f:annotations": {}, "f:labels": {}}}


def is_predecessor(manager: str, live: Manifest | None = None) -> bool:
    """On an object of a Helm release, so is any version of the program that marked it as one."""
    if _PREDECESSORS.fullmatch(manager):
        return True
    if live is None or _RELEASE not in annotations(live) or manager == marks.MANAGER:
        return False
    program = _VERSION.sub("", manager)
    return bool(_CALLS_HELM.fullmatch(program)) or any(
        _VERSION.sub("", entry.get("manager", "")) == program
        and f"f:{_RELEASE}" in (dig(entry["fieldsV1"], "f:metadata", "f:annotations") or ())
        for entry in _entries(live)
    )


def takeover_due(live: Manifest) -> bool:
    return any(_split(entry, live)[0] for entry in _entries(live))


def after_takeover(live: Manifest) -> list[Manifest]:
    """`managedFields` without the claims that asbuilt takes over."""
    entries = (entry | {"fieldsV1": _split(entry, live)[1]} for entry in _entries(live))
    return [entry for entry in entries if entry["fieldsV1"]]


def without_leftovers(applied: Manifest) -> Manifest:
    """The result of our apply, less the fields that only a predecessor asked for."""
    parts = [_split(_less_defaults(entry, applied), applied) for entry in _entries(applied)]
    result: Manifest = _prune(applied, _union(p[0] for p in parts), _union(p[1] for p in parts))
    return result


def shape(live: Manifest) -> FieldSet:
    """All that anyone owns, which shows how each list is keyed."""
    return _union(entry["fieldsV1"] for entry in _entries(live))


def as_if_owned(applied: Manifest, manager: str, earlier: Manifest) -> Manifest:
    """The result of this manager's first apply, had it applied `earlier` before."""
    own = (e for e in _entries(applied) if (e.get("manager"), e["operation"]) == (manager, "Apply"))
    kept = _union([_SHARED_MAPS, *(entry["fieldsV1"] for entry in own)])
    result: Manifest = _prune(applied, _field_set(earlier, shape(applied)), kept)
    return result


def without_kubectl(applied: Manifest) -> Manifest:
    """The result of Flux's apply, which makes all that kubectl has written its own."""
    taken: list[FieldSet] = []
    kept: list[FieldSet] = []
    for entry in _entries(applied):
        side = taken if _by_kubectl(entry) else kept
        side.append(_less_defaults(entry, applied)["fieldsV1"])
    result: Manifest = _prune(applied, _union(taken), _union(kept))
    return result


def merged_locally(live: Manifest, body: Manifest) -> Manifest:
    """What a takeover and an apply would make of `live`, before the server adds defaults."""
    parts = [
        (entry["fieldsV1"], {}) if _is_ours(entry) else _split(entry, live)
        for entry in _entries(live)
    ]
    return _applied(live, body, parts)


def applied_locally(live: Manifest, body: Manifest, manager: str, *, kubectl_too: bool) -> Manifest:
    """Likewise for another tool's apply. With `kubectl_too`, it takes over as Flux does."""
    parts: list[tuple[FieldSet, FieldSet]] = [({}, _SHARED_MAPS)]
    for entry in _entries(live):
        own = (entry.get("manager"), entry["operation"]) == (manager, "Apply")
        fields = _less_defaults(entry, live)["fieldsV1"]
        parts.append((fields, {}) if own or (kubectl_too and _by_kubectl(entry)) else ({}, fields))
    return _applied(live, body, parts)


def _by_kubectl(entry: Manifest) -> bool:
    named = entry.get("manager", "").startswith(("kubectl", "before-first-apply"))
    return named and not entry.get("subresource")


def _applied(live: Manifest, body: Manifest, parts: list[tuple[FieldSet, FieldSet]]) -> Manifest:
    """`parts` has, for each manager, the fields that it gives up and those that it keeps."""
    known = shape(live)
    kept = _union([_field_set(body, known), *(part[1] for part in parts)])
    result: Manifest = _merge(_prune(live, _union(part[0] for part in parts), kept), body, known)
    return result


def manager_of(live: Manifest, path: FieldPath) -> str:
    """Whoever last set the field at `path`, or something in it; another manager before us."""
    ours = False
    for entry in sorted(_entries(live), key=lambda entry: entry.get("time", ""), reverse=True):
        node = _descend(entry["fieldsV1"], live, path)
        if node is not None and entry.get("manager") != marks.MANAGER:
            return str(entry.get("manager", "unknown"))
        ours = ours or node == {}
    return marks.MANAGER if ours else ""


def _entries(live: Manifest) -> list[Manifest]:
    return [entry for entry in live["metadata"].get("managedFields") or () if entry.get("fieldsV1")]


def _is_ours(entry: Manifest) -> bool:
    return entry.get("manager") == marks.MANAGER and entry["operation"] == "Apply"


def _less_defaults(entry: Manifest, live: Manifest) -> Manifest:
    """A client-side apply also owns defaults, and the server might not choose the same again."""
    client_side = entry.get("manager", "").startswith(("kubectl-client-side-apply", "argocd-"))
    if not client_side or entry["operation"] != "Update":
        return entry
    try:
        asked = fieldpath.put(orjson.loads(annotations(live)[LAST_APPLIED]), _LAST_APPLIED, "")
        if asked.get("stringData"):
            asked["data"] = (asked.get("data") or {}) | asked["stringData"]
    except (KeyError, TypeError, ValueError, InputError):
        return entry
    return entry | {"fieldsV1": _field_set(asked, entry["fieldsV1"])}


def _split(entry: Manifest, live: Manifest) -> tuple[FieldSet, FieldSet]:
    """An entry's fields: those that we take over, and those that stay its own."""
    manager, fields = entry.get("manager", ""), entry["fieldsV1"]
    own_rewrite = manager == marks.MANAGER and not _is_ours(entry)
    if entry.get("subresource") or not (own_rewrite or is_predecessor(manager, live)):
        return {}, fields
    # `kubectl rollout pause` is an operator's brake, which no apply should release.
    spared = "spec/paused" if manager == "kubectl-rollout" else ""
    if not own_rewrite:
        return _divide(fields, (), spared)
    # The controller puts its finalizer on a Stack under the same name, and a parent must leave it.
    metadata = dict(fields.get("f:metadata", {}))
    if (finalizers := metadata.pop("f:finalizers", None)) is None:
        return fields, {}
    rest = {key: below for key, below in fields.items() if key != "f:metadata"}
    rest |= {"f:metadata": metadata} if metadata else {}
    return rest, {"f:metadata": {"f:finalizers": finalizers}}


def _divide(fields: FieldSet, path: tuple[str, ...], spared: str) -> tuple[FieldSet, FieldSet]:
    taken: FieldSet = {}
    left: FieldSet = {}
    for key, below in fields.items():
        here = (*path, key[2:])
        if "/".join(here) == spared or _LEFT_ALONE.fullmatch("/".join(here)):
            left[key] = below
        elif below and key.startswith("f:") and len(here) < _LEFT_ALONE_DEPTH:
            for side, part in zip((taken, left), _divide(below, here, spared), strict=True):
                if part:
                    side[key] = part
        else:
            taken[key] = below
    return taken, left


def _union(sets: Iterable[FieldSet]) -> FieldSet:
    result: FieldSet = {}
    for fields in sets:
        for key, below in fields.items():
            result[key] = _union((result[key], below)) if key in result else below
    return result


def node_key(fields: FieldSet, item: Json) -> str | None:
    """The node of `fields` that stands for this list item."""
    for key in fields:
        if key.startswith("v:") and orjson.loads(key[2:]) == item:
            return key
        if key.startswith("k:") and _has_key(item, orjson.loads(key[2:])):
            return key
    return None


def _has_key(item: Json, key: Manifest) -> bool:
    defaults = {"protocol": "TCP"}
    return isinstance(item, dict) and all(
        item.get(name, defaults.get(name)) == value for name, value in key.items()
    )


def _prune(value: Json, taken: FieldSet, kept: FieldSet) -> Json:
    if not taken or not isinstance(value, dict | list):
        return value
    if isinstance(value, dict):
        pairs = [(name, f"f:{name}", each) for name, each in value.items()]
    else:
        pairs = [("", node_key(taken, each) or "", each) for each in value]
    remaining = []
    for name, key, each in pairs:
        if key not in taken:
            remaining.append((name, each))
        elif key in kept or (taken[key] and name in _OPEN_MAPS):
            rest = _prune(each, taken[key], kept.get(key, {}))
            if rest or key in kept:
                remaining.append((name, rest))
    return dict(remaining) if isinstance(value, dict) else [each for _, each in remaining]


def _field_set(value: Json, shape: FieldSet) -> FieldSet:
    if isinstance(value, dict):
        pairs = [(f"f:{name}", each) for name, each in value.items()]
    elif isinstance(value, list):
        pairs = [(node_key(shape, each) or "", each) for each in value]
    else:
        return {}
    return {key: _field_set(each, shape[key]) for key, each in pairs if key in shape}


def _merge(live: Json, body: Json, shape: FieldSet | None) -> Json:
    atomic = shape == {} and body
    if isinstance(live, dict) and isinstance(body, dict) and not atomic:
        below = shape or {}
        return live | {k: _merge(live.get(k), v, below.get(f"f:{k}")) for k, v in body.items()}
    if isinstance(live, list) and isinstance(body, list) and shape and shape.keys() != {"."}:
        old = {node_key(shape, item) or f"?{at}": item for at, item in enumerate(live)}
        keys = [node_key(shape, item) or "" for item in body]
        new = [_merge(old.get(k), item, shape.get(k)) for k, item in zip(keys, body, strict=True)]
        return new + [item for key, item in old.items() if key not in keys]
    return body


def _descend(fields: FieldSet, value: Json, path: FieldPath) -> FieldSet | None:
    for segment in path:
        value = fieldpath.get(value, (segment,))
        if value is fieldpath.MISSING:
            return None
        if not fields:  # an atomic value is owned with all that is in it
            continue
        key = f"f:{segment}" if isinstance(segment, str) else node_key(fields, value)
        if key is None or key not in fields:
            return None
        fields = fields[key]
    return fields
