"""From a rendered object to the body of its apply request."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import Notice
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import NAMESPACE, Json, Manifest, StackId, dig
from asbuilt.plan import defaults
from asbuilt.plan.deployer import Rules
from asbuilt.render.desired import DesiredObject

MARK: FieldPath = ("metadata", "annotations", marks.STACK)
REPLICAS: FieldPath = ("spec", "replicas")


@dataclass(frozen=True)
class Intent:
    """What we want of one object, whatever its live state turns out to be."""

    item: DesiredObject
    stack: StackId
    schema_of: Callable[[Manifest], Json] = field(repr=False)
    left_alone: tuple[FieldPath, ...] = ()  # as they are live, present or not
    forced: tuple[tuple[FieldPath, Json], ...] = ()
    rules: Rules | None = None  # where another tool does the writing
    base: Manifest | None = field(default=None, repr=False)  # what that tool was asked before

    @cached_property
    def own(self) -> Manifest:
        """The part of the rendered object that decides what an update does."""
        manifest = self.item.manifest
        for path in (*self.left_alone, *self.item.unstable):
            manifest = fieldpath.drop(manifest, path)
        return manifest

    @property
    def notices(self) -> list[Notice]:
        message = f"{self.item.ref}: its caBundle is no PEM certificate, and is left out"
        dropped = defaults.placeholder_bundles(self.item.manifest)
        return [Notice("ca-bundle", message)] if any(dropped) else []

    @property
    def only_existence(self) -> bool:
        """A Namespace with just a name, which leaves its labels to whoever else uses it."""
        metadata = self.item.manifest["metadata"]
        return self.item.ref.type == NAMESPACE and metadata.keys() == {"name"}

    def body(self, live: Manifest | None) -> Manifest:
        """Fields that keep their live value are sent with it: to leave one out would remove it."""
        body = self._accepted
        if live is not None:
            for path, value in defaults.outlived(live, body):
                body = fieldpath.put(body, path, value)
            injected = defaults.placeholder_bundles(self.item.manifest)
            for path in (*self.item.unstable, *self.item.unknown, *self.left_alone, *injected):
                value = fieldpath.get(live, path)
                if value is not MISSING and _has_place(body, path):
                    body = fieldpath.put(body, path, value)
                elif path in self.left_alone:
                    body = fieldpath.drop(body, path)
            for path, value in self.forced:
                body = fieldpath.put(body, path, value)
        marked: Manifest = body if self.rules else fieldpath.put(body, MARK, str(self.stack))
        return marked

    @cached_property
    def _accepted(self) -> Manifest:
        return accepted(self.item.manifest, self.schema_of)


def accepted(manifest: Manifest, schema_of: Callable[[Manifest], Json]) -> Manifest:
    """Without the spellings of "unset" that a server-side apply would take literally."""
    for path in (*defaults.placeholder_bundles(manifest), *defaults.filled_by_others(manifest)):
        manifest = fieldpath.drop(manifest, path)
    if b":null" in canonical(manifest):
        metadata = _without_nulls(manifest["metadata"], None)
        manifest = _without_nulls(manifest, schema_of(manifest)) | {"metadata": metadata}
    return manifest


def _without_nulls(value: Json, schema: Json) -> Json:
    if isinstance(value, list):
        items = dig(schema, "items")
        if items is None and dig(schema, "x-kubernetes-preserve-unknown-fields"):
            return value
        return [_without_nulls(each, items) for each in value]
    if not isinstance(value, dict):
        return value
    result = {}
    for key, each in value.items():
        below = dig(schema, "properties", key) or dig(schema, "additionalProperties")
        if below is None and dig(schema, "x-kubernetes-preserve-unknown-fields"):
            result[key] = each
        elif each is not None or dig(below, "nullable"):
            result[key] = _without_nulls(each, below)
    return result


def _has_place(body: Manifest, path: FieldPath) -> bool:
    """False if the field lies in a list item that Git has dropped, such as a whole container."""
    for depth, segment in enumerate(path, start=1):
        needed = isinstance(segment, int) or (not isinstance(segment, str) and depth < len(path))
        if needed and fieldpath.get(body, path[:depth]) is MISSING:
            return False
    return True
