"""What rendering gives to planning. Nothing changes a manifest once it is in here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple, Protocol

from asbuilt.core.errors import Notice, Origin
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.hooks import Hook, Moment
from asbuilt.core.objects import Json, Manifest, ObjectRef
from asbuilt.render.files_read import FilesRead
from asbuilt.render.patterns import Pattern


class OutputKey(NamedTuple):
    component: str
    name: str

    def __str__(self) -> str:
        return f"components.{self.component}.outputs.{self.name}"


Outputs = Mapping[OutputKey, Json]
# A chart's `.Release.Revision`, from its component's name and `ChartFacts.inputs`.
Revisions = Callable[[str, str], int]


@dataclass(frozen=True, slots=True)
class Generated:
    """A field that a chart fills at random, in whole or in part."""

    path: FieldPath
    # The field with steady stand-ins for the draws: it moves just when an input that reaches the
    # field does. None if that cannot be told.
    recipe: Json = field(repr=False)
    pattern: Pattern = field(repr=False)
    unknown: bool = False  # a placeholder reaches it
    looked_up: bool = False  # under Helm, the chart would keep its live value through `lookup`


class Unordered(NamedTuple):
    """A list or text in which a chart walks a map, and so has no order of its own."""

    path: FieldPath
    loose: frozenset[str]  # in a list of named items, those that come from the map


@dataclass(frozen=True, slots=True)
class ChartFacts:
    inputs: str = field(repr=False)  # an unkeyed digest of the chart and its values: never show it
    revision: int
    tells_upgrades: bool  # it may render otherwise at another revision


@dataclass(frozen=True, slots=True)
class DesiredObject:
    ref: ObjectRef
    manifest: Manifest = field(repr=False)
    component: str
    origin: Origin
    # Fields that hold a placeholder for a value known after apply. With `metadata.name` among
    # them, the object is named after content that is not known yet.
    unknown: tuple[FieldPath, ...] = ()
    # Fields that differ between two renders of one input. They keep their live value.
    unstable: tuple[FieldPath, ...] = ()
    # Fields outside a Secret's data that a sensitive value reached. Plans hide them.
    sensitive: tuple[FieldPath, ...] = ()
    # Fields that are set at creation, then left alone.
    ignored: tuple[FieldPath, ...] = ()
    # A wave is written once the component's lower waves are ready.
    wave: int = 0
    # Written before the component's hooks run, because they need it.
    before_hooks: bool = False
    # The hook that this is the object of. It is written only when that hook runs.
    hook: Hook | None = None
    generated: tuple[Generated, ...] = ()  # what is known of `unstable`
    rewritten: tuple[FieldPath, ...] = ()  # those of `unstable` that this plan gives a new value
    unordered: tuple[Unordered, ...] = ()
    shared: bool = False  # from a chart's `crds/`, which other charts may bring too
    # Differences here start no sync, though a sync writes them: Argo CD's `ignoreDifferences`.
    overlooked: tuple[FieldPath, ...] = ()
    implied: bool = False  # a Namespace that no file has, made because it is asked for


class Operator(StrEnum):
    EQ = "eq"
    NOT_EQ = "notEq"
    EXISTS = "exists"


@dataclass(frozen=True, slots=True)
class Condition:
    path: FieldPath
    op: Operator
    value: Json = None
    value_from: FieldPath | None = None


@dataclass(frozen=True, slots=True)
class Output:
    name: str
    source: ObjectRef
    paths: tuple[FieldPath, ...]  # the first that is present wins
    conditions: tuple[Condition, ...] = ()
    needs_freshness: bool = True  # False for `freshness: none`


@dataclass(frozen=True, slots=True)
class GroupFacts:
    allocation: Literal["size", "autoscale", "ordinals", "logicalIDs"]
    instance_hash: str
    # A digest for each setting in the hash, by its name in the blueprint (`flavor.env.DEBUG`).
    terms: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class DesiredComponent:
    name: str
    objects: tuple[DesiredObject, ...]
    needs: tuple[str, ...] = ()  # declared, and through outputs
    reads: tuple[OutputKey, ...] = ()
    outputs: tuple[Output, ...] = ()
    hooks: tuple[Hook, ...] = ()
    group: GroupFacts | None = None
    restart_on_config_change: bool = False
    hook_objects: tuple[DesiredObject, ...] = ()  # one for each of `hooks`
    skipped: tuple[ObjectRef, ...] = ()  # by Argo CD's `Skip`: neither written nor deleted
    chart: ChartFacts | None = None
    undecrypted: bool = False  # it may have stand-ins for encrypted values

    @property
    def delete_hooks(self) -> tuple[Hook, ...]:
        moments = {Moment.BEFORE_DELETE, Moment.AFTER_DELETE}
        return tuple(hook for hook in self.hooks if moments.intersection(hook.moments))


@dataclass(frozen=True, slots=True)
class Desired:
    components: tuple[DesiredComponent, ...]  # the enabled ones, each after those it needs
    warnings: tuple[Notice, ...] = ()
    # Sensitive input values as text, so that messages from the server can be cleaned of them.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    files_read: FilesRead = field(default=FilesRead(), repr=False, compare=False)
    # These clean messages too, but hide no field: a pull request's plan could not do the same.
    decrypted: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def objects(self) -> list[DesiredObject]:
        return [item for component in self.components for item in component.objects]


class Renderable(Protocol):
    """One revision of a stack."""

    def render(
        self, outputs: Outputs | None = ..., key: bytes | None = ..., revisions: Revisions = ...
    ) -> Desired: ...
