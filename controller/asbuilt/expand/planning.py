"""Plans each stack of an expansion with the one planner."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from asbuilt.core import parallel
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import NAMESPACE, ObjectRef
from asbuilt.expand.own_plans import is_stack, plan_stack
from asbuilt.expand.renders import problems_of
from asbuilt.expand.stacks import Expansion, Stack
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.deployed import plan_deployed, unknown_plan
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.risks.together import judged_together
from asbuilt.plan.unknowns import with_new_parent, with_predecessors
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
            if stack.head or is_stack(stack):
                own = replace(own, wanted_elsewhere=is_wanted)
            try:
                if is_stack(stack):
                    planned = plan_stack(cluster, stack, expansion, own)
                else:
                    planned = plan_deployed(
                        cluster, stack.id, stack.deployer, stack.rules, stack.head, own
                    )
            except AsbuiltError as error:
                problems = problems_of(error)
            else:
                return with_new_parent(planned.plan) if stack.moves else planned.plan, planned
        name, revision = options.cluster_name, options.revision
        unknown = unknown_plan(name, stack.id, stack.deployer, problems, revision)
        return replace(unknown, access=options.access), None

    first = parallel.each(plan, expansion.stacks)
    deleters = {} if options.merged else _deleters((each for each, _ in first), is_wanted)

    def after_deletes(index: int) -> tuple[Plan, Planned | None]:
        """As after a rename, where the objects that it has found running are about to go."""
        stack, (_, planned) = expansion.stacks[index], first[index]
        steps = planned.steps if planned and not (stack.rules.idle or is_stack(stack)) else ()
        if not (refs := frozenset(step.ref for step in steps if step.ref in deleters)):
            return first[index]
        again, planned = plan(replace(stack, rules=replace(stack.rules, deleted_first=refs)))
        if planned and not again.withheld:
            again = with_predecessors(again, sorted({deleters[ref] for ref in refs}), stack.rules)
        return again, planned

    found = parallel.each(after_deletes, range(len(first)))
    at_once = [each for each, _ in found if not each.waits]
    return [(judged_together(each, at_once), planned) for each, planned in found]


def _deleters(
    plans: Iterable[Plan], is_wanted: Callable[[ObjectRef], bool]
) -> dict[ObjectRef, str]:
    """Who deletes each object, but for those that cannot come back, for lack of a Namespace."""
    found = {
        change.ref: str(plan.deployer or plan.stack)
        for plan in plans
        for change in plan.objects
        if change.action is Action.DELETE
    }
    lost = {ref.name for ref in found if ref.type == NAMESPACE and not is_wanted(ref)}
    return {ref: who for ref, who in found.items() if ref.namespace not in lost}
