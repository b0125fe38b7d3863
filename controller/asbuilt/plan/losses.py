"""Which claims a plan loses, and why. docs/plan.md lists the ways."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from asbuilt.core.errors import Notice
from asbuilt.core.objects import (
    CRD,
    NAMESPACE,
    PVC,
    STATEFUL_SET,
    Kind,
    Manifest,
    ObjectRef,
    dig,
)
from asbuilt.instances.model import Owner, owners_of
from asbuilt.plan import fates
from asbuilt.plan.model import Action, Fate, WorkloadChange
from asbuilt.plan.replacements import claim_templates, retention

_POD_FATES = {Fate.RESTARTED: True, Fate.REMOVED: True, Fate.CANDIDATE: False, Fate.UNKNOWN: False}


class Cause(NamedTuple):
    culprit: ObjectRef  # an object of the plan
    words: str
    certain: bool = True
    deletes: bool = True  # the culprit itself goes, and not only its pods


class Doom:
    """What a plan takes away, by every name under which a claim can depend on it."""

    def __init__(self) -> None:
        self.causes: list[Cause] = []
        self.by_claim: dict[ObjectRef, Cause] = {}  # known without reading the claims
        self._by_uid: dict[str, Cause] = {}
        self._by_kind: dict[Kind, Cause] = {}
        self._by_namespace: dict[str, Cause] = {}

    def add_object(self, live: Manifest, action: Action) -> None:
        """An object that is deleted or replaced."""
        ref = ObjectRef.of(live)
        if ref.type == STATEFUL_SET and action is Action.REPLACE:
            return  # the apply takes its claims out of its hands first
        cause = Cause(ref, f"{ref} is {action.past}")
        if ref.type == PVC:
            self.by_claim[ref] = cause._replace(words=f"the plan {action}s it")
        elif ref.type == NAMESPACE:
            self._by_namespace[ref.name] = cause
        elif ref.type == CRD:
            self._by_kind[Kind(live["spec"]["group"], live["spec"]["names"]["kind"])] = cause
        elif ref.type == STATEFUL_SET and retention(live, "whenDeleted") == "Delete":
            cause = cause._replace(words=f"{cause.words}, and has `whenDeleted: Delete`")
            pods = [f"{ref.name}-{n}" for n in fates.ordinals(live, fates.size(live) or 0)]
            self._add_claims(live, pods, cause)
        self._by_uid[live["metadata"]["uid"]] = cause
        self.causes.append(cause)

    def add_pods(self, change: WorkloadChange, target: Manifest | None) -> None:
        """A workload's pods that go. `target` is the workload afterwards, if it is the stack's."""
        ref = change.ref
        for each in change.instances:
            if (certain := _POD_FATES.get(each.fate)) is not None:
                words = f"pods of {ref} {'go' if certain else 'may go'} with their own volumes"
                self._by_uid.setdefault(each.uid, Cause(ref, words, certain, deletes=False))
                self.causes.append(self._by_uid[each.uid])
        scales = ref.type == STATEFUL_SET and change.strategy != "Replace"
        if target and scales and retention(target, "whenScaled") == "Delete":
            certain = change.size_after is not None
            words = f"{ref} {'shrinks' if certain else 'may shrink'}, and has `whenScaled: Delete`"
            pods = [i.pod for i in change.instances if i.fate is Fate.REMOVED or not certain]
            self._add_claims(target, pods, Cause(ref, words, certain, deletes=False))

    def add_users(self, operated: ObjectRef, claims: Iterable[ObjectRef]) -> None:
        """An operator can delete claims that it does not own, when its resource goes."""
        cause = Cause(operated, f"{operated} goes, and its operator decides", certain=False)
        for ref in claims:
            self.by_claim.setdefault(ref, cause)

    def of(self, claim: Manifest, parents: Callable[[Owner], Sequence[Owner]]) -> Cause | None:
        """`parents` gives an owner's own owners."""
        ref = ObjectRef.of(claim)
        found = (
            self.by_claim.get(ref),
            self._by_namespace.get(ref.namespace),
            self._through(owners_of(claim), parents, frozenset()),
        )
        return max(filter(None, found), key=lambda cause: cause.certain, default=None)

    def _through(
        self,
        owners: Sequence[Owner],
        parents: Callable[[Owner], Sequence[Owner]],
        seen: frozenset[Owner],
    ) -> Cause | None:
        """The garbage collector takes an object once all of its owners are gone."""
        causes = []
        for owner in owners:
            cause = self._by_uid.get(owner.uid) or self._by_kind.get(owner.ref.type)
            if cause is None and owner not in seen:
                cause = self._through(parents(owner), parents, seen | {owner})
            if cause is None:
                return None
            causes.append(cause)
        return min(causes, key=lambda cause: cause.certain, default=None)

    def _add_claims(self, stateful_set: Manifest, pods: Iterable[str], cause: Cause) -> None:
        namespace = dig(stateful_set, "metadata", "namespace")
        for pod in pods:
            for template in claim_templates(stateful_set):
                self.by_claim[ObjectRef(*PVC, namespace, f"{template}-{pod}")] = cause


def notices(lost: Mapping[ObjectRef, Cause]) -> Iterator[Notice]:
    """One for each cause, with all of its claims."""
    groups: dict[tuple[Cause, str], list[str]] = defaultdict(list)
    for ref in sorted(lost, key=lambda ref: (ref.namespace, len(ref.name), ref.name)):
        groups[lost[ref], ref.namespace].append(ref.name)
    for (cause, namespace), names in groups.items():
        one = len(names) == 1
        verb = ("is" if one else "are") if cause.certain else "may be"
        yield Notice(
            "data-loss",
            f"the claim{'' if one else 's'} {', '.join(names)} in {namespace} {verb} deleted, "
            f"because {cause.words}. The data goes too, unless the volume's policy is Retain",
        )
