"""Steering a Stack from outside: the command line asks in its spec, and reads its status."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.api.stack import APPROVE, APPROVED_BY, RETRY, SYNC
from asbuilt.client.identity import user_name
from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.core.objects import STACK, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.watch import Watch
from asbuilt.record import store
from asbuilt.record.model import Cause, Release, is_commit

Steered = TypeVar("Steered", StackResource, SetResource)
_MANAGER = "asbuilt-steer"


class StackGoneError(InputError):
    """The Stack was deleted while a command waited for it."""


def find(cluster: Cluster, name: str | None, namespace: str | None) -> StackResource:
    """The Stack of this name; else the one named like this folder, or the only one."""
    namespace = namespace or cluster.default_namespace
    if not cluster.discovery.resource(STACK):
        raise InputError("the cluster has no Stacks to steer; create one with `asbuilt track`")
    stacks = {each["metadata"]["name"]: each for each in cluster.items(STACK, namespace)}
    if name is None:
        name = next(iter(stacks)) if len(stacks) == 1 else None
        name = Path.cwd().name if Path.cwd().name in stacks else name
    if name in stacks:
        return StackResource.of(stacks[name])
    if not stacks:
        raise InputError(f"there is no Stack in namespace {namespace}; pick another with -n")
    problem = f"there is no Stack {name!r} in" if name else "say which Stack of"
    raise InputError(f"{problem} namespace {namespace}; --stack takes {', '.join(stacks)}")


def select(cluster: Cluster, namespace: str, labels: str) -> list[StackResource]:
    """The Stacks with these labels, if there are any. No namespace means all."""
    served = cluster.discovery.resource(STACK)
    found = list(
        map(StackResource.of, cluster.items(STACK, namespace, labels=labels) if served else ())
    )
    if not found:
        where = f"namespace {namespace}" if namespace else "the cluster"
        raise InputError(f"{where} has no Stack" + f" with the labels {labels}" * bool(labels))
    return found


def change(cluster: Cluster, stack: Steered, patch: Manifest) -> Steered:
    return stack.of(cluster.patch(stack.ref, patch, manager=_MANAGER).body)


def annotate(cluster: Cluster, stack: StackResource, key: str, value: str) -> StackResource:
    return change(cluster, stack, {"metadata": {"annotations": {key: value}}})


def approve(cluster: Cluster, stack: Steered, digest: str) -> Steered:
    # One patch, so that an approval never stands beside the name of an earlier approver.
    marks = {APPROVE: digest, APPROVED_BY: user_name(cluster)}
    return change(cluster, stack, {"metadata": {"uid": stack.uid, "annotations": marks}})


def is_held(stack: StackResource) -> bool:
    return stack.condition("Ready").get("reason") == "Held"


def defers_deletes(stack: StackResource) -> bool:
    return stack.condition("DeletesDeferred").get("status") == "True"


def awaiting_approval(stack: StackResource) -> Manifest | None:
    """The plan that an approval lets through: held, delayed, unreviewed or deferring deletes."""
    stopped = stack.condition("Ready").get("reason") in ("ForgeUnavailable", "WindowClosed")
    waits = is_held(stack) or stopped or (defers_deletes(stack) and not is_applying(stack))
    return stack.status.get("pending") if waits else None


def refresh(cluster: Cluster, stack: StackResource, timeout: float) -> StackResource:
    """Have the controller fetch and plan afresh. Gives the Stack once it has, or is applying."""
    token = secrets.token_hex(6)
    annotate(cluster, stack, SYNC, token)

    def answered(now: StackResource) -> bool:
        return now.status.get("lastSync") == token or is_applying(now)

    return wait(cluster, stack, answered, timeout)


def retry(cluster: Cluster, stack: StackResource, timeout: float) -> StackResource:
    """Ends an automatic rollback. Gives the Stack once the controller has planned the head."""
    return refresh(cluster, annotate(cluster, stack, RETRY, secrets.token_hex(6)), timeout)


def is_applying(stack: StackResource) -> bool:
    return stack.condition("Ready").get("reason") in ("Applying", "Healing", "RollingBack")


def wait(
    cluster: Cluster, stack: Steered, reached: Callable[[Steered], bool], timeout: float
) -> Steered:
    found: list[Steered | None] = []
    done = threading.Event()

    def on_change(_ref: ObjectRef, _old: Steered | None, new: Steered | None) -> None:
        if new is None or reached(new):
            found.append(new)
            done.set()

    namespace, name = stack.id
    only = f"metadata.name={name}"
    watch = Watch(
        cluster, stack.ref.type, stack.of, namespace=namespace, fields=only, on_change=on_change
    )
    deadline = time.monotonic() + timeout
    watch.start()
    try:
        # A Stack that went before the watch began causes no event.
        if watch.synced.wait(timeout) and cluster.get(stack.ref) is None:
            on_change(stack.ref, stack, None)
        if not done.wait(deadline - time.monotonic()):
            raise watch.error or TemporaryError(
                f"no controller has answered for {stack.ref} in {timeout:g} s; the request "
                "stands, so check that `asbuilt run` is running, for its shard"
            )
    finally:
        watch.stop()
    if found[0] is None:
        raise StackGoneError(f"{stack.ref} has been deleted")
    return found[0]


def earlier_revision(cluster: Cluster, stack: StackResource) -> str:
    """The last that was applied in full before the one that the stack is at, or is failing at."""
    record = store.load(cluster, stack.id)
    history = _changes(record.history) if record else []
    # An apply that still runs has no line in the history yet.
    if history and stack.condition("Ready").get("reason") != "Applying":
        # After a rollback, "before" counts from when that revision was first applied.
        history = history[: [each.revision for each in history].index(history[-1].revision)]
    if earlier := [each for each in history if each.outcome == "applied"]:
        return earlier[-1].revision
    raise InputError(f"{stack.id} has no earlier revision in its history; name a commit")


def _changes(history: Iterable[Release]) -> list[Release]:
    """The applies of commits. A Stack moves along with commits that leave it alone, so a repair,
    or the rollback of a failure, names a newer commit for the same content."""
    found: list[Release] = []
    for each in history:
        cause = each.details.by.cause if each.details else ""
        good = next((one for one in reversed(found) if one.outcome == "applied"), None)
        same_commit = cause in (Cause.REPAIR, Cause.FOLLOW_UP, Cause.SETTINGS)
        if good and same_commit and found[-1] is good:
            continue
        is_new = all(one.revision != each.revision for one in found)
        if good and (same_commit or cause == Cause.ROLLBACK) and is_new and found[-1] is not good:
            found.append(replace(each, revision=good.revision))
        elif is_commit(each.revision):
            found.append(each)
    return found
