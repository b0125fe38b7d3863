"""`asbuilt approve DIGEST` in a comment on a merged pull request."""

import logging
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource, condition_in
from asbuilt.api.stack import APPROVE, APPROVED_BY
from asbuilt.core.objects import STACK, Manifest, ObjectRef, dig
from asbuilt.forge.model import UserComment
from asbuilt.kube.cluster import Cluster
from asbuilt.review import approvals
from asbuilt.review.approvals import Hold, Refusal
from asbuilt.review.model import Review
from asbuilt.review.store import ReviewStore
from asbuilt.server.pulls.state import PullState
from asbuilt.server.reconcile.state import StackStates
from asbuilt.server.targets.stacks import StackIndex

MOST_REPLIES = 20  # anyone may comment, and each reply uses up the forge's rate limit
log = logging.getLogger(__name__)


class Commands:
    def __init__(
        self,
        stacks: StackIndex,
        states: StackStates,
        reviews: ReviewStore,
        cluster: Cluster,
        cluster_name: str,
    ) -> None:
        self._stacks, self._states, self._reviews = stacks, states, reviews
        self._cluster, self._cluster_name = cluster, cluster_name

    def answer(self, state: PullState) -> None:
        """Asks the forge only while a Stack with approvers waits for an approval."""
        key, review = state.key, self._reviews.get(state.key)
        if not (review.merge_commit and _are_awaited(self._holds(review))):
            return
        comments = state.commenter.ask(lambda forge: forge.comments(key.number))
        if not _are_awaited(holds := self._holds(review)):  # as they are after that request
            return
        new = (each for each in comments if each.id not in review.answered)
        refused = []
        for comment in filter(approvals.is_command, new):
            found = approvals.judge(comment, holds)
            if isinstance(found, Hold) and not self._may_write(state, comment):
                found = Refusal(approvals.NO_WRITE_ACCESS)
            if isinstance(found, Refusal):
                refused.append((comment, found))
            elif found and self._approve(found, comment.author):
                self._note(state, comment)
        for comment, refusal in refused:  # last, so that a reply that fails delays no approval
            if len(self._reviews.get(key).answered) < MOST_REPLIES:
                self._reply(state, comment, refusal)
            self._note(state, comment)

    def _holds(self, review: Review) -> list[Hold]:
        holds = []
        for name, entry in review.entries.items():
            told, stack, state = entry.outcome, self._stacks.own(name), self._states.get(name)
            if told and told.waits and stack and not isinstance(stack.parsed, str):
                waiting = _waiting(state.status) if state and state.verdict else ""
                approvers = stack.parsed.approvers or ()
                holds.append(Hold(name, told.digest, told.since, approvers, waiting))
        return holds

    def _may_write(self, state: PullState, comment: UserComment) -> bool:
        return state.commenter.ask(lambda forge: forge.may_write(comment))

    def _approve(self, hold: Hold, login: str) -> bool:
        """As `asbuilt approve` does. Set on a Stack that has moved on, it would stay there."""
        live = self._cluster.get(ObjectRef(*STACK, *hold.stack))
        if not live or _waiting((stack := StackResource.of(live)).status) != hold.digest:
            return False
        if stack.approved != hold.digest:
            metadata = {
                "resourceVersion": live["metadata"]["resourceVersion"],
                "annotations": {APPROVE: hold.digest, APPROVED_BY: login},
            }
            self._cluster.patch(stack.ref, {"metadata": metadata})
            about = {"stack": str(hold.stack), "digest": hold.digest, "approver": login}
            log.info("approved by a comment", extra=about)
        return True

    def _reply(self, state: PullState, comment: UserComment, refusal: Refusal) -> None:
        marker = approvals.reply_marker(comment, self._cluster_name)
        body = approvals.reply(comment, refusal, self._cluster_name)
        state.commenter.ask(lambda forge: forge.put_comment(state.key.number, marker, body))

    def _note(self, state: PullState, comment: UserComment) -> None:
        review = self._reviews.get(state.key)
        self._reviews.put(replace(review, answered=(*review.answered, comment.id)))


def _are_awaited(holds: list[Hold]) -> bool:
    return any(each.approvers and each.waiting == each.digest for each in holds)


def _waiting(status: Manifest) -> str:
    """The digest of the plan that an approval would let through."""
    reason = condition_in(status, "Ready").get("reason")
    waits = reason in (ReadyReason.HELD, ReadyReason.WINDOW_CLOSED)
    return str(dig(status, "pending", "digest") or "") if waits else ""
