"""Writing to a pull request: the plan's comment, and the commit status."""

import logging
from collections.abc import Callable, Sequence
from typing import TypeVar

from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import StackId
from asbuilt.forge.model import Forge, ForgeRefusedError, PullRequest, State, Status
from asbuilt.instances.metrics import Step
from asbuilt.plan.review import steps
from asbuilt.report import markdown
from asbuilt.report.markdown import Section
from asbuilt.review.store import Entry, PullKey, Review, body_digest
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared

T = TypeVar("T")
log = logging.getLogger(__name__)


def sources_of(shared: Shared, project: str) -> list[Source]:
    """That of the oldest Stack first, so that the comment keeps its author."""

    def age(source: Source) -> tuple[str, StackId]:
        members = (each.declared for id_ in source.stacks if (each := shared.stacks.get(id_)))
        return min(((each.created, each.id) for each in members), default=("", StackId("", "")))

    found = [each for each in shared.sources.all() if each.project == project]
    return sorted(found, key=age) if len(found) > 1 else found


def ask(shared: Shared, key: PullKey, action: Callable[[Forge], T]) -> T:
    """With the first of the repository's credentials that the forge lets do it."""
    shared.term.check()
    failure: Exception = TemporaryError(f"no Stack has a credential for {key.project} just now")
    for source in sources_of(shared, key.project):
        assert source.forge
        try:
            return action(source.forge)
        except ForgeRefusedError as error:
            failure = error
    raise failure


def set_status(
    shared: Shared, key: PullKey, pull: PullRequest, state: State, words: str, url: str = ""
) -> None:
    status = Status(f"asbuilt/{shared.settings.cluster_name}", state, words, url)
    ask(shared, key, lambda forge: forge.set_status(pull, status))


def plan_comment(shared: Shared, key: PullKey, sections: Sequence[Section]) -> str:
    limit = ask(shared, key, lambda forge: forge.comment_limit)
    return markdown.comment(sections, shared.settings.cluster_name, limit)


def post_plan(
    shared: Shared, key: PullKey, pull: PullRequest, sections: Sequence[Section], body: str
) -> str | None:
    """The comment's URL; None if the pull request has closed meanwhile.

    The steps are stored as offered, then posted, then stored as shown. So whenever the controller
    dies or the forge fails, a merge is neither taken for uncommented nor credited with steps that
    nobody could see.
    """
    marker = markdown.marker(shared.settings.cluster_name)
    offered = {each.stack: steps(each.plan) if each.plan else {} for each in sections}
    with shared.shown.lock(key), shared.metrics.step(Step.COMMENT, *offered):
        review = resolve_doubt(shared, key)
        # What a plan shows only after the merge was not reviewed.
        if not ask(shared, key, lambda forge: forge.pull_request(key.number)).open:
            return None
        if {stack: each.shown for stack, each in review.entries.items()} != offered:
            entries = {
                stack: Entry(review.entries.get(stack, Entry()).shown, new)
                for stack, new in offered.items()
            }
            shared.shown.put(
                Review(key, pull.head, {**review.entries, **entries}, body_digest(body))
            )
        posted = ask(shared, key, lambda forge: forge.put_comment(key.number, marker, body))
        shown = {stack: Entry(each) for stack, each in offered.items()}
        shared.shown.put(Review(key, pull.head, shown))
    log.info("commented", extra={"pull_request": pull.url or str(key), "head": pull.head})
    return posted.url


def resolve_doubt(shared: Shared, key: PullKey) -> Review:
    """The review, once the forge has said whether an offered comment arrived. Hold its lock."""
    review = shared.shown.get(key)
    if review.offered_body:
        marker = markdown.marker(shared.settings.cluster_name)
        found = ask(shared, key, lambda forge: forge.find_comment(key.number, marker))
        arrived = found is not None and body_digest(found.body) == review.offered_body
        shared.shown.put(review := review.decided(posted=arrived))
    return review
