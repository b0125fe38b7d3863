"""Finds the risks of a plan that no other part of planning reports."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import Notice
from asbuilt.core.objects import NAMESPACE, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan.listings import Listings
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.objects import Removal, Step
from asbuilt.plan.risks import budgets, downtime, privileges, rights, services
from asbuilt.plan.risks.codes import Risk
from asbuilt.plan.risks.population import Population


def find_risks(
    cluster: Cluster,
    plan: Plan,
    steps: Mapping[ObjectRef, Step],
    removals: Sequence[Removal],
    listings: Listings,
) -> Iterator[Notice]:
    """An ordinary rollout costs no request. What may not be read is said to be unchecked."""

    @cache
    def role(ref: ObjectRef) -> Manifest | None:
        try:
            return steps[ref].live if ref in steps else cluster.get(ref)
        except ApiError as error:
            if error.code != 403:
                raise
            return None

    yield from _replacements(plan)
    down = downtime.all_down(plan.workloads, {r: s.preview.result for r, s in steps.items()})
    yield from (Notice(Risk.ALL_DOWN.value, message) for message in down.values())
    deleted = {each.ref for each in plan.objects if each.action is Action.DELETE}
    namespaces = {each.ref.namespace for each in plan.objects}
    namespaces |= {each.ref.namespace for each in plan.workloads}
    for namespace in sorted(namespaces - {""}):
        if ObjectRef(*NAMESPACE, "", namespace) not in deleted:
            offline = plan.access is AccessLevel.OFFLINE
            pods = Population(
                namespace, steps, removals, plan.workloads, listings.of, offline=offline
            )
            yield from services.without_pods(pods)
            yield from budgets.that_cannot_hold(pods, down)
    # These quote values, so they go by the plan's own, in which secrets are hidden.
    changes = [each for each in (*plan.objects, *plan.hook_changes) if not each.drift]
    yield from rights.widened(changes, role)
    yield from privileges.gained(changes)


def _replacements(plan: Plan) -> Iterator[Notice]:
    hooks = {each.ref for each in plan.hook_objects}  # replacing one is how it is run
    for change in plan.objects:
        if change.action is Action.REPLACE and change.ref not in hooks:
            why = f": {change.note}" if change.note else ""
            yield Notice(Risk.REPLACED.value, f"{change.ref} is deleted and created again{why}")
