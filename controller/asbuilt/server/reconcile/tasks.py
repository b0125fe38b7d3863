"""What a Stack's job has done in the background, and the messages that come back to it.

The job itself never waits, so it can always cancel, and always write the status.
"""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from asbuilt.api.resource import StackResource
from asbuilt.api.stack_status import Rollback
from asbuilt.apply.model import Outcome
from asbuilt.core.objects import ObjectRef
from asbuilt.review.arrivals import Arrival
from asbuilt.review.gate import Reviews
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.stacks.claims import Answers
from asbuilt.stacks.cluster_id import HOME, ClusterId
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.rendering import Rendering


class Unverified(NamedTuple):
    commit: str
    why: str


class Commits(NamedTuple):
    revision: str  # that the Stack is to be at
    head: str  # of its ref, if it has one
    unverified: Unverified | None = None  # the pin, or else the head, if `source.verify` refuses it
    instead_of: str = ""  # in a rollback: the commit that it would otherwise be at


@dataclass(frozen=True, slots=True, eq=False)
class PlanTask:
    """For a Stack that is being deleted, it plans the destroy."""

    stack: StackResource
    revision: str = ""
    head: str = ""  # of its ref, which a pinned Stack is not at
    applied: str = ""
    earlier: Rendering | None = None
    reuse: bool = False  # whether that may stand in for a new render
    located: ClusterId | None = None  # the cluster that it was rendered for
    unverified: Unverified | None = None
    rollback: Rollback | None = None


@dataclass(frozen=True, slots=True, eq=False)
class ApplyTask:
    stack: StackResource
    planned: StackPlan
    reviews: Reviews = field(default_factory=Reviews)
    wait: bool = True
    unreviewed: frozenset[ObjectRef] = frozenset()
    cluster: ClusterId = HOME  # that the plan was made in
    rollback: bool = False  # it undoes a change that failed
    since: tuple[str, str] = ("", "")  # the revision and the settings that were applied before
    approver: str = ""
    way_back: str = ""  # the commit to roll back to if it fails


class Wake(Enum):
    REPLAN = auto()  # an object, a Secret, a right or a review has changed
    DEPENDENCY = auto()  # a Stack that it needs has
    FETCHED = auto()  # its repository has


@dataclass(frozen=True, slots=True)
class PlanBegan:
    """It may have waited for a worker until now."""

    at: float


@dataclass(frozen=True, slots=True)
class Progress:
    """Of an apply that is still running."""

    troubles: tuple[str, ...] = ()  # of the pods that it waits for
    hooks: tuple[str, ...] = ()  # all that it has started


@dataclass(frozen=True, slots=True, eq=False)
class PlanMade:
    planned: StackPlan | None  # None for a destroy with nothing on record
    answers: Answers
    reviews: Reviews = field(default_factory=Reviews)
    unpinned: StackPlan | str = ""  # when pinned or rolled back: the head's plan, or why not
    arrivals: tuple[Arrival, ...] = ()  # how merges stand, where another tool deploys them
    cluster: ClusterId = HOME
    refused: Reviews = field(default_factory=Reviews)  # the merges behind an unverified head


@dataclass(frozen=True, slots=True)
class RenderFailed:
    message: str
    reviews: Reviews


@dataclass(frozen=True, slots=True)
class TaskFailed:
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class ApplyEnded:
    outcome: Outcome


Task = PlanTask | ApplyTask
Result = PlanMade | RenderFailed | TaskFailed | ApplyEnded
Message = Wake | PlanBegan | Progress | Result
