"""Everything on /metrics. docs/metrics.md lists it."""

import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from typing import NamedTuple, TypedDict, Unpack

from prometheus_client import Histogram

from asbuilt.core.objects import StackId
from asbuilt.instances import series
from asbuilt.instances.deploys import Deploys
from asbuilt.instances.fleet import Instances

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BUCKETS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)
_CREDENTIALS = re.compile(r"(?<=://)[^/]*@")
_STACK_GAUGES = {
    "ready": ("asbuilt_stack_ready", "1 if the Stack's Ready condition is true."),
    "held": ("asbuilt_stack_held", "1 while a change waits for `asbuilt approve`."),
    "pinned": ("asbuilt_stack_pinned", "1 while `spec.pin` holds the Stack at one commit."),
    "suspended": ("asbuilt_stack_suspended", "1 while the Stack is suspended."),
    "suspended_until": (
        "asbuilt_stack_suspended_until_timestamp_seconds",
        "When a suspension ends by itself, in seconds since the epoch.",
    ),
    "window_closed": ("asbuilt_stack_window_closed", "1 while its windows let no change through."),
    "delayed": ("asbuilt_stack_delayed", "1 while a change waits for a window."),
    "rolled_back": (
        "asbuilt_stack_rolled_back",
        "1 from a failure that is rolled back until the next change is tried.",
    ),
    "drifted": ("asbuilt_stack_drifted_objects", "Objects that differ from what was applied."),
    "last_applied": (
        "asbuilt_stack_last_applied_timestamp_seconds",
        "When the stack was last applied, in seconds since the epoch.",
    ),
    "commit_to_ready": (
        "asbuilt_stack_commit_to_ready_seconds",
        "Time from the last applied commit until the stack was ready.",
    ),
    "requests_remaining": (
        "asbuilt_forge_requests_remaining",
        "What is left of the forge's rate limit for the stack's credential.",
    ),
}


class Step(StrEnum):
    POLL = "poll"
    PLAN = "plan"
    COMMENT = "comment"
    APPLY = "apply"


class StackGauges(TypedDict, total=False):
    ready: bool
    held: bool
    rolled_back: bool
    drifted: int | None
    last_applied: float | None
    commit_to_ready: float | None
    requests_remaining: int | None
    revision: str
    url: str
    path: str
    apply: str
    suspended: bool
    suspended_until: float | None
    pinned: bool
    window_closed: bool
    delayed: bool


class Reach(NamedTuple):
    """What is known just now of a stack in another cluster."""

    cluster: str
    up: bool
    instances_known: bool


class Metrics:
    """Safe to share between threads."""

    def __init__(
        self, fleet: Instances, reach: Callable[[], Mapping[StackId, Reach]] = dict
    ) -> None:
        self._fleet, self._reach = fleet, reach
        self.deploys = Deploys()
        self._lock, self._scraping = threading.Lock(), threading.Lock()
        self._stacks: dict[StackId, StackGauges] = {}
        self._failures: dict[StackId, Counter[Step]] = {}
        self._texts: dict[str, tuple[tuple[object, ...], bytes]] = {}
        self._durations = Histogram(
            "asbuilt_step_duration_seconds",
            "How long each step of the controller takes.",
            ["step"],
            buckets=_BUCKETS,
            registry=None,
        )
        for step in Step:
            self._durations.labels(step.value)

    def set_stack(self, stack: StackId, **state: Unpack[StackGauges]) -> None:
        """What is not named keeps its value."""
        with self._lock:
            before = self._stacks.get(stack, StackGauges(ready=False, held=False, drifted=0))
            self._stacks[stack] = before | state

    def commit_to_ready(self, stack: StackId, seconds: float) -> None:
        # The commit's time comes from another machine's clock.
        self.set_stack(stack, commit_to_ready=max(seconds, 0.0))

    def forge_requests_remaining(self, stack: StackId, count: int | None) -> None:
        self.set_stack(stack, requests_remaining=count)

    @contextmanager
    def step(self, step: Step, *stacks: StackId) -> Iterator[None]:
        """Times the block. An exception counts as a failure of each stack, and goes on."""
        with self._durations.labels(step.value).time():
            try:
                yield
            except Exception:
                self.failed(step, *stacks)
                raise

    def failed(self, step: Step, *stacks: StackId) -> None:
        with self._lock:
            for stack in stacks:
                self._failures.setdefault(stack, Counter())[step] += 1

    def forget(self, stack: StackId) -> None:
        self._fleet.forget(stack)
        self.deploys.forget(stack)
        with self._lock:
            self._stacks.pop(stack, None)
            self._failures.pop(stack, None)

    def exposition(self) -> bytes:
        """Makes no request, and formats the instances again only if they have changed."""
        with self._scraping:
            members, usage = self._fleet.members(), self._fleet.usage
            state = self._cached("state", (members,), lambda: series.state_families(members))
            used = self._cached(
                "usage", (members, usage), lambda: series.usage_families(members, usage)
            )
            return b"".join((state, used, *self._stack_families(), *self._reach_families()))

    def _cached(
        self, name: str, sources: tuple[object, ...], families: Callable[[], Iterable[bytes]]
    ) -> bytes:
        if name not in self._texts or self._texts[name][0] != sources:
            self._texts[name] = sources, b"".join(families())
        return self._texts[name][1]

    def _reach_families(self) -> Iterator[bytes]:
        # Not `cluster`, which many a Prometheus adds to every series as the name of its own.
        found = [(_key(s) | {"target_cluster": r.cluster}, r) for s, r in self._reach().items()]
        yield from series.family(
            "asbuilt_stack_cluster_up",
            "For a stack in another cluster: 1 if that answers, and accepts the kubeconfig.",
            ((labels, reach.up) for labels, reach in found),
        )
        yield from series.family(
            "asbuilt_stack_instances_known",
            "For a stack in another cluster: 0 while its instances' series are old or missing.",
            ((labels, reach.instances_known) for labels, reach in found),
        )

    def _stack_families(self) -> Iterator[bytes]:
        with self._lock:
            stacks = dict(self._stacks)
            # From 0, or `increase` would miss a stack's first failure.
            failures = {
                stack: Counter(self._failures.get(stack, ())) for stack in stacks | self._failures
            }
        yield from series.family(
            "asbuilt_stack_info",
            "A stack's source, mode and applied revision. Always 1.",
            ((_key(stack) | _settings(state), 1) for stack, state in stacks.items()),
        )
        for field, (name, meaning) in _STACK_GAUGES.items():
            values = ((_key(stack), _number(state.get(field))) for stack, state in stacks.items())
            yield from series.family(name, meaning, values)
        yield from series.family(
            "asbuilt_step_failures_total",
            "Steps that failed for a stack.",
            (
                (_key(stack) | {"step": step.value}, counts[step])
                for stack, counts in failures.items()
                for step in Step
            ),
        )
        yield from self.deploys.families(stacks)
        for metric in self._durations.collect():
            metric.samples = [each for each in metric.samples if not each.name.endswith("_created")]
            yield series.text(metric)


def _key(stack: StackId) -> dict[str, str]:
    return {"namespace": stack.namespace, "stack": stack.name}


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) else None


def _settings(state: StackGauges) -> dict[str, str]:
    return {
        "revision": state.get("revision") or "",
        "url": _CREDENTIALS.sub("", state.get("url") or ""),
        "path": state.get("path") or "",
        "apply": str(state.get("apply") or ""),
        "suspended": "true" if state.get("suspended") else "false",
    }
