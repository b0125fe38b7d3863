"""A component as its files or its program give it, before its objects get their identities."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from asbuilt.core.errors import Notice, Origin
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import Json, Manifest
from asbuilt.render.desired import ChartFacts, Condition, GroupFacts, OutputKey, Revisions


class Variant(Enum):
    """Which values a render gets for outputs that are not known yet, and for sensitive inputs."""

    MAIN = auto()
    DIGITS = auto()  # other placeholders; these also show where a chart makes a number of one
    LETTERS = auto()  # for charts that choke on digits
    MASKED = auto()  # the main placeholders, and other values for the sensitive ones
    REAL = auto()  # never veiled, so only for a digest that says whether the values have changed


@dataclass(frozen=True, slots=True)
class Raw:
    """Has an apiVersion, a kind and metadata. YAML aliases share values, so never change one."""

    manifest: Manifest = field(repr=False)
    origin: Origin
    wave: int = 0
    before_hooks: bool = False
    moments: tuple[Moment, ...] = ()  # makes it one of the blueprint's own hooks
    ignored: tuple[FieldPath, ...] = ()  # as in DesiredObject
    overlooked: tuple[FieldPath, ...] = ()


class Target(NamedTuple):
    """Selects objects of one component. None matches anything."""

    kind: str
    name: str | None
    group: str | None
    namespace: str | None
    origin: Origin


@dataclass(frozen=True, slots=True)
class Edit:
    target: Target
    path: FieldPath
    value: Json = field(repr=False)


class Ignore(NamedTuple):
    target: Target
    paths: tuple[FieldPath, ...]


class Export(NamedTuple):
    """An output whose object has yet to be found."""

    name: str
    target: Target
    paths: tuple[FieldPath, ...]
    conditions: tuple[Condition, ...]
    needs_freshness: bool


class Rendering(NamedTuple):
    objects: tuple[Raw, ...]
    edits: tuple[Edit, ...] = ()


class Probes(NamedTuple):
    """Renders of a chart with stand-ins for its random functions. None if not needed or refused."""

    steady: Rendering | None = None  # what goes into each random field
    steady_again: Rendering | None = None  # randomness that no stand-in has caught
    steady_guessed: Rendering | None = None  # random fields that an unknown value reaches
    traced: Rendering | None = None  # where each draw ends up, and what follows a map's order
    finding: Rendering | None = None  # the fields that Helm would keep through `lookup`


@dataclass(frozen=True, slots=True, eq=False)
class Draft:
    name: str
    origin: Origin
    namespace: str
    main: Rendering
    # Further renders; the fields in which each differs from `main` are what it reveals.
    repeated: Rendering | None = None  # of the same input: random fields
    guessed: Rendering | None = None  # with other placeholders: fields that are not known yet
    masked: Rendering | None = None  # with other sensitive values: the fields that they reach
    probes: Probes = field(default_factory=Probes)
    chart: ChartFacts | None = None
    create_namespace: bool = False
    needs: tuple[str, ...] = ()
    reads: tuple[OutputKey, ...] = ()
    ignores: tuple[Ignore, ...] = ()
    exports: tuple[Export, ...] = ()
    group: GroupFacts | None = None
    restart_on_config_change: bool = False
    warnings: tuple[Notice, ...] = ()
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    decrypted: frozenset[str] = field(default=frozenset(), repr=False)  # as in Desired
    undecrypted: bool = False  # as in DesiredComponent

    def is_at(self, revisions: Revisions) -> bool:
        return not self.chart or revisions(self.name, self.chart.inputs) == self.chart.revision
