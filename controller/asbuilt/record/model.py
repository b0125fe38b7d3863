"""What a stack last applied. docs/record.md describes the stored form of these values."""

import secrets
from dataclasses import dataclass, field, replace
from enum import StrEnum

from asbuilt.core.hooks import Hook
from asbuilt.core.objects import Json, Manifest, ObjectRef, StackId

# An entry's `hidden`, where nothing tells which fields were filled with secrets.
ALL_CONTENT = ("metadata.annotations", "spec", "data", "binaryData")
TEMPLATE_PATH = "spec.template"
TEMPLATES_KEPT = 20


class Cause(StrEnum):
    MERGE = "merge"
    PUSH = "push"  # a commit for which no pull request is known
    COMMIT = "commit"  # a first apply, or one for which the forge could not tell
    REPAIR = "repair"
    ROLLBACK = "rollback"
    SETTINGS = "settings"  # the Stack or its inputs changed
    FOLLOW_UP = "follow-up"  # an output moved, or a deferred delete fell due
    COMMAND = "command"  # `asbuilt apply`
    DESTROY = "destroy"


@dataclass(frozen=True, slots=True)
class Attribution:
    """Why an apply ran, and who is behind it. What is not known is empty."""

    cause: str = ""  # a Cause; text, so that a later release can add more
    authors: tuple[str, ...] = ()
    approver: str = ""


@dataclass(frozen=True, slots=True)
class Edit:
    """A changed field. A side is None where it is absent; both are if no line tells them apart."""

    path: str
    before: str | None = None
    after: str | None = None


@dataclass(frozen=True, slots=True)
class TemplateDetails:
    by: Attribution
    time: float  # of the write
    how: str  # created, changed, or found: the workload had this template already
    pull_requests: tuple[int, ...] = ()
    fields: tuple[Edit, ...] = ()
    more: int = 0  # fields that are not kept


@dataclass(frozen=True, slots=True)
class Provenance:
    """The change that gave a workload one of its pod templates."""

    template: str  # core.templates.template_digest
    revision: str
    pull_request: int | None = None
    terms: dict[str, str] = field(default_factory=dict)  # a group's settings, as digests
    details: TemplateDetails | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """One object that the stack has made, or is about to."""

    ref: ObjectRef
    component: str
    uid: str = ""  # empty until the object is known to exist
    desired: str = ""  # a keyed digest of what was applied
    live: str = ""  # core.live.live_digest of the result
    schema: str = ""  # a custom resource's OpenAPI hash at that time
    manifest: Manifest | None = None  # what was applied, with digests for hidden values
    hidden: tuple[str, ...] = ()  # the field paths of those, outside a Secret's data
    config: dict[str, str] = field(default_factory=dict)  # keyed digests of what a workload reads
    templates: tuple[Provenance, ...] = ()  # oldest first
    wave: int = 0
    dropped: bool = False  # it has left the blueprint, and its delete is still owed
    hook: bool = False  # a hook made it
    unreviewed: bool | None = None  # with `dropped`: its delete has yet to pass the gate
    # Set from before a replacement's delete until its successor exists: the values, by field path,
    # that only the old object has.
    replacing: dict[str, Json] | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class Unconfirmed:
    """An object that an earlier apply may still create, whatever has become of its entry."""

    ref: ObjectRef
    component: str
    time: float  # when that was last noticed, in seconds since the epoch


@dataclass(frozen=True, slots=True)
class HookRound:
    """A change whose hooks have begun, kept until all of them have run."""

    token: str  # marks the objects that this round's hooks make
    target: tuple[str, ...]  # the component's new substance, or the UIDs of the pods that go
    creating: bool = False
    done: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class RecordedHook:
    """A hook of the deployed revision, as far as a plan needs it to show a change."""

    manifest: Manifest = field(repr=False)  # with keyed digests for hidden values
    hidden: tuple[str, ...] = ()  # the field paths of those

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef.of(self.manifest)


@dataclass(frozen=True, slots=True)
class ChartState:
    """What Helm would keep as a release. All its digests are keyed."""

    revision: int = 1
    inputs: str = ""  # a digest of the chart and its values
    # For each generated field, by a digest of its place: a digest of what went into it.
    recipes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ComponentState:
    name: str
    needs: tuple[str, ...] = ()
    substance: str = ""  # a digest of everything but allocation; empty until first applied
    outputs: dict[str, Json] = field(default_factory=dict, repr=False)
    secret_outputs: tuple[str, ...] = ()
    delete_hooks: tuple[Hook, ...] = ()
    rounds: dict[str, HookRound] = field(default_factory=dict)  # by occasion
    hooks: tuple[RecordedHook, ...] | None = None  # None where they are not known
    chart: ChartState | None = None


def is_commit(revision: str) -> bool:
    """An apply from outside Git has no revision, and one of edited files ends in `-dirty`."""
    return bool(revision) and not revision.endswith("-dirty")


@dataclass(frozen=True, slots=True)
class Touched:
    action: str
    ref: ObjectRef


@dataclass(frozen=True, slots=True)
class Undone:
    """Someone's edit that an apply took back."""

    ref: ObjectRef
    manager: str = ""  # Kubernetes keeps none for what was removed
    fields: tuple[str, ...] = ()
    deleted: bool = False  # the whole object was


@dataclass(frozen=True, slots=True)
class ApplyDetails:
    by: Attribution
    began: float
    waited: bool  # for all to be ready
    objects: tuple[Touched, ...] = ()
    more: int = 0  # objects that are not kept
    undone: tuple[Undone, ...] = ()


@dataclass(frozen=True, slots=True)
class Release:
    """One line of `asbuilt history`."""

    revision: str
    time: float  # seconds since the epoch
    outcome: str  # applied, failed or cancelled
    summary: str = ""
    pull_requests: tuple[int, ...] = ()
    details: ApplyDetails | None = None


@dataclass(frozen=True, slots=True)
class Record:
    stack: StackId
    key: bytes = field(default_factory=lambda: secrets.token_bytes(32), repr=False)
    revision: str = ""  # the last that was applied in full
    entries: dict[ObjectRef, Entry] = field(default_factory=dict, repr=False)
    components: dict[str, ComponentState] = field(default_factory=dict)  # in dependency order
    history: tuple[Release, ...] = ()  # oldest first
    picked: tuple[ObjectRef, ...] = ()  # pods that may still carry our deletion cost
    version: str = ""  # the head Secret's resourceVersion; empty if never stored
    split: bool = False  # that version has parts beside its head
    unconfirmed: dict[ObjectRef, Unconfirmed] = field(default_factory=dict, repr=False)


def with_all_components(record: Record) -> Record:
    """Whoever reads a record counts on finding the component of each entry in it."""
    unlisted = {entry.component for entry in record.entries.values()} - record.components.keys()
    added = {name: ComponentState(name) for name in sorted(unlisted)}
    return replace(record, components=record.components | added)
