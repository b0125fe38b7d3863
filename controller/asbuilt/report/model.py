"""A report: all that a view says of some plans, in the order in which it is read.

`view.py` makes it. The terminal, the comment and the page only lay it out, and escape it.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from asbuilt.core.objects import StackId
from asbuilt.plan.model import ComponentChange, Fate, ObjectChange
from asbuilt.report.diff import Line


class Name(str):
    """A name or a value, shown as it is."""


class Message(str):
    """A sentence that may quote users."""


# Whatever is neither a Name nor a Message is a literal of ours, and needs no escaping.
Words = tuple[str, ...]


class Stack(NamedTuple):
    title: str
    cluster: str = ""  # only where the report's stacks differ in it

    @property
    def words(self) -> Words:
        return (Name(self.title), *((" on ", Name(self.cluster)) if self.cluster else ()))


class Subject(NamedTuple):
    """An object of some stack."""

    stack: Stack
    kind: str
    name: str  # with its namespace, unless that is the stack's

    @property
    def words(self) -> Words:
        return Message(self.kind), " ", Name(self.name)


class Level(Enum):
    """How much attention a plan needs, the most first."""

    FAILED = "failed"
    UNKNOWN = "unknown"
    RISKY = "risky"
    INSTANCES = "instances"
    OBJECTS = "objects"
    NOTHING = "nothing"

    @property
    def rank(self) -> int:
        return list(Level).index(self)


@dataclass(frozen=True, slots=True)
class StackSummary:
    stack: Stack
    remark: str
    verdict: str
    counts: str
    failed: bool
    id: StackId
    level: Level


@dataclass(frozen=True, slots=True)
class Note:
    words: Words
    code: str = ""  # a warning's
    stacks: tuple[Stack, ...] = ()  # those that it is said of, if the report has several


@dataclass(frozen=True, slots=True)
class ImageChange:
    repository: str  # empty if that changes too, and `old` and `new` are then whole
    old: str  # empty for a new container
    new: str
    users: tuple[Subject, ...]


class Value(NamedTuple):
    key: str  # within the cause, as in a ConfigMap
    old: str | None  # None where it is absent
    new: str | None


@dataclass(frozen=True, slots=True)
class Cause:
    words: Words
    brief: Words  # for where there is little room
    values: tuple[Value, ...] = ()


@dataclass(frozen=True, slots=True)
class Workload:
    subject: Subject
    effect: str
    grave: bool  # downtime, or a change that will not take effect
    causes: tuple[Cause, ...]
    pods: Mapping[Fate, list[str]]  # whole names, without those that are kept
    unknown: bool  # whether it restarts
    pods_seen: bool  # if not, empty `pods` tell nothing


@dataclass(frozen=True, slots=True)
class Diff:
    """A change, and each object that gets this very change."""

    verb: str
    change: ObjectChange  # the first subject's
    subjects: tuple[Subject, ...]
    source: str = ""  # its component and file
    shared_lines: tuple[Line, ...] = ()  # in place of the first's own, whose context may differ


@dataclass(frozen=True, slots=True)
class Report:
    subject: Words
    verdict: str  # what happens to instances, and what stands in the way
    level: Level
    basis: Words  # what was compared with what
    counts: str
    caveats: tuple[Note, ...]  # what delays all this, and what could not be known
    errors: tuple[Note, ...]
    risks: tuple[Note, ...]
    images: tuple[ImageChange, ...]
    workloads: tuple[Workload, ...]
    advice: str
    losses: Mapping[str, tuple[Subject, ...]]  # by heading
    notes: Mapping[str, tuple[Note, ...]]  # by heading
    stacks: tuple[StackSummary, ...]
    graphs: Mapping[Stack, tuple[ComponentChange, ...]]  # the components that are touched
    diffs: tuple[Diff, ...]

    @property
    def several(self) -> bool:
        return len(self.stacks) > 1

    @property
    def failed(self) -> bool:
        return any(each.failed for each in self.stacks)
