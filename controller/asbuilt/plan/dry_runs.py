"""The dry runs behind a preview, and what to ask next when the server refuses one."""

import re
import secrets
from dataclasses import replace
from functools import reduce

import orjson

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import InputError
from asbuilt.core.live import live_digest, substance
from asbuilt.core.objects import Manifest, ObjectRef, version_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import defaults, ownership, refusals, services, three_way
from asbuilt.plan.objects import Preview

_TOKEN_VOLUME = re.compile(r"kube-api-access-\w{5}")


class MovedError(Exception):
    """The object changed between two of our requests."""


def applied(
    cluster: Cluster,
    body: Manifest,
    live: Manifest,
    manager: str = marks.MANAGER,
    base: Manifest | None = None,
) -> Preview:
    def merged_locally() -> Manifest:
        if manager == marks.MANAGER:
            return ownership.merged_locally(live, body)
        return three_way.patched(live, base, body)

    if services.stops_being_headless(live, body):
        return replacement(cluster, body, live, ["spec.clusterIP"])
    try:
        reply = cluster.apply(pinned(body, live, "uid"), dry_run=True, manager=manager)
    except ApiError as error:
        if error.code == 409:
            raise MovedError from error
        invalid = error.code == 422 and not refusals.by_admission(error)
        if invalid or refusals.names_retired_version(error):
            return _after_refusal(cluster, body, live, merged_locally(), error)
        raise
    merged = reply.body
    if leftovers := list(defaults.leftover_sources(merged, body)):  # not every kind refuses them
        candidate = reduce(fieldpath.drop, leftovers, merged_locally())
        return Preview(live, _try_update(cluster, candidate), candidate, take_over=True)
    if merged["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]:
        fresh = cluster.get(ObjectRef.of(live), version_of(live))
        if fresh is None or live_digest(fresh) != live_digest(live):
            raise MovedError
    return Preview(live, merged, warnings=reply.warnings)


def without(cluster: Cluster, body: Manifest, plain: Preview, pruned: Manifest) -> Preview:
    """`pruned` is the plain apply's result, less the fields that are taken over."""
    merged = plain.result
    pruned = defaults.with_inherited_labels(pruned, merged)
    if pruned == merged:
        return replace(plain, take_over=True)
    pruned = reduce(fieldpath.drop, services.made_up(plain.live, merged, body), pruned)
    try:
        result = _try_update(cluster, pruned)
    except ApiError as error:
        if error.code != 422:
            raise
        # Never replace an object only to be rid of what a predecessor left in it.
        fields = ", ".join(cause.field for cause in error.causes)
        kept = f"what another tool set in {fields} cannot be removed in place, and stays"
        return replace(plain, warnings=(*plain.warnings, kept))
    same = substance(result, without=frozenset()) == substance(merged, without=frozenset())
    return replace(plain, result=result, rewrite=None if same else pruned, take_over=True)


def _after_refusal(
    cluster: Cluster, body: Manifest, live: Manifest, candidate: Manifest, refusal: ApiError
) -> Preview:
    """A valid object can be refused for what else the live one holds, or for being immutable."""
    check_creation(cluster, body, live)

    def is_retired(entry: Manifest) -> bool:
        served = cluster.discovery.resource(ObjectRef.of(live).type, version_of(entry))
        return not served or str(refusal).endswith(entry["apiVersion"])  # discovery can lag

    owners = [
        entry | {"apiVersion": body["apiVersion"]} if is_retired(entry) else entry
        for entry in live["metadata"].get("managedFields") or ()
    ]
    candidate = fieldpath.put(candidate, ("metadata", "managedFields"), owners)
    return updated(cluster, body, live, candidate, refusal)


def updated(
    cluster: Cluster,
    body: Manifest,
    live: Manifest,
    candidate: Manifest,
    refusal: ApiError | None = None,
) -> Preview:
    """Asks for `candidate` whole, without the defaults that stand in its way."""
    candidate = reduce(fieldpath.drop, defaults.leftover_sources(candidate, body), candidate)
    while True:
        try:
            return Preview(live, _try_update(cluster, candidate), candidate, take_over=True)
        except ApiError as error:
            if immutable := refusals.immutable_fields(error):
                return replacement(cluster, body, live, immutable)
            lighter = _without_blamed(candidate, body, error)
            if lighter == candidate:
                if refusal is None:
                    raise
                raise refusal from error
            candidate = lighter


def replacement(cluster: Cluster, body: Manifest, live: Manifest, fields: list[str]) -> Preview:
    check_creation(cluster, body, live)
    cluster.delete(ObjectRef.of(live), dry_run=True)
    return Preview(live, _as_created(cluster, body, live), immutable=tuple(fields))


def _as_created(cluster: Cluster, body: Manifest, live: Manifest) -> Manifest:
    """The successor, which has nothing that others put into `live`. Asked under another name."""
    stand_in, held = f"x{secrets.token_hex(8)}", list(services.held(live, body))
    trial = fieldpath.put(reduce(fieldpath.drop, held, body), ("metadata", "name"), stand_in)
    try:
        made = cluster.create(trial, dry_run=True).body
    except ApiError:  # a quota, or a rule about names
        addresses = [("spec", name) for name in services.ALLOCATED]
        return ownership.merged_locally(reduce(fieldpath.drop, addresses, live), body)
    # What the server derives from a name or a UID, or draws at random, is no difference.
    text = orjson.dumps(made).decode().replace(stand_in, live["metadata"]["name"])
    text = text.replace(made["metadata"]["uid"], live["metadata"]["uid"])
    if token := _TOKEN_VOLUME.search(str(live.get("spec"))):
        text = _TOKEN_VOLUME.sub(token[0], text)
    result: Manifest = orjson.loads(text)
    for path in held:
        result = fieldpath.put(result, path, fieldpath.get(body, path))
    return result


def check_creation(cluster: Cluster, body: Manifest, live: Manifest) -> None:
    """Raises unless the only thing wrong with creating the object is that it exists."""
    try:
        cluster.create(reduce(fieldpath.drop, services.held(live, body), body), dry_run=True)
    except ApiError as error:
        counted_twice = error.code == 403 and "exceeded quota" in str(error)
        closing = error.code == 403 and "being terminated" in str(error)
        if error.reason != "AlreadyExists" and not counted_twice and not closing:
            raise


def _try_update(cluster: Cluster, manifest: Manifest) -> Manifest:
    try:
        result: Manifest = cluster.update(manifest, dry_run=True).body
    except ApiError as error:
        if error.code in (404, 409):
            raise MovedError from error
        raise
    return result


def _without_blamed(candidate: Manifest, body: Manifest, error: ApiError) -> Manifest:
    """Drop defaults that stand in the way, such as `rollingUpdate` beside `type: Recreate`."""
    for cause in error.causes:
        try:
            path = fieldpath.parse(cause.field)
        except InputError:
            continue
        if fieldpath.get(body, path) is fieldpath.MISSING and isinstance(path[-1], str):
            candidate = fieldpath.drop(candidate, path)
    return candidate


def only_if_absent(body: Manifest) -> Manifest:
    """No object has this version, so the server takes the apply only as a creation."""
    return pinned(body, {"metadata": {"resourceVersion": "1"}}, "resourceVersion")


def pinned(body: Manifest, live: Manifest, *fields: str) -> Manifest:
    """A body that the server takes only while these fields are as in `live`."""
    return body | {"metadata": body["metadata"] | {name: live["metadata"][name] for name in fields}}
