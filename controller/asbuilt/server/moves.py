"""Objects that move from one Stack to another, which neither must delete or refuse to take."""

from collections.abc import Mapping

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.kube.errors import ApiError
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked

Wanted = Mapping[StackId, frozenset[ObjectRef]]


class Inquiry:
    """Answers one plan's questions about the other Stacks, and remembers what it said.

    `proposed` stands in for what Stacks want, when a pull request is planned.
    """

    def __init__(self, shared: Shared, asker: Tracked, proposed: Wanted | None = None) -> None:
        self._shared, self._asker = shared, asker
        self._proposed = {} if proposed is None else proposed
        self._wanted: dict[ObjectRef, bool] = {}
        self._dropped: dict[ObjectRef, bool] = {}

    def wanted_elsewhere(self, ref: ObjectRef) -> bool:
        return self._wanted.setdefault(ref, self._is_wanted(ref))

    def dropped_elsewhere(self, ref: ObjectRef) -> bool:
        return self._dropped.setdefault(ref, self._is_dropped(ref))

    def outdated(self) -> bool:
        """Whether another Stack has since rendered something that changes an answer."""
        return any(self._is_wanted(ref) != said for ref, said in self._wanted.items()) or any(
            self._is_dropped(ref) != said for ref, said in self._dropped.items()
        )

    def awaited(self, source: Source, revision: str) -> StackId | None:
        """A Stack of the same repository whose next render could turn a no into a yes."""
        if all(self._wanted.values()) and all(self._dropped.values()):
            return None
        repository = self._asker.declared.repository
        peers = (each for each in self._others() if each.declared.repository == repository)
        return next((p.declared.id for p in peers if self._is_behind(p, source, revision)), None)

    def _is_behind(self, peer: Tracked, ours: Source, revision: str) -> bool:
        theirs = self._shared.sources.of(peer.declared.id)
        if peer.declared.deleting or not (peer.look and theirs):
            return not peer.known and not peer.declared.deleting
        try:
            target = theirs.target_of(peer.declared.spec)
        except AsbuiltError:
            return False
        if (
            not theirs.git_error
            and theirs.refs != ours.refs
            and theirs.fetched_at < ours.fetched_at
        ):
            self._shared.sources.poll(theirs)
            return True
        if peer.render_error:  # it is waited for only if the same change has broken it
            paths = ours.changed(self._asker.applied_revision, revision)
            return bool(paths and peer.look.renderer.touches(paths))
        return peer.look.touched(theirs, target)

    def _others(self) -> list[Tracked]:
        return [each for each in self._shared.tracked() if each is not self._asker]

    def _wants(self, peer: Tracked) -> frozenset[ObjectRef]:
        deployed = peer.look.wanted if peer.look else frozenset()
        return self._proposed.get(peer.declared.id, deployed)

    def _is_wanted(self, ref: ObjectRef) -> bool:
        return any(ref in self._wants(p) and self._may_read(p, ref) for p in self._others())

    def _is_dropped(self, ref: ObjectRef) -> bool:
        holders = [each for each in self._others() if each.look and ref in each.look.recorded]
        return bool(holders) and all(ref not in self._wants(each) for each in holders)

    def _may_read(self, peer: Tracked, ref: ObjectRef) -> bool:
        """Or any tenant could keep another's objects from being deleted, by naming them."""
        try:
            self._shared.accounts.of(peer.declared).get(ref)
        except ApiError as error:
            if error.code != 403:
                raise
            return False
        return True
