"""A cluster whose reads are answered from watches, so that code made to read once can follow."""

import threading
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError, RefusedError
from asbuilt.core.objects import SECRET, Kind, Manifest, ObjectRef, dig
from asbuilt.kube.cluster import JSON, PAGE_SIZE, Cluster
from asbuilt.kube.copies import Copies, Copy, Selection
from asbuilt.kube.errors import ApiError

T = TypeVar("T")
_MOST_REMEMBERED = 50_000


class _Result(NamedTuple):
    value: Any
    checks: list[Callable[[], bool]]  # each says whether something that it read is still so


class Memory:
    """What has been worked out from copies. Its keys are shared by all who use it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._results: LRUCache[Hashable, _Result] = LRUCache(_MOST_REMEMBERED)

    def get(self, key: Hashable) -> _Result | None:
        with self._lock:
            found = self._results.get(key)
        return found if found and all(check() for check in found.checks) else None

    def put(self, key: Hashable, result: _Result) -> None:
        with self._lock:
            self._results[key] = result


class WatchedCluster(Cluster):
    """Gives each kind in its preferred version, and refuses to write. Make one for each look.

    What it gives is shared, and must not be changed. Selectors can only ask for equality.
    """

    def __init__(self, copies: Copies, memory: Memory) -> None:
        vars(self).update(vars(copies.cluster), _guards=(_refuse,))
        self.copies, self._memory = copies, memory
        self._checks: list[Callable[[], bool]] = []

    def beside(self, copies: Copies) -> "WatchedCluster":
        """Another cluster, whose reads count as this one's."""
        other = WatchedCluster(copies, self._memory)
        other._checks = self._checks
        return other

    def remember(self, key: Hashable, work: Callable[["WatchedCluster"], T]) -> T:
        """Does the work again only when something that it read has changed."""
        if (result := self._memory.get((self.copies, key))) is None:
            own = WatchedCluster(self.copies, self._memory)
            try:
                result = _Result(work(own), own._checks)
            except AsbuiltError as error:
                self._checks += own._checks if is_forbidden(error) else [lambda: False]
                raise
            self._memory.put((self.copies, key), result)
        self._checks += result.checks
        value: T = result.value
        return value

    def until_retry(self) -> None:
        """Marks the current work as resting on something that no watch follows."""
        copies, retries = self.copies, self.copies.retries
        self._checks.append(lambda: copies.retries == retries)

    def get(self, ref: ObjectRef, version: str = "") -> Manifest | None:
        own = ref.type == SECRET and ref.name.startswith(marks.INTERNAL_PREFIX)
        try:
            copy = self._copy(Selection(ref.type, ref.namespace, marks.INTERNAL * own))
        except ApiError as error:
            if ref.namespace or error.code != 403:
                raise
            return self._by_name(ref)
        found = copy.get(ref)
        self._checks.append(lambda: not copy.dropped and copy.get(ref) is found)
        return found

    def pages(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        version: str = "",
        accept: str = JSON,
        page_size: int = PAGE_SIZE,
    ) -> Iterator[Manifest]:
        what = Selection(kind, namespace)
        wanted = {tuple(key.split(".")): value for key, value in _pairs(fields)}
        wanted |= {("metadata", "labels", key): value for key, value in _pairs(labels)}

        def index(own: WatchedCluster) -> dict[tuple[str, ...], list[Manifest]]:
            """A namespace's workloads each ask for their pods, most by the same labels."""
            found: dict[tuple[str, ...], list[Manifest]] = {}
            for each in own.selected(what):
                found.setdefault(tuple(dig(each, *path) for path in wanted), []).append(each)
            return found

        yield {"items": self.remember((what, *wanted), index).get(tuple(wanted.values()), [])}

    def selected(self, what: Selection) -> list[Manifest]:
        """Here the server does the selecting."""
        copy = self._copy(what)
        seen = copy.versions[what.namespace]
        self._checks.append(lambda: not copy.dropped and copy.versions[what.namespace] == seen)
        return copy.items(what.namespace)

    def _copy(self, what: Selection) -> Copy:
        copy = self.copies.covering(what)
        try:
            copy.wait(self.copies.patience)
        except AsbuiltError:
            self._checks.append(lambda: bool(copy.refusal) and not copy.dropped)
            raise
        return copy

    def _by_name(self, ref: ObjectRef) -> Manifest | None:
        """A namespace's admin may read that Namespace, but not watch it. So it is read once."""

        def read(own: WatchedCluster) -> Manifest | ApiError | None:
            own.until_retry()
            try:
                return self.copies.cluster.get(ref)
            except ApiError as error:
                if error.code != 403:
                    raise
                return error

        if isinstance(found := self.remember(ref, read), ApiError):
            raise found.with_traceback(None)
        return found


def _pairs(selector: str) -> list[tuple[str, str]]:
    terms = (each.partition("=") for each in selector.split(",") if each)
    return [(key, value) for key, _, value in terms]


def is_forbidden(error: AsbuiltError) -> bool:
    return isinstance(error, ApiError) and error.code == 403


def _refuse() -> None:
    raise RefusedError("this view of the cluster only reads")
