"""What no single object's dry run shows: its pods, and how it gets on with the plan's others."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from asbuilt.core import parallel
from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import (
    JOB,
    POD,
    PVC,
    STATEFUL_SET,
    WORKLOADS,
    Kind,
    Manifest,
    ObjectRef,
    dig,
)
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import admission, collisions, definitions, fates, pods, quotas, room
from asbuilt.plan.admission import Subject, Verdict
from asbuilt.plan.listings import Listings
from asbuilt.plan.model import Action, Fate, WorkloadChange
from asbuilt.plan.objects import Step
from asbuilt.plan.rule_changes import LIMIT_RANGE, QUOTA, RuleChanges
from asbuilt.render.desired import DesiredObject

Finding = Problem | Notice
_MOST_ORDINALS = 10_000  # more than a quota has room for, and few enough to count


def check(
    cluster: Cluster,
    steps: Mapping[ObjectRef, Step],
    workloads: Iterable[WorkloadChange],
    hooks: Sequence[DesiredObject],
    secrets: Iterable[str],
    listings: Listings,
) -> list[Finding]:
    """`hooks` are those that will run. A plan that changes nothing costs no request here."""
    return _Check(cluster, steps, workloads, hooks, list(secrets), listings).findings()


def read_quotas(steps: Iterable[Step], listings: Listings) -> None:
    """Those that `check` is sure to want."""
    parallel.each(lambda name: listings.of(QUOTA, name), sorted(_written_in(steps)))


def _written_in(steps: Iterable[Step]) -> set[str]:
    return {s.ref.namespace for s in steps if s.change and s.action is not Action.ADOPT} - {""}


class _Check:
    def __init__(
        self,
        cluster: Cluster,
        steps: Mapping[ObjectRef, Step],
        workloads: Iterable[WorkloadChange],
        hooks: Sequence[DesiredObject],
        secrets: Sequence[str],
        listings: Listings,
    ) -> None:
        self._cluster, self._steps, self._hooks, self._secrets = cluster, steps, hooks, secrets
        self._impact = {each.ref: each for each in workloads}
        self._rules = RuleChanges(steps.values(), (hook.ref for hook in hooks))
        self._listed = listings.of

    def findings(self) -> list[Finding]:
        changing = [step for step in self._steps.values() if step.change]
        # Reloader or an autoscaler can start pods of a workload that is not written.
        affected = (s for ref, s in self._steps.items() if s.change or ref in self._impact)
        found = (_subject(step, self._impact.get(step.ref)) for step in affected)
        subjects = list(filter(None, found))
        subjects += (Subject(h, h.manifest, new=True) for h in self._hooks if h.ref.type == JOB)
        subjects = [s for s in subjects if pods.template_of(s.manifest)]
        subjects = [s for s in subjects if admission.is_wanted(s.manifest)]
        namespaces = _written_in(changing) | {s.item.ref.namespace for s in subjects} - {""}
        parallel.each(lambda name: self._listed(QUOTA, name), sorted(namespaces))

        verdicts = list(zip(subjects, parallel.each(self._admit, subjects), strict=True))
        findings = [verdict.finding for _, verdict in verdicts if verdict.finding]
        for namespace in sorted(namespaces):
            here = [(s, v) for s, v in verdicts if s.item.ref.namespace == namespace and s.starts]
            findings += self._quotas(namespace, here)
        findings += collisions.among(changing)
        findings += definitions.check(self._cluster, self._steps, self._secrets)
        return list(dict.fromkeys(findings))

    def _admit(self, subject: Subject) -> Verdict:
        namespace = subject.item.ref.namespace
        needed = self._rules.of(LIMIT_RANGE, namespace) or self._as_planned(QUOTA, namespace)
        ranges = self._as_planned(LIMIT_RANGE, namespace) if needed else []
        return admission.check(self._cluster, subject, self._rules, ranges, self._secrets)

    def _quotas(
        self, namespace: str, verdicts: Sequence[tuple[Subject, Verdict]]
    ) -> Iterator[Finding]:
        if self._listed(QUOTA, namespace) is None and any(v.over_quota for _, v in verdicts):
            message = f"a quota in {namespace} is full, and cannot be read: the new pods fit only"
            yield Notice("pods-unchecked", f"{message} if those that go make enough room")
        limits = self._as_planned(QUOTA, namespace)
        demand = self._demand(namespace, verdicts, limits) if limits else room.Demand()
        changes = any(self._rules.of(kind, namespace) for kind in (QUOTA, LIMIT_RANGE))
        for quota in limits:
            yield from room.judge(quota, demand)
            for subject, verdict in verdicts if changes else ():  # or else the server has said so
                if names := quotas.unspecified(quota, verdict.pod):
                    reason = f"under {ObjectRef.of(quota)} they must specify {', '.join(names)}"
                    yield admission.refused(subject, reason)

    def _demand(
        self,
        namespace: str,
        verdicts: Sequence[tuple[Subject, Verdict]],
        limits: Sequence[Manifest],
    ) -> room.Demand:
        steps = [s for r, s in self._steps.items() if r.namespace == namespace and not s.error]
        new_pods = {subject.item.ref: verdict.pod for subject, verdict in verdicts}
        writes, rollouts = [], []
        for step in steps:
            resource = self._cluster.discovery.resource(step.ref.type)
            after = step.preview.result if step.change else step.live
            if resource and after:
                writes.append(room.Write(step.ref, resource.plural, step.live, after))
            change = self._impact.get(step.ref)
            if change and after and step.ref.type in WORKLOADS:
                rollouts.append(room.Rollout(change, after, new_pods.get(step.ref)))
                writes += self._new_claims(change, after) if step.ref in new_pods else ()
        counted = any(quotas.is_about_pods(name) for each in limits for name in quotas.hard(each))
        running = {
            pod["metadata"]["uid"]: pod
            for pod in (self._listed(POD, namespace) or () if counted else ())
            if dig(pod, "status", "phase") not in ("Succeeded", "Failed")
            and "deletionTimestamp" not in pod["metadata"]
        }
        passing = {ref: pod for ref, pod in new_pods.items() if ref.type == JOB}
        return room.Demand(writes, rollouts, passing, running)

    def _new_claims(self, change: WorkloadChange, target: Manifest) -> Iterator[room.Write]:
        ref, templates = change.ref, pods.maps(target["spec"], "volumeClaimTemplates")
        if ref.type != STATEFUL_SET or not templates:
            return
        if (claims := self._listed(PVC, ref.namespace)) is None:
            return
        existing = {each["metadata"]["name"] for each in claims}
        for ordinal in fates.ordinals(target, min(change.size_after or 0, _MOST_ORDINALS)):
            for template in templates:
                name = f"{dig(template, 'metadata', 'name')}-{ref.name}-{ordinal}"
                if name not in existing:
                    claim = {"apiVersion": "v1", "kind": PVC.name, "metadata": {"name": name}}
                    claim["spec"] = template.get("spec", {})
                    yield room.Write(ref, "persistentvolumeclaims", None, claim)

    def _as_planned(self, kind: Kind, namespace: str) -> list[Manifest]:
        found = {ObjectRef.of(each): each for each in self._listed(kind, namespace) or ()}
        found |= {step.ref: step.preview.result for step in self._rules.of(kind, namespace)}
        return [found[ref] for ref in sorted(found)]


def _subject(step: Step, change: WorkloadChange | None) -> Subject | None:
    """None if this change neither has a new template nor makes pods from the old one."""
    live, target = step.live, step.preview.result
    new = step.action in (Action.CREATE, Action.REPLACE)
    retemplated = new or pods.template_of(live) != pods.template_of(target)
    if change and step.ref.type in WORKLOADS:
        before, after = change.size_before or 0, change.size_after
        grows = new if after is None else after > before
        paused = bool(dig(target, "spec", "paused"))
        starts = after != 0 and (change.effect is Fate.RESTARTED or (grows and not paused))
    else:
        idle = dig(target, "spec", "suspend") or dig(target, "spec", "replicas") == 0
        starts = (retemplated or bool(dig(live, "spec", "suspend"))) and not idle
    return Subject(step.item, target, starts, new=live is None) if starts or retemplated else None
