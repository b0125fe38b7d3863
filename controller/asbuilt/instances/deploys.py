"""Counts deploys: how many, how they end, how long they take, and how long a failure lasts."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from prometheus_client.core import SummaryMetricFamily

from asbuilt.core.objects import StackId
from asbuilt.instances import series
from asbuilt.record.model import Cause, Release

_OUTCOMES = ("applied", "failed", "cancelled")
_DEPLOYS = (Cause.MERGE, Cause.PUSH, Cause.COMMIT, Cause.SETTINGS)
_DURATIONS = {
    "lead": "Time from a merge or a push until its stack was ready.",
    "recovery": "Time from the start of a deploy that failed until its stack was ready again.",
}


@dataclass(slots=True)
class _Tally:
    outcomes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(_OUTCOMES, 0))
    rollbacks: int = 0
    durations: dict[str, tuple[int, float]] = field(  # a count and a sum
        default_factory=lambda: dict.fromkeys(_DURATIONS, (0, 0.0))
    )

    def observe(self, name: str, seconds: float) -> None:
        count, total = self.durations[name]
        # A commit's time comes from another machine's clock.
        self.durations[name] = count + 1, total + max(seconds, 0.0)


class Deploys:
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._tallies: dict[StackId, _Tally] = {}

    def count(self, stack: StackId, history: Sequence[Release], committed: float | None) -> None:
        """The last line of `history` is new. The others tell of a failure that it may end, also
        of one under an earlier leader."""
        *earlier, last = history
        if (cause := _cause(last)) in (Cause.REPAIR, Cause.DESTROY):
            return
        others = (each for each in reversed(earlier) if _cause(each) != Cause.REPAIR)
        unmended = takewhile(lambda each: each.outcome != "applied", others)
        failed = [each for each in unmended if each.outcome == "failed"]
        applied = last.outcome == "applied"
        retried = not applied and any(each.revision == last.revision for each in failed)
        with self._lock:
            tally = self._tallies.setdefault(stack, _Tally())
            if cause in _DEPLOYS and last.summary and not retried:
                tally.outcomes[last.outcome] += 1
                if applied and committed is not None and cause in (Cause.MERGE, Cause.PUSH):
                    tally.observe("lead", last.time - committed)
            tally.rollbacks += applied and cause == Cause.ROLLBACK
            if applied and failed:
                first = failed[-1]
                began = first.details.began if first.details else first.time
                tally.observe("recovery", last.time - began)

    def forget(self, stack: StackId) -> None:
        with self._lock:
            self._tallies.pop(stack, None)

    def families(self, stacks: Iterable[StackId]) -> list[bytes]:
        """From 0 for each of `stacks`, or `increase` would miss its first deploy."""
        with self._lock:
            return list(_families({s: self._tallies.get(s) or _Tally() for s in stacks}))


def _cause(release: Release) -> str:
    return release.details.by.cause if release.details else ""


def _families(tallies: dict[StackId, _Tally]) -> Iterator[bytes]:
    keyed = [({"namespace": s.namespace, "stack": s.name}, each) for s, each in tallies.items()]
    yield from series.family(
        "asbuilt_deploys_total",
        "Applies of a change, by how they ended.",
        ((key | {"outcome": o}, n) for key, each in keyed for o, n in each.outcomes.items()),
    )
    yield from series.family(
        "asbuilt_rollbacks_total",
        "Rollbacks that were applied, by `onFailure` or by a pin.",
        ((key, each.rollbacks) for key, each in keyed),
    )
    for name, meaning in _DURATIONS.items() if tallies else ():
        labels = ("namespace", "stack")
        metric = SummaryMetricFamily(f"asbuilt_deploy_{name}_seconds", meaning, labels=labels)
        for stack, each in tallies.items():
            metric.add_metric(stack, *each.durations[name])
        yield series.text(metric)
