"""One object's newer versions, passed on from a watch that the controller has anyway."""

from collections.abc import Callable
from typing import Any

from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import Manifest, ObjectRef
from asbuilt.kube.watch import Watch


class Feed:
    """Serves one wait of an apply, in place of a watch of its own."""

    def __init__(
        self,
        watch: Watch[Any],
        known: Manifest,
        wake: Callable[[], None],
        on_stop: Callable[["Feed"], None],
    ) -> None:
        self.ref, self.synced = ObjectRef.of(known), watch.synced
        self._watch, self._wake, self._on_stop = watch, wake, on_stop
        self._latest: Manifest | None = known
        self._missed = False

    @property
    def error(self) -> AsbuiltError | None:
        return self._watch.error

    def get(self, ref: ObjectRef) -> Manifest | None:
        """None tells the reader to ask the server: it is gone, or a version may have passed by."""
        if self._missed and not self.error:
            self._missed = False
            return None
        return self._latest

    def stop(self) -> None:
        self._on_stop(self)

    def put(self, live: Manifest | None) -> None:
        self._latest = live
        self._wake()

    def may_have_missed(self) -> None:
        self._missed = True
        self._wake()
