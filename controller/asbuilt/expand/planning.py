"""Plans each stack of an expansion with the one planner."""

from dataclasses import replace

from asbuilt.core import parallel
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import ObjectRef
from asbuilt.expand.renders import problems_of
from asbuilt.expand.stacks import Expansion, Stack
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.deployed import plan_deployed, unknown_plan
from asbuilt.plan.model import Plan
from asbuilt.plan.unknowns import with_new_parent
from asbuilt.plan.work import Planned, PlanOptions


def plan_expanded(
    cluster: Cluster, expansion: Expansion, options: PlanOptions
) -> list[tuple[Plan, Planned | None]]:
    """One for each of `expansion.stacks`. One that cannot be planned is unknown."""

    def is_wanted(ref: ObjectRef) -> bool:
        return ref in expansion.wanted or options.wanted_elsewhere(ref)

    def plan(stack: Stack) -> tuple[Plan, Planned | None]:
        if not (problems := stack.problems):
            own = replace(options, baseline=stack.base, expanded=True)
            # One that is deleted takes its objects along, before a successor can take them over.
            if stack.head:
                own = replace(own, wanted_elsewhere=is_wanted)
            try:
                planned = plan_deployed(
                    cluster, stack.id, stack.deployer, stack.rules, stack.head, own
                )
            except AsbuiltError as error:
                problems = problems_of(error)
            else:
                return with_new_parent(planned.plan) if stack.moves else planned.plan, planned
        name, revision = options.cluster_name, options.revision
        return unknown_plan(name, stack.id, stack.deployer, problems, revision), None

    return parallel.each(plan, expansion.stacks)
