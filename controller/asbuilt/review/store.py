"""Reviews, kept where only the controller writes: a Secret for each pull request.

Anyone who may push can edit a comment, so the gate never reads steps from one.
"""

import base64
import dataclasses
import logging
import threading
import zlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import orjson
from pydantic import BaseModel, ConfigDict, alias_generators

from asbuilt.core import marks
from asbuilt.core.hashing import digest
from asbuilt.core.objects import SECRET, Manifest, ObjectRef, StackId
from asbuilt.core.secret_data import data_of
from asbuilt.git.identity import RepositoryId
from asbuilt.kube.cluster import Cluster
from asbuilt.review.model import PullKey, Review, StackReview

FORMAT = 1
_MOST_BYTES = 1000 * 1024
_UNREADABLE = "unreadable"  # in place of a head, so that no merged head counts as reviewed
_ONLY_WHEN_SET = ("answered", "approvers", "since")
log = logging.getLogger(__name__)


class _Content(BaseModel):
    """The key `steps` of the Secret. All fields but the first three came later."""

    model_config = ConfigDict(alias_generator=alias_generators.to_camel, populate_by_name=True)

    head: str
    offered_body: str
    entries: list[StackReview]
    base: str = ""
    offered_head: str | None = None
    offered_base: str = ""
    repository: RepositoryId | None = None
    closed_at: float = 0.0
    merge_commit: str = ""
    answered: tuple[int, ...] = ()


class ReviewStore:
    """Read once, by the leader. A review is written only by its pull request's job."""

    def __init__(self, cluster: Cluster, namespace: str, shard: str = "") -> None:
        self._cluster, self._namespace, self._shard = cluster, namespace, shard
        self._label = f"shown-{digest(shard)[:8]}"
        self._lock = threading.Lock()
        self._projects: dict[str, Mapping[int, Review]] = {}
        self._in_doubt: set[PullKey] = set()  # after a failed write, only the cluster knows

    def load(self) -> None:
        selector = f"{marks.INTERNAL}={self._label}"
        for secret in self._cluster.items(SECRET, self._namespace, labels=selector):
            if review := decode(secret):
                self._keep(review)

    def get(self, key: PullKey) -> Review:
        return self.of_project(key.project).get(key.number) or Review(key)

    def of_project(self, project: str) -> Mapping[int, Review]:
        """A snapshot."""
        return self._projects.get(project, {})

    def all(self) -> list[Review]:
        return [each for reviews in list(self._projects.values()) for each in reviews.values()]

    def put(self, review: Review) -> None:
        """A review that holds nothing is removed."""
        key, known = review.key, self.get(review.key)
        if key not in self._in_doubt and (review == known or not (review.exists or known.exists)):
            return
        name = f"{marks.INTERNAL_PREFIX}shown.{digest([self._shard, key.project])[:12]}"
        ref = ObjectRef(*SECRET, self._namespace, f"{name}.{key.number}")
        self._in_doubt.add(key)
        if review.exists:
            metadata = {"name": ref.name, "namespace": ref.namespace}
            self._cluster.apply(
                {
                    "apiVersion": "v1",
                    "kind": "Secret",
                    "metadata": metadata | {"labels": {marks.INTERNAL: self._label}},
                    "type": "asbuilt.dev/shown",
                    "data": {k: base64.b64encode(v).decode() for k, v in encode(review).items()},
                }
            )
        else:
            self._cluster.delete(ref)
        self._in_doubt.discard(key)
        self._keep(review)

    def _keep(self, review: Review) -> None:
        project, number = review.key
        with self._lock:
            reviews = {**self.of_project(project), number: review}
            if not review.exists:
                del reviews[number]
            self._projects[project] = reviews


def encode(review: Review) -> dict[str, bytes]:
    """`format` and `index` keep their form in all versions, so each knows who was reviewed."""
    index = {"pullRequest": list(review.key), "stacks": [list(each) for each in review.entries]}
    fields = {name: getattr(review, name) for name in _Content.model_fields}
    entries = fields["entries"] = list(review.entries.values())
    while True:
        content = {alias_generators.to_camel(name): value for name, value in _set(fields).items()}
        packed = zlib.compress(orjson.dumps(content, _plain, orjson.OPT_PASSTHROUGH_DATACLASS))
        if len(packed) < _MOST_BYTES:
            return {"format": b"%d" % FORMAT, "index": orjson.dumps(index), "steps": packed}
        # Steps that are not kept count as not shown, which can only hold a merge.
        log.warning("too many steps to store", extra={"pull_request": str(review.key)})
        sizes = [len(orjson.dumps(each, default=list)) for each in entries]
        largest = sizes.index(max(sizes))
        entries[largest] = replace(entries[largest], shown={}, offered=None, outcome=None)


def _plain(value: Any) -> object:
    if dataclasses.is_dataclass(value):
        return _set({each.name: getattr(value, each.name) for each in dataclasses.fields(value)})
    return list(value)


def _set(fields: Mapping[str, object]) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value or name not in _ONLY_WHEN_SET}


def decode(secret: Manifest) -> Review | None:
    data, about = data_of(secret), {"ref": str(ObjectRef.of(secret))}
    try:
        index = orjson.loads(data["index"])
        key, stacks = PullKey(*index["pullRequest"]), [StackId(*each) for each in index["stacks"]]
    except (KeyError, TypeError, ValueError):
        log.error("ignoring a damaged Secret; delete it", extra=about)
        return None
    try:
        if int(data["format"]) > FORMAT:
            raise ValueError("a newer asbuilt wrote it")
        content = dict(_Content.model_validate_json(zlib.decompress(data["steps"])))
        content["entries"] = dict(zip(stacks, content["entries"], strict=True))
    except (KeyError, ValueError, zlib.error):
        log.warning("cannot read the shown steps, so none count as shown", extra=about)
        return Review(key, _UNREADABLE, dict.fromkeys(stacks, StackReview(shown={})))
    if content["offered_head"] is None:  # the first release kept the offered head in `head`
        offered = content["head"] if content["offered_body"] else ""
        content |= {"offered_head": offered, "head": "" if offered else content["head"]}
    return Review(key, **content)
