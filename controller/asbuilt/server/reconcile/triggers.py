"""What wakes a Stack's job. All of this only adds to inboxes."""

from collections.abc import Collection

from asbuilt.api.freeze import Freeze
from asbuilt.api.resource import StackResource
from asbuilt.api.stack import RETRY
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import StackId
from asbuilt.server.reconcile.state import StackState, StackStates
from asbuilt.server.reconcile.tasks import Message, Wake
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Fetched, Listed, Repository
from asbuilt.server.runtime.inbox import Inboxes
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.server.targets.stacks import StackIndex

_BURST_SECONDS = 0.05


class StackTriggers:
    def __init__(
        self,
        stacks: StackIndex,
        states: StackStates,
        inboxes: Inboxes[StackId, Message],
        repositories: Repositories,
        watches: AllWatches,
    ) -> None:
        self._stacks, self._states, self._inboxes = stacks, states, inboxes
        self._repositories, self._watches = repositories, watches

    def request_replan(self, stack: StackId) -> None:
        self._inboxes.post(stack, Wake.REPLAN, after=_BURST_SECONDS)

    def request_look(self, stack: StackId) -> None:
        """It plans only if it finds a reason to."""
        self._inboxes.post(stack, after=_BURST_SECONDS)

    def stack_changed(
        self, stack: StackId, old: StackResource | None, new: StackResource | None
    ) -> None:
        for dependant in self._stacks.dependants(stack):
            self._inboxes.post(dependant, Wake.DEPENDENCY, after=_BURST_SECONDS)
        edited = not (old and new and old.edition == new.edition)
        if edited:
            self._inboxes.cancel(stack)
        if edited or (old and new and _requests(old) != _requests(new)):
            self._inboxes.post(stack)

    def pods_changed(self, stack: StackId) -> None:
        if (state := self._states.get(stack)) and state.spares:
            self.request_replan(stack)

    def rights_changed(self, namespace: str, narrowed: bool) -> None:
        """Stacks that fail try again by themselves. A Secret, once read, would stay in use."""
        if narrowed:
            for stack in self._stacks.in_namespace(namespace) if namespace else self._stacks.all():
                self._inboxes.post(stack, Wake.REPLAN, urgent=False)

    def fetched(self, repository: Repository, before: Fetched, askers: Collection[StackId]) -> None:
        now = repository.fetched
        moved = (before.refs, before.error) != (now.refs, now.error)
        for stack in self._repositories.users(repository):
            if any(self._watches.blind((stack, part)) for part in ("settings", "objects")):
                self.request_replan(stack)  # only polling can find its drift
            if moved:
                # Those that the commit touches go first. The others only note its id.
                touched = _is_touched(self._states.get(stack), repository)
                self._inboxes.post(stack, Wake.FETCHED, urgent=touched)
        for stack in askers:
            self._inboxes.post(stack)

    def listed(self, repository: Repository, before: Listed) -> None:
        if repository.listed.error is not before.error:
            self.commenting_changed(repository)

    def commenting_changed(self, repository: Repository) -> None:
        for stack in self._repositories.users(repository):
            self._inboxes.post(stack, urgent=False)


def _requests(stack: StackResource) -> tuple[object, ...]:
    retry = stack.annotations.get(RETRY)
    return stack.approved, stack.sync, retry, stack.status.get("controller"), Freeze.of(stack)


def _is_touched(state: StackState | None, repository: Repository) -> bool:
    if state is None or state.rendering is None or state.setback:
        return True
    try:
        return state.rendering.touched(repository.clone, repository.revision_of(state.stack.spec))
    except AsbuiltError:
        return True
