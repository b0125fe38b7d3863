"""What the time of day means for a Stack: its windows, and the end of a suspension."""

import logging
import math
from dataclasses import replace

from asbuilt.api.freeze import REASON, UNTIL, Freeze
from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.kube.cluster import Cluster
from asbuilt.server.reconcile.state import StackState
from asbuilt.server.runtime.queue import Clock
from asbuilt.stacks import windows

_MINUTE = 60.0  # no wait is longer, since the clock on the wall can jump
_RETRY_SECONDS = 2.0
log = logging.getLogger(__name__)


class Calendar:
    def __init__(self, cluster: Cluster, time_of_day: Clock) -> None:
        self._cluster, self._time_of_day = cluster, time_of_day

    def consult(self, state: StackState, now: float) -> tuple[StackState, float]:
        """Also gives the seconds until it is to be asked again."""
        if isinstance(spec := state.stack.parsed, str):
            return state, math.inf
        time, wait = self._time_of_day(), math.inf
        closure = windows.closure(spec.windows, time)
        closed = closure.why if closure else ""
        if spec.windows:  # a period starts on the minute
            wait = min(_MINUTE - time % _MINUTE, closure.seconds if closure else math.inf)
        delayed = state.verdict and state.verdict.reason is ReadyReason.WINDOW_CLOSED
        if closed != state.closed and delayed:
            state = state.replanning(now)
        return replace(state, closed=closed), min(wait, self._end_freeze(state.stack, time))

    def is_closed(self, stack: StackResource) -> bool:
        spec = stack.parsed
        return not isinstance(spec, str) and bool(
            windows.closure(spec.windows, self._time_of_day())
        )

    def _end_freeze(self, stack: StackResource, time: float) -> float:
        freeze = Freeze.of(stack)
        if freeze == Freeze() or (stack.spec.suspend and freeze.ends is None):
            return math.inf
        if stack.spec.suspend and freeze.ends and freeze.ends > time:
            return min(freeze.ends - time, _MINUTE)
        # Also for one that was resumed by hand, whose old end would lift its next suspension.
        try:
            self._resume(stack, freeze)
        except AsbuiltError as error:
            log.warning("cannot resume", extra={"stack": str(stack.id), "error": str(error)})
            return _RETRY_SECONDS
        return math.inf

    def _resume(self, stack: StackResource, freeze: Freeze) -> None:
        if (live := self._cluster.get(stack.ref)) is None:
            return
        seen = StackResource.of(live)
        if (seen.edition, Freeze.of(seen)) == (stack.edition, freeze):  # or else the watch lags
            version = live["metadata"]["resourceVersion"]
            metadata = {"resourceVersion": version, "annotations": {REASON: None, UNTIL: None}}
            self._cluster.patch(stack.ref, {"metadata": metadata, "spec": {"suspend": False}})
