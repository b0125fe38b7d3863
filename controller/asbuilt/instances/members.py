"""Which stack a pod belongs to, and which change gave it its template. Pure."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from asbuilt.core.objects import (
    CONTROLLER_REVISION,
    CRON_JOB,
    JOB,
    REPLICA_SET,
    WORKLOADS,
    ObjectRef,
    StackId,
)
from asbuilt.instances.model import Instance, Owner, may_own_pods
from asbuilt.instances.parents import Lookup, Parent
from asbuilt.record.model import Provenance, Record


class Claim(NamedTuple):
    """A stack's object that may own pods."""

    stack: StackId
    ref: ObjectRef
    component: str
    uid: str = ""
    templates: tuple[Provenance, ...] = ()
    dropped: bool = False
    observed: bool = False  # the stack describes it, and something else applies it


@dataclass(frozen=True, slots=True)
class Place:
    """What the pods of one revision have in common."""

    stack: StackId
    component: str
    workload: ObjectRef
    revision: str  # empty if no recorded change gave the template
    pull_request: int | None
    up_to_date: bool | None  # None while its revision cannot be read


class Member(NamedTuple):
    instance: Instance
    place: Place


def claims_of(
    stack: StackId, record: Record | None, observed: Mapping[ObjectRef, str] | None = None
) -> tuple[Claim, ...]:
    entries = record.entries if record else {}
    claims = [
        Claim(stack, ref, component, observed=True) for ref, component in (observed or {}).items()
    ]
    claims += [
        Claim(stack, ref, entry.component, entry.uid, entry.templates, entry.dropped)
        for ref, entry in entries.items()
    ]
    return tuple(claim for claim in claims if may_own_pods(claim.ref))


class Roster:
    """The claims of any number of stacks, ready to be matched with pods."""

    def __init__(self, claims: Iterable[Claim]) -> None:
        self._by_uid: dict[str, Claim] = {}
        self._by_name: dict[ObjectRef, list[Claim]] = {}
        self.namespaces: set[str] = set()  # where its pods can be; "" is anywhere
        self._operated: set[str] = set()
        # While an object moves between stacks, both records hold it. The one that wants it wins.
        for claim in sorted(claims, key=lambda each: (each.observed, each.dropped, each.stack)):
            if claim.uid:
                self._by_uid.setdefault(claim.uid, claim)
            self._by_name.setdefault(claim.ref, []).append(claim)
            self.namespaces.add(claim.ref.namespace)
            if not claim.ref.built_in:
                self._operated.add(claim.ref.namespace)

    def members(self, instances: Iterable[Instance], lookup: Lookup) -> Iterator[Member]:
        places: dict[tuple[tuple[Owner, ...], str], Place | None] = {}
        for instance in instances:
            if instance.namespace not in self.namespaces and "" not in self.namespaces:
                continue
            key = (instance.owners, instance.revision)
            if claim := self._claim(Owner(instance.ref, instance.uid), None):
                place: Place | None = _place(instance, claim, [], lookup)
            elif key in places:
                place = places[key]
            else:
                place = places[key] = self._climb(instance, lookup)
            if place:
                yield Member(instance, place)

    def _climb(self, instance: Instance, lookup: Lookup) -> Place | None:
        """Follow owner references to the nearest object that a stack claims."""
        operated = not self._operated.isdisjoint(("", instance.namespace))
        chain = list(instance.owners)
        for height, owner in enumerate(chain, 1):  # it grows meanwhile
            known = owner.ref.type in WORKLOADS or owner.ref.type in (REPLICA_SET, JOB)
            parent = lookup(owner) if known else None
            if claim := self._claim(owner, parent):
                return _place(instance, claim, chain[:height], lookup)
            if not known and operated and may_own_pods(owner.ref):
                parent = lookup(owner)
            if parent:
                chain.extend(each for each in parent.owners if each not in chain)
        return None

    def _claim(self, owner: Owner, parent: Parent | None) -> Claim | None:
        if claim := self._by_uid.get(owner.uid):
            return claim
        # An object that an apply has only just made is recorded without its new UID.
        for ref in (owner.ref, owner.ref._replace(namespace="")):
            for claim in self._by_name.get(ref, ()):
                if claim.observed or (parent and parent.mark == str(claim.stack)):
                    return claim
        return None


def _place(instance: Instance, claim: Claim, chain: list[Owner], lookup: Lookup) -> Place:
    workload = next((owner for owner in chain if owner.ref.type in WORKLOADS), None)
    if workload is None:  # nothing rolls such a pod, so it has no newer template to lag behind
        ref = next((owner.ref for owner in chain if owner.ref.type == CRON_JOB), None)
        ref = ref or next((owner.ref for owner in chain if owner.ref.type == JOB), claim.ref)
        return _placed(claim, ref, claim.templates[-1:], up_to_date=True)
    if instance.owner.type == REPLICA_SET:
        revision = lookup(instance.owners[0])
    else:
        name = ObjectRef(*CONTROLLER_REVISION, instance.namespace, instance.revision)
        revision = lookup(Owner(name, "")) if instance.revision else None
    target = lookup(workload)
    up_to_date = revision.rollout == target.rollout if revision and target else None
    if target and instance.revision and target.update_revision == instance.revision:
        up_to_date = True  # a newer server may default fields that the stored revision lacks
    gave = tuple(
        each for each in claim.templates if revision and each.template in revision.templates
    )
    return _placed(claim, workload.ref, gave, up_to_date)


def _placed(
    claim: Claim, workload: ObjectRef, gave: tuple[Provenance, ...], up_to_date: bool | None
) -> Place:
    last = gave[-1] if gave else Provenance("", "")
    return Place(
        claim.stack, claim.component, workload, last.revision, last.pull_request, up_to_date
    )
