"""`status` and `outputs`: what the record and the cluster say of a stack."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING

from asbuilt.cli.instances import Format
from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName
from asbuilt.cli.tables import Output, print_json, print_lines, short, table
from asbuilt.core.errors import InputError, TemporaryError
from asbuilt.core.objects import StackId, dig

if TYPE_CHECKING:
    from asbuilt.cli.located import Located
    from asbuilt.plan.health import ComponentHealth
    from asbuilt.record.model import Record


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
        print_json({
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
    print_lines(lines)
    rows = [
        [each.name, str(each.objects), "no" if each.problems else "yes", problem]
        if not at
        else ["", "", "", problem]
        for each in components
        for at, problem in enumerate(each.problems or [""])
    ]
    if rows:
        print()
        print_lines(table(["COMPONENT", "OBJECTS", "READY", ""], rows))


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
