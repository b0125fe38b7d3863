"""One stack's part in a report: its plan, or why there is none."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from asbuilt.core.objects import StackId
from asbuilt.plan.model import Plan
from asbuilt.report import impact


class Obstacle(NamedTuple):
    """What keeps a merge from being applied at once."""

    state: str  # completes "the Stack is", as "suspended" does
    detail: str  # until when, or why


@dataclass(frozen=True, slots=True)
class Section:
    stack: StackId
    plan: Plan | None = None
    errors: tuple[str, ...] = ()  # why there is no plan
    head: str = ""  # the pull request's commit
    base: str = ""  # the branch that it was merged into for the plan
    parts: tuple[Plan, ...] = ()  # its deployers' plans, each shown as a section in its place
    obstacles: tuple[Obstacle, ...] = ()
    cluster: str = ""  # where there is no plan to say so
    remark: str = ""  # a few words beside the stack's name, such as "new"

    @property
    def title(self) -> str:
        return impact.title(self.stack, self.plan)

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self.errors, *map(str, self.plan.errors if self.plan else ()))

    @property
    def cluster_name(self) -> str:
        return self.plan.cluster if self.plan else self.cluster


def by_deployer(sections: Iterable[Section]) -> list[Section]:
    return [
        part
        for each in sections
        for part in [replace(each, stack=p.stack, plan=p, errors=(), parts=()) for p in each.parts]
        or [each]
    ]
