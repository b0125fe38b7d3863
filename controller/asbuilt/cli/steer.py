"""`approve`, `sync` and `rollback`: steering a Stack."""

import re
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName, Yes, confirm
from asbuilt.core.errors import AsbuiltError, InputError, RefusedError

if TYPE_CHECKING:
    from asbuilt.api.resource import StackResource
    from asbuilt.kube.cluster import Cluster

ANSWER_SECONDS = 60.0


def approve(
    digest: Annotated[
        str | None, typer.Option(help="Approve only the plan with this digest, without asking.")
    ] = None,
    yes: Yes = False,
    stack: StackName = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    stack_set: Annotated[
        str | None,
        typer.Option("--set", metavar="NAME", help="Approve what this StackSet would remove."),
    ] = None,
) -> None:
    """Show a plan that is held, or whose deletes are deferred, and let exactly that through."""
    from asbuilt.cli.approve_set import approve_set
    from asbuilt.client import steering
    from asbuilt.kube.cluster import Cluster

    if stack_set is not None:
        if stack:
            raise InputError("give either --set or --stack")
        approve_set(Cluster.connect(kubeconfig, context), stack_set, namespace, digest, yes=yes)
        return
    cluster, found = _find(stack, namespace, kubeconfig, context)
    found = steering.refresh(cluster, found, ANSWER_SECONDS)
    plan = steering.awaiting_approval(found)
    if plan is None:
        raise InputError(f"there is nothing to approve: {state_of(found)}")
    say(plan["plan"])
    say(state_of(found))
    if digest is not None and digest != plan["digest"]:
        raise RefusedError(
            f"the held plan, shown above, has the digest {plan['digest']} and not {digest}"
        )
    confirm("Apply this plan?", yes=yes or digest is not None)
    steering.approve(cluster, found, plan["digest"])

    def taken_up(now: "StackResource") -> bool:
        waiting = steering.awaiting_approval(now)
        return waiting is None or waiting["digest"] != plan["digest"]

    try:
        now = steering.wait(cluster, found, taken_up, ANSWER_SECONDS)
    except steering.StackGoneError:
        if not found.deleting:
            raise
        print(f"approved {plan['digest']}\n{found.id} has been deleted")
        return
    # A plan that was held can go through, and leave deletes that need an approval of their own.
    if steering.is_held(now) or (steering.awaiting_approval(now) and not steering.is_held(found)):
        raise RefusedError("the plan changed meanwhile, and is still held; run `approve` again")
    say(f"approved {plan['digest']}\n{state_of(now)}")


def sync(
    stack: StackName = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Have the controller fetch and plan now, and retry a failed apply."""
    from asbuilt.client import steering

    cluster, found = _find(stack, namespace, kubeconfig, context)
    _conclude(steering.refresh(cluster, found, ANSWER_SECONDS))


def rollback(
    revision: Annotated[
        str | None,
        typer.Argument(metavar="REVISION", help="A commit. Default: the one applied before."),
    ] = None,
    stack: StackName = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Hold a Stack at an earlier commit until `resume`. Works while the forge is down."""
    from asbuilt.api.freeze import PINNED_BY
    from asbuilt.client import steering
    from asbuilt.client.identity import user_name

    if revision and not re.fullmatch("[0-9a-f]{7,64}", revision):
        raise InputError(f"{revision!r} is not a commit's id; `asbuilt history` lists them")
    cluster, found = _find(stack, namespace, kubeconfig, context)
    if found.spec.suspend:
        raise RefusedError(f"{found.id} is suspended, so a rollback would not be applied")
    revision = revision or _earlier_revision(found, kubeconfig, context)
    by = f"{revision} {user}" if (user := user_name(cluster)) else None
    patch = {"metadata": {"annotations": {PINNED_BY: by}}, "spec": {"pin": revision}}
    now = once_seen(cluster, steering.change(cluster, found, patch))
    ready, verified = now.condition("Ready"), now.status.get("verifiedRevision") or ""
    # Left there, a pin that is never applied would also keep out the fix.
    unsigned = found.spec.source.verify and not verified.startswith(revision)
    if unsigned or ready.get("reason") == "SourceUnavailable":
        marks = {PINNED_BY: found.annotations.get(PINNED_BY)}
        patch = {"metadata": {"annotations": marks}, "spec": {"pin": found.spec.pin}}
        steering.change(cluster, found, patch)
        raise InputError(f"{found.id} stays as it was: {ready['message']}")
    print(f"{found.id} is pinned to {revision[:12]} until `asbuilt resume`")
    _conclude(now)


def _find(
    name: str | None, namespace: str | None, kubeconfig: str | None, context: str | None
) -> "tuple[Cluster, StackResource]":
    from asbuilt.client import steering
    from asbuilt.kube.cluster import Cluster

    cluster = Cluster.connect(kubeconfig, context)
    return cluster, steering.find(cluster, name, namespace)


def _earlier_revision(stack: "StackResource", kubeconfig: str | None, context: str | None) -> str:
    from asbuilt.cli.located import locate
    from asbuilt.client import steering
    from asbuilt.client.whereabouts import NoContextError

    try:
        cluster = locate(stack.id.name, stack.id.namespace, kubeconfig, context).connect()
    except NoContextError as error:
        raise InputError(f"name a commit, since the history cannot be read: {error}") from None
    return steering.earlier_revision(cluster, stack)


def once_seen(cluster: "Cluster", edited: "StackResource") -> "StackResource":
    from asbuilt.client import steering

    def seen(now: "StackResource") -> bool:
        return bool(now.status.get("observedGeneration", 0) >= edited.generation)

    return steering.wait(cluster, edited, seen, ANSWER_SECONDS)


def state_of(stack: "StackResource") -> str:
    from asbuilt.client import steering

    ready = stack.condition("Ready")
    state = f"{stack.id}: {ready.get('reason', 'Unknown')}: {ready.get('message', '')}"
    if steering.defers_deletes(stack):
        state += f"\nDeletes are deferred: {stack.condition('DeletesDeferred').get('message', '')}"
    return state


def _conclude(stack: "StackResource") -> None:
    from asbuilt.client import steering
    from asbuilt.report.escape import visible

    failed = stack.condition("Stalled") or stack.condition("Ready")["reason"].endswith(
        "Unavailable"
    )
    if failed and not steering.is_held(stack):
        raise AsbuiltError("\n".join(map(visible, state_of(stack).splitlines())))
    say(state_of(stack))


def say(text: str) -> None:
    """A status holds text from Git, which must not steer the terminal."""
    from asbuilt.report.escape import visible

    print("\n".join(map(visible, text.splitlines())))
