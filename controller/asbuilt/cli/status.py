"""`status` and `outputs`: what the record and the cluster say of a stack."""

import json
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from asbuilt.cli.apply import Timeout
from asbuilt.cli.freeze import Everywhere, Selector
from asbuilt.cli.instances import Format
from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName
from asbuilt.cli.tables import Output, print_json, print_lines, table
from asbuilt.core.errors import AsbuiltError, InputError, TemporaryError
from asbuilt.core.objects import Manifest, StackId, dig
from asbuilt.core.wording import short

if TYPE_CHECKING:
    from asbuilt.cli.located import Located
    from asbuilt.kube.cluster import Cluster
    from asbuilt.plan.health import ComponentHealth
    from asbuilt.record.model import Record


_POLL_SECONDS = 1.0


class _Look(NamedTuple):
    document: Manifest
    lines: list[str]
    ready: bool
    hopeless: str = ""  # why waiting cannot show that all is ready


def status(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    everywhere: Everywhere = False,
    selector: Selector = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait until all is ready, and fail if it is not.")
    ] = False,
    timeout: Timeout = "10m",
) -> None:
    """Show a stack's revision and whether its components are ready; or many stacks at a glance."""
    from asbuilt.cli.located import locate
    from asbuilt.core.durations import seconds
    from asbuilt.kube.cluster import Cluster

    limit = seconds(timeout)
    look: Callable[[], _Look]
    if not everywhere and selector is None:
        look = lambda: _one(locate(stack, namespace, kubeconfig, context))  # noqa: E731
    elif stack is not None:
        raise InputError("--stack names one stack, so it does not go with -A or -l")
    else:
        cluster = Cluster.connect(kubeconfig, context)
        within = "" if everywhere else namespace or cluster.default_namespace
        look = partial(_many, cluster, within, selector)
    seen = _awaited(look, limit) if wait else look()
    if output is Format.JSON:
        print_json(seen.document)
    else:
        print_lines(seen.lines)
    if wait and not seen.ready:
        raise AsbuiltError(seen.hopeless or f"not all is ready after {timeout}")


def _awaited(look: Callable[[], _Look], limit: float) -> _Look:
    """A failure does not end the wait, since the commit that mends it may be on its way."""
    seen, deadline = look(), time.monotonic() + limit
    pause = _POLL_SECONDS
    while not (seen.ready or seen.hopeless) and (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * 1.2, 5 * _POLL_SECONDS)
        try:
            seen = look()
        except TemporaryError:
            if time.monotonic() >= deadline:
                raise
    return seen


def _many(cluster: "Cluster", namespace: str, selector: str | None) -> _Look:
    from asbuilt.cli import overview
    from asbuilt.client.overview import read_overview

    found = read_overview(cluster, namespace, selector)
    hopeless = "" if found.lines else "there is no stack to wait for"
    if found.missing:
        hopeless = "the list is incomplete, so nothing says that all is ready"
    return _Look(overview.document(found), list(overview.lines(found)), found.ready, hopeless)


def _one(where: "Located") -> _Look:
    from asbuilt.client.whereabouts import NoContextError, cluster_of
    from asbuilt.core.readiness import condition
    from asbuilt.record.model import Record

    tracked, elsewhere, unknown = where.stacks, where.elsewhere, ""
    try:
        record, components = _health(where)
    except (NoContextError, TemporaryError) as error:
        if elsewhere is None:
            raise
        revision = dig(elsewhere, "status", "appliedRevision") or ""
        record = Record(StackId(where.namespace, where.name or ""), revision=revision)
        components, unknown = [], str(error)
    controller = (
        condition(tracked[record.stack.name], "Ready") if record.stack.name in tracked else {}
    )
    deferred = condition(tracked.get(record.stack.name, {}), "DeletesDeferred")
    last = record.history[-1].outcome if record.history else ""
    observing = controller.get("reason") == "Observing"  # then no apply is expected
    ready = (last == "applied" or observing) and not any(each.problems for each in components)
    ready = ready and controller.get("status", "True") == "True"
    if unknown:  # only the controller can tell
        ready = controller.get("status") == "True"
    there = cluster_of(elsewhere) if elsewhere else None
    health = [each._asdict() | {"ready": not each.problems} for each in components]
    document = {
        "stack": record.stack.name,
        "namespace": record.stack.namespace,
        "revision": record.revision,
        "ready": ready,
        "lastOutcome": last,
        "controller": controller or None,
        "components": None if unknown else health,
        **({"cluster": there.for_status()} if there else {}),
    }
    at = f" at {short(record.revision)}" if record.revision else ""
    lines = [f"{record.stack}{at}: {'ready' if ready else 'not ready'}"]
    lines += [f"It is in {there}."] if there and there.server else []
    lines += ["It is only observed: with `apply: never`, nothing is applied."] * observing
    lines += [f"The last apply {'failed' if last == 'failed' else 'was cancelled'}."] * (
        last in ("failed", "cancelled")
    )
    if controller:
        lines += f"Controller: {controller.get('reason')}: {controller.get('message')}".split("\n")
    if deferred.get("status") == "True":
        lines += f"Deletes are deferred: {deferred.get('message')}".split("\n")
    lines += [f"Its components are not known: {unknown}"] if unknown else []
    rows = [
        [each.name, str(each.objects), "no" if each.problems else "yes", problem]
        if not at
        else ["", "", "", problem]
        for each in components
        for at, problem in enumerate(each.problems or [""])
    ]
    lines += ["", *table(["COMPONENT", "OBJECTS", "READY", ""], rows)] if rows else []
    # The status of a Stack that was just edited is still about the Stack as it was.
    own = tracked.get(record.stack.name, {})
    current = dig(own, "status", "observedGeneration") == dig(own, "metadata", "generation")
    lines[1:1] = [] if current else ["No controller has seen its last edit yet."]
    return _Look(document, lines, ready and current)


def outputs(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the outputs as the last apply passed them on."""
    from asbuilt.cli.located import record_of
    from asbuilt.plan.model import HIDDEN

    values = {
        state.name: {
            name: HIDDEN if name in state.secret_outputs else value
            for name, value in state.outputs.items()
        }
        for state in record_of(stack, namespace, kubeconfig, context).components.values()
        if state.outputs
    }
    if output is Format.JSON:
        print_json(values)
        return
    rows = (
        [component, name, value if isinstance(value, str) else json.dumps(value)]
        for component, named in values.items()
        for name, value in named.items()
    )
    print_lines(table(["COMPONENT", "OUTPUT", "VALUE"], rows))


def _health(where: "Located") -> "tuple[Record, Sequence[ComponentHealth]]":
    from asbuilt.instances.listing import load_record
    from asbuilt.plan.health import of_components
    from asbuilt.record.model import Record

    cluster, tracked = where.connect(), where.stacks
    try:
        record = load_record(cluster, where.applied_in(cluster))
    except InputError:  # a Stack that is held or failing may never have been applied
        name = where.name or (next(iter(tracked)) if len(tracked) == 1 else "")
        if name not in tracked:
            raise
        record = Record(StackId(where.namespace, name))
    return record, of_components(cluster, record)
