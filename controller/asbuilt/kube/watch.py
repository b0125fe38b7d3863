"""A local copy of one kind's objects, kept current by a watch."""

import contextlib
import logging
import random
import threading
from collections.abc import Callable, Iterator
from typing import Generic, Self, TypeVar

import orjson
import urllib3

from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.live import age_order
from asbuilt.core.objects import Kind, Manifest, ObjectRef
from asbuilt.kube.cluster import JSON, Cluster
from asbuilt.kube.errors import ApiError, UnreachableError
from asbuilt.kube.transport import LONGEST_PAUSE_SECONDS

T = TypeVar("T")
# The server ends each request after so long, which shows that the connection still works. Without
# that, a dead one would look like a quiet cluster. The spread keeps watches from ending together.
_WATCH_SECONDS = (40, 50)
_SILENCE_SECONDS = 10  # more than that, and the connection counts as dead
_BRIEF_PAUSE_SECONDS = 2  # a longer one shows in `error`
_RESUMABLE = (429, 502, 503)  # the server is busy, and our version is as good as before
_FIRST_RETRY_SECONDS = 0.2
_LAST_RETRY_SECONDS = 5.0
log = logging.getLogger(__name__)


class Watch(Generic[T]):
    """Lists, then follows changes on a thread, through disconnects and expired versions.

    Only what `trim` returns is kept; None leaves the object out. `on_change(ref, old, new)` is
    called on that thread when a trimmed value changes, and `on_state()` when a listing ends, a
    request fails, or it has resumed. With `metadata_only`, the server sends no object's content.
    """

    def __init__(
        self,
        cluster: Cluster,
        kind: Kind,
        trim: Callable[[Manifest], T | None],
        *,
        namespace: str = "",
        labels: str = "",
        fields: str = "",
        version: str = "",
        metadata_only: bool = False,
        on_change: Callable[[ObjectRef, T | None, T | None], None] = lambda *_: None,
        on_state: Callable[[], None] = lambda: None,
    ) -> None:
        self.synced = threading.Event()  # set once the first listing is complete
        self.error: AsbuiltError | None = None  # why the copy may be behind just now
        self._cluster = cluster.pausing_up_to(_BRIEF_PAUSE_SECONDS)
        self._kind, self._namespace = kind, namespace
        self._labels, self._fields, self._version = labels, fields, version
        self._metadata_only = metadata_only
        self._trim, self._on_change, self._on_state = trim, on_change, on_state
        self._items: dict[ObjectRef, T] = {}
        self._resource_version = ""
        self._stopping = threading.Event()
        self._response: urllib3.BaseHTTPResponse | None = None
        self._thread = threading.Thread(target=self._run, name=f"watch-{kind.name}", daemon=True)

    def start(self) -> Self:
        self._thread.start()
        return self

    def stop(self) -> None:
        self._stopping.set()
        if response := self._response:
            # `close` would block until the reader returns. This fails if it just has.
            with contextlib.suppress(OSError, ValueError, RuntimeError):
                response.shutdown()

    def get(self, ref: ObjectRef) -> T | None:
        return self._items.get(ref)

    def snapshot(self) -> dict[ObjectRef, T]:
        return self._items.copy()

    def has_yet_to_see(self, version: str) -> bool:
        """True only if it is sure to get the change that gave an object this version."""
        reached = self._resource_version
        return bool(reached) and age_order(reached) < age_order(version)

    def _run(self) -> None:
        pause = _FIRST_RETRY_SECONDS
        while not self._stopping.is_set():
            try:
                if not self._resource_version:
                    self._list()
                self._follow()
                pause = _FIRST_RETRY_SECONDS
                continue
            except AsbuiltError as error:
                self.error = error
                if isinstance(error, ApiError):
                    pause = max(pause, min(error.retry_after or 0, LONGEST_PAUSE_SECONDS))
                    if error.code not in _RESUMABLE:  # an expired version, most often
                        self._resource_version = ""
                elif not isinstance(error, UnreachableError):
                    self._cluster.discovery.forget()
            except Exception as error:  # a dead thread would serve an old copy for ever
                log.exception("the watch of %s failed", self._kind.name)
                self.error = TemporaryError(f"the watch of {self._kind.name} failed: {error}")
                self._resource_version = ""
            self._on_state()
            self._stopping.wait(pause)
            pause = min(pause * 2, _LAST_RETRY_SECONDS)

    def _list(self) -> None:
        unseen = set(self._items)
        for page in self._cluster.pages(
            self._kind,
            self._namespace,
            labels=self._labels,
            fields=self._fields,
            version=self._version,
            accept=self._accept("PartialObjectMetadataList"),
        ):
            for item in page["items"]:
                ref = self._ref(item)
                unseen.discard(ref)
                self._store(ref, self._trim(item))
        for ref in unseen:
            self._store(ref, None)
        self._resource_version = page["metadata"]["resourceVersion"]
        self.error = None
        self.synced.set()
        self._on_state()

    def _follow(self) -> None:
        for line in self._lines():
            event = orjson.loads(line)
            item = event["object"]
            if event["type"] == "ERROR":
                raise ApiError(item.get("code", 500), orjson.dumps(item))
            if event["type"] != "BOOKMARK":
                gone = event["type"] == "DELETED"
                self._store(self._ref(item), None if gone else self._trim(item))
            self._resource_version = item["metadata"]["resourceVersion"]

    def _lines(self) -> Iterator[bytes]:
        path = self._cluster.path(ObjectRef(*self._kind, self._namespace, ""), self._version)
        seconds = random.randint(*_WATCH_SECONDS)
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._resource_version,
            "timeoutSeconds": str(seconds),
            "labelSelector": self._labels,
            "fieldSelector": self._fields,
        }
        accept = self._accept("PartialObjectMetadata")
        response = self._cluster.stream(path, query, seconds + _SILENCE_SECONDS, accept)
        self._response = response
        if self.error:
            self.error = None
            self._on_state()
        rest = b""
        try:
            if self._stopping.is_set():
                return
            for chunk in response.stream(None):
                if self._stopping.is_set():  # after a shutdown, a TLS socket gives raw bytes
                    return
                *lines, rest = (rest + chunk).split(b"\n")
                yield from lines
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if isinstance(error, urllib3.exceptions.ReadTimeoutError):
                self._cluster.reconnect()
            raise UnreachableError(f"the watch of {self._kind.name} was cut off") from error
        finally:
            self._response = None
            response.close()
            response.release_conn()

    def _accept(self, partial: str) -> str:
        return f"{JSON};as={partial};g=meta.k8s.io;v=v1" if self._metadata_only else JSON

    def _ref(self, item: Manifest) -> ObjectRef:
        metadata = item["metadata"]
        return ObjectRef(*self._kind, metadata.get("namespace") or "", metadata["name"])

    def _store(self, ref: ObjectRef, new: T | None) -> None:
        old = self._items.get(ref)
        if new is None:
            self._items.pop(ref, None)
        else:
            self._items[ref] = new
        if new != old:
            self._on_change(ref, old, new)
