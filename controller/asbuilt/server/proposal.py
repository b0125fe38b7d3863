"""Planning the merge result of one pull request, for every stack that it affects."""

from collections.abc import Mapping
from dataclasses import dataclass

from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.forge.model import PullRequest
from asbuilt.git.mirror import MergeConflictError
from asbuilt.kube.errors import ApiError
from asbuilt.report.markdown import Section
from asbuilt.server.moves import Inquiry
from asbuilt.server.planning import Workbench, objects_of
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked
from asbuilt.server.verdict import only_drift


@dataclass(frozen=True, slots=True)
class Merge:
    """A pull request merged into its base, in one mirror."""

    base: str
    tree: str  # empty after a conflict
    paths: tuple[str, ...]
    conflict: str = ""
    landed: bool = False  # the base has its changes already

    @classmethod
    def of(cls, source: Source, pull: PullRequest) -> "Merge":
        mirror = source.mirror
        mirror.ensure(pull.head, pull.head_ref)
        if not (base := source.refs and source.refs.branches.get(pull.base)):
            raise TemporaryError(f"the branch {pull.base} has not been fetched yet")
        try:
            tree = mirror.merge(base, pull.head)
        except MergeConflictError as conflict:
            paths = mirror.changed(mirror.merge_base(base, pull.head) or base, pull.head)
            return cls(base, "", paths, str(conflict))
        if paths := mirror.changed(base, tree):
            return cls(base, tree, paths)
        fork_point = mirror.merge_base(base, pull.head) or base
        landed = fork_point == pull.head or bool(mirror.changed(fork_point, pull.head))
        return cls(base, tree, (), landed=landed)

    def may_affect(self, tracked: Tracked) -> bool:
        if not self.paths:
            return False
        if tracked.look and not tracked.render_error:
            return tracked.look.renderer.touches(self.paths)
        return bool(tracked.render_error) or self.is_under(tracked)

    def is_under(self, tracked: Tracked) -> bool:
        folder = tracked.declared.spec.source.path.removeprefix("./").strip("/")
        return folder in ("", ".") or any(f"{p}/".startswith(f"{folder}/") for p in self.paths)


Affected = Mapping[StackId, tuple[Tracked, Source, Merge]]


@dataclass(frozen=True, slots=True)
class _Result:
    basis: tuple[object, ...]  # all that it was made from
    section: Section | None  # None if the stack turns out not to be affected
    inquiry: Inquiry


class Proposal:
    """Keeps each stack's plan until the head, the base or that stack's live state moves."""

    def __init__(self, shared: Shared) -> None:
        self._shared = shared
        self._results: dict[StackId, _Result] = {}
        self._wanted: dict[StackId, frozenset[ObjectRef]] = {}

    def sections(self, pull: PullRequest, affected: Affected) -> list[Section]:
        for stack in self._results.keys() - affected.keys():
            del self._results[stack]
            self._wanted.pop(stack, None)
        for stack, (tracked, source, merge) in affected.items():
            basis = (pull.head, pull.base, merge.tree, tracked.declared.uid, tracked.epoch)
            if stack not in self._results or self._results[stack].basis != basis:
                self._plan(pull, tracked, source, merge, basis)
        # Where an object moves between two of them, the first was planned without knowing.
        for stack, result in list(self._results.items()):
            if result.inquiry.outdated():
                self._plan(pull, *affected[stack], result.basis)
        return [each.section for each in self._results.values() if each.section]

    def _plan(
        self,
        pull: PullRequest,
        tracked: Tracked,
        source: Source,
        merge: Merge,
        basis: tuple[object, ...],
    ) -> None:
        stack = tracked.declared.id
        inquiry = Inquiry(self._shared, tracked, self._wanted)
        self._wanted.pop(stack, None)
        section: Section | None
        try:
            section = self._section(pull, tracked, source, merge, inquiry)
        except AsbuiltError as error:
            passing = isinstance(error, ApiError) and (
                error.code >= 500 or error.code in (401, 429)
            )
            if passing or isinstance(error, TemporaryError):
                raise
            section = Section(stack, None, (str(error),), pull.head, pull.base)
            # Nobody knows which files a broken stack reads. The same fault says: not these.
            if str(error) == tracked.render_error and not merge.is_under(tracked):
                section = None
        self._results[stack] = _Result(basis, section, inquiry)

    def _section(
        self, pull: PullRequest, tracked: Tracked, source: Source, merge: Merge, inquiry: Inquiry
    ) -> Section | None:
        stack = tracked.declared
        if merge.conflict:
            if tracked.render_error and not merge.is_under(tracked):
                return None
            return Section(stack.id, None, (merge.conflict,), pull.head, pull.base)
        bench = Workbench.prepare(self._shared, stack, source)
        deployed = tracked.applied_revision
        if source.changed(deployed, merge.base) is None:
            deployed = merge.base
        with (
            bench.renderer(merge.tree, veiled=True) as renderer,
            bench.renderer(source.mirror.tree(deployed), veiled=True) as baseline,
        ):
            planned = bench.plan(renderer, merge.tree, pull.head, inquiry, baseline)
        self._wanted[stack.id] = frozenset(objects_of(planned))
        plan = planned.plan
        if plan.empty or (only_drift(plan) and not plan.errors):
            return None
        return Section(stack.id, plan, (), pull.head, pull.base)
