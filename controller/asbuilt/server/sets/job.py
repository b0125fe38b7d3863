"""The job for one StackSet: list, decide, write its Stacks, report."""

import logging
import random
from collections.abc import Callable
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.set_resource import SetResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.sets.decide import SetDecision, conclude, decide
from asbuilt.server.sets.execute import SetExecutor
from asbuilt.server.sets.gate import SetGate
from asbuilt.server.sets.listing import Lister
from asbuilt.server.sets.previews import Previews
from asbuilt.server.sets.state import SetState, SetStates
from asbuilt.server.sets.status import write_status
from asbuilt.server.targets.sets import SetIndex
from asbuilt.server.targets.stacks import StackIndex

_RESYNC_SECONDS = (480.0, 600.0)
_LONGEST_RETRY_SECONDS = 30.0
log = logging.getLogger(__name__)


class SetJob:
    """`announce(name)` is called when what others may read of the set has changed."""

    def __init__(
        self,
        sets: SetIndex,
        stacks: StackIndex,
        states: SetStates,
        lister: Lister,
        executor: SetExecutor,
        cluster: Cluster,
        announce: Callable[[StackId], None],
        clock: Clock,
        gate: SetGate,
        previews: Previews,
    ) -> None:
        self._sets, self._stacks, self._states = sets, stacks, states
        self._lister, self._executor, self._cluster = lister, executor, cluster
        self._announce, self._clock, self._gate = announce, clock, gate
        self._previews = previews

    def run(self, key: StackId) -> float | None:
        owner, before = self._sets.own(key), self._states.get(key)
        if owner is None:  # its Stacks stay, and go on by themselves
            self._lister.forget(key)
            self._states.pop(key, None)
            self._announce(key)
            return None
        if before is None or before.owner.uid != owner.uid:
            before = SetState(owner, owner.status, previews=owner.status.get("previews") or ())
        state, verdict, decision = self._advance(owner, before)
        failed = bool(verdict and verdict.reason.is_trouble)
        failed |= bool(decision and decision.removals.handing_over)  # no watch tells of its end
        failed |= bool(state.listing and state.listing.waiting)  # nor of a fetch that would work
        try:
            if verdict:
                own = self._stacks.of_set(key)
                state = write_status(self._cluster, state, verdict, decision, own)
        except AsbuiltError as error:
            log.warning(
                "cannot write the status", extra={"stackset": str(key), "error": str(error)}
            )
            failed = True
        finally:
            now, retries = self._clock(), state.retries
            retries = retries.failed(now, _LONGEST_RETRY_SECONDS) if failed else retries.reset()
            self._states[key] = replace(state, retries=retries)
            if _public(before) != _public(state):
                self._announce(key)
        return retries.until - now if failed else random.Random(owner.uid).uniform(*_RESYNC_SECONDS)

    def _advance(
        self, owner: SetResource, before: SetState
    ) -> tuple[SetState, Verdict | None, SetDecision | None]:
        state, decision = replace(before, owner=owner, listing=None, born=False), None
        if before.status.get("observedGeneration") != owner.generation:
            state = replace(state, previews=())  # it may name another repository now
        try:
            own = self._stacks.of_set(owner.id)
            if (listing := self._lister.listing(owner, before, own)) is None:
                return state, None, None
            decision = decide(state, listing, own, self._stacks.get, self._gate.examine)
            self._gate.publish(state, listing, decision.removals)
            state = replace(state, listing=listing, born=not decision.unborn)
            if listing.previewed is None:
                failures = self._executor.carry_out(owner, decision)
            else:
                decision, unprepared = self._previews.prepare(owner, listing, decision, own)
                failures = [*unprepared.values(), *self._executor.carry_out(owner, decision)]
                state = replace(state, previews=self._previews.report(listing, own, unprepared))
            return state, conclude(owner.id, listing, decision, failures), decision
        except Exception as error:
            return state, Verdict.of_error(error, ReadyReason.APPLY_FAILED), decision


def _public(state: SetState) -> object:
    return state.owner.edition, state.listing, state.born
