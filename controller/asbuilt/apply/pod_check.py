"""Looks at the pods behind what an apply waits for, and tells when waiting is in vain."""

import math
from collections.abc import Sequence

from asbuilt.core.objects import ObjectRef
from asbuilt.instances.trouble import Trouble, in_words
from asbuilt.record.model import Record

MOST_RESTARTS = 3
PATIENCE_SECONDS = 60.0


class PodCheck:
    """For one wait. It makes no request and reads no clock."""

    def __init__(self, record: Record) -> None:
        self.lines: tuple[str, ...] = ()
        applied = [each.time for each in record.history if each.outcome == "applied"]
        self._last_applied = math.floor(max(applied, default=0))  # pods are dated to the second
        self._since: dict[tuple[ObjectRef, str], float] = {}

    def note(self, troubles: Sequence[Trouble], now: float) -> dict[ObjectRef, str]:
        """Gives the workloads that are past hope, and why."""
        self.lines = in_words(troubles)
        new = {(t.workload, t.pod.uid if t.pod else ""): t for t in troubles if self._is_new(t)}
        self._since = {key: self._since.get(key, now) for key in new}
        hopeless = {}
        for key, each in new.items():
            if each.restarts >= MOST_RESTARTS:
                hopeless[each.workload] = f"a new pod has crashed {each.restarts} times"
            elif not each.restarts and now - self._since[key] >= PATIENCE_SECONDS:
                hopeless[each.workload] = f"a new pod could not start for a minute ({each.reason})"
        return hopeless

    def _is_new(self, trouble: Trouble) -> bool:
        """A pod that was there at the last good apply is not this change's doing."""
        pod = trouble.pod
        return pod is None or (not trouble.outdated and pod.created >= self._last_applied)
