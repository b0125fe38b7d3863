"""Planning the merge result of one pull request, for every stack that it affects."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace

from asbuilt.api.set_resource import reader_id, set_behind
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.forge.model import PullRequest
from asbuilt.kube.cluster import Recall
from asbuilt.review import children, set_members
from asbuilt.review.affected import Candidate
from asbuilt.review.family import Family, Finding, Found, KnownSet, id_of
from asbuilt.review.life import Event
from asbuilt.review.memory import LONGEST_SECONDS, PlanMemory
from asbuilt.review.preview import Preview, Previewer
from asbuilt.review.remarks import remarked
from asbuilt.stacks.claims import Answers, Proposed, Turnover
from asbuilt.stacks.planner import StackPlanner

__all__ = ["Preview", "Proposal"]

_ROUNDS = 3


class Proposal:
    """Keeps each stack's plan until the head or that stack moves, or the base does in its files."""

    def __init__(
        self,
        planner: StackPlanner,
        ask: Callable[[StackId, Proposed], Answers],
        timed: Callable[[StackId], AbstractContextManager[None]],
        *,
        retries: bool = True,  # a CI job plans once, so there every failure is the answer
        time_of_day: Callable[[], float] = time.time,
        memory: PlanMemory | None = None,
        is_watched: Callable[[StackId], bool] = lambda _: False,  # so that `outdate` is called
    ) -> None:
        self._ask, self._time_of_day = ask, time_of_day
        self._memory, self._is_watched = memory, is_watched
        self._previews: dict[StackId, Preview] = {}
        self._outdated: set[StackId] = set()
        self._wanted: dict[StackId, frozenset[ObjectRef] | None] = {}
        self._turnover = Turnover()
        self._previewer = Previewer(planner, timed, self._wanted, retries)

    @property
    def unsettled(self) -> list[StackId]:
        """Those whose failure may end without any sign, as when a right is granted."""
        return [stack for stack, each in self._previews.items() if not each.final]

    def outdate(self, stacks: Iterable[StackId]) -> None:
        self._outdated.update(stacks)

    def previews(
        self, pull: PullRequest, affected: Mapping[StackId, Candidate], family: Family | None = None
    ) -> list[Preview]:
        """With a `family`, also for the Stacks that the pull request adds, edits and removes."""
        family = family or Family()
        self._turnover.clusters |= {
            stack: each.definition.target.kubeconfig for stack, each in family.following.items()
        }
        for _ in range(_ROUNDS):
            found = self._follow(pull, affected, family)
            for stack in self._previews.keys() - found.keys():
                self._forget(stack)
            # Where an object moves between two of them, the first was planned without knowing.
            self._outdated = {s for s, each in self._previews.items() if each.answers.outdated()}
            if not self._outdated:
                break
        plain = {s: p.section for s, p in self._previews.items() if p.section}
        sections = remarked(plain, found, family, self._time_of_day())
        return [replace(p, section=sections.get(stack)) for stack, p in self._previews.items()]

    def _follow(
        self, pull: PullRequest, affected: Mapping[StackId, Candidate], family: Family
    ) -> dict[StackId, Found]:
        """Parents come first, then sets, since they decide what their Stacks are."""

        @functools.cache
        def turn(name: StackId) -> tuple[bool, int]:
            return (True, -1) if set_behind(name) else family.rank(name)

        waiting: dict[StackId, Found | KnownSet] = {reader_id(n): s for n, s in family.sets.items()}
        waiting |= affected
        found: dict[StackId, Found] = {}
        while waiting:
            name = min(waiting, key=turn)
            following: Iterable[Found] = ()
            if isinstance(item := waiting.pop(name), KnownSet):
                following = set_members.after_merge(item, family)
            else:
                section = self._update(pull, item).section
                if isinstance(item, Candidate) and section and section.plan and name not in found:
                    following = children.of(item, section.plan, family)
                found[name] = item
            for each in following:
                self._note(each)
                waiting[id_of(each)] = each
        return found

    def _update(self, pull: PullRequest, found: Found) -> Preview:
        stack, known = id_of(found), self._previews.get(id_of(found))
        basis: tuple[object, ...] = (pull.head, pull.base, found)
        if isinstance(found, Candidate):
            what = (found.definition, found.life, found.life and found.stack and found.stack.parsed)
            basis = (pull.head, pull.base, found.merge.tree, what, found.obstacle)
        if known and stack not in self._outdated:
            if known.basis == basis:
                return known
            if isinstance(found, Candidate) and self._still_holds(known, basis, found, pull.head):
                self._previews[stack] = replace(known, basis=basis, merge=found.merge)
                return self._previews[stack]
        self._note(found)
        answers = self._ask(stack, self._wanted).given(self._turnover)
        blank = Preview(basis, None, answers, life=found.life, made_at=self._time_of_day())
        if isinstance(found, Finding):
            preview = self._previewer.finding(pull, found, blank)
        else:
            blank = replace(blank, merge=found.merge, rules=self._rules_of(stack))
            preview = self._previewer.preview(pull, found, blank, self._recall(pull, found, known))
        if preview.unknown and known and not known.unknown and known.basis[:4] == basis[:4]:
            # The last plan of this very tree is better than none.
            preview = replace(known, basis=basis, final=False)
        elif preview.section and (isinstance(found, Finding) or not preview.section.plan):
            self._wanted[stack] = None
        self._previews[stack] = preview
        return preview

    def _still_holds(
        self, known: Preview, basis: tuple[object, ...], found: Candidate, head: str
    ) -> bool:
        """Whether only the base has moved, and in no file that the stack reads."""
        same = (known.basis[:2], known.basis[3:]) == (basis[:2], basis[3:])
        if not (same and known.final and known.files and known.merge and found.rendering):
            return False
        if found.error or not self._is_watched(found.definition.id):
            return False
        if known.rules is not self._rules_of(found.definition.id):
            return False
        if self._time_of_day() >= known.made_at + LONGEST_SECONDS:
            return False
        paths = found.merge.changed_since(known.merge, found.clone, head)
        return paths is not None and not any(
            files.touches(paths) for files in (known.files, found.rendering.files)
        )

    def _rules_of(self, stack: StackId) -> object:
        return self._memory and self._memory.rules_of(stack)

    def _recall(self, pull: PullRequest, found: Candidate, known: Preview | None) -> Recall | None:
        stack, target = found.definition.id, found.definition.target
        if not (self._memory and self._is_watched(stack)):
            return None
        again = known and known.files and known.basis[0] == pull.head
        base = f"{found.merge.base} {found.applied}" if again else ""
        return self._memory.for_plan(stack, target, pull.head, base)

    def _note(self, found: Found) -> None:
        """Before any of a keeper's Stacks is planned, so that each knows of the others."""
        stack, turnover, event = id_of(found), self._turnover, found.life and found.life.event
        for stacks, meant in ((turnover.added, Event.ADDED), (turnover.removed, Event.REMOVED)):
            (stacks.add if event is meant else stacks.discard)(stack)
        if isinstance(found, Candidate):
            turnover.clusters[stack] = found.definition.target.kubeconfig

    def _forget(self, stack: StackId) -> None:
        self._note(Finding(stack))
        del self._previews[stack]
        self._wanted.pop(stack, None)
