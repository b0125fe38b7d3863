"""What an expansion gives: a stack for each deployer that a change concerns."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.plan.deployer import Rules
from asbuilt.render.desired import Desired, Outputs, Renderable, Revisions
from asbuilt.render.files_read import FilesRead


@dataclass(frozen=True, slots=True)
class Stack:
    id: StackId
    deployer: ObjectRef | None  # None for the path itself
    rules: Rules = field(default_factory=Rules)
    head: Renderable | None = None  # None if it is gone, or cannot be followed
    base: Renderable | None = None  # None if it is new, or there is no base
    problems: tuple[Problem, ...] = ()  # why it cannot be followed
    moves: bool = False  # to another parent, and the old one may delete it first


@dataclass(frozen=True, slots=True)
class Expansion:
    stacks: tuple[Stack, ...]  # parents first
    unchanged: tuple[ObjectRef, ...]
    elsewhere: Mapping[ObjectRef, str]  # those for other clusters, and why
    wanted: frozenset[ObjectRef]  # all that was rendered at the head
    files: FilesRead  # of this checkout, at the head


@dataclass(frozen=True, slots=True)
class Failing:
    """Stands in for a render that has failed. With no problems, it renders nothing."""

    problems: tuple[Problem, ...] = ()

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        if self.problems:
            raise InputError(self.problems)
        return Desired(())
