"""What a plan knows of one object. These values hold secrets, and never leave the process."""

from dataclasses import dataclass, field

from asbuilt.core.errors import Notice, Problem
from asbuilt.core.objects import Manifest, ObjectRef
from asbuilt.plan.configuration import Trigger
from asbuilt.plan.intent import Intent
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.record.model import Entry
from asbuilt.render.desired import DesiredObject


@dataclass(frozen=True, slots=True)
class Preview:
    live: Manifest | None = field(repr=False)  # what it was made against
    result: Manifest = field(repr=False)
    # An update to send before the apply, where an apply alone cannot reach the result.
    rewrite: Manifest | None = field(default=None, repr=False)
    take_over: bool = False
    immutable: tuple[str, ...] = ()  # the fields for whose sake it must be replaced
    unchecked: str = ""  # why the result is our own estimate
    warnings: tuple[str, ...] = ()
    recreated: str = ""  # why another tool replaces it, though it could change in place


@dataclass(frozen=True, slots=True)
class Step:
    """One desired object, whether or not it has to be written."""

    intent: Intent = field(repr=False)
    preview: Preview
    desired: str  # with `schema`, what the record will say was asked for
    schema: str
    trigger: Trigger | None = None
    change: ObjectChange | None = None
    error: Problem | None = None
    notices: tuple[Notice, ...] = ()
    settled: bool = False  # the record already describes it
    passive: bool = False  # nothing to write or wait for: a Job that ran and went, say
    unread: bool = False  # `live` is only what the base renders

    @property
    def item(self) -> DesiredObject:
        return self.intent.item

    @property
    def ref(self) -> ObjectRef:
        return self.intent.item.ref

    @property
    def live(self) -> Manifest | None:
        return self.preview.live

    @property
    def action(self) -> Action | None:
        return self.change.action if self.change else None


@dataclass(frozen=True, slots=True)
class Removal:
    """One recorded object that is no longer desired."""

    entry: Entry = field(repr=False)
    live: Manifest | None = field(default=None, repr=False)  # None if it is gone or not ours
    change: ObjectChange | None = None  # None with `live`: spared, because it is in use
    notices: tuple[Notice, ...] = ()
    error: Problem | None = None
    keeps_claims: bool = False  # a StatefulSet that gives up its claims before it goes
    left_by: ObjectRef | None = None  # for a pod: the StatefulSet whose replacement was cut short

    @property
    def action(self) -> Action | None:
        return self.change.action if self.change else None
