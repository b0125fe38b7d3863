"""Dry-runs the pods of a plan.

The server takes a template without asking whether it would take the pod, so a refusal would
otherwise show only once the old pods are gone.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import Notice, Problem, TemporaryError
from asbuilt.core.objects import SERVICE_ACCOUNT, Manifest, ObjectRef, annotations, dig
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import limit_ranges, masking, pods, refusals
from asbuilt.plan.objects import Step
from asbuilt.plan.prerequisites import wanted_by
from asbuilt.plan.rule_changes import LIMIT_RANGE, QUOTA, RuleChanges
from asbuilt.render.desired import DesiredObject

_REFERENCES = {
    "ServiceAccount": ("serviceAccountName", "serviceAccount"),
    "PriorityClass": ("priorityClassName",),
    "RuntimeClass": ("runtimeClassName",),
}
_PREAMBLE = re.compile(r'^(pods|Pod) "[^"]*" is (forbidden|invalid): ')
# The quota is the last rule, and is judged for all pods together. The namespace is yet to come.
_PASSED = re.compile(
    r"exceeded quota|status unknown for quota|already exists|being terminated"
    r'|namespaces "[^"]*" not found|serviceaccount "default" not found'
)


@dataclass(frozen=True, slots=True)
class Subject:
    """An object whose template is new, or is about to be used."""

    item: DesiredObject
    manifest: Manifest = field(repr=False)  # as the server would store it
    starts: bool = True  # the apply makes pods from it; it is not paused, or of size 0
    new: bool = False  # it has no pods to lose


@dataclass(frozen=True, slots=True)
class Verdict:
    pod: Manifest = field(repr=False)  # as admission would leave it, as far as that is known
    finding: Problem | Notice | None = None
    over_quota: bool = False  # beside the pods that run now


def is_wanted(manifest: Manifest) -> bool:
    return annotations(manifest).get(marks.CHECK_PODS) != "false"


def check(
    cluster: Cluster,
    subject: Subject,
    rules: RuleChanges,
    ranges: Sequence[Manifest],
    secrets: Sequence[str],
) -> Verdict:
    """`ranges` are the namespace's LimitRanges as they will be."""
    ref, pod = subject.item.ref, pods.pod_of(subject.manifest)
    assert pod is not None
    admitted, error, stripped = _dry_run(cluster, pod, rules)
    if error and refusals.is_outage(error):
        raise TemporaryError(f"the cluster could not check the pods of {ref}") from error
    ranges_change = bool(rules.of(LIMIT_RANGE, ref.namespace))
    result = admitted if admitted and not ranges_change else limit_ranges.defaulted(pod, ranges)
    hidden = {*secrets, *masking.hidden_values(subject.item)}
    known = not any("resources" in path for path in subject.item.unknown)
    if ranges_change and known and (broken := next(limit_ranges.violations(pod, ranges), "")):
        return Verdict(result, refused(subject, refusals.scrub(broken, hidden)))
    if error is None or _PASSED.search(str(error)):
        coming = rules.pod_security(ref.namespace) or next(iter(rules.policies), None)
        notice = _unchecked(ref.namespace, f"{coming} changes too") if admitted and coming else None
        return Verdict(result, notice, over_quota="exceeded quota" in str(error))
    if why := _cannot_tell(error):
        return Verdict(result, _unchecked(ref.namespace, why))
    reason = _PREAMBLE.sub("", refusals.explain(error, subject.item.manifest, hidden))
    if why := _excuse(error, subject, rules, stripped):
        today = f". Those of {ref.name} are refused today: {reason}" if _by_policy(error) else ""
        return Verdict(result, _unchecked(ref.namespace, why + today))
    # Someone else may yet make what a new workload lacks, and nothing is lost while it waits.
    waits = subject.new and any(kind in _REFERENCES for kind, _ in wanted_by(error))
    return Verdict(result, refused(subject, reason, certain=not waits))


def refused(subject: Subject, reason: str, *, certain: bool = True) -> Problem | Notice:
    message = f"{subject.item.ref}: the server would refuse its pods: {reason}"
    if not (certain and subject.starts):
        return Notice("pod-refused", message)
    way_out = f'change that or the template, or annotate it `{marks.CHECK_PODS}: "false"`'
    return Problem(f"{message.rstrip('.')}; {way_out}", subject.item.origin)


def require(cluster: Cluster, manifest: Manifest, steps: Callable[[], Iterable[Step]]) -> None:
    """For the apply, just before old pods go. Raises ApiError if their successors are refused."""
    if (pod := pods.pod_of(manifest)) is None or not is_wanted(manifest):
        return
    try:
        cluster.create(pod, dry_run=True)
    except ApiError as error:
        written_later = _by_policy(error) and RuleChanges(steps()).policies
        if not (_PASSED.search(str(error)) or _cannot_tell(error) or written_later):
            raise


def _cannot_tell(error: ApiError) -> str:
    if 'cannot create resource "pods"' in str(error):
        return "this account may not create pods, which a dry run needs"
    if "does not support dry run" in str(error):
        return "an admission webhook does not support dry runs"
    return ""


def _dry_run(
    cluster: Cluster, pod: Manifest, rules: RuleChanges
) -> tuple[Manifest | None, ApiError | None, bool]:
    """The answer or the refusal, and whether it is for a pod without what the plan brings.

    A missing service account or class would hide every later rule.
    """
    trial, namespace = pod, pod["metadata"]["namespace"]
    account = ObjectRef(*SERVICE_ACCOUNT, namespace, str(dig(pod, "spec", "serviceAccountName")))
    for each in _REFERENCES[account.kind] if rules.creates(account) else ():
        trial = fieldpath.drop(trial, ("spec", each))  # it would only be refused as missing
    while True:
        try:
            answer = cluster.create(trial, dry_run=True).body
        except ApiError as error:
            lighter = trial
            for kind, name in wanted_by(error):
                if rules.brings(kind, name, namespace):
                    for each in _REFERENCES.get(kind, ()):
                        lighter = fieldpath.drop(lighter, ("spec", each))
            if lighter == trial:
                return None, error, trial is not pod
            trial = lighter
        else:
            dropped = {k: v for k, v in pod["spec"].items() if k not in trial["spec"]}
            return answer | {"spec": answer["spec"] | dropped}, None, trial is not pod


def _excuse(error: ApiError, subject: Subject, rules: RuleChanges, stripped: bool) -> str:
    """Why this refusal may not hold at apply time, if there is a reason."""
    namespace, text = subject.item.ref.namespace, str(error)
    wanted = {kind for kind, _ in wanted_by(error)}
    malformed = refusals.is_malformed(error)
    changed: list[ObjectRef | None] = []
    if "LimitRange" in wanted:
        changed += (step.ref for step in rules.of(LIMIT_RANGE, namespace))
    if "quota" in text:
        changed += (step.ref for step in rules.of(QUOTA, namespace))
    if "violates PodSecurity" in text and not rules.restricts(namespace):
        changed.append(rules.pod_security(namespace))
    if _by_policy(error):
        changed += (*rules.policies, rules.relabels(namespace))
    if other := next(filter(None, changed), None):
        return f"{other} changes too"
    if stripped and re.search("account|priority|runtime|class", text, re.IGNORECASE):
        return "their service account or class comes with this change"
    # Which fields a policy reads cannot be told. The built-in rules name theirs.
    unknown = [path for path in subject.item.unknown if "template" in path]
    names = {str(part) for path in unknown for part in path}
    decides = names & {"resources", "securityContext"}.union(*_REFERENCES.values())
    if unknown and (malformed or _by_policy(error) or decides):
        return "they hold a value known after apply"
    return ""


def _by_policy(error: ApiError) -> bool:
    return refusals.by_admission(error) or "failed calling webhook" in str(error)


def _unchecked(namespace: str, why: str) -> Notice:
    message = f"whether the server admits the new pods in {namespace} is not fully checked"
    return Notice("pods-unchecked", f"{message}: {why}")
