"""Local copies of whatever is asked for, each kept current by a watch from then on."""

import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.objects import CONFIG_MAP, SECRET, WORKLOADS, Kind, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.kube.watch import Watch

_FEW = 4  # from so many namespaces on, one watch of all is tried
_FINAL = (403, 404, 405)  # asking again and again would be polling
_EXPIRED = 410  # routine, and mended by a new listing


class Selection(NamedTuple):
    kind: Kind
    namespace: str = ""  # empty for all of them
    labels: str = ""
    fields: str = ""


class Copy:
    """One watch. Of Secrets and ConfigMaps it gets only the metadata, but for asbuilt's own."""

    def __init__(self, cluster: Cluster, what: Selection, on_change: Callable[[], None]) -> None:
        self.kind, self.began = what.kind, time.monotonic()
        self.refusal: AsbuiltError | None = None  # why it has stopped
        self.dropped = False
        self.versions = Counter[str]()  # changes by namespace, and under "" in all
        self._objects: dict[str, dict[str, Manifest]] = {}
        self._answered, self._on_change = threading.Event(), on_change
        self._bare = what.kind in (SECRET, CONFIG_MAP) and what.labels != marks.INTERNAL
        self._watch = Watch(
            cluster,
            what.kind,
            self._trim,
            namespace=what.namespace,
            labels=what.labels,
            fields=what.fields,
            metadata_only=self._bare,
            on_change=self._store,
            on_state=self._note_state,
        )
        self._watch.start()

    @property
    def synced(self) -> bool:
        return self._watch.synced.is_set()

    @property
    def error(self) -> AsbuiltError | None:
        error = self._watch.error
        return None if isinstance(error, ApiError) and error.code == _EXPIRED else error

    def wait(self, patience: float) -> None:
        """Raises unless there is a copy, at most `patience` seconds after the watch began."""
        if not self.synced:
            self._answered.wait(self.began + patience - time.monotonic())
        if not self.synced:
            slow = TemporaryError(f"the cluster has yet to list its {self.kind.name} objects")
            raise (self.error or slow).with_traceback(None)

    def get(self, ref: ObjectRef) -> Manifest | None:
        return self._objects.get(ref.namespace, {}).get(ref.name)

    def items(self, namespace: str) -> list[Manifest]:
        names = [namespace] if namespace else list(self._objects)
        return [each for name in names for each in self._objects.get(name, {}).copy().values()]

    def drop(self) -> None:
        self.dropped = True
        self._watch.stop()

    def _trim(self, live: Manifest) -> Manifest:
        if self.kind not in WORKLOADS:  # there they tell who edited a template
            live["metadata"].pop("managedFields", None)
        return live | {"apiVersion": "v1", "kind": self.kind.name} if self._bare else live

    def _store(self, ref: ObjectRef, _: Manifest | None, new: Manifest | None) -> None:
        held = self._objects.setdefault(ref.namespace, {})
        if new is None:
            held.pop(ref.name, None)
        else:
            held[ref.name] = new
        self.versions.update({"", ref.namespace})
        self._on_change()

    def _note_state(self) -> None:
        error = self.error
        if isinstance(error, UnknownKindError) or getattr(error, "code", 0) in _FINAL:
            self.refusal = error
            self._watch.stop()
        self._answered.set()
        self._on_change()


class Copies:
    """Those of one cluster. `on_change()` is called on the threads of their watches."""

    def __init__(self, cluster: Cluster, on_change: Callable[[], None], patience: float) -> None:
        self.cluster, self.patience, self._on_change = cluster, patience, on_change
        self.retries = 0
        self._lock = threading.Lock()
        self._copies: dict[Selection, Copy] = {}

    def start(self, what: Selection) -> Copy:
        with self._lock:
            if what not in self._copies:
                self._copies[what] = Copy(self.cluster, what, self._on_change)
            return self._copies[what]

    def covering(self, what: Selection) -> Copy:
        """One that has at least this selection, unless it is refused."""
        whole = what._replace(namespace="")
        if what == whole:
            return self.start(what)
        if whole in self._copies or (what not in self._copies and len(self._parts(whole)) >= _FEW):
            wide = self.start(whole)
            try:
                wide.wait(self.patience)
            except AsbuiltError:
                if not wide.refusal:
                    return self._copies.get(what, wide)
            if not wide.refusal:
                self._drop(self._parts(whole))
                return wide
        return self.start(what)

    @property
    def behind(self) -> AsbuiltError | None:
        """Why a copy that is being used may be out of date."""
        used = (each for each in self._copies.copy().values() if each.synced)
        return next(filter(None, (each.error for each in used if not _is_unserved(each))), None)

    def retry(self) -> None:
        """Asks again, at the next read, for all that was refused."""
        self.retries += 1
        self._drop([what for what, each in self._copies.copy().items() if each.refusal])

    def revive(self, kind: Kind) -> None:
        """For a kind that the cluster serves, and may not have served before."""
        found = self._copies.copy().items()
        self._drop([what for what, each in found if what.kind == kind and _is_unserved(each)])

    def stop(self) -> None:
        self._drop(list(self._copies))

    def _parts(self, whole: Selection) -> list[Selection]:
        alike = (each for each in list(self._copies) if each.kind == whole.kind)
        return [each for each in alike if each.namespace and each._replace(namespace="") == whole]

    def _drop(self, selections: list[Selection]) -> None:
        with self._lock:
            for what in selections:
                if copy := self._copies.pop(what, None):
                    copy.drop()


def _is_unserved(copy: Copy) -> bool:
    return isinstance(copy.refusal, UnknownKindError) or getattr(copy.refusal, "code", 0) == 404
