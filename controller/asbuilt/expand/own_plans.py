"""Plans a Stack that an expansion has followed, as the controller would apply or destroy it."""

import contextlib
from dataclasses import replace
from functools import cache

from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, ObjectRef
from asbuilt.expand.entry_path import Without
from asbuilt.expand.stacks import Expansion, Stack
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.deployed import plan_deployed, when
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.planner import make_plan, plan_destroy
from asbuilt.plan.work import Planned, PlanOptions
from asbuilt.record import store
from asbuilt.render.desired import Renderable
from asbuilt.stacks import removal

_KEPT = "the Stack does not destroy them"


def is_stack(stack: Stack) -> bool:
    return stack.deployer is not None and stack.deployer.type == STACK


def plan_stack(
    cluster: Cluster, stack: Stack, expansion: Expansion, options: PlanOptions
) -> Planned:
    """`options` have its base, and say what else is wanted."""
    options = replace(options, deployer=stack.deployer)
    if stack.head is None:
        planned = _destroy(cluster, stack, expansion, options)
        shown = removal.shown(planned.plan, "" if stack.rules.prune else _KEPT)
        return replace(planned, plan=shown)
    gone = [
        each for each in expansion.stacks if is_stack(each) and not (each.head or each.problems)
    ]
    others = [each for each in expansion.stacks if is_stack(each) and each is not stack]
    dropped = cache(lambda: {ref for each in others for ref in _dropped(each)})
    options = replace(
        options,
        is_removed={each.id for each in gone}.__contains__,
        dropped_elsewhere=lambda ref: ref in dropped(),
    )
    if options.access.limited:
        options = replace(options, baseline=stack.base or _inherited(stack.head, gone))
        return plan_deployed(cluster, stack.id, stack.deployer, stack.rules, stack.head, options)
    planned = make_plan(cluster, stack.id, stack.head, options)
    return replace(planned, plan=when(planned.plan, stack.rules))


def _destroy(cluster: Cluster, stack: Stack, expansion: Expansion, options: PlanOptions) -> Planned:
    if not options.access.limited and store.stored_version(cluster, stack.id):
        return plan_destroy(cluster, stack.id, options)
    # With no record to go by, the base says what it has.
    options = replace(options, baseline=stack.base and Without(stack.base, expansion.wanted))
    return plan_deployed(cluster, stack.id, stack.deployer, Rules(Tool.ASBUILT), None, options)


def _inherited(head: Renderable, gone: list[Stack]) -> Renderable | None:
    """For a new Stack that is a removed one by another name: what that had of its objects."""
    wanted = _refs(head)
    for base in filter(None, (each.base for each in gone)):
        with contextlib.suppress(InputError):
            if (had := _refs(base)) & wanted:
                return Without(base, had - wanted)
    return None


def _dropped(stack: Stack) -> set[ObjectRef]:
    """What a Stack that stays has at the base, and no longer wants."""
    with contextlib.suppress(InputError):
        if stack.base and stack.head and not (stack.problems or stack.rules.suspended):
            return _refs(stack.base) - _refs(stack.head)
    return set()


def _refs(source: Renderable) -> set[ObjectRef]:
    return {item.ref for item in source.render(None, None, lambda *_: 1).objects}
