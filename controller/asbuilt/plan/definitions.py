"""Checks custom resources against the schema that the same plan gives their CRD.

The server judges an object only by the CRD that it has. But it also judges a schema's default,
CEL rules included. So each object is sent as the default of a CRD, in a dry run.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from asbuilt.core import fieldpath, parallel
from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import CRD, Json, Manifest, ObjectRef, dig, version_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan import refusals
from asbuilt.plan.model import Action
from asbuilt.plan.objects import Step
from asbuilt.plan.pods import maps
from asbuilt.plan.schemas import defined_kind

_MOST = 50  # objects for each CRD; each costs a request as large as the schema
_IN_DEFAULT = re.compile(r"openAPIV3Schema\.default\.?(.*)")
_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def check(
    cluster: Cluster, steps: Mapping[ObjectRef, Step], secrets: Sequence[str]
) -> Iterator[Problem | Notice]:
    written = (Action.CREATE, Action.UPDATE)
    crds = [step for step in steps.values() if step.ref.type == CRD and step.action in written]
    for findings in parallel.each(lambda crd: list(_one(cluster, crd, steps, secrets)), crds):
        yield from findings


def _one(
    cluster: Cluster, crd: Step, steps: Mapping[ObjectRef, Step], secrets: Sequence[str]
) -> Iterator[Problem | Notice]:
    before, after = _schemas(crd.live), _schemas(crd.preview.result)
    if before == after:
        return
    kind = defined_kind(crd.preview.result)
    ours = {ref: step for ref, step in steps.items() if ref.type == kind}
    objects = {}
    for ref, step in ours.items():
        version = version_of(step.item.manifest)
        if version in before and version not in after:
            message = f"{ref} is written as {version}, which {crd.ref} stops serving"
            yield Problem(f"{message}; move it to another version", step.item.origin)
        elif version in after and not (step.error or step.item.unknown):
            objects[ref] = step.preview.result
    if (others := _others(cluster, crd, [v for v in before if v in after])) is None:
        message = f"the objects of {crd.ref} cannot be listed, so only the stack's are checked"
        yield Notice("schema-unchecked", f"{message} against its new schema")
    objects |= {ref: each for ref, each in (others or {}).items() if ref not in ours}
    due = [(r, o) for r, o in objects.items() if before.get(version_of(o)) != after[version_of(o)]]
    judge = partial(_faults, cluster, crd.preview.result, after)
    verdicts = parallel.each(judge, [manifest for _, manifest in due[:_MOST]])
    for (ref, _), faults in zip(due, verdicts, strict=False):
        if faults:
            yield _finding(crd, ref, ours.get(ref), faults, secrets)
    if unchecked := len(due[_MOST:]) + verdicts.count(None):
        message = f"{unchecked} of the objects of {crd.ref} are not checked against its new schema"
        yield Notice("schema-unchecked", message)


def _finding(
    crd: Step, ref: ObjectRef, step: Step | None, faults: Mapping[str, str], secrets: Sequence[str]
) -> Problem | Notice:
    """The server lets a stored value be for as long as it does not change.

    With a new CRD there may come a webhook that mends its objects, so that is no error either.
    """
    # A rule's own message can quote a value, which only the stack's objects may show.
    shown = step and not step.item.sensitive
    said = (f"{path or 'it'}: {why}" if shown else path or "a rule" for path, why in faults.items())
    message = f"{ref} does not fit the new schema of {crd.ref}: {'; '.join(said)}"
    message = refusals.scrub(message, secrets)
    if step and step.change and crd.live:
        written = [each.path for each in step.change.fields]
        moved = any(w.startswith(p) or p.startswith(w) for p in faults for w in written)
        if moved or step.action in (Action.CREATE, Action.REPLACE):
            return Problem(message, step.item.origin)
    return Notice("schema-mismatch", f"{message}. Writing it can fail, and unknown fields are lost")


def _others(cluster: Cluster, crd: Step, served: list[str]) -> dict[ObjectRef, Manifest] | None:
    """`served` are the versions that it has both before and after."""
    if not (crd.live and served):
        return {}
    try:
        found = cluster.items(defined_kind(crd.live), version=served[-1])
        return {ObjectRef.of(each): each for each in found}
    except (ApiError, UnknownKindError):  # no right to list them, or their converter is down
        return None


def _faults(
    cluster: Cluster, crd: Manifest, schemas: Mapping[str, Json], manifest: Manifest
) -> dict[str, str] | None:
    """What is wrong, by field. None if the server cannot be asked."""
    version = version_of(manifest)
    schema = schemas[version]
    faults: dict[str, str] = {}
    content = {key: value for key, value in manifest.items() if key not in _NOT_CONTENT}
    default = _as_stored(content, schema, (), faults)
    default |= {key: manifest[key] for key in ("apiVersion", "kind")}
    default["metadata"] = {"name": manifest["metadata"]["name"]}
    only = {"name": version, "served": True, "storage": True}
    only["schema"] = {"openAPIV3Schema": schema | {"default": default}}
    spec = {key: crd["spec"][key] for key in ("group", "names", "scope")} | {"versions": [only]}
    metadata = {key: crd["metadata"].get(key) for key in ("name", "annotations")}
    trial = {"apiVersion": crd["apiVersion"], "kind": CRD.name, "metadata": metadata, "spec": spec}
    try:
        cluster.create(trial, dry_run=True)
    except ApiError as error:
        causes = [(_IN_DEFAULT.search(each.field), each.message) for each in error.causes]
        if error.reason != "AlreadyExists" and not any(found for found, _ in causes):
            return faults or None
        faults |= {found[1]: _reason(message) for found, message in causes if found}
    return faults


def _reason(message: str) -> str:
    """Without the value that the server quotes."""
    _, found, rule = message.rpartition(" in body ")
    return rule.partition(": ")[0] if found else message.rpartition(": ")[2]


def _as_stored(
    value: Json, schema: Json, path: fieldpath.FieldPath, faults: dict[str, str]
) -> Json:
    """With the schema's defaults, and without the fields that it lacks, which are faults."""
    if isinstance(value, list) and dig(schema, "items"):
        return [_as_stored(v, schema["items"], (*path, at), faults) for at, v in enumerate(value)]
    if not isinstance(value, dict) or dig(schema, "type") != "object":
        return value
    known, rest = schema.get("properties") or {}, schema.get("additionalProperties")
    defaults = {key: each["default"] for key, each in known.items() if "default" in each}
    result = {}
    for key, each in (defaults | value).items():
        embedded = schema.get("x-kubernetes-embedded-resource") and key in _NOT_CONTENT[:3]
        if not embedded and (key in known or rest):
            below = known.get(key, rest)
            if each is not None or dig(below, "nullable"):
                result[key] = _as_stored(each, below, (*path, key), faults)
        elif embedded or schema.get("x-kubernetes-preserve-unknown-fields"):
            result[key] = each
        else:
            faults[fieldpath.show((*path, key))] = "the schema has no such field"
    return result


def _schemas(crd: Manifest | None) -> dict[str, Json]:
    """By served version, and without descriptions, which are most of a schema's size."""
    return {
        each["name"]: _without_prose(dig(each, "schema", "openAPIV3Schema") or {})
        for each in maps(dig(crd, "spec"), "versions")
        if each.get("served")
    }


def _without_prose(schema: Json) -> Json:
    if not isinstance(schema, dict):
        return schema
    result = {key: value for key, value in schema.items() if key != "description"}
    if isinstance(properties := result.get("properties"), dict):
        result["properties"] = {key: _without_prose(each) for key, each in properties.items()}
    for key in result.keys() & {"items", "additionalProperties"}:
        result[key] = _without_prose(result[key])
    return result
