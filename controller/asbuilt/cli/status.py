"""`status`, `history` and `outputs`: what the record and the cluster say of a stack."""

import json
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.instances import Format
from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName
from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.core.objects import Json, Manifest, StackId, dig

if TYPE_CHECKING:
    from asbuilt.cli.located import Located
    from asbuilt.plan.health import ComponentHealth
    from asbuilt.record.model import Record

Output = Annotated[Format, typer.Option("--output", "-o", help="The format.")]


def status(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show a stack's revision, and whether each of its components is ready."""
    from asbuilt.cli.located import locate
    from asbuilt.client.whereabouts import NoContextError, cluster_of
    from asbuilt.core.readiness import condition
    from asbuilt.record.model import Record

    where, unknown = locate(stack, namespace, kubeconfig, context), ""
    tracked, elsewhere = where.stacks, where.elsewhere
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
    if output is Format.JSON:
        _print_json({
            "stack": record.stack.name,
            "namespace": record.stack.namespace,
            "revision": record.revision,
            "ready": ready,
            "lastOutcome": last,
            "controller": controller or None,
            "components": None if unknown else health,
            **({"cluster": there.for_status()} if there else {}),
        })  # fmt: skip
        return
    at = f" at {_short(record.revision)}" if record.revision else ""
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
    _print_table([], ([line] for line in lines))
    rows = [
        [each.name, str(each.objects), "no" if each.problems else "yes", problem]
        if not at
        else ["", "", "", problem]
        for each in components
        for at, problem in enumerate(each.problems or [""])
    ]
    if rows:
        print()
        _print_table(["COMPONENT", "OBJECTS", "READY", ""], rows)


def history(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List a stack's applies, the latest last."""
    releases = [
        {
            "time": datetime.fromtimestamp(each.time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
            "revision": each.revision,
            "outcome": each.outcome,
            "pullRequests": list(each.pull_requests),
            "summary": each.summary,
        }
        for each in _record(stack, namespace, kubeconfig, context).history
    ]
    if output is Format.JSON:
        _print_json(releases)
        return
    _print_table(
        ["TIME", "REVISION", "OUTCOME", "PULL REQUESTS", "CHANGES"], map(_release_row, releases)
    )


def outputs(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the outputs as the last apply passed them on."""
    from asbuilt.plan.model import HIDDEN

    values = {
        state.name: {
            name: HIDDEN if name in state.secret_outputs else value
            for name, value in state.outputs.items()
        }
        for state in _record(stack, namespace, kubeconfig, context).components.values()
        if state.outputs
    }
    if output is Format.JSON:
        _print_json(values)
        return
    rows = (
        [component, name, value if isinstance(value, str) else json.dumps(value)]
        for component, named in values.items()
        for name, value in named.items()
    )
    _print_table(["COMPONENT", "OUTPUT", "VALUE"], rows)


def _record(
    stack: str | None, namespace: str | None, kubeconfig: str | None, context: str | None
) -> "Record":
    from asbuilt.cli.located import locate
    from asbuilt.instances.listing import load_record

    where = locate(stack, namespace, kubeconfig, context)
    cluster = where.connect()
    return load_record(cluster, where.applied_in(cluster))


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


def _release_row(release: Manifest) -> list[str]:
    numbers = " ".join(f"#{number}" for number in release["pullRequests"])
    revision = _short(release["revision"])
    return [
        release["time"],
        revision or "-",
        release["outcome"],
        numbers or "-",
        release["summary"] or "none",
    ]


def _short(revision: str) -> str:
    commit, dash, rest = revision.partition("-")
    return commit[:7] + dash + rest


def _print_json(value: Json) -> None:
    print(json.dumps(value, indent=2))


def _print_table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    from asbuilt.report.escape import visible

    lines = [[visible(cell) for cell in row] for row in (head, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip()
        )
