"""Planning a pull request once, in a CI job, the way that the controller does."""

import os
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.objects import SECRET, Manifest, ObjectRef, StackId
from asbuilt.forge.model import PullRequest, State
from asbuilt.git.job_clone import JobClone
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.facts import cluster_facts
from asbuilt.render.files_read import FilesRead
from asbuilt.render.source import BLUEPRINTS
from asbuilt.report.markdown import Section
from asbuilt.review import job_path, status
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.named_hosts import named_hosts
from asbuilt.review.proposal import Proposal
from asbuilt.review.status import Conclusion
from asbuilt.stacks.claims import Answer, Answers, Claim, Claims, Proposed
from asbuilt.stacks.definition import StackDefinition, Target
from asbuilt.stacks.planner import StackPlanner
from asbuilt.stacks.rendering import Rendering

# A conflict leaves no tree to render, so nobody can tell that the stack is not concerned.
_READS_ANYTHING = Rendering("", "", "", FilesRead(folders=frozenset({"."})))


@dataclass(frozen=True, slots=True)
class JobPlan:
    sections: tuple[Section, ...]  # none if the pull request does not affect the stack
    conclusion: Conclusion
    left_out: str = ""  # the deployers that were not followed, where no section says so


@dataclass(frozen=True, slots=True)
class JobPlanner:
    definition: StackDefinition
    root: Path  # of the repository, among the job's own files
    clone: JobClone
    planner_for: Callable[[frozenset[str]], StackPlanner] = field(repr=False)  # the base's hosts
    around: Callable[[], AbstractContextManager[None]]  # the planning, to reword its errors
    base: str | None = None  # in place of the pull request's own

    def plan(self, pull: PullRequest) -> JobPlan:
        clone = self.clone
        base = clone.update(pull.head, pull.head_ref, pull.base, self.base)
        files = (self._input_file(each, (base, pull.head)) for each in self.definition.input_files)
        definition = replace(self.definition, branch=pull.base, input_files=tuple(files))
        if not any(clone.has(commit, definition.path) for commit in (base, pull.head)):
            raise InputError(
                f"{definition.path} is neither in the pull request nor in its base; name a folder "
                "or a file of the repository"
            )
        merge = Merge.of(clone, base, pull)
        if merge.landed:
            return JobPlan((), status.LANDED)
        pull = replace(pull, base=self.base or pull.base)
        rendering = _READS_ANYTHING if merge.conflict else None
        was = self._at_base(definition, base, pull.head)
        candidate = Candidate(definition, clone, merge, rendering=rendering, was=was)
        affected = {definition.id: candidate} if candidate.may_be_affected else {}
        planner = self.planner_for(named_hosts(clone, base))
        proposal = Proposal(planner, _alone, lambda _: self.around(), retries=False)
        previews = [
            replace(each, section=job_path.explained(each.section, candidate, pull, planner))
            for each in proposal.previews(pull, affected)
        ]
        conclusion = status.conclude(previews, "", touched=candidate.is_surely_touched)
        left_out = "".join(each.left_out for each in previews)
        if left_out and conclusion.state is State.SUCCESS:
            conclusion = conclusion._replace(words=f"{left_out}; otherwise, {conclusion.words}")
        sections = tuple(each.section for each in previews if each.section)
        return JobPlan(sections, conclusion, left_out)

    def _at_base(self, definition: StackDefinition, base: str, head: str) -> StackDefinition | None:
        """Without the input and values files that the pull request adds. None if it adds none."""

        def is_added(file: str | Path) -> bool:
            whole = self.root / file[1:] if isinstance(file, str) else Path(os.path.abspath(file))  # noqa: PTH100
            if not whole.is_relative_to(self.root):
                return False
            inside = whole.relative_to(self.root).as_posix()
            return self.clone.has(head, inside) and not self.clone.has(base, inside)

        pairs = zip(self.definition.input_files, definition.input_files, strict=True)
        inputs = tuple(placed for given, placed in pairs if not is_added(given))
        values = [each for each in definition.helm.files if not is_added(each)]
        if inputs == definition.input_files and values == list(definition.helm.files):
            return None
        return replace(definition, input_files=inputs, helm=replace(definition.helm, files=values))

    def _input_file(self, file: str | Path, commits: Iterable[str]) -> str | Path:
        """One that is in Git is read at each commit. Any other is the job's own."""
        whole = Path(os.path.abspath(file))  # noqa: PTH100 (a link may be the pull request's)
        if not whole.is_relative_to(self.root):
            return file
        inside = whole.relative_to(self.root).as_posix()
        if whole.resolve() == whole and not any(self.clone.has(each, inside) for each in commits):
            return file
        path = self.root / self.definition.path
        return os.path.relpath(whole, path.parent if path.name in BLUEPRINTS else path)


@dataclass(frozen=True, slots=True)
class OwnAccess:
    """The cluster as the job's kubeconfig reaches it, whatever account a definition names."""

    connected: Cluster

    def cluster(self, target: Target) -> Cluster:
        return self.connected

    def facts(self, target: Target) -> ClusterFacts:
        return cluster_facts(self.connected)

    def secret(self, target: Target, name: str) -> Manifest:
        if found := self.connected.get(ObjectRef(*SECRET, target.namespace, name)):
            return found
        raise InputError(f"there is no Secret {name} in namespace {target.namespace}; create it")

    def check_exists(self, target: Target) -> None:
        pass


class _NoPeers:
    def sharing(self, stack: StackId) -> Iterable[StackId]:
        return ()

    def applies(self, stack: StackId) -> bool:
        return False

    def is_current(self, stack: StackId, claim: Claim, asker: StackId) -> bool:
        return False

    def may_read(self, stack: StackId, ref: ObjectRef) -> Answer:
        return Answer.UNKNOWN


def _alone(stack: StackId, proposed: Proposed) -> Answers:
    """A job knows of no other stack, as `diff` does not."""
    return Answers(Claims(lambda _: None), _NoPeers(), stack, proposed)
