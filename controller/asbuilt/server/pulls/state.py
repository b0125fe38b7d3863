"""What a pull request's job remembers and is told, and what it lets others see."""

import math
import threading
from collections.abc import Collection
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.report.outcome import Outcome
from asbuilt.review.comment import Commenter
from asbuilt.review.model import PullKey
from asbuilt.review.proposal import Proposal
from asbuilt.review.status import Conclusion
from asbuilt.server.runtime.backoff import Backoff


class Replan(NamedTuple):
    """Something that this stack's plan was made from has changed."""

    stack: StackId
    only_pods: bool = False


class Told(NamedTuple):
    outcome: Outcome
    done: bool


class Recheck(Enum):
    COMMENT = auto()  # someone may have edited or deleted it
    FAILURES = auto()  # what could not be planned may work now
    COMMANDS = auto()  # someone may have approved in a comment


Message = Replan | Told | Recheck


@dataclass(slots=True)
class OpenState:
    proposal: Proposal
    concluded: tuple[str, str] = ("", "")  # the head and base that have their final status
    body: str = ""  # as posted
    url: str = ""
    gist: object = None
    posted_at: float = -math.inf
    planned_at: float = -math.inf
    checked_at: float | None = None  # when the comment was last seen intact; None asks for a look
    activity: str = ""  # the forge's `updated` at that time
    waiting_since: float | None = None
    churned: set[StackId] = field(default_factory=set)  # whose pods have changed since their plan
    failures: Backoff = field(default_factory=lambda: Backoff(1))
    answered_tips: set[str] = field(default_factory=set)  # of its branches in a merge queue


@dataclass(slots=True)
class PullState:
    """No other thread sees it."""

    key: PullKey
    commenter: Commenter
    open: OpenState | None = None
    told: list[Told] = field(default_factory=list)  # and not stored yet
    posted: dict[StackId, Outcome] = field(default_factory=dict)
    url: str = ""  # of the comment, once it has outcomes
    merge_status: Conclusion | None = None  # as posted
    retries: Backoff = field(default_factory=lambda: Backoff(1))
    commands_due: bool = False


class PullIndex:
    """What each pull request's job has published."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._affects: dict[PullKey, frozenset[StackId]] = {}
        self._affecting: dict[StackId, frozenset[PullKey]] = {}
        self._conclusions: dict[PullKey, tuple[tuple[str, str], Conclusion]] = {}
        self._refusals: dict[str, dict[int, str]] = {}
        self._status_locks: dict[str, threading.Lock] = {}

    def affecting(self, stack: StackId) -> frozenset[PullKey]:
        return self._affecting.get(stack, frozenset())

    def set_affected(self, key: PullKey, stacks: Collection[StackId]) -> None:
        with self._lock:
            for stack in self._affects.pop(key, frozenset()) ^ frozenset(stacks):
                if keys := self._affecting.pop(stack, frozenset()) ^ {key}:
                    self._affecting[stack] = keys
            if stacks:
                self._affects[key] = frozenset(stacks)

    def conclusion(self, project: str, pull: PullRequest) -> Conclusion | None:
        """None unless it is of this head and base."""
        about, found = self._conclusions.get(PullKey(project, pull.number), (None, None))
        return found if about == (pull.head, pull.base) else None

    def set_conclusion(self, key: PullKey, pull: PullRequest, conclusion: Conclusion) -> None:
        self._conclusions[key] = (pull.head, pull.base), conclusion

    def status_lock(self, project: str) -> threading.Lock:
        """Held from reading conclusions until the status that they give is written."""
        with self._lock:
            return self._status_locks.setdefault(project, threading.Lock())

    def refusal(self, project: str) -> str:
        with self._lock:
            return next(iter(self._refusals.get(project, {}).values()), "")

    def set_refusal(self, key: PullKey, refusal: str) -> bool:
        """Whether the project's has changed."""
        before = self.refusal(key.project)
        with self._lock:
            refusals = self._refusals.setdefault(key.project, {})
            if refusal:
                refusals[key.number] = refusal
            else:
                refusals.pop(key.number, None)
        return self.refusal(key.project) != before

    def close(self, key: PullKey) -> None:
        self.set_affected(key, ())
        self._conclusions.pop(key, None)
