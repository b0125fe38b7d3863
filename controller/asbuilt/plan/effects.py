"""Follows a plan's objects to what runs and what is stored: pods, and claims."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import WORKLOADS, ObjectRef, dig
from asbuilt.instances.read import Reader
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import (
    notices,
    operators,
    ownerless,
    readers,
    removals,
    storage,
    workloads,
)
from asbuilt.plan.configuration import Configs
from asbuilt.plan.forecast import Situation
from asbuilt.plan.model import Fate, WorkloadChange
from asbuilt.plan.objects import Removal, Step
from asbuilt.plan.step_configs import configs_of
from asbuilt.plan.unread_pods import AssumingReader
from asbuilt.record.model import Record
from asbuilt.render.desired import GroupFacts

_NAME = ("metadata", "name")


@dataclass(frozen=True, slots=True)
class Effects:
    removals: list[Removal]  # less what pods still use
    workloads: list[WorkloadChange]  # the stack's own
    bystanders: list[WorkloadChange]  # other owners, whose pods read what the stack changes
    rollouts: list[WorkloadChange]
    notices: list[Notice]
    errors: list[Problem]


def assess(
    cluster: Cluster,
    record: Record,
    steps: Mapping[ObjectRef, Step],
    owners: Sequence[tuple[Step, Situation]],
    going: Sequence[Removal],
    groups: Mapping[str, GroupFacts | None],
    *,
    foreign: bool = False,
    limited: bool = False,
) -> Effects:
    """`foreign`: another tool deploys the stack, and spares nothing for being in use."""
    reader = AssumingReader(cluster) if limited else Reader(cluster)
    changing = [step for step in steps.values() if step.change]
    configs = operators.configs(cluster, changing) | configs_of(changing)
    if configs:
        owners = [(step, replace(situation, configs=configs)) for step, situation in owners]
    left = ownerless.find(cluster, record, changing, (each.entry for each in going))
    going = [*left.removals, *going]
    impact = workloads.assess(reader, owners, going, groups, left.adopted)

    covered = {ref for ref in steps if ref.type in WORKLOADS}
    covered |= {each.ref for each in impact.workloads}
    covered |= {pod.ref for pods in left.adopted.values() for pod in pods}
    others = list(readers.assess(cluster, reader, configs, covered))
    bystanders = [each for each in others if isinstance(each, WorkloadChange)]

    ending = impact.uids(Fate.RESTARTED, Fate.REMOVED)
    spared = removals.spare_what_is_used(
        going, steps.values(), reader.in_namespace, ending, foreign=foreign
    )
    # What gives way to a name that is known after apply goes with its pods, if they do.
    unnamed = {_stem(ref) for ref, step in steps.items() if _NAME in step.item.unknown}
    going = [
        asked if _stem(asked.entry.ref) in unnamed else each
        for asked, each in zip(going, spared, strict=True)
    ]
    claims = storage.assess(
        cluster, reader, steps, going, [*impact.workloads, *bystanders], protects=not foreign
    )
    return Effects(
        [replace(each, keeps_claims=each.entry.ref in claims.releasing) for each in going],
        impact.workloads,
        bystanders,
        impact.rollouts,
        notices=[
            *claims.notices,
            *impact.notices,
            *left.notices,
            *(each for each in others if isinstance(each, Notice)),
            *_cached(reader, configs),
        ],
        errors=claims.errors,
    )


def _cached(reader: Reader, configs: Configs) -> Iterator[Notice]:
    """A kubelet stops watching an immutable object, and forgets it only with its last pod."""
    for ref, config in configs.items():
        if config.replaced and dig(config.before, "immutable"):
            try:
                used = ref in removals.users_among(reader.in_namespace(ref.namespace))
            except ApiError as error:
                if error.code != 403:
                    raise
                used = True
            if used:
                yield notices.cached(ref)


def _stem(ref: ObjectRef) -> ObjectRef:
    """Without the hash of its content."""
    return ref._replace(name=ref.name.rpartition("-")[0])
