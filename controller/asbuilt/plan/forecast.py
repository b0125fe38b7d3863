"""The plan's account of one Deployment, StatefulSet or DaemonSet: size, fates, and why. Pure."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from asbuilt.core import fieldpath, marks, podspec
from asbuilt.core.objects import DAEMON_SET, STATEFUL_SET, Manifest, ObjectRef, dig
from asbuilt.core.templates import template_digests
from asbuilt.instances.model import Instance
from asbuilt.plan import configuration, fates, reloader, replacements
from asbuilt.plan.changes import changed_paths
from asbuilt.plan.configuration import Configs
from asbuilt.plan.fates import Pod
from asbuilt.plan.intent import REPLICAS
from asbuilt.plan.model import Action, Fate, InstanceFate, WorkloadChange
from asbuilt.plan.objects import Step
from asbuilt.record.model import Entry
from asbuilt.render.desired import GroupFacts

_TEMPLATE = ("spec", "template")
_STRONGEST_FIRST = (Fate.RESTARTED, Fate.REMOVED, Fate.UNKNOWN, Fate.STALE, Fate.KEPT)


@dataclass(frozen=True, slots=True)
class Situation:
    """What bears on one workload from outside its own step."""

    configs: Configs = field(default_factory=dict)  # only those that change
    autoscaler: Manifest | None = None
    rescaled: bool = False  # its autoscaler changes
    group: GroupFacts | None = None
    entry: Entry | None = None


def forecast(step: Step, situation: Situation, pods: Sequence[Pod]) -> WorkloadChange:
    live, target = step.live, step.preview.result
    change = WorkloadChange(
        step.item.component,
        step.ref,
        size_before=fates.size(live) if live else 0,
        size_after=_size_after(step, situation),
        strategy=fates.strategy(target),
        drift=bool(step.change and step.change.drift),
        autoscaled=situation.autoscaler is not None,
    )
    if live is None or replacements.leaves_pods(live):
        if not pods:
            return change
        # It adopts pods that run already, and goes on as if they had been its own.
        live = fieldpath.put(target, REPLICAS, len(pods))
        change = replace(change, size_before=len(pods))
    elif step.action is Action.CREATE or (
        step.action is Action.REPLACE
        and (step.intent.rules or not replacements.keeps_pods(live, target))
    ):
        return _replacement(change, step, live, pods)
    change = _rollout(change, step, live, situation, pods)
    if step.live is not live and change.under_way:  # nothing rolls them until it is created
        change = replace(change, effect=Fate.RESTARTED, under_way=False)
    return _beyond_the_template(change, step, situation, pods)


def bystanders(
    owner: ObjectRef, live: Manifest | None, instances: Sequence[Instance], configs: Configs
) -> WorkloadChange:
    """For a bare pod, an operator's pods, or a workload (`live`) that is not the stack's."""
    verdicts, because = [], []
    for instance in instances:
        fate, causes = _from_configuration(live, instance, configs)
        if fate is Fate.STALE and not owner.built_in:
            fate, causes = Fate.UNKNOWN, [f"its operator decides, as {each}" for each in causes]
        verdicts.append(fate)
        because += causes
    reads = (read for each in instances for read in each.reads)
    used = [config for _, config in configuration.consumed(reads, instances[0].namespace, configs)]
    return WorkloadChange(
        used[0].component,
        owner,
        size_before=len(instances),
        size_after=len(instances),
        because=tuple(dict.fromkeys(because)),
        instances=with_fates(instances, verdicts),
        effect=min(verdicts, key=_STRONGEST_FIRST.index),
        strategy=fates.strategy(live) if live else "",
        drift=all(config.drift for config in used),
    )


def with_fates(instances: Iterable[Instance], verdicts: Iterable[Fate]) -> tuple[InstanceFate, ...]:
    pairs = zip(instances, verdicts, strict=False)
    return tuple(InstanceFate(each.uid, each.pod, each.id, fate) for each, fate in pairs)


def _replacement(
    change: WorkloadChange, step: Step, live: Manifest, pods: Sequence[Pod]
) -> WorkloadChange:
    """Every pod goes. Only an ordinal, or a size of zero, says that one has no successor."""
    verdicts = fates.decide(live, step.preview.result, pods, change.size_after, pick=False)
    return replace(
        change,
        because=step.preview.immutable or ("it is being deleted",),
        instances=with_fates(
            (pod.instance for pod in pods),
            (fate if fate is Fate.REMOVED else Fate.RESTARTED for fate in verdicts),
        ),
        effect=Fate.RESTARTED,
        strategy="Replace",
    )


def _rollout(
    change: WorkloadChange, step: Step, live: Manifest, situation: Situation, pods: Sequence[Pod]
) -> WorkloadChange:
    """What the workload's own controller does with its template and size."""
    target, wanted = step.preview.result, change.size_after
    pick = situation.group is not None and not change.autoscaled
    verdicts = fates.decide(live, target, pods, wanted, pick=pick)

    def holds(workload: Manifest, fate: Fate) -> list[fates.Hold]:
        chosen = (pod for pod, verdict in zip(pods, verdicts, strict=True) if verdict is fate)
        return [why for pod in chosen if (why := fates.held_back(workload, pod.instance))]

    retemplated = not fates.runs(fates.template(live), target)
    released = holds(live, Fate.RESTARTED)
    shrinks = wanted is not None and wanted < (change.size_before or 0) and not change.autoscaled
    loses_ordinals = (
        step.ref.type == STATEFUL_SET and bool(step.change) and Fate.REMOVED in verdicts
    )
    if wanted != 0 and (released or (retemplated and not fates.held_back(target))):
        effect = Fate.RESTARTED
    elif shrinks or loses_ordinals:
        effect = Fate.REMOVED
    else:
        effect = Fate.STALE if retemplated and wanted != 0 else Fate.KEPT

    outdated = [pod.template for pod in pods if not fates.is_current(pod, live, target)]
    because = _template_causes(step, situation, [fates.template(live)] * retemplated + outdated)
    because += [hold.field for hold in released]
    because += [hold.words for hold in holds(target, Fate.STALE)]
    return replace(
        change,
        because=tuple(dict.fromkeys(because)),
        instances=with_fates((pod.instance for pod in pods), verdicts),
        effect=effect,
        under_way=Fate.RESTARTED in verdicts and effect is not Fate.RESTARTED,
    )


def _beyond_the_template(
    change: WorkloadChange, step: Step, situation: Situation, pods: Sequence[Pod]
) -> WorkloadChange:
    """For the pods that stay: values not known yet, Reloader, and changed configuration."""
    instances, because, effects = list(change.instances), list(change.because), {change.effect}
    for at, pod in enumerate(pods):
        so_far = instances[at].fate
        if so_far in (Fate.RESTARTED, Fate.REMOVED):
            continue
        fate, causes = _from_outside(step, situation, pod.instance)
        effects.add(fate)
        because += causes
        if fate is Fate.RESTARTED or (fate is not Fate.KEPT and so_far is not Fate.CANDIDATE):
            instances[at] = replace(instances[at], fate=fate)
    drift = change.drift
    if len(because) > len(change.because):
        repairs = (config.drift for config in situation.configs.values())
        drift = (drift or step.change is None) and all(repairs)
    return replace(
        change,
        because=tuple(dict.fromkeys(because)),
        instances=tuple(instances),
        effect=min(effects, key=_STRONGEST_FIRST.index),
        under_way=change.under_way and Fate.RESTARTED not in effects,
        drift=drift,
    )


def _from_outside(step: Step, situation: Situation, instance: Instance) -> tuple[Fate, list[str]]:
    fate, causes = _from_configuration(step.preview.result, instance, situation.configs)
    open_template = any(fieldpath.overlaps(path, _TEMPLATE) for path in step.item.unknown)
    if open_template and fate is not Fate.RESTARTED:
        unread = fate is Fate.UNKNOWN and any(each.unread for each in situation.configs.values())
        return Fate.UNKNOWN, causes if unread else ["a value is known after apply"]
    return fate, causes


def _from_configuration(
    workload: Manifest | None, instance: Instance, configs: Configs
) -> tuple[Fate, list[str]]:
    if workload and not fates.held_back(workload, instance):
        reads = podspec.reads(fates.template(workload)["spec"])
        followed = reloader.followed(workload, reads, configs)
        if sure := [configuration.phrase(each.ref) for each in followed if each.is_updated]:
            return Fate.RESTARTED, [f"{each}, and Reloader follows it" for each in sure]
        if followed:
            return Fate.UNKNOWN, [f"{each.cause}, and Reloader follows it" for each in followed]
    consumed = configuration.consumed(instance.reads, instance.namespace, configs)
    sticking = [(read, config) for read, config in consumed if config.sticks_for(read)]
    if unknown := [config.cause for read, config in sticking if config.unknown_for(read)]:
        return Fate.UNKNOWN, unknown
    changed = [config.ref for read, config in sticking if config.changes_for(read)]
    return Fate.STALE if changed else Fate.KEPT, list(map(configuration.phrase, changed))


def _template_causes(
    step: Step, situation: Situation, templates: Iterable[Manifest | None]
) -> list[str]:
    """How old templates differ from the new one; for a group, in the blueprint's terms."""
    target = fates.template(step.preview.result)
    recorded = situation.entry.templates if situation.entry else ()
    old_terms = {each.template: each.terms for each in recorded}
    forced = {path: step.trigger.because for path, _ in step.trigger.forced} if step.trigger else {}
    causes: list[str] = []
    for names, old in {template_digests(each): each for each in templates if each}.items():
        named = []
        was = next((old_terms[name] for name in names if name in old_terms), None)
        if situation.group and was:
            now = situation.group.terms
            named = sorted(
                term for term in was.keys() | now.keys() if was.get(term) != now.get(term)
            )
        causes += named
        paths = [(*_TEMPLATE, *path) for path in changed_paths(old, target)]
        for path in paths:
            if path in forced:
                causes += forced[path]
            elif not named and (path[-1] != marks.INSTANCE_HASH or len(paths) == 1):
                causes.append(fieldpath.show(path))
    return causes


def _size_after(step: Step, situation: Situation) -> int | None:
    live, target = step.live, step.preview.result
    if step.ref.type == DAEMON_SET:
        return None if not live or fates.moves_between_nodes(live, target) else fates.size(live)
    if REPLICAS in step.item.unknown:
        return None
    wanted = fates.size(target)
    if wanted and (spec := dig(situation.autoscaler, "spec")):
        low, high = spec.get("minReplicas") or 1, spec.get("maxReplicas")
        if isinstance(low, int) and isinstance(high, int):
            return min(max(wanted, low), high)
    return wanted
