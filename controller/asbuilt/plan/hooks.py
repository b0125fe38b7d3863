"""Which hooks a plan runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import Problem
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.hooks import ARGO_HOOK, HELM_HOOK, ON_CREATE, ON_UPDATE, Hook, Moment, Reason
from asbuilt.core.objects import (
    HPA,
    STATEFUL_SET,
    WORKLOADS,
    Manifest,
    ObjectRef,
    StackId,
    annotations,
    dig,
    labels,
)
from asbuilt.core.order import FOUNDATION, stage
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan import fates, hook_order, refusals
from asbuilt.plan.intent import MARK, accepted
from asbuilt.plan.model import Action, Fate, HookRun, InstanceFate, WorkloadChange
from asbuilt.plan.work import ChangeHooks, ComponentWork, Farewell, Removal, Step
from asbuilt.record.model import ComponentState, HookRound, Record
from asbuilt.render.desired import DesiredComponent, GroupFacts

CHANGE = "change"  # the occasion of a component's create and update hooks
_OTHERS_HOOK_MARKS = (HELM_HOOK, ARGO_HOOK)


def change_hooks(
    component: DesiredComponent,
    steps: Sequence[Step],
    record: Record,
    *,
    loses_objects: bool,
    rehooked: bool = False,
) -> ChangeHooks:
    """`rehooked`: a hook that is none of the steps is new or has changed."""
    rehooked |= any(s.error or _more_than_allocation(s) for s in steps if s.item.hook)
    steps = [step for step in steps if not step.item.hook]
    state = record.components.get(component.name) or ComponentState(component.name)
    if component.group:
        substance = group_substance(component.group, (step.ref for step in steps), record.key)
    else:
        substance = keyed_digest(record.key, sorted(step.desired for step in steps))
    begun = state.rounds.get(CHANGE)
    if begun and begun.target == (substance,):
        return ChangeHooks(substance, due=True, creating=begun.creating, resumed=True)
    changed = any(map(_more_than_allocation, steps)) or (loses_objects and not component.group)
    if component.chart or any(
        step.intent.rules for step in steps
    ):  # Helm runs its hooks for a new size too
        changed |= any(map(_caused_by_git, steps))
    if component.group and state.substance == substance and not begun:
        # Another allocation can mean other objects, but `set` reaches those that are there.
        changed = any(_more_than_allocation(step) for step in steps if step.live)
    # Whatever already runs was installed by someone, so taking it over is no creation.
    existing = any(step.live for step in steps if stage(step.ref) != FOUNDATION)
    creating = begun.creating if begun else not (state.substance or existing)
    unfinished = begun is not None and substance != state.substance
    made = not steps or any(step.action is Action.CREATE for step in steps)
    due = changed or rehooked or unfinished or (creating and made)
    return ChangeHooks(
        substance, due=due and bool(component.hooks), creating=creating, changed=changed or rehooked
    )


def group_substance(group: GroupFacts, refs: Iterable[ObjectRef], key: bytes) -> str:
    homes = sorted({ref.namespace for ref in refs if ref.type in WORKLOADS})
    return keyed_digest(key, [group.instance_hash, homes])


# Programs written against the release may import these three; `hook_order` does the work.
def around(hooks: ChangeHooks) -> tuple[Moment, Moment]:
    return ON_CREATE if hooks.creating else ON_UPDATE


def at(hooks: Iterable[Hook], moment: Moment) -> list[Hook]:
    return [turn.hook for turn in hook_order.at(hooks, moment)]


def run_name(hook: Hook, moment: Moment) -> str:
    return hook_order.Turn(hook, moment).name


def begun_round(record: Record, farewell: Farewell) -> HookRound | None:
    """The round that already told these instances; after a kill, fewer of them may be left."""
    begun = record.components[farewell.component].rounds.get(farewell.occasion)
    return begun if begun and set(farewell.target) <= set(begun.target) else None


def farewells(
    record: Record,
    workloads: Sequence[WorkloadChange],
    steps: Mapping[ObjectRef, Step],
    removals: Sequence[Removal],
    leaving: Mapping[str, Reason],
) -> list[Farewell]:
    deleted = {removal.entry.ref: removal for removal in removals}
    going: dict[tuple[str, Reason, bool], list[InstanceFate]] = defaultdict(list)
    for name, reason in leaving.items():
        # A component whose objects all move to another is only renamed.
        deletes = any(
            r.entry.component == name and r.action is Action.DELETE and not r.entry.hook
            for r in removals
        )
        begun = any(each.endswith("/deletes") for each in record.components[name].rounds)
        if deletes or begun:
            going[name, reason, True] = []
    for change in workloads:
        name, removal = change.component, deleted.get(change.ref)
        removed = [each for each in change.instances if each.fate is Fate.REMOVED]
        if removal and removed:
            reason = leaving.get(name) or _why_deleted(removal, steps.values())
            going[name, reason, True] += removed
        elif change.strategy == "Replace" and change.ref.type in WORKLOADS and change.instances:
            going[name, Reason.REPLACED, False] += change.instances
        elif not removal and (let_go := _let_go(change, steps[change.ref])):
            going[name, Reason.SCALE_DOWN, False] += (i for i in let_go if i.fate is Fate.REMOVED)
    found = []
    for (name, reason, with_deletes), instances in going.items():
        deployed = record.components[name].delete_hooks if name in record.components else ()
        if hooks := tuple(hook for hook in deployed if hook.native or name in leaving):
            found.append(Farewell(name, reason, hooks, tuple(instances), with_deletes))
    return found


def loses_instances(step: Step) -> bool:
    """Whether this write replaces or shrinks a workload, as far as the objects alone tell."""
    if not (step.live and step.change and step.ref.type in WORKLOADS) or step.change.drift:
        return False
    before, after = (
        dig(side, "spec", "replicas") or 0 for side in (step.live, step.preview.result)
    )
    return step.action is Action.REPLACE or after < before


def runs(
    record: Record, components: Iterable[ComponentWork], parting: Iterable[Farewell]
) -> Iterator[tuple[HookRun, Hook]]:
    """Those that are still to run."""
    for work in components:
        name = work.desired.name
        done = record.components[name].rounds[CHANGE].done if work.hooks.resumed else ()
        for turn in work.hooks.turns:
            if not turn.is_in(done):
                hook, moment = turn.hook, _shown(turn.hook, turn.moment)
                content = work.hooks.contents[hook_order.key(hook)]
                yield HookRun(name, hook.ref, moment, wave=turn.wave, content=content), hook
    for farewell in parting:
        begun = begun_round(record, farewell)
        ids = tuple(each.id for each in farewell.instances)
        for moment in (Moment.BEFORE_DELETE, Moment.AFTER_DELETE):
            for turn in hook_order.at(farewell.hooks, moment):
                if not (begun and turn.is_in(begun.done)):
                    hook = turn.hook
                    yield HookRun(farewell.component, hook.ref, moment, farewell.reason, ids), hook


def stamp(hook: Hook, key: bytes) -> str:
    """Ends the mark on a hook's object, and tells what was run."""
    return keyed_digest(key, hook.manifest)[:12]


def body(hook: Hook, stack: StackId) -> Manifest:
    marked: Manifest = fieldpath.put(accepted(hook.manifest, lambda _: None), MARK, str(stack))
    return marked


def obstacle(hook: Hook, live: Manifest | None, stack: StackId) -> str:
    """Why the hook cannot take this object's place. A hook that another tool ran is no reason."""
    said = annotations(live)
    inherited = marks.STACK not in said and any(mark in said for mark in _OTHERS_HOOK_MARKS)
    if live is None or said.get(marks.STACK) == str(stack) or inherited:
        return ""
    return f"the hook {hook.ref} has the name of an object that is not this stack's; rename either"


def check(
    cluster: Cluster, stack: StackId, hook: Hook, secrets: Iterable[str], *, ours: bool = True
) -> Problem | None:
    """What the server already knows to be wrong with a hook."""
    try:
        marked = body(hook, stack)
        cluster.create(marked if ours else accepted(hook.manifest, lambda _: None), dry_run=True)
    except UnknownKindError:
        return None  # its CRD may come first
    except ApiError as error:
        if error.reason == "AlreadyExists":
            blocked = obstacle(hook, cluster.get(hook.ref), stack) if ours else ""
            return Problem(blocked) if blocked else None
        malformed = refusals.is_malformed(error) or refusals.by_admission(error)
        if malformed or "cannot create resource" in str(error):
            return Problem(
                f"the hook {hook.ref}: {refusals.explain(error, hook.manifest, secrets)}"
            )
    return None


def _shown(hook: Hook, moment: Moment) -> Moment:
    """The blueprint has one name for hooks on creation and on update."""
    names = {Moment.BEFORE_CREATE: Moment.BEFORE_UPDATE, Moment.AFTER_CREATE: Moment.AFTER_UPDATE}
    return names.get(moment, moment) if hook.native else moment


def _caused_by_git(step: Step) -> bool:
    change = step.change
    if change is None or change.drift or change.action is Action.ADOPT:
        return False
    return change.action is Action.CREATE or any(not field.drift for field in change.fields)


def _more_than_allocation(step: Step) -> bool:
    change = step.change
    if change is None or not _caused_by_git(step) or step.ref.type == HPA:
        return False
    caused = (field for field in change.fields if not field.drift)
    return change.action is Action.CREATE or any(f.path != "spec.replicas" for f in caused)


def _let_go(change: WorkloadChange, step: Step) -> list[InstanceFate]:
    """Those that may go for this change's sake, and not for an earlier scale-down's."""
    if change.autoscaled or change.drift:
        return []
    going = [each for each in change.instances if each.fate in (Fate.REMOVED, Fate.CANDIDATE)]
    if step.live and change.ref.type == STATEFUL_SET:
        ordinals = fates.ordinals(step.live, change.size_before or 0)
        wanted = {f"{change.ref.name}-{number}" for number in ordinals}
        return [each for each in going if each.pod in wanted]
    return going if loses_instances(step) else []


def _why_deleted(removal: Removal, steps: Iterable[Step]) -> Reason:
    siblings = [
        step
        for step in steps
        if step.item.component == removal.entry.component and step.ref.type in WORKLOADS
    ]
    if _has_logical_id(removal.live) and any(_has_logical_id(s.item.manifest) for s in siblings):
        return Reason.SCALE_DOWN
    return Reason.REPLACED if any(s.action is Action.CREATE for s in siblings) else Reason.REMOVED


def _has_logical_id(workload: Manifest | None) -> bool:
    return marks.LOGICAL_ID in labels(dig(workload, "spec", "template"))
