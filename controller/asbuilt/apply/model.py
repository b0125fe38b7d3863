"""What an apply is given, what it tells on the way, and how it ends."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol

from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.objects import Manifest, ObjectRef
from asbuilt.kube.errors import ApiError
from asbuilt.plan.refusals import is_outage
from asbuilt.record.model import Attribution, Record


class Phase(StrEnum):
    WORKING = "working"  # the message says what was just done
    WAITING = "waiting"  # the message says for what
    DONE = "done"
    FAILED = "failed"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Event:
    component: str  # empty for the stack as a whole
    phase: Phase
    message: str
    troubles: tuple[str, ...] = ()  # of the pods that it waits for
    hook: ObjectRef | None = None  # one that has just been started


class Followed(Protocol):
    """What an apply needs of a watch."""

    synced: threading.Event

    @property
    def error(self) -> AsbuiltError | None: ...

    def get(self, ref: ObjectRef) -> Manifest | None: ...

    def stop(self) -> None: ...


# Gets our latest read or write of an object, and what to call when there is news of it.
Follow = Callable[[Manifest, Callable[[], None]], Followed | None]


@dataclass(frozen=True, slots=True)
class ApplyOptions:
    wait: bool = True  # without it, only what the order needs is waited for
    timeout: float = 600.0
    pull_requests: tuple[int, ...] = ()
    holder: str = ""  # our name on the stack's Lease
    known_dead: Callable[[str], bool] = lambda _holder: False
    on_event: Callable[[Event], None] = lambda _event: None  # called from several threads
    on_record: Callable[[Record], None] = lambda _record: None  # each time it is stored
    unreviewed: frozenset[ObjectRef] = frozenset()  # deferred deletes that no gate has passed
    by: Attribution = field(default_factory=Attribution)
    # Whether the first failure ends it, as does a new pod that keeps crashing or cannot start.
    give_up: bool = False
    # A caller with watches of its own can spare the apply its requests while it waits.
    follow: Follow = lambda _known, _wake: None
    pods_are_well: Callable[[str], bool] = lambda _namespace: False


@dataclass(frozen=True, slots=True)
class Failure:
    component: str
    message: str


@dataclass(frozen=True, slots=True)
class Outcome:
    failures: tuple[Failure, ...] = ()
    cancelled: bool = False
    deferred: tuple[str, ...] = ()  # deletes that a later apply finishes, and why

    @property
    def ok(self) -> bool:
        return not (self.failures or self.cancelled)

    @property
    def word(self) -> str:
        return "cancelled" if self.cancelled else "failed" if self.failures else "applied"


class PlanOutdatedError(TemporaryError):
    """Going on would do something that the plan did not say."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} since the plan was made, so the apply stopped; plan again")


class OvertakenError(PlanOutdatedError):
    """Another apply came first. This one has written nothing."""


class CancelledError(AsbuiltError):
    pass


def stops_everything(error: BaseException) -> bool:
    """Any other error fails only its own component, and those that need it."""
    if any(isinstance(each, ApiError) and is_outage(each) for each in (error, error.__cause__)):
        return True
    return isinstance(error, TemporaryError | CancelledError) or not isinstance(error, AsbuiltError)
