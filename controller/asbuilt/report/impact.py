"""What a plan does to running instances, in the words that every view uses."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from asbuilt.core.access import AccessLevel
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.plan.model import Action, Fate, HookRun, ObjectChange, Plan, WorkloadChange

# What one instance does, and several. Where pods cannot be seen, it is said of workloads.
_VERBS = {
    "restart": ("restarts", "restart"),
    "start": ("starts", "start"),
    "stop": ("stops", "stop"),
    "stale": ("keeps old configuration", "keep old configuration"),
    "unknown": ("may restart", "may restart"),
    "may stop": ("may stop", "may stop"),
    "up": ("is scaled up", "are scaled up"),
    "down": ("is scaled down", "are scaled down"),
}
_RESTARTS = {
    "RollingUpdate": "rolling restart",
    "Recreate": "all stop, then restart",
    "Replace": "replaced: all stop, then restart",
}
_STRENGTH = {Fate.STALE: 1, Fate.UNKNOWN: 2, Fate.RESTARTED: 3, Fate.REMOVED: 4}
_HOOK_VERBS = {Action.CREATE: "add", Action.UPDATE: "change", Action.DELETE: "remove"}
FATE_WORDS = {
    Fate.RESTARTED: "restart",
    Fate.REMOVED: "stop",
    Fate.CANDIDATE: "some of",
    Fate.STALE: "stale",
    Fate.UNKNOWN: "may restart",
}


class Row(NamedTuple):
    """One workload in the table of effects."""

    workload: WorkloadChange
    effect: str
    grave: bool  # downtime, or a change that will not take effect
    pods: dict[Fate, list[str]]  # without those that are kept


def headline(*plans: Plan) -> str:
    """Such as "3 instances restart, 2 start, 2 keep old configuration"."""
    everything = [workload for plan in plans for workload in plan.workloads]
    # Two deployers can reach one workload, as when one of them deletes its Namespace.
    # Where one deletes it and another creates it, both happen.
    theirs = [(plan.cluster, each) for plan in plans if plan.foreign for each in plan.workloads]
    theirs.sort(key=lambda pair: _STRENGTH.get(pair[1].effect, 0))
    strongest = {(cluster, each.ref, each.size_before == 0): each for cluster, each in theirs}
    ours = (workload for plan in plans if not plan.foreign for workload in plan.workloads)
    instances, unseen = Counter[str](), Counter[str]()
    for workload in (*ours, *strongest.values()):
        if workload.pods_seen:
            instances.update(_tally(workload))
        else:
            unseen[_as_a_whole(workload)] += 1
    said = ", ".join(_in_words(instances, "instance") + _in_words(unseen, "workload"))
    waits = {plan.waits for plan in plans if plan.workloads and not plan.unknown} or {""}
    if said and (when := max(waits)):
        said += f"{',' if len(waits) == 1 else '; some'} {when}"
    if unknown := {each.ref for each in everything if each.unfollowed}:
        what = f"what {plural(len(unknown), 'deployer')} will restart is unknown"
        return f"{said}; {what}" if said else what
    changing = [plan for plan in plans if not plan.empty]
    offline = any(plan.access is AccessLevel.OFFLINE for plan in plans)
    nothing = f"no {'workload' if offline else 'instance'} restarts"
    if withheld := Counter(plan.withheld for plan in changing if plan.withheld):
        if len(changing) == 1:
            return changing[0].withheld
        rest = (
            f"{plural(count, 'deployer')}: {words}" for words, count in sorted(withheld.items())
        )
        return "; ".join((said or nothing, *rest))
    return said or (nothing if changing else "no changes")


def title(stack: StackId, plan: Plan | None) -> str:
    """A stack that another tool deploys is known by that tool's object."""
    return f"{plan.deployer.kind} {stack}" if plan and plan.deployer else str(stack)


def counts(*plans: Plan) -> str:
    """Such as "1 to create, 2 to update, 1 to delete"."""
    actions = sum((plan.actions for plan in plans), Counter[Action]())
    phrases = [f"{actions[action]:,} to {action}" for action in Action if actions[action]]
    if changed := sum(len(plan.hook_changes) for plan in plans):
        phrases.append(plural(changed, "hook change"))
    if hooks := sum(len(plan.hooks) for plan in plans):
        phrases.append(f"{plural(hooks, 'hook')} to run")
    return ", ".join(phrases) or (
        "objects unknown" if any(p.unknown for p in plans) else "no object changes"
    )


def rows(plan: Plan) -> list[Row]:
    """The workloads in which the plan starts, stops or leaves behind something."""
    changes = {change.ref: change for change in plan.objects}
    found = (_row(each, changes.get(each.ref)) for each in plan.workloads)
    return [row for row in found if row.effect]


def stale_advice(plan: Plan) -> str:
    """The way out, where instances would miss a change to what they read at start."""
    stale = (each for each in plan.workloads if each.effect is Fate.STALE)
    if not plan.foreign and any(
        reason.endswith(" changes") for each in stale for reason in each.because
    ):
        return "To roll such changes out, set `restartOnConfigChange: true` on the component."
    return ""


def diffed(plan: Plan) -> list[tuple[str, ObjectChange]]:
    """All that gets a diff, with the words that head it. Hooks run code, so they come first."""
    return [*_hook_diffs(plan), *((str(change.action), change) for change in caused(plan))]


def caused(plan: Plan) -> list[ObjectChange]:
    """The changes that are more than drift repair, those that lose something first."""
    order = {Action.DELETE: 0, Action.REPLACE: 1, Action.UPDATE: 2, Action.ADOPT: 4}
    changes = [
        change
        for change in plan.objects
        if not change.drift
        and not (change.action is Action.UPDATE and change.fields and _all_drift(change))
    ]
    return sorted(changes, key=lambda change: order.get(change.action, 3))


def drifted(plan: Plan) -> list[ObjectChange]:
    return [each for each in plan.objects if each.drift or any(f.drift for f in each.fields)]


def drift_heading(plan: Plan) -> str:
    return f"Drift, which {'deploying this' if plan.foreign else 'the apply'} repairs"


def drift_note(change: ObjectChange) -> str:
    """What to say of drift that is not in single fields."""
    if change.action is Action.CREATE:
        return "is missing, and is created again"
    return f"is {change.action.removesuffix('e')}ed"


def _hook_diffs(plan: Plan) -> Iterator[tuple[str, ObjectChange]]:
    running = {hook.ref for hook in plan.hooks if hook.reason is None}
    for change in plan.hook_changes:
        if change.action is not Action.DELETE and change.ref not in running:
            notes = (change.note, "it does not run with this change")
            change = replace(change, note="; ".join(filter(None, notes)))
        yield f"{_HOOK_VERBS[change.action]} hook", change


def hook_moment(hook: HookRun) -> str:
    if hook.wave is not None:
        return f"in wave {hook.wave}"
    return f"{hook.moment} ({hook.reason})" if hook.reason else str(hook.moment)


def name(ref: ObjectRef, home: str) -> str:
    """Without the namespace where that is the stack's own."""
    return ref.name if ref.namespace in ("", home) else f"{ref.namespace}/{ref.name}"


def short(revision: str) -> str:
    return re.sub(r"^([0-9a-f]{7})[0-9a-f]{33,}", r"\1", revision)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _all_drift(change: ObjectChange) -> bool:
    return all(field.drift for field in change.fields)


def _pods(workload: WorkloadChange, *fates: Fate) -> dict[Fate, list[str]]:
    found = {fate: [each.pod for each in workload.instances if each.fate is fate] for fate in fates}
    return {fate: pods for fate, pods in found.items() if pods}


def _growth(workload: WorkloadChange) -> int:
    if workload.size_before is None or workload.size_after is None:
        return 0
    return workload.size_after - workload.size_before


def _tally(workload: WorkloadChange) -> dict[str, int]:
    fates = Counter(each.fate for each in workload.instances)
    growth = _growth(workload)
    picked = min(fates[Fate.CANDIDATE], max(-growth - fates[Fate.REMOVED], 0))
    return {
        "restart": 0 if workload.under_way else fates[Fate.RESTARTED],
        "start": max(growth, 0),
        "stop": fates[Fate.REMOVED] + picked,
        "stale": fates[Fate.STALE],
        "unknown": fates[Fate.UNKNOWN] + (0 if picked else fates[Fate.CANDIDATE]),
    }


def _as_a_whole(workload: WorkloadChange) -> str:
    if workload.size_before == 0 and workload.size_after != 0:
        return "start"
    if workload.effect is Fate.REMOVED:
        return "stop" if workload.size_after == 0 else "down"
    if workload.effect is Fate.UNKNOWN and workload.size_after == 0:
        return "may stop"
    by_effect = {Fate.RESTARTED: "restart", Fate.STALE: "stale", Fate.UNKNOWN: "unknown"}
    return by_effect.get(workload.effect, "up" if _growth(workload) > 0 else "")


def _in_words(tally: Counter[str], noun: str) -> list[str]:
    phrases: list[str] = []
    for name, (one, several) in _VERBS.items():
        if count := tally[name]:
            subject = f"{count:,}" if phrases else plural(count, noun)
            phrases.append(f"{subject} {one if count == 1 else several}")
    return phrases


def _row(workload: WorkloadChange, change: ObjectChange | None) -> Row:
    action = change.action if change else None
    told_apart = {Fate.RESTARTED} if workload.under_way else set()
    pods = _pods(workload, *(fate for fate in FATE_WORDS if fate not in told_apart))
    fates = {*pods, workload.effect} - told_apart
    growth = _growth(workload)
    phrases = []
    if workload.unfollowed:
        phrases.append("unknown")
    elif action is Action.CREATE:
        size = workload.size_after
        phrases.append("new" if size is None else f"new, {plural(size, 'instance')}")
    elif action is Action.DELETE:
        phrases.append("deleted")
    else:
        if Fate.RESTARTED in fates:
            phrases.append(_RESTARTS.get(workload.strategy, "restart"))
        elif growth:
            phrases.append("scale up" if growth > 0 else "scale down")
        elif fates & {Fate.REMOVED, Fate.CANDIDATE}:
            phrases.append("instances stop")
        if growth:
            phrases.append(f"{workload.size_before} → {workload.size_after}")
        if Fate.STALE in fates:
            phrases.append("keeps old configuration")
        if Fate.UNKNOWN in fates:
            phrases.append("may restart")
    effect = ", ".join(phrases) + (" (drift repair)" if phrases and workload.drift else "")
    downtime = Fate.RESTARTED in fates and workload.strategy in ("Recreate", "Replace")
    grave = downtime or Fate.STALE in fates or action is Action.DELETE or workload.unfollowed
    return Row(workload, effect, grave, pods)
