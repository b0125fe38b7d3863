"""A stack's plan, with what a controller has to know beside it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from asbuilt.core import marks
from asbuilt.core.objects import ObjectRef, annotations
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.work import Planned
from asbuilt.record.model import Record
from asbuilt.stacks.progress import Progress
from asbuilt.stacks.rendering import Rendering

Refs = frozenset[ObjectRef]


@dataclass(frozen=True, slots=True)
class StackPlan:
    plan: Plan
    rendering: Rendering
    record: Record
    unready: tuple[str, ...] = ()  # what is not ready now, and why
    objects: Mapping[ObjectRef, str] = field(default_factory=dict)  # with their components
    hooks: Refs = frozenset()
    existing: Refs = frozenset()  # those of `objects` that were found live
    contested: Refs = frozenset()  # those that another stack marks
    output_sources: Refs = frozenset()
    spared: Refs = frozenset()  # no longer wanted, and not deleted by this plan
    # Why deletes are left out, as another stack may want the objects; and the plan with them.
    deferred: tuple[str, ...] = ()
    with_deletes: "StackPlan | None" = None
    awaited: str = ""  # a stack that may be letting go of what this one wants
    work: Planned | None = field(default=None, repr=False)  # for the apply
    # With `expand`: a plan for each deployer with changes, and how far they are since a commit.
    parts: tuple[Plan, ...] = ()
    progress_since: Callable[[str], Progress] | None = field(default=None, repr=False)
    takes_from: frozenset[str] = frozenset()  # the stacks that mark `contested`
    elsewhere: int = 0  # with `expand`: the deployers for other clusters, which are not planned

    @classmethod
    def of(cls, planned: Planned, rendering: Rendering) -> Self:
        works = planned.components.values()
        live = {step.ref: step.live for step in planned.steps if step.live}
        owners = {ref: annotations(each).get(marks.STACK, "") for ref, each in live.items()}
        theirs = {r: o for r, o in owners.items() if o not in ("", str(planned.plan.stack))}
        return cls(
            planned.plan,
            rendering,
            planned.record,
            planned.unready,
            {step.ref: work.desired.name for work in works for step in work.steps},
            frozenset(hook.ref for work in works for hook in work.desired.hooks),
            frozenset(live),
            frozenset(theirs),
            frozenset(output.source for work in works for output in work.desired.outputs),
            frozenset(each.entry.ref for each in planned.removals if each.live and not each.change),
            work=planned,
            takes_from=frozenset(theirs.values()),
        )

    @property
    def wanted(self) -> Refs:
        return self.hooks.union(self.objects)

    @property
    def deletes(self) -> Refs:
        return frozenset(each.ref for each in self.plan.objects if each.action is Action.DELETE)

    @property
    def dropped(self) -> Refs:
        """What an earlier apply already meant to remove."""
        return frozenset(ref for ref, entry in self.record.entries.items() if entry.dropped)

    @property
    def unreviewed(self) -> Refs:
        """Those of `dropped` whose delete was deferred before it could pass the gate."""
        return frozenset(ref for ref in self.dropped if self.record.entries[ref].unreviewed)

    @property
    def newly_deferred(self) -> Refs:
        due = self.with_deletes.deletes if self.with_deletes else frozenset()
        return due - self.deletes - self.dropped
