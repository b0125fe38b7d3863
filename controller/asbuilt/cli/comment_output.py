"""What `comment` leaves in the job: the log, the page, the summary and the exit status."""

import json
import sys
from pathlib import Path

from asbuilt.cli import diff
from asbuilt.cli.diff import View
from asbuilt.cli.expand import stack_document
from asbuilt.core.errors import InputError
from asbuilt.core.yaml import dump
from asbuilt.forge.ci_job import CiJob
from asbuilt.forge.model import ForgeRefusedError, State
from asbuilt.plan.model import Plan
from asbuilt.report import text
from asbuilt.report.document import VERSION
from asbuilt.report.escape import visible
from asbuilt.report.section import Section
from asbuilt.review.job_comment import Posted


def say(line: str) -> None:
    print(visible(line), file=sys.stderr)


def show(posted: Posted, view: View, blank: Plan, *, expanded: bool) -> None:
    """`blank` is an empty plan, for a pull request that does not affect the stack."""
    plans = _plans(posted)
    if view is View.MARKDOWN:
        print(posted.body, end="")
    elif view is View.HTML:
        from asbuilt.cli import page

        page.show(_page(posted, blank))
    elif posted.plan.sections and not plans:
        return  # it could not be planned, which must not read as no changes
    elif expanded and view in (View.JSON, View.YAML):
        value = {"version": VERSION, "stacks": [stack_document(plan) for plan in plans]}
        print(json.dumps(value, indent=2) if view is View.JSON else dump(value).rstrip("\n"))
    elif view is not View.TEXT:
        diff.show(next(iter(plans), blank), view)
    elif plans:
        text.show_all(plans)
    sys.stdout.flush()


def save_page(posted: Posted, blank: Plan, file: Path) -> None:
    try:
        file.write_bytes(_page(posted, blank))
    except OSError as error:
        raise InputError(
            f"the plan was made and sent, but --html cannot write {file}: {error.strerror}"
        ) from None


def conclude(posted: Posted, job: CiJob) -> None:
    """Says where the plan went. Raises if there is none, or if nobody is going to see it."""
    conclusion = posted.plan.conclusion
    if refusal := posted.comment_refusal:
        summarised = _summarise(posted, job)
        if refusal.code != 403 or not (summarised or posted.pull.fork):
            raise InputError(f"nothing was posted: {job.explain(refusal)}")
        say(f"warning: no comment was posted: {_why(refusal, posted, job)}")
        say(f"The plan is in the job's {'summary' if summarised else 'log'}: {conclusion.words}")
    elif posted.body:
        say(f"Commented at {posted.url or job.url}: {conclusion.words}")
    else:
        say(f"No comment is needed: {conclusion.words}")
    if refusal := posted.status_refusal:
        _summarise(posted, job)  # Gitea lets a fork's token comment, but not set a status
        say(f"warning: no status was set: {_why(refusal, posted, job)}")
    if conclusion.state is not State.SUCCESS:
        problems = [line for section in posted.plan.sections for line in section.problems]
        raise InputError("\n".join(problems) or conclusion.words)


def _why(refusal: ForgeRefusedError, posted: Posted, job: CiJob) -> str:
    expected = posted.pull.fork and refusal.code == 403
    return "a fork's token can only read" if expected else job.explain(refusal)


def _page(posted: Posted, blank: Plan) -> bytes:
    from asbuilt.cli import page

    pull, plan = posted.pull, posted.plan
    sections = plan.sections or [Section(blank.stack, blank, head=pull.head, base=pull.base)]
    footnote = f"Pull request {pull.number}"
    footnote += "." if plan.sections else f": {plan.conclusion.words}."
    left_out = [f"The effect is {plan.left_out}."] if plan.left_out else []
    return page.html(sections, blank.cluster, footnote, left_out)


def _plans(posted: Posted) -> list[Plan]:
    sections = posted.plan.sections
    return [plan for each in sections if each.plan for plan in each.parts or [each.plan]]


def _summarise(posted: Posted, job: CiJob) -> bool:
    if not job.summary:
        return False
    try:
        with job.summary.open("a", encoding="utf-8") as file:
            file.write(f"{posted.body or f'asbuilt: {posted.plan.conclusion.words}'}\n")
    except OSError as error:
        say(f"warning: cannot write to GITHUB_STEP_SUMMARY: {error.strerror}")
        return False
    return True
