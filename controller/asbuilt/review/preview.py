"""Planning the merge result of a pull request for one stack."""

import contextlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace

from asbuilt.core.errors import InputError, Notice
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.forge.model import PullRequest
from asbuilt.kube.cluster import Recall
from asbuilt.plan.model import Action, Plan
from asbuilt.plan.unknowns import with_unfollowed_stacks, with_unknown
from asbuilt.render.files_read import FilesRead
from asbuilt.report.impact import plural
from asbuilt.report.section import Obstacle, Section
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.family import Finding
from asbuilt.review.life import Event, Life
from asbuilt.stacks import removal
from asbuilt.stacks.claims import Answers
from asbuilt.stacks.cluster_id import ClusterAwayError
from asbuilt.stacks.definition import StackDefinition, Target
from asbuilt.stacks.failures import describe, is_terminal
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.planner import StackPlanner

_UNFOLLOWED = "not known for what Flux or Argo CD deploys from here, without --expand"


@dataclass(frozen=True, slots=True)
class Preview:
    """What a pull request does to one stack."""

    basis: tuple[object, ...]  # all of Git and the definition that it was made from
    section: Section | None  # None if the stack turns out not to be affected
    answers: Answers
    unknown: bool = False  # there is no plan, for a reason that may pass
    final: bool = True  # planning again is of no use unless something changes
    only_maybe: bool = False  # its cluster is away, and nobody knows which files it reads
    life: Life | None = None
    left_out: str = ""  # the deployers that were not followed, where no section says so
    merge: Merge | None = None  # that it was made from
    files: FilesRead | None = None  # all that it read of Git, if nothing else can change its render
    made_at: float = 0.0
    rules: object = None  # stands for the cluster's admission rules and rights at that time


@dataclass(frozen=True, slots=True)
class Previewer:
    planner: StackPlanner
    timed: Callable[[StackId], AbstractContextManager[None]]
    wanted: dict[StackId, frozenset[ObjectRef] | None]  # it notes here what each would want
    retries: bool

    def finding(self, pull: PullRequest, found: Finding, blank: Preview) -> Preview:
        here = self.planner.cluster_of(StackDefinition(found.id, Target(found.id.namespace, "")))
        section = Section(found.id, None, found.problems, pull.head, pull.base, cluster=here)
        if found.unknown:
            notice = Notice("not-followed", f"{found.id} is not planned: {found.unknown}")
            plan = with_unknown(Plan(here, found.id, pull.head), None, "it is not planned", notice)
            section = replace(section, plan=plan)
        return replace(blank, section=section if found.unknown or found.problems else None)

    def preview(
        self, pull: PullRequest, candidate: Candidate, blank: Preview, recall: Recall | None = None
    ) -> Preview:
        stack, merge = candidate.definition.id, candidate.merge
        cluster = self.planner.cluster_of(candidate.definition)

        def failed(why: str, *, unknown: bool = False, final: bool = False) -> Preview:
            unknown = unknown and self.retries
            why = f"not planned yet, and tried again soon: {why}" if unknown else why
            section = Section(stack, None, (why,), pull.head, pull.base, cluster=cluster)
            return replace(blank, section=section, unknown=unknown, final=final)

        if merge.conflict:
            return failed(merge.conflict, final=True) if candidate.is_surely_touched else blank
        if candidate.obstacle:
            return failed(candidate.obstacle, unknown=True)
        section: Section | None
        try:
            if candidate.life and candidate.life.event is Event.REMOVED:
                section, left_out, files = self._removal(pull, candidate, blank.answers), "", None
            else:
                found = self._plan(pull, candidate, blank.answers, recall)
                section, left_out = self._section(pull, candidate, found)
                # An expansion reads only what differs, and a refusal may end without a sign.
                plain = not (candidate.definition.expand or found.plan.errors or _takes_over(found))
                files = found.rendering.files if plain else None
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
        return replace(blank, section=section, final=final, left_out=left_out, files=files)

    def _plan(
        self, pull: PullRequest, stack: Candidate, answers: Answers, recall: Recall | None
    ) -> StackPlan:
        definition, clone, merge = stack.definition, stack.clone, stack.merge
        event = stack.life and stack.life.event
        is_applied = stack.applied and not definition.expand and clone.find(stack.applied)
        deployed = stack.applied if is_applied else merge.base
        # Placeholders for other Secrets would look like the deployed ones.
        if (
            event is Event.ADDED
            or (stack.was or definition).input_secrets != definition.input_secrets
        ):
            deployed = ""
        with contextlib.nullcontext() if event is Event.ADDED else self.timed(definition.id):
            prepared = replace(self.planner.prepare(definition), recall=recall)
            if stack.was and deployed:
                prepared = replace(prepared, deployed=self.planner.prepare(stack.was))
            found = self.planner.preview(
                prepared, clone, merge.tree, pull.head, deployed, answers, stack.rendering
            )
        self.wanted[definition.id] = found.wanted
        return found

    def _section(
        self, pull: PullRequest, stack: Candidate, found: StackPlan
    ) -> tuple[Section | None, str]:
        """With what it leaves out."""
        definition, merge, plan = stack.definition, stack.merge, found.plan
        event = stack.life and stack.life.event
        if definition.expand:  # what is the same at the base has not even been planned
            parts = tuple(each for each in found.parts if each.deployer or _is_news(each))
            section = Section(definition.id, plan, (), pull.head, pull.base, parts)
            away = f"not known for {plural(found.elsewhere, 'deployer')} with another --destination"
            return section if parts else None, away if found.elsewhere else ""
        unfollowed = _UNFOLLOWED if any(n.code == "not-expanded" for n in plan.warnings) else ""
        if not (event is Event.ADDED or _is_news(plan)):
            return None, unfollowed
        if not (stack.is_surely_touched or found.rendering.files.touches(merge.paths)):
            return None, unfollowed  # what differs is the stack's own backlog
        plan = plan if stack.stack else with_unfollowed_stacks(plan)
        return Section(definition.id, plan, (), pull.head, pull.base), ""

    def _removal(self, pull: PullRequest, candidate: Candidate, answers: Answers) -> Section:
        stack = candidate.stack
        assert stack
        self.wanted[stack.id] = frozenset()
        spec, obstacles = stack.spec, []
        if stack.set and (spec.suspend or spec.pin):
            state = "suspended" if spec.suspend else "pinned"
            obstacles.append(Obstacle(state, "its set removes it only after `asbuilt resume`"))
            spec = spec.model_copy(update={"suspend": False})
        if candidate.kept_until:
            detail = f"its set removes nothing until {candidate.kept_until}"
            obstacles.append(Obstacle("kept for now", detail))
        destroy = self.planner.preview_destroy(candidate.definition, answers)
        plan = removal.shown(replace(destroy, revision=pull.head), removal.kept_because(spec))
        return Section(stack.id, plan, (), pull.head, pull.base, obstacles=tuple(obstacles))


def _takes_over(found: StackPlan) -> bool:
    """Whether it changes an object that is not the stack's yet, of which no watch would tell."""
    existing = (each.ref for each in found.plan.objects if each.action is not Action.CREATE)
    return any(ref not in found.record.entries for ref in existing)


def _is_news(plan: Plan) -> bool:
    unknown = plan.foreign and plan.unknown
    return not plan.empty and bool(plan.errors or unknown or not plan.only_drift)
