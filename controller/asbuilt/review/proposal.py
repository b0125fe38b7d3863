"""Planning the merge result of one pull request, for every stack that it affects."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from asbuilt.core.errors import InputError
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.forge.model import PullRequest
from asbuilt.plan.model import Plan
from asbuilt.report.markdown import Section
from asbuilt.review.affected import Candidate
from asbuilt.stacks.claims import Answers, Proposed
from asbuilt.stacks.cluster_id import ClusterAwayError
from asbuilt.stacks.failures import describe, is_terminal
from asbuilt.stacks.planner import StackPlanner


@dataclass(frozen=True, slots=True)
class Preview:
    """What a pull request does to one stack."""

    basis: tuple[object, ...]  # all of Git and the definition that it was made from
    section: Section | None  # None if the stack turns out not to be affected
    answers: Answers
    unknown: bool = False  # there is no plan, for a reason that may pass
    final: bool = True  # planning again is of no use unless something changes
    only_maybe: bool = False  # its cluster is away, and nobody knows which files it reads


class Proposal:
    """Keeps each stack's plan until the head, the base or that stack moves."""

    def __init__(
        self,
        planner: StackPlanner,
        ask: Callable[[StackId, Proposed], Answers],
        timed: Callable[[StackId], AbstractContextManager[None]],
        *,
        retries: bool = True,  # a CI job plans once, so there every failure is the answer
    ) -> None:
        self._retries = retries
        self._planner, self._ask, self._timed = planner, ask, timed
        self._previews: dict[StackId, Preview] = {}
        self._outdated: set[StackId] = set()
        self._wanted: dict[StackId, frozenset[ObjectRef] | None] = {}

    @property
    def unsettled(self) -> list[StackId]:
        """Those whose failure may end without any sign, as when a right is granted."""
        return [stack for stack, each in self._previews.items() if not each.final]

    def outdate(self, stacks: Iterable[StackId]) -> None:
        self._outdated.update(stacks)

    def previews(self, pull: PullRequest, affected: Mapping[StackId, Candidate]) -> list[Preview]:
        for stack in self._previews.keys() - affected.keys():
            del self._previews[stack]
            self._wanted.pop(stack, None)
        for stack, each in affected.items():
            basis = (pull.head, pull.base, each.merge.tree, each.definition, each.obstacle)
            known = self._previews.get(stack)
            if stack in self._outdated or not known or known.basis != basis:
                self._plan(pull, each, basis)
        self._outdated.clear()
        # Where an object moves between two of them, the first was planned without knowing.
        for stack, preview in list(self._previews.items()):
            if preview.answers.outdated():
                self._plan(pull, affected[stack], preview.basis)
        return list(self._previews.values())

    def _plan(self, pull: PullRequest, candidate: Candidate, basis: tuple[object, ...]) -> None:
        stack, known = candidate.definition.id, self._previews.get(candidate.definition.id)
        preview = self._preview(
            pull, candidate, Preview(basis, None, self._ask(stack, self._wanted))
        )
        if preview.unknown and known and not known.unknown and known.basis[:4] == basis[:4]:
            # The last plan of this very tree is better than none.
            preview = replace(known, basis=basis, final=False)
        elif preview.section and not preview.section.plan:
            self._wanted[stack] = None
        self._previews[stack] = preview

    def _preview(self, pull: PullRequest, candidate: Candidate, blank: Preview) -> Preview:
        stack, merge = candidate.definition.id, candidate.merge
        cluster = self._planner.cluster_of(candidate.definition)

        def failed(why: str, *, unknown: bool = False, final: bool = False) -> Preview:
            unknown = unknown and self._retries
            why = f"not planned yet, and tried again soon: {why}" if unknown else why
            section = Section(stack, None, (why,), pull.head, pull.base, cluster=cluster)
            return replace(blank, section=section, unknown=unknown, final=final)

        if merge.conflict:
            return failed(merge.conflict, final=True) if candidate.is_surely_touched else blank
        if candidate.obstacle:
            return failed(candidate.obstacle, unknown=True)
        try:
            section = self._section(pull, candidate, blank.answers)
        except Exception as error:
            why, own_files = describe(error), isinstance(error, InputError)
            if isinstance(error, ClusterAwayError) and not candidate.is_surely_touched:
                last = candidate.rendering
                unread = last is None or last.touched(candidate.clone, merge.base)
                return replace(failed(why, unknown=True) if unread else blank, only_maybe=unread)
            # A stack that fails with or without this pull request is not its concern.
            fails_anyway = why == candidate.error or (candidate.error and not own_files)
            if fails_anyway and not candidate.is_surely_touched:
                return replace(blank, final=own_files)
            return failed(why, unknown=not is_terminal(error), final=own_files)
        # A deployer can be unknown only for now, as when its chart's repository is away.
        plan = section.plan if section and candidate.definition.expand else None
        final = not ((plan and plan.unknown) or (section and section.problems))
        return replace(blank, section=section, final=final)

    def _section(self, pull: PullRequest, stack: Candidate, answers: Answers) -> Section | None:
        definition, clone, merge = stack.definition, stack.clone, stack.merge
        is_applied = stack.applied and not definition.expand and clone.find(stack.applied)
        deployed = stack.applied if is_applied else merge.base
        with self._timed(definition.id):
            prepared = self._planner.prepare(definition)
            found = self._planner.preview(
                prepared, clone, merge.tree, pull.head, deployed, answers, stack.rendering
            )
        self._wanted[definition.id] = found.wanted
        plan = found.plan
        if definition.expand:  # what is the same at the base has not even been planned
            parts = tuple(each for each in found.parts if each.deployer or _is_news(each))
            section = Section(definition.id, plan, (), pull.head, pull.base, parts)
            return section if parts else None
        if not _is_news(plan):
            return None
        if not (stack.is_surely_touched or found.rendering.files.touches(merge.paths)):
            return None  # what differs is the stack's own backlog
        return Section(definition.id, plan, (), pull.head, pull.base)


def _is_news(plan: Plan) -> bool:
    unknown = plan.foreign and plan.unknown
    return not plan.empty and bool(plan.errors or unknown or not plan.only_drift)
