"""`suspend` and `resume`, for one Stack or many."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName, Yes, confirm
from asbuilt.cli.steer import ANSWER_SECONDS, once_seen, say, state_of
from asbuilt.core.errors import AsbuiltError, InputError

if TYPE_CHECKING:
    from asbuilt.api.freeze import Freeze
    from asbuilt.api.resource import StackResource
    from asbuilt.core.objects import Manifest
    from asbuilt.kube.cluster import Cluster

Everywhere = Annotated[
    bool, typer.Option("--all-namespaces", "-A", help="Every Stack, in every namespace.")
]
Selector = Annotated[
    str | None,
    typer.Option("--selector", "-l", metavar="LABELS", help="The Stacks with these labels."),
]


def suspend(
    stack: StackName = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everywhere: Everywhere = False,
    selector: Selector = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Shown in the status and in comments.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="When it ends by itself: 4h, or '2027-01-04 08:00'."),
    ] = None,
) -> None:
    """Cancel a running apply, and stop applying and healing. Comments go on."""
    from asbuilt.api.freeze import REASON, UNTIL, Freeze

    end = None if until is None else end_of(until, datetime.now(UTC))
    cluster, stacks = _select(stack, namespace, kubeconfig, context, everywhere, selector)
    if end and (everywhere or selector is not None):
        kept = [each for each in stacks if outlasts(each, Freeze(reason or "", end))]
        for each in kept:
            say(f"{each.id} stays suspended {Freeze.of(each)}")
        stacks = [each for each in stacks if each not in kept]
    patch = {"metadata": {"annotations": {REASON: reason or None, UNTIL: end}}}
    for each in _change(cluster, stacks, patch | {"spec": {"suspend": True}}):
        left = "; it is being deleted, so it goes now and leaves its objects" * each.deleting
        say(f"{each.id} is suspended {Freeze.of(each)}{left}")


def resume(
    yes: Yes = False,
    stack: StackName = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everywhere: Everywhere = False,
    selector: Selector = None,
) -> None:
    """End a suspension or a rollback, after showing what that will undo."""
    from asbuilt.api.freeze import REASON, UNTIL
    from asbuilt.client import steering, unwanted
    from asbuilt.core import parallel

    cluster, stacks = _select(stack, namespace, kubeconfig, context, everywhere, selector)
    many = everywhere or selector is not None
    if many:  # the end of a freeze is no reason to undo someone's rollback
        for each in stacks:
            if not isinstance(each.parsed, str) and each.spec.pin:
                print(f"{each.id} stays pinned; name it with --stack to end that")
        stacks = list(filter(_is_suspended, stacks))
    # The end of a suspension is no reason to try a commit that has failed.
    retry = not many and not stacks[0].spec.suspend and "rollback" in stacks[0].status
    if not (stacks and (many or retry or stacks[0].spec.suspend or stacks[0].spec.pin)):
        print("none is suspended" if many else f"{stacks[0].id} is neither suspended nor pinned")
        return
    stacks = parallel.each(lambda each: steering.refresh(cluster, each, ANSWER_SECONDS), stacks)
    for each in stacks:
        plan, pin = each.status.get("pending"), each.spec.pin
        # While a pin is held or failing, the plan in the status is the pin's own.
        if plan and not (pin and (many or plan["revision"].startswith(pin))):
            say(plan["plan"])
        say(state_of(each))
    # Where many are resumed, a pin stays, and so does its Stack.
    going = unwanted.going_on_resume(cluster, [e for e in stacks if not (many and e.spec.pin)])
    for each in (each for each in stacks if each.id in going):
        say(unwanted.warning(each, sure=going[each.id]))
    if going or any(each.status.get("pending") or not each.ready for each in stacks):
        confirm(f"Resume these {len(stacks)} Stacks?" if stacks[1:] else "Resume?", yes=yes)
    if retry:
        say(state_of(steering.retry(cluster, stacks[0], ANSWER_SECONDS)))
        return
    spec = {"suspend": False} | ({} if many else {"pin": None})
    patch = {"metadata": {"annotations": {REASON: None, UNTIL: None}}, "spec": spec}
    resumed = list(_change(cluster, stacks, patch))
    for each in resumed:
        print(f"{each.id} {'is resumed' if each.spec.pin else 'follows Git again'}")
    for each in (each for each in resumed if not going.get(each.id)):
        say(state_of(once_seen(cluster, each)))  # the gate may hold it


def end_of(written: str, now: datetime) -> str:
    """From a duration, or from a time, which is this machine's unless it has an offset."""
    from asbuilt.core.durations import seconds

    try:
        is_time = "-" in written
        end = datetime.fromisoformat(written) if is_time else now + timedelta(0, seconds(written))
        end = end.astimezone(UTC)
    except (ValueError, OverflowError, InputError):
        raise InputError(
            f"--until takes a duration such as 4h, or a time such as '2027-01-04 08:00', "
            f"which {written!r} is not"
        ) from None
    if end <= now:
        raise InputError(f"--until {written} has passed; give a later time")
    return f"{end:%Y-%m-%dT%H:%M:%S}Z"


def outlasts(stack: "StackResource", new: "Freeze") -> bool:
    """A freeze of many must not be what resumes one that was stopped for its own reasons."""
    own = new.of(stack)
    if own.ends is None or not _is_suspended(stack):
        return _is_suspended(stack)
    return own.reason != new.reason and own.ends > (new.ends or 0)


def _is_suspended(stack: "StackResource") -> bool:
    return not isinstance(stack.parsed, str) and stack.parsed.suspend


def _select(
    name: str | None,
    namespace: str | None,
    kubeconfig: str | None,
    context: str | None,
    everywhere: bool,
    selector: str | None,
) -> "tuple[Cluster, list[StackResource]]":
    from asbuilt.client import steering
    from asbuilt.kube.cluster import Cluster

    if (name and (everywhere or selector is not None)) or (everywhere and namespace):
        raise InputError("give --stack for one Stack, or -A or -l for several; -A takes no -n")
    if selector is not None and not selector.strip():  # as an unset variable leaves it
        raise InputError("-l is empty; give labels such as env=production, or -A for every Stack")
    cluster = Cluster.connect(kubeconfig, context)
    if not (everywhere or selector):
        return cluster, [steering.find(cluster, name, namespace)]
    within = "" if everywhere else namespace or cluster.default_namespace
    return cluster, steering.select(cluster, within, selector or "")


def _change(
    cluster: "Cluster", stacks: "list[StackResource]", patch: "Manifest"
) -> "Iterator[StackResource]":
    """One that is refused keeps no other from being changed."""
    from asbuilt.client import steering

    failed = []
    for each in stacks:
        try:
            yield steering.change(cluster, each, patch)
        except AsbuiltError as error:
            failed.append(f"{each.id} is as it was: {error}")
    if failed:
        raise InputError("\n".join(failed))
