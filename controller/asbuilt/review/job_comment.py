"""A CI job's comment and status. Runs share no lock and no store, so they ask the forge."""

from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from asbuilt.core.errors import TemporaryError
from asbuilt.forge.model import Forge, ForgeRefusedError, PullRequest
from asbuilt.report import markdown
from asbuilt.report.escape import code
from asbuilt.report.layout import size
from asbuilt.review import status
from asbuilt.review.job_plan import JobPlan
from asbuilt.review.model import PullKey
from asbuilt.review.writer import CommentWriter

_MOST_PLANS = 4


@dataclass(frozen=True, slots=True)
class Posted:
    pull: PullRequest
    plan: JobPlan
    body: str = ""  # empty if there was nothing to say, and no earlier comment to correct
    url: str = ""
    comment_refusal: ForgeRefusedError | None = None
    status_refusal: ForgeRefusedError | None = None


class JobCommenter(CommentWriter):
    """`name` keeps it apart from other jobs; its marker is of another form than a controller's."""

    def __init__(self, forge: Forge, number: int, cluster: str, name: str) -> None:
        marker = f"<!-- asbuilt:ci {quote(name)} -->"
        key = PullKey(forge.address, number)
        super().__init__(key, lambda: [forge], cluster, marker, f"asbuilt/ci/{name}")
        self._forge, self._signature = forge, f"\n<sub>From the CI job {code(name)}</sub>\n"

    def run(self, plan: Callable[[PullRequest], JobPlan]) -> Posted | None:
        """Plans and posts the head that the pull request has now. None if it is closed.

        If the head has not moved by the end of the writes, any run for a newer one writes later.
        If it has, this run may have overwritten that run's comment, so it does the newer head too.
        """
        pull = self.pull_request()
        for _ in range(_MOST_PLANS):
            if not pull.open:
                return None
            planned = plan(pull)
            if _is_same(pull, latest := self.pull_request()):
                posted = self._post(pull, planned)
                if not (latest := self.pull_request()).open or _is_same(pull, latest):
                    return posted
            pull = latest
        raise TemporaryError(
            f"the pull request got a new head during each of {_MOST_PLANS} plans; run the job again"
        )

    def _post(self, pull: PullRequest, plan: JobPlan) -> Posted:
        body, url = "", ""
        try:
            existing = self._forge.find_comment(pull.number, self._marker)
            # A forge calls it merged a moment after the base has its changes. The comment stays.
            if plan.sections or (existing and plan.conclusion != status.LANDED):
                body = self._body(plan)
                url = self._put_among_others(body)
                if not existing:  # another run may have made one too, and now both can be seen
                    url = self._put_among_others(body)
        except ForgeRefusedError as refusal:
            return Posted(pull, plan, self._body(plan), comment_refusal=refusal)
        try:
            self.set_status(pull, plan.conclusion._replace(url=url))
        except ForgeRefusedError as refusal:
            return Posted(pull, plan, body, url, status_refusal=refusal)
        return Posted(pull, plan, body, url)

    def _body(self, plan: JobPlan) -> str:
        note = f"\n> The effect is {plan.left_out}.\n" if plan.left_out else ""
        end = note + self._signature
        room = self._forge.comment_limit - size(self._marker + end)
        text = markdown.comment(plan.sections, self._cluster, room)
        return self._marker + text.removeprefix(markdown.marker(self._cluster)) + end

    def _put_among_others(self, body: str) -> str:
        try:
            return self.put(body)
        except ForgeRefusedError as error:
            if error.code != 404:
                raise
        return self.put(body)  # the other run was quicker to delete the spare comment


def _is_same(planned: PullRequest, latest: PullRequest) -> bool:
    return latest.open and (planned.head, planned.base) == (latest.head, latest.base)
