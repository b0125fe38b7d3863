"""What the controller remembers of a Stack between looks. All of it can be found again."""

import math
from dataclasses import dataclass, field

from asbuilt.api.resource import StackResource
from asbuilt.apply.run import Apply
from asbuilt.core.objects import Manifest, ObjectRef
from asbuilt.plan.review import Steps
from asbuilt.render.renderer import Renderer
from asbuilt.review.store import PullKey
from asbuilt.server.repositories.repository import Source
from asbuilt.server.runtime.queue import Backoff
from asbuilt.server.verdict import Verdict


@dataclass(frozen=True, slots=True)
class Look:
    """The last plan that could be made."""

    revision: str  # the newest commit known to render the same
    settings: str
    renderer: Renderer
    wanted: frozenset[ObjectRef]
    recorded: frozenset[ObjectRef]
    owes_deletes: bool  # of objects that pods still use

    def touched(self, source: Source, revision: str) -> bool:
        """Whether another commit could render differently."""
        if revision == self.revision:
            return False
        paths = source.changed(self.revision, revision)
        return paths is None or self.renderer.touches(paths)


@dataclass(frozen=True, slots=True)
class Failure:
    """An apply that did not succeed."""

    revision: str
    settings: str
    message: str


@dataclass(slots=True)
class Tracked:
    declared: StackResource
    status: Manifest  # as last written, which the watch may not have shown us yet
    applied_revision: str = ""
    applied_settings: str = ""
    verdict: Verdict | None = None
    look: Look | None = None
    render_error: str = ""  # why there is no newer look
    failure: Failure | None = None
    webhook_secret: bytes = field(default=b"", repr=False)
    # A plan that was let through and is not yet fully applied, with its revision and settings.
    approved: tuple[tuple[str, str], Steps] | None = None

    # Other threads set these.
    stale: bool = True  # something besides the commit has changed since the last plan
    rerender: bool = False
    epoch: int = 0  # moves with anything that could change a pull request's plan
    sync_asked_at: float = -math.inf
    pulls: frozenset[PullKey] = frozenset()  # the open ones that affect it

    looking: bool = False
    running: Apply | None = None
    plan_seconds: float = 0.0
    retries: Backoff = field(default_factory=lambda: Backoff(0.5))
    reapplies: Backoff = field(default_factory=lambda: Backoff(10))
    heals: Backoff = field(default_factory=lambda: Backoff(0.25))

    def __post_init__(self) -> None:
        self.applied_revision = self.status.get("appliedRevision", "")
        self.applied_settings = self.status.get("appliedSettings", "")

    @property
    def known(self) -> bool:
        """Whether the controller has had a first look, good or bad."""
        return bool(self.look or self.verdict)

    @property
    def owes_sync(self) -> bool:
        return self.declared.sync != (self.status.get("lastSync") or "")

    def cancel(self) -> None:
        if running := self.running:
            running.cancel()
