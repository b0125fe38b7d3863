"""`apply` and `destroy`."""

import signal
import sys
import threading
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.diff import (
    ClusterName,
    Full,
    HelmLookup,
    cannot_apply,
    renderer_for,
    revision_of,
    show,
)
from asbuilt.cli.options import (
    BlueprintPath,
    Context,
    InputFiles,
    InputValues,
    Kubeconfig,
    Mirrors,
    Namespace,
    StackName,
    TargetNamespace,
    Yes,
    confirm,
    find_stack,
)
from asbuilt.cli.values import ReleaseName, SetStrings, SetValues, ValuesFiles, helm_values
from asbuilt.core.errors import AsbuiltError, InputError, RefusedError

if TYPE_CHECKING:
    from collections.abc import Callable

    from asbuilt.kube.cluster import Cluster
    from asbuilt.plan.model import Plan
    from asbuilt.plan.work import Planned
    from asbuilt.report.saved import SavedPlan

Wait = Annotated[bool, typer.Option("--wait/--no-wait", help="Wait until all is ready.")]
Timeout = Annotated[
    str, typer.Option("--timeout", metavar="TIME", help="How long to wait, such as 90s or 1h.")
]


def apply(
    path: BlueprintPath,
    stack: StackName = None,
    namespace: Namespace = None,
    input_files: InputFiles = None,
    input_values: InputValues = None,
    yes: Yes = False,
    wait: Wait = True,
    timeout: Timeout = "10m",
    plan_file: Annotated[
        Path | None,
        typer.Option("--plan", metavar="FILE", help="Apply only what `diff --out` saved here."),
    ] = None,
    allow_stale: Annotated[
        bool, typer.Option("--allow-stale", help="Go on even if the saved plan no longer holds.")
    ] = False,
    allow_mass_delete: Annotated[
        bool, typer.Option("--allow-mass-delete", help="Allow deleting over half of the stack.")
    ] = False,
    full: Full = False,
    helm_lookup: HelmLookup = False,
    cluster_name: ClusterName = "",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    mirror: Mirrors = None,
    values_files: ValuesFiles = None,
    set_values: SetValues = None,
    set_strings: SetStrings = None,
    release_name: ReleaseName = None,
    target_namespace: TargetNamespace = "",
) -> None:
    """Show the plan, ask, apply it, and wait until it is ready."""
    from asbuilt.client.managed import refuse_if_managed
    from asbuilt.core.durations import seconds
    from asbuilt.kube.cluster import Cluster
    from asbuilt.plan import read_ahead

    limit = seconds(timeout)
    helm = helm_values(values_files, set_values, set_strings, release_name)
    saved = _load(plan_file) if plan_file else None
    cluster = Cluster.connect(kubeconfig, context)
    stack_id, renderer = renderer_for(
        cluster, path, stack, namespace, input_files, input_values, helm_lookup, mirror, helm,
        target_namespace,
    )  # fmt: skip
    unmanaged = partial(refuse_if_managed, cluster, stack_id)
    ahead = [read_ahead.begin(cluster, stack_id, cluster_name, unmanaged)]
    # These load while the server answers.
    from asbuilt.plan.model import Action
    from asbuilt.plan.planner import PlanOptions, make_plan

    options = PlanOptions(cluster_name, revision_of(path), full)

    def plan() -> "Planned":
        read = ahead.pop().result() if ahead else None  # a second plan reads afresh
        return make_plan(cluster, stack_id, renderer, options, read)

    def agree(plan: "Plan") -> None:
        holds = saved is not None and _still_holds(saved, plan, allow_stale)
        if plan.mass_delete and not allow_mass_delete:
            raise RefusedError(
                f"this would delete {plan.actions[Action.DELETE]} of the stack's {plan.recorded} "
                "objects; if that is meant, pass --allow-mass-delete"
            )
        confirm("Apply this plan?", yes=yes or holds or plan.empty)

    _carry_out(cluster, plan, agree, wait, limit)


def destroy(
    stack: StackName = None,
    namespace: Namespace = None,
    component: Annotated[
        str | None,
        typer.Option("--component", metavar="NAME", help="Only this one, if nothing needs it."),
    ] = None,
    yes: Yes = False,
    wait: Wait = True,
    timeout: Timeout = "10m",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Delete what a stack has applied. Namespaces, CRDs and volumes stay."""
    from asbuilt.client.managed import refuse_if_managed
    from asbuilt.core.durations import seconds
    from asbuilt.kube.cluster import Cluster
    from asbuilt.plan.planner import plan_destroy

    limit = seconds(timeout)
    cluster = Cluster.connect(kubeconfig, context)
    stack_id = find_stack(cluster, stack, namespace, guess=False)
    refuse_if_managed(cluster, stack_id)
    what = f"{component} of {stack_id}" if component else str(stack_id)
    _carry_out(
        cluster,
        lambda: plan_destroy(cluster, stack_id, component=component),
        lambda _: confirm(f"Destroy {what}?", yes=yes),
        wait,
        limit,
    )


def _carry_out(
    cluster: "Cluster",
    make_plan: "Callable[[], Planned]",
    agree: "Callable[[Plan], None]",
    wait: bool,
    timeout: float,
) -> None:
    from asbuilt.apply.model import OvertakenError

    while True:
        planned = make_plan()
        show(planned.plan)
        if planned.plan.errors:
            raise cannot_apply(planned.plan)
        agree(planned.plan)
        try:
            _run(cluster, planned, wait, timeout)
        except OvertakenError:
            print("Another apply came first, so here is a new plan.\n", file=sys.stderr)
        else:
            return


def _run(cluster: "Cluster", planned: "Planned", wait: bool, timeout: float) -> None:
    from asbuilt.apply.run import Apply, ApplyOptions
    from asbuilt.cli.progress import progress
    from asbuilt.client.identity import user_name
    from asbuilt.record.model import Attribution, Cause
    from asbuilt.report.escape import visible

    user = None if planned.plan.empty else user_name(cluster)
    by = Attribution(Cause.DESTROY if planned.destroys else Cause.COMMAND, (user,) if user else ())
    with progress(planned.plan) as on_event:
        options = ApplyOptions(wait=wait, timeout=timeout, on_event=on_event, by=by)
        run = Apply(cluster, planned, options)
        # Stopping in good order saves the record, and frees the Lease at once.
        in_main_thread = threading.current_thread() is threading.main_thread()
        signals = (signal.SIGINT, signal.SIGTERM) if in_main_thread else ()

        def stop(number: int, _frame: object) -> None:
            signal.signal(number, signal.SIG_DFL)  # a second one does not wait for the server
            run.cancel()

        earlier = {each: signal.signal(each, stop) for each in signals}
        try:
            outcome = run.run()
        finally:
            for each, handler in earlier.items():
                signal.signal(each, handler)
        if outcome.cancelled:
            raise AsbuiltError("interrupted; the next apply carries on from here")
    for reason in outcome.deferred:
        print(f"Left for the next apply: {visible(reason)}")
    if outcome.failures:
        lines = (
            line for f in outcome.failures for line in f"{f.component}: {f.message}".split("\n")
        )
        raise AsbuiltError("\n".join(map(visible, lines)))
    if not planned.plan.empty:
        print("Destroyed." if planned.destroys else "Applied.")


def _load(file: Path) -> "SavedPlan":
    from asbuilt.report import saved

    try:
        return saved.load(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(
            f"cannot read {file}: {error.strerror}; save a plan with `asbuilt diff --out`"
        ) from error


def _still_holds(plan: "SavedPlan", fresh: "Plan", allow_stale: bool) -> bool:
    from asbuilt.report import saved

    differences = saved.outdated(plan, fresh)
    if differences and not allow_stale:
        listing = "".join(f"\n  {each}" for each in differences)
        raise RefusedError(
            f"the saved plan no longer holds; save a new one, or pass --allow-stale{listing}"
        )
    return not differences
