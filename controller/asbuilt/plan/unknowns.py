"""Deployers whose effect a plan cannot tell. Each is a workload of unknown fate. Pure."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from asbuilt.core.errors import Notice
from asbuilt.core.objects import (
    CONFIG_MAP,
    NAMESPACE,
    SECRET,
    STACK,
    STACK_SET,
    Manifest,
    ObjectRef,
    dig,
)
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.model import MAY_MOVE, Action, Fate, Plan, WorkloadChange
from asbuilt.plan.objects import Removal, Step

_SOURCES = ("source.toolkit.fluxcd.io", "source.extensions.fluxcd.io")
_EXPAND = "`--expand` (for a Stack, `expand: true`)"
DEPLOYERS = {
    ("kustomize.toolkit.fluxcd.io", "Kustomization"),
    ("helm.toolkit.fluxcd.io", "HelmRelease"),
    ("argoproj.io", "Application"),
    ("argoproj.io", "ApplicationSet"),
}


def with_unknown(plan: Plan, ref: ObjectRef | None, why: str, *notices: Notice) -> Plan:
    """`ref` is the deployer; None for the stack as a whole."""
    ref = ref or ObjectRef(*STACK, *plan.stack)
    component = next((each.component for each in plan.objects if each.ref == ref), plan.stack.name)
    unknown = WorkloadChange(component, ref, None, None, because=(why,), effect=Fate.UNKNOWN)
    rest = [each for each in plan.workloads if each.ref != ref]
    return replace(plan, workloads=(*rest, unknown), warnings=(*plan.warnings, *notices))


def without_base(plan: Plan) -> Plan:
    message = "the base does not render, so what this change deletes is not known"
    notice = Notice("base-unknown", message)
    return with_unknown(plan, plan.deployer, "its base does not render", notice)


def with_new_parent(plan: Plan) -> Plan:
    """A deployer that is deleted takes along all that it has deployed."""
    why = "it moves to another parent, and all its instances go if the old one deletes it first"
    notice = Notice(
        "moved", f"{plan.deployer}: {why}; to be sure, first turn that one's pruning off"
    )
    return with_unknown(plan, plan.deployer, why, notice)


def with_predecessors(plan: Plan, deleting: Iterable[str], rules: Rules) -> Plan:
    """The plan takes the deployers that delete its objects to act first. Nothing makes them."""
    otherwise = (
        "they may stay deleted until its next upgrade"
        if rules.tool is Tool.FLUX_HELM
        else "it may take them over as they run"
    )
    message = (
        f"{plan.deployer or plan.stack} creates again what {' and '.join(deleting)} deletes; if it "
        f"acts first, {otherwise}. To keep them running, stop the delete in an earlier change"
    )
    return replace(plan, warnings=(*plan.warnings, Notice("moved", message)))


def with_moves(plan: Plan, rules: Rules, wanted_elsewhere: Callable[[ObjectRef], bool]) -> Plan:
    """An object that moves to another deployer stays only if that one gets to it first."""
    moving = {c.ref for c in plan.objects if c.action is Action.DELETE and wanted_elsewhere(c.ref)}
    deleted = (c.ref for c in plan.objects if c.action is Action.DELETE and c.ref not in moving)
    emptied = {ref.name for ref in deleted if ref.type == NAMESPACE}
    moving = {ref for ref in moving if ref.namespace not in emptied}  # no owner saves those
    if not moving or rules.tool is Tool.FLUX_HELM:  # Helm deletes it whoever has it by then
        return plan
    why = MAY_MOVE
    objects = (
        replace(each, action=Action.ORPHAN, after=each.before, note=why)
        if each.ref in moving
        else each
        for each in plan.objects
    )

    def in_doubt(workload: WorkloadChange) -> WorkloadChange:
        instances = tuple(replace(each, fate=Fate.UNKNOWN) for each in workload.instances)
        size = workload.size_before
        return replace(
            workload, size_after=size, because=(why,), instances=instances, effect=Fate.UNKNOWN
        )

    workloads = (in_doubt(each) if each.ref in moving else each for each in plan.workloads)
    way = "to be sure, turn its pruning off in an earlier change"
    notices = (Notice("moved", f"{ref}: {why}; {way}") for ref in sorted(moving))
    return replace(
        plan, objects=(*objects,), workloads=(*workloads,), warnings=(*plan.warnings, *notices)
    )


def with_unexpanded(plan: Plan, steps: Mapping[ObjectRef, Step], going: Sequence[Removal]) -> Plan:
    """Flux's and Argo CD's objects deploy others, which only `--expand` follows."""
    affected = dict(_affected(steps, going, foreign=plan.foreign))
    for ref, why in affected.items():
        message = f"{ref} {why}, and what it then deploys is not known; follow it with {_EXPAND}"
        plan = with_unknown(plan, ref, f"it {why}", Notice("not-expanded", message))
    # The files that these read may have changed, and only following them would tell.
    if rest := sorted(ref for ref in steps if ref.type in DEPLOYERS and ref not in affected):
        who = (
            f"{rest[0]} deploys"
            if len(rest) == 1
            else f"{rest[0]} and {len(rest) - 1:,} more deploy"
        )
        message = f"what {who} was not looked at, and may change; see it with {_EXPAND}"
        plan = replace(plan, warnings=(*plan.warnings, Notice("not-expanded", message)))
    return plan


def with_unfollowed_stacks(plan: Plan) -> Plan:
    """The controller always follows a changed Stack or StackSet, and a command only if asked."""
    for change in plan.objects:
        ref, is_same = change.ref, change.action in (Action.ADOPT, Action.ORPHAN)
        if ref.type in (STACK, STACK_SET) and not is_same:
            why = f"is {change.action.past}"
            message = f"{ref} {why}, and what that does is not known; follow it with `--expand`"
            plan = with_unknown(plan, ref, f"it {why}", Notice("not-expanded", message))
    return plan


def _affected(
    steps: Mapping[ObjectRef, Step], going: Sequence[Removal], *, foreign: bool
) -> Iterator[tuple[ObjectRef, str]]:
    changing = {ref for ref, step in steps.items() if step.action not in (None, Action.ADOPT)}
    for ref, step in steps.items():
        if ref in changing and (ref.type in DEPLOYERS or ref.group in _SOURCES):
            yield ref, "is new" if step.action is Action.CREATE else "changes"
        elif ref.type in DEPLOYERS:
            for read in changing.intersection(_reads(ref, step.item.manifest)):
                yield ref, f"reads {read.kind} {read.name}, which changes"
    for each in going:
        # Where the tool is not in the cluster, its objects are in Git alone.
        deleted = each.action is Action.DELETE or (foreign and each.live is None)
        if deleted and each.entry.ref.type in DEPLOYERS:
            yield each.entry.ref, "is deleted"


def _reads(ref: ObjectRef, manifest: Manifest) -> Iterable[ObjectRef]:
    kinds = {kind.name: kind for kind in (CONFIG_MAP, SECRET)}
    for path in (("valuesFrom",), ("postBuild", "substituteFrom")):
        listed = dig(manifest, "spec", *path)
        for each in listed if isinstance(listed, list) else ():
            if kind := kinds.get(str(dig(each, "kind"))):
                yield ObjectRef(*kind, ref.namespace, str(dig(each, "name")))
