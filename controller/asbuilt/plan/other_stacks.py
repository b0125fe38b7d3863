"""An object that another stack marks is a conflict, unless that stack has dropped it."""

from collections.abc import Callable
from functools import cache

from asbuilt.core import marks
from asbuilt.core.objects import Manifest, ObjectRef, StackId, annotations
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.record import store
from asbuilt.record.model import Record


class OtherStacks:
    def __init__(
        self,
        cluster: Cluster,
        stack: StackId,
        dropped_elsewhere: Callable[[ObjectRef], bool],
        is_removed: Callable[[StackId], bool] = lambda _: False,
    ) -> None:
        self._cluster, self._stack, self._dropped_elsewhere = cluster, stack, dropped_elsewhere
        self._is_removed, self._record_of = is_removed, cache(self._load)

    def conflict(self, live: Manifest) -> str:
        """Why this stack may not write the object, or nothing."""
        owner = annotations(live).get(marks.STACK, "")
        if owner in ("", str(self._stack)):
            return ""
        ref = ObjectRef.of(live)
        namespace, _, name = owner.partition("/")
        if self._is_removed(other := StackId(namespace, name)) or self._dropped_elsewhere(ref):
            return ""
        theirs = self._record_of(other)
        if theirs and (ref not in theirs.entries or theirs.entries[ref].dropped):
            return ""
        return (
            f"{ref} belongs to the stack {owner}. Drop it from that stack first, annotated "
            f'`{marks.PRUNE}: "false"` so that it stays; if that stack is gone, remove the '
            f"annotation {marks.STACK}"
        )

    def _load(self, owner: StackId) -> Record | None:
        try:
            return store.load(self._cluster, owner)
        except (ApiError, store.UnreadableRecordError):
            return None  # nothing shows that it has let go
