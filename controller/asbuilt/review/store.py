"""What comments have shown, kept where only the controller writes: a Secret per pull request.

Anyone who may push can edit a comment, so the gate never reads steps from one.
"""

import base64
import hashlib
import logging
import threading
import weakref
import zlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

import orjson

from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.hashing import digest
from asbuilt.core.objects import SECRET, Json, Manifest, ObjectRef, StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.review import Steps
from asbuilt.report.outcome import Outcome, Stage
from asbuilt.server.runtime.settings import Settings

FORMAT = 1
_MOST_BYTES = 1000 * 1024
log = logging.getLogger(__name__)


class PullKey(NamedTuple):
    project: str  # the repository's address in the forge's API
    number: int

    def __str__(self) -> str:
        return f"{self.project}#{self.number}"


@dataclass(frozen=True, slots=True)
class Entry:
    """One stack's part in a pull request. Empty steps show nothing; None means no comment."""

    shown: Steps | None = None
    offered: Steps | None = None  # stored before the comment is posted, then moved to `shown`
    outcome: Outcome | None = None
    done: bool = False  # once the outcome is posted, the entry can go

    @property
    def reviewed(self) -> bool:
        return self.shown is not None or self.offered is not None


@dataclass(frozen=True, slots=True)
class Review:
    key: PullKey
    head: str = ""
    entries: Mapping[StackId, Entry] = field(default_factory=dict)
    offered_body: str = ""  # the digest of a comment that may or may not have been posted

    def decided(self, *, posted: bool) -> "Review":
        """Once it is known whether the offered comment reached the pull request."""
        entries = {
            stack: replace(each, shown=each.offered if posted else each.shown or {}, offered=None)
            if each.offered is not None
            else each
            for stack, each in self.entries.items()
        }
        return replace(self, entries=entries, offered_body="")


def body_digest(body: str) -> str:
    return hashlib.sha256(body.replace("\r", "").strip().encode()).hexdigest()


class ReviewStore:
    """Read once, by the leader, which is the only writer."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._namespace, self._shard = cluster, settings.namespace, settings.shard
        self._label = f"shown-{digest(settings.shard)[:8]}"
        self._reviews: dict[PullKey, Review] = {}
        self._locks = weakref.WeakValueDictionary[PullKey, threading.RLock]()
        self._making_lock = threading.Lock()

    def load(self) -> None:
        selector = f"{marks.INTERNAL}={self._label}"
        for secret in self._cluster.items(SECRET, self._namespace, labels=selector):
            review = _decode(secret)
            self._reviews[review.key] = review

    def lock(self, key: PullKey) -> "threading.RLock":
        """Held from reading a review until its comment and its stored form agree again."""
        with self._making_lock:
            return self._locks.setdefault(key, threading.RLock())

    def get(self, key: PullKey) -> Review:
        return self._reviews.get(key) or Review(key)

    def of_project(self, project: str) -> list[Review]:
        return [each for each in self.all() if each.key.project == project]

    def all(self) -> list[Review]:
        return list(self._reviews.values())

    def put(self, review: Review) -> None:
        """A review with no entries is removed."""
        name = f"{marks.INTERNAL_PREFIX}shown.{digest([self._shard, review.key.project])[:12]}"
        ref = ObjectRef(*SECRET, self._namespace, f"{name}.{review.key.number}")
        if not review.entries:
            if review.key in self._reviews:
                self._cluster.delete(ref)
                del self._reviews[review.key]
        elif review != self._reviews.get(review.key):
            metadata = {"name": ref.name, "namespace": ref.namespace}
            self._cluster.apply(
                {
                    "apiVersion": "v1",
                    "kind": "Secret",
                    "metadata": metadata | {"labels": {marks.INTERNAL: self._label}},
                    "type": "asbuilt.dev/shown",
                    "data": {k: base64.b64encode(v).decode() for k, v in _encode(review).items()},
                }
            )
            self._reviews[review.key] = review


def _encode(review: Review) -> dict[str, bytes]:
    """`format` and `index` keep their form in all versions, so each knows who was reviewed."""
    index = {"pullRequest": list(review.key), "stacks": [list(each) for each in review.entries]}
    entries = [asdict(each) for each in review.entries.values()]
    while True:
        content = {"head": review.head, "offeredBody": review.offered_body, "entries": entries}
        packed = zlib.compress(orjson.dumps(content, default=list))
        if len(packed) < _MOST_BYTES:
            return {"format": b"%d" % FORMAT, "index": orjson.dumps(index), "steps": packed}
        # Steps that are not kept count as not shown, which can only hold a merge.
        log.warning("too many steps to store", extra={"pull_request": str(review.key)})
        largest = max(entries, key=lambda each: len(orjson.dumps(each, default=list)))
        largest.update(shown={}, offered=None, outcome=None)


def _decode(secret: Manifest) -> Review:
    data = {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}
    try:
        index = orjson.loads(data["index"])
        key, stacks = PullKey(*index["pullRequest"]), [StackId(*each) for each in index["stacks"]]
    except (KeyError, TypeError, ValueError):
        log.error("ignoring a damaged Secret; delete it", extra={"ref": str(ObjectRef.of(secret))})
        return Review(PullKey("", 0))
    try:
        if int(data["format"]) > FORMAT:
            raise AsbuiltError("a newer asbuilt wrote it")
        content = orjson.loads(zlib.decompress(data["steps"]))
        entries = dict(zip(stacks, map(_entry, content["entries"]), strict=True))
        return Review(key, content["head"], entries, content["offeredBody"])
    except (AsbuiltError, KeyError, TypeError, ValueError, zlib.error) as error:
        about = {"ref": str(ObjectRef.of(secret)), "error": str(error)}
        log.warning("cannot read the shown steps, so none count as shown", extra=about)
        return Review(key, "", dict.fromkeys(stacks, Entry(shown={})))


def _entry(stored: Json) -> Entry:
    outcome = stored["outcome"] and Outcome(
        StackId(*stored["outcome"]["stack"]),
        Stage(stored["outcome"]["stage"]),
        stored["outcome"]["revision"],
        tuple(stored["outcome"]["details"]),
        stored["outcome"]["digest"],
    )
    return Entry(stored["shown"], stored["offered"], outcome, stored["done"])
