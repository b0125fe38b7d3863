"""Running an apply for a Stack, so that anything newer can cancel it."""

import contextlib

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import seconds
from asbuilt.apply.run import Apply, ApplyOptions, Outcome, PlanOutdatedError
from asbuilt.core.errors import AsbuiltError
from asbuilt.instances.metrics import Step
from asbuilt.plan.planner import Planned
from asbuilt.server import status
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked
from asbuilt.server.verdict import Reason, SetbackError, Verdict

_PATIENCE_SECONDS = 2.0  # an apply that takes longer is mostly waiting, and frees its worker


def run(
    shared: Shared,
    tracked: Tracked,
    stack: StackResource,
    planned: Planned,
    doing: Verdict | None,
    pull_requests: tuple[int, ...] = (),
    *,
    wait: bool = True,
) -> Outcome:
    """`doing` is what the Stack's status says meanwhile."""
    if doing:
        tracked.verdict = doing
        with contextlib.suppress(AsbuiltError):  # the status that follows it is tried again
            status.report(shared, tracked, stack)
    term = shared.term
    options = ApplyOptions(
        wait=wait,
        timeout=seconds(stack.spec.timeout),
        pull_requests=pull_requests,
        holder=term.holder,
        # It stopped writing when it lost the leader's Lease, which we have already waited for.
        known_dead=lambda holder: holder == term.predecessor,
        on_record=lambda record: shared.fleet.track(stack.id, record),
    )
    tracked.running = apply = Apply(shared.accounts.of(stack).guarded(term.check), planned, options)
    try:
        if is_superseded(shared, tracked, stack):
            apply.cancel()
        shared.stack_queue.step_aside(stack.id, _PATIENCE_SECONDS)
        with shared.metrics.step(Step.APPLY, stack.id):
            outcome = apply.run()
    except PlanOutdatedError as error:
        raise SetbackError(Reason.WAITING, str(error)) from error
    finally:
        tracked.running = None
    if outcome.cancelled:
        shared.stir(tracked)
    elif not outcome.ok:
        shared.metrics.failed(Step.APPLY, stack.id)
    return outcome


def is_superseded(shared: Shared, tracked: Tracked, stack: StackResource) -> bool:
    """Whether an apply of `stack`, as last planned, is no longer what anyone wants."""
    now = tracked.declared
    if shared.stopping.is_set() or shared.stacks.get(stack.id) is not tracked:
        return True
    if (now.generation, now.deleting) != (stack.generation, stack.deleting):
        return True
    source = shared.sources.of(stack.id)
    if stack.deleting or not (source and tracked.look):
        return False
    try:
        return tracked.look.touched(source, source.target_of(stack.spec))
    except AsbuiltError:
        return False
