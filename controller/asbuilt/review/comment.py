"""Writing to one pull request, so that what is stored and what was posted agree."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from asbuilt.core.objects import StackId
from asbuilt.forge.model import Forge, ForgeRefusedError, PullRequest, Status
from asbuilt.git.identity import RepositoryId
from asbuilt.plan.review import steps
from asbuilt.report import markdown, previews
from asbuilt.report.layout import size
from asbuilt.report.markdown import Section
from asbuilt.report.outcome import Outcome, with_outcome
from asbuilt.report.previews import PreviewNote
from asbuilt.review.life import Life
from asbuilt.review.model import PullKey, Review, body_digest
from asbuilt.review.status import Conclusion
from asbuilt.review.store import ReviewStore
from asbuilt.review.writer import CommentWriter

log = logging.getLogger(__name__)


class Commenter(CommentWriter):
    """`forges` gives the repository under each of its credentials, the preferred one first."""

    def __init__(
        self, key: PullKey, store: ReviewStore, forges: Callable[[], Iterable[Forge]], cluster: str
    ) -> None:
        super().__init__(key, forges, cluster, markdown.marker(cluster), f"asbuilt/{cluster}")
        self._store = store
        self.previews: Sequence[PreviewNote] = []  # as the comment has them

    def body(self, sections: Sequence[Section]) -> str:
        end = previews.block(self.previews)
        limit = self.ask(lambda forge: forge.comment_limit) - size(end)
        return markdown.comment(sections, self._cluster, limit) + end

    def post_previews(self, notes: list[PreviewNote]) -> None:
        """The rest of the comment stays, and nothing is stored: a link is no review."""

        def edit(forge: Forge) -> None:
            found = forge.find_comment(self._key.number, self._marker)
            body = previews.with_previews(found.body if found else "", notes, self._cluster)
            if size(body) <= forge.comment_limit:  # or else the plan is next written shorter
                forge.put_comment(self._key.number, self._marker, body)

        if notes != self.previews:
            self.resolve_doubt()  # while the comment is still as it was offered
            self.ask(edit)
            self.previews = notes

    def post_plan(
        self,
        pull: PullRequest,
        repository: RepositoryId,
        sections: Sequence[Section],
        body: str,
        lives: Mapping[StackId, Life] | None = None,
    ) -> str | None:
        """The comment's URL; None if the pull request has closed meanwhile.

        The steps are stored as offered, then posted, then stored as shown. So whenever the
        controller dies or the forge fails, a merge is neither taken for unreviewed nor credited
        with steps that nobody could see.
        """
        before = self.resolve_doubt()
        offered = {each.stack: steps(each.plan) if each.plan else {} for each in sections}
        offered |= {stack: life.among(offered[stack]) for stack, life in (lives or {}).items()}
        offering = replace(before, repository=repository).offering(pull, offered, body)
        after = offering.decided(posted=True)
        if after != before:
            self._store.put(offering)
        if not self.pull_request().open:  # what is shown only after the merge was not reviewed
            self._store.put(before)
            return None
        url = self.put(body)
        self._store.put(after)
        log.info("commented", extra={"pull_request": pull.url or str(self._key), "head": pull.head})
        return url

    def note_no_change(self, pull: PullRequest, repository: RepositoryId) -> bool:
        """Before a green status with no comment, which is a promise too. False if it has closed."""
        said = Review(self._key, pull.head, base=pull.base, repository=repository)
        if said != self._store.get(self._key):
            if not self.pull_request().open:
                return False
            self._store.put(said)
        return True

    def post_outcomes(self, outcomes: Iterable[Outcome], elsewhere: Mapping[StackId, str]) -> str:
        """The comment's URL. `elsewhere` names the cluster of each stack that is in another."""
        self.resolve_doubt()  # while the comment is still as it was offered

        def edit(forge: Forge) -> str:
            found = forge.find_comment(self._key.number, self._marker)
            body = found.body if found else ""
            for outcome in outcomes:
                other = elsewhere.get(outcome.stack, "")
                body = with_outcome(body, outcome, self._cluster, forge.comment_limit, other)
            return forge.put_comment(self._key.number, self._marker, body).url

        return self.ask(edit)

    def set_merge_status(self, commit: str, branch: str, conclusion: Conclusion) -> None:
        status = Status(f"{self._context}/apply", *conclusion)
        try:
            self.ask(lambda forge: forge.set_branch_status(commit, branch, status))
        except ForgeRefusedError as error:  # as GitLab does on a protected branch
            about = {"pull_request": str(self._key), "error": str(error)}
            log.warning("the merge commit gets no status", extra=about)

    def resolve_doubt(self) -> Review:
        """The review, once the forge has said whether an offered comment arrived."""
        review = self._store.get(self._key)
        if review.offered_body:
            found = self.ask(lambda forge: forge.find_comment(self._key.number, self._marker))
            arrived = found is not None and body_digest(found.body) == review.offered_body
            self._store.put(review := review.decided(posted=arrived))
        return review
