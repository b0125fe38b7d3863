"""An open pull request: which stacks it affects, and when its comment and status are written."""

import math
import time
from concurrent.futures import ThreadPoolExecutor

from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import StackId
from asbuilt.forge.model import PLAN_LABEL, PullRequest, State
from asbuilt.plan.model import Action
from asbuilt.report import markdown
from asbuilt.report.markdown import Section
from asbuilt.review.store import PullKey, body_digest
from asbuilt.server import comments
from asbuilt.server.proposal import Affected, Merge, Proposal
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked

_CHURN_SECONDS = 300.0  # the least time between two comments that differ only in their pods
_CHURN_PLAN_SECONDS = 30.0
_LULL_SECONDS = 10.0  # the most that a comment waits for things to come to rest
_RECHECK_SECONDS = 0.5


class OpenPull:
    def __init__(self, shared: Shared, key: PullKey) -> None:
        self._shared, self._key = shared, key
        self._proposal = Proposal(shared)
        self._concluded = ""  # the head that has its final status
        self._body = self._url = ""  # the posted comment's digest and address
        self._gist: object = None
        self._posted_at = self._planned_at = -math.inf
        self._waiting_since: float | None = None

    @property
    def churn_pause(self) -> float:
        """How long a change of pods can wait."""
        due = max(self._posted_at + _CHURN_SECONDS, self._planned_at + _CHURN_PLAN_SECONDS)
        return max(due - time.monotonic(), _RECHECK_SECONDS)

    def review(self, pull: PullRequest, sources: list[Source]) -> None:
        shared, key = self._shared, self._key
        if self._is_starting(sources):
            shared.pull_queue.add(key, after=_RECHECK_SECONDS)
            return
        members = self._members(pull, sources)
        if members and pull.fork and not comments.ask(shared, key, lambda f: f.vouched(pull)):
            self._link(set())
            words = f"from a fork: planned once a maintainer labels this head {PLAN_LABEL}"
            comments.set_status(shared, key, pull, State.PENDING, words)
            return
        merges = _merges(pull, {source for _, source in members})
        affected = {
            tracked.declared.id: (tracked, source, merges.get(source) or Merge.of(source, pull))
            for tracked, source in members
            if (merges.get(source) or next(iter(merges.values()))).may_affect(tracked)
        }
        stored = shared.shown.get(key)
        is_new = pull.head not in (self._concluded, stored.head)
        # A forge calls it merged a moment after the base has its changes. Its comment must stay.
        just_merged = bool(stored.entries) and any(each.landed for each in merges.values())
        if self._waits(just_merged or (not is_new and _is_catching_up(affected))):
            return
        self._link(set(affected))
        with ThreadPoolExecutor(1, "status") as aside:  # so that planning need not wait for it
            if affected and is_new:
                aside.submit(comments.set_status, shared, key, pull, State.PENDING, "planning")
            self._planned_at = time.monotonic()
            sections = self._proposal.sections(pull, affected)
            if not self._comment(pull, sections):
                return
        state = State.FAILURE if any(each.problems for each in sections) else State.SUCCESS
        words = markdown.summary(sections) if sections or not affected else "no changes"
        comments.set_status(shared, key, pull, state, words, self._url)
        self._concluded = pull.head
        self._follow_new_objects(sections)

    def close(self) -> None:
        self._link(set())
        self._shared.signals.forget(self._key)

    def _is_starting(self, sources: list[Source]) -> bool:
        """Whether some Stack of the repository has yet to be looked at for the first time."""
        if any(not (each.fetched_at and (each.listed_at or each.forge_error)) for each in sources):
            return True
        repositories = {(each.address.host, each.address.path.casefold()) for each in sources}
        unknown = (each.declared for each in self._shared.tracked() if not each.known)
        return any(each.repository in repositories and not each.deleting for each in unknown)

    def _members(self, pull: PullRequest, sources: list[Source]) -> list[tuple[Tracked, Source]]:
        """The Stacks that follow the base. Raises rather than give a status that leaves one out."""
        shared = self._shared
        for source in sources:
            if source.pulls is None and isinstance(source.forge_error, TemporaryError):
                raise TemporaryError(str(source.forge_error))
            if source.pulls is not None and source.refs is None:
                raise TemporaryError(str(source.git_error))
        for stack in shared.shown.get(self._key).entries.keys() & shared.stacks.keys():
            own = shared.sources.of(stack)
            if own is None or (own in sources and own.pulls is None):
                raise TemporaryError(f"{stack} is in the comment, and cannot be planned just now")
        return [
            (tracked, source)
            for source in sources
            if source.pulls is not None  # its credential has been able to see the repository
            for stack in source.stacks
            if (tracked := shared.stacks.get(stack))
            and not isinstance(spec := tracked.declared.parsed, str)
            and source.branch_of(spec) == pull.base
        ]

    def _waits(self, unsettled: bool) -> bool:
        if not unsettled:
            self._waiting_since = None
            return False
        self._waiting_since = self._waiting_since or time.monotonic()
        if waits := time.monotonic() < self._waiting_since + _LULL_SECONDS:
            self._shared.pull_queue.add(self._key, after=_RECHECK_SECONDS)
        return waits

    def _comment(self, pull: PullRequest, sections: list[Section]) -> bool:
        """False if the pull request turns out to be closed."""
        shared, key = self._shared, self._key
        if not sections and not shared.shown.get(key).entries:
            return True
        body = comments.plan_comment(shared, key, sections)
        if body_digest(body) == self._body:
            return True
        gist = [pull.head, pull.base, *map(_gist, sections)]
        pause = self._posted_at + _CHURN_SECONDS - time.monotonic()
        if gist == self._gist and pause > 0:
            shared.pull_queue.add(key, after=pause)
            return True
        self._body, self._gist = "", None  # after an error, only the forge knows
        if (url := comments.post_plan(shared, key, pull, sections, body)) is None:
            return False
        self._body, self._gist, self._url = body_digest(body), gist, url
        self._posted_at = time.monotonic()
        return True

    def _follow_new_objects(self, sections: list[Section]) -> None:
        """No stack follows these yet, and someone else could create them first."""
        shared = self._shared
        changes = (change for each in sections if each.plan for change in each.plan.objects)
        refs = [each.ref for each in changes if each.action is Action.CREATE and not each.note]
        stacks = [each.stack for each in sections]

        def wake() -> None:
            for tracked in filter(None, map(shared.stacks.get, stacks)):
                tracked.epoch += 1
            shared.pull_queue.add(self._key, after=1)

        shared.signals.follow(self._key, refs, wake, since=self._planned_at)

    def _link(self, stacks: set[StackId]) -> None:
        with self._shared.links:
            for tracked in self._shared.tracked():
                if (tracked.declared.id in stacks) != (self._key in tracked.pulls):
                    tracked.pulls ^= {self._key}


def _merges(pull: PullRequest, sources: set[Source]) -> dict[Source, Merge]:
    """A mirror that cannot be fetched matters only if one of its stacks is affected."""
    working = {each for each in sources if not each.git_error} or sources
    return {source: Merge.of(source, pull) for source in working}


def _is_catching_up(affected: Affected) -> bool:
    """Whether a stack is about to apply the base, whose changes a plan made now would show too."""
    return any(
        tracked.look
        and not (tracked.render_error or tracked.declared.spec.pin)
        and (tracked.running or tracked.look.touched(source, merge.base))
        for tracked, source, merge in affected.values()
    )


def _gist(section: Section) -> object:
    """What a section says, apart from which pods there are and how many an autoscaler wants."""
    if not (plan := section.plan):
        return section.stack, section.problems
    sizes = [(each.size_before, each.size_after) for each in plan.workloads if not each.autoscaled]
    fields = [(field.path, field.before) for each in plan.objects for field in each.fields]
    return plan.digest, section.problems, [each.code for each in plan.warnings], sizes, fields
