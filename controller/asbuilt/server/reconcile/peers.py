"""What the controller can tell of other Stacks, when their claims are judged."""

from collections.abc import Callable, Iterable

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import STACK, ObjectRef, StackId
from asbuilt.kube.errors import ApiError
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Answer, Claim
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.planner import Access, StackPlanner


class StackPeers:
    """It reads Git and the Stacks afresh, so an answer does not hang on a signal having come."""

    def __init__(
        self,
        stacks: StackIndex,
        repositories: Repositories,
        planner: StackPlanner,
        access: Access,
        poll: Callable[[Repository, StackId], None],
    ) -> None:
        self._stacks, self._repositories, self._poll = stacks, repositories, poll
        self._planner, self._access = planner, access

    def sharing(self, stack: StackId) -> Iterable[StackId]:
        found = self._stacks.get(stack)
        return set(self._stacks.of_repository(found.repository) if found else ()) - {stack}

    def applies(self, stack: StackId) -> bool:
        found = self._stacks.own(stack)
        return found is not None and found.applies

    def is_current(self, stack: StackId, claim: Claim, asker: StackId) -> bool:
        found, theirs = self._stacks.own(stack), self._repositories.of(stack)
        if not (found and theirs) or self._has_unborn(found, claim):
            return False
        try:
            if self.lags(found, theirs, asker) or not claim.rendering or claim.uid != found.uid:
                return False
            edited = claim.rendering.settings != self._planner.settings(StackDefinition.of(found))
            return not (edited or claim.rendering.touched(theirs.clone, theirs.head_of(found.spec)))
        except AsbuiltError:
            return False

    def _has_unborn(self, parent: StackResource, claim: Claim) -> bool:
        """Nobody knows yet what a Stack will want that its parent has still to create."""
        names = (StackId(ref.namespace, ref.name) for ref in claim.wanted if ref.type == STACK)
        here = parent.applies and not parent.spec.cluster
        return here and not all(map(self._stacks.get, names))

    def may_read(self, stack: StackId, ref: ObjectRef) -> Answer:
        found = self._stacks.own(stack)
        return self.may_read_as(found, ref) if found else Answer.NO

    def may_read_as(self, stack: StackResource, ref: ObjectRef) -> Answer:
        try:
            self._access.cluster(StackDefinition.of(stack).target).get(ref)
        except AsbuiltError as error:
            return (
                Answer.NO if isinstance(error, ApiError) and error.code == 403 else Answer.UNKNOWN
            )
        return Answer.YES

    def lags(self, stack: StackResource, theirs: Repository, asker: StackId) -> bool:
        """Under another credential a Stack has its own mirror, which may be behind the asker's."""
        ours, seen = self._repositories.of(asker), theirs.fetched
        if ours is None or ours is theirs or ours.id != theirs.id or ours.fetched.refs is None:
            return False
        if seen.worked_at is not None and seen.worked_at > ours.fetched.moved_at:
            return False
        if seen.refs == ours.fetched.refs:
            return False
        if not seen.error:
            self._poll(theirs, asker)
        return ours.head_of(stack.spec) != theirs.head_of(stack.spec)
