"""How a plan changes the rules that its own pods are admitted by."""

import re
from collections import defaultdict
from collections.abc import Iterable

from asbuilt.core.objects import NAMESPACE, Kind, ObjectRef, dig, labels
from asbuilt.plan.model import Action
from asbuilt.plan.objects import Step

LIMIT_RANGE = Kind("", "LimitRange")
QUOTA = Kind("", "ResourceQuota")
_ADMISSION = "admissionregistration.k8s.io"
_BINDING = Kind(_ADMISSION, "ValidatingAdmissionPolicyBinding")
# Policy engines, whose custom resources are what their webhooks go by.
_ENGINES = re.compile(r"(.+\.)?(kyverno\.io|gatekeeper\.sh|kubewarden\.io)|policy\.sigstore\.dev")
_POD_SECURITY = "pod-security.kubernetes.io/enforce"


class RuleChanges:
    """Deletes are none of them: they come after the pods have to be ready."""

    def __init__(self, steps: Iterable[Step], hooks: Iterable[ObjectRef] = ()) -> None:
        steps = list(steps)
        self._changed = {step.ref: step for step in steps if _alters(step)}
        self._coming = {(ref.kind, ref.name, ref.namespace) for ref in (*self._changed, *hooks)}
        self._by_place = defaultdict[tuple[Kind, str], list[Step]](list)
        for ref, step in self._changed.items():
            self._by_place[ref.type, ref.namespace].append(step)
        parameters = {
            dig(step.item.manifest, "spec", "paramRef", "name")
            for step in steps
            if step.ref.type == _BINDING
        }
        self.policies = [
            ref
            for ref, step in self._changed.items()
            if _ENGINES.fullmatch(ref.group) or ref.name in parameters or _admits_pods(step)
        ]

    def brings(self, kind: str, name: str, namespace: str) -> bool:
        return any((kind, name, scope) in self._coming for scope in ("", namespace))

    def creates(self, ref: ObjectRef) -> bool:
        return ref in self._changed and self._changed[ref].live is None

    def of(self, kind: Kind, namespace: str) -> list[Step]:
        return list(self._by_place.get((kind, namespace), ()))

    def relabels(self, namespace: str, prefix: str = "") -> ObjectRef | None:
        """Policies and webhooks choose namespaces by their labels."""
        ref = ObjectRef(*NAMESPACE, "", namespace)
        if not (step := self._changed.get(ref)) or step.live is None:
            return None
        moved = labels(step.live).items() ^ labels(step.preview.result).items()
        return ref if any(key.startswith(prefix) for key, _ in moved) else None

    def pod_security(self, namespace: str) -> ObjectRef | None:
        return self.relabels(namespace, _POD_SECURITY)

    def restricts(self, namespace: str) -> bool:
        """Whether Pod Security goes to its strictest level, which lifts no refusal."""
        step = self._changed.get(ObjectRef(*NAMESPACE, "", namespace))
        sides = (step.live, step.preview.result) if step else (None, None)
        before, after = (labels(side).get(_POD_SECURITY) for side in sides)
        return before != after == "restricted"


def _alters(step: Step) -> bool:
    if step.change is None or step.action is Action.ADOPT:
        return False
    beyond_metadata = any(not each.path.startswith("metadata") for each in step.change.fields)
    return beyond_metadata or step.action is Action.CREATE or step.ref.type == NAMESPACE


def _admits_pods(step: Step) -> bool:
    if step.ref.group != _ADMISSION:
        return False
    sides = str([step.item.manifest, dig(step.live, "webhooks"), dig(step.live, "spec")])
    return step.ref.kind.endswith("Binding") or "'pods'" in sides or "'*'" in sides
