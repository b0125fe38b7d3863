"""What a job says when the pull request removes or moves its very path."""

from dataclasses import replace

from asbuilt.forge.model import PullRequest
from asbuilt.git.job_clone import JobClone
from asbuilt.plan import new_path
from asbuilt.plan.model import Plan
from asbuilt.report.section import Section
from asbuilt.review.affected import Candidate
from asbuilt.stacks.planner import StackPlanner


def explained(
    section: Section | None, stack: Candidate, pull: PullRequest, planner: StackPlanner
) -> Section | None:
    definition, clone, merge, path = (
        stack.definition,
        stack.clone,
        stack.merge,
        stack.definition.path,
    )
    assert isinstance(clone, JobClone)
    if merge.conflict:
        return section
    if section and not clone.has(merge.tree, path):
        why = (
            f"this pull request removes {path}, and what becomes of its instances depends on how "
            "you retire them. If it has moved, give the job its new PATH. To see them go, empty "
            "the folder but for a .gitkeep"
        )
        return replace(section, errors=(why,))
    if (section and not section.plan) or clone.has(merge.base, path):
        return section
    left = new_path.left_for(path, merge.paths, lambda name: not clone.has(merge.tree, name))
    if not left:
        return section
    blank = Plan(planner.cluster_of(definition), definition.id, pull.head, access=definition.access)
    section = section or Section(definition.id, blank, (), pull.head, pull.base)
    if definition.expand:
        return replace(section, parts=tuple(new_path.in_doubt(section.parts, blank, path, left)))
    return replace(section, plan=new_path.in_doubt([section.plan or blank], blank, path, left)[0])
