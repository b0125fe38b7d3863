"""The objects that deployers can refer to: those that a commit renders, and the live ones."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

from asbuilt.core.errors import InputError, Origin
from asbuilt.core.fieldpath import FieldPath, put
from asbuilt.core.objects import CONFIG_MAP, SECRET, Kind, Manifest, ObjectRef, dig
from asbuilt.expand.model import Found
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.render.desired import Desired, DesiredObject
from asbuilt.render.draft import Draft, Rendering, Variant
from asbuilt.render.secrets import settled_loosely

_IN_THE_CLUSTER = Origin("the cluster")


@dataclass(frozen=True, slots=True)
class Entry:
    """An object, with its counterparts in the renders that show which fields may not be trusted."""

    found: Found
    owner: ObjectRef | None = None  # its deployer; None for the path itself, and for a live one
    unknown: tuple[FieldPath, ...] = ()
    twins: dict[Variant, Manifest | None] = field(default_factory=dict, repr=False)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)

    @property
    def is_live(self) -> bool:
        return self.found.origin == _IN_THE_CLUSTER

    def seen(self, variant: Variant) -> Found:
        if (twin := self.twins.get(variant, self.found.manifest)) is None:
            raise InputError(f"a sensitive or unknown value reaches the name of {self.found.ref}")
        # A Secret that is named after encrypted content can be found only by its main name.
        for path in (("spec", "valuesFrom"), ("spec", "postBuild", "substituteFrom")):
            if variant is Variant.DIGITS and (named := dig(self.found.manifest, *path)):
                twin = put(twin, path, named)
        return replace(self.found, manifest=twin) if variant in self.twins else self.found


def entries(desired: Desired, drafts: list[Draft], owner: ObjectRef | None) -> Iterator[Entry]:
    by_name = {draft.name: draft for draft in drafts}
    for item in desired.objects:
        draft = by_name[item.component]
        twins = {}
        if item.unknown:
            twins[Variant.DIGITS] = _twin(item, draft.guessed)
        if item.sensitive:
            twins[Variant.MASKED] = _twin(item, draft.masked)
        found = Found(item.ref, item.manifest, item.origin)
        yield Entry(found, owner, item.unknown, twins, desired.secrets if twins else frozenset())


def _twin(item: DesiredObject, rendering: Rendering | None) -> Manifest | None:
    ref = item.ref
    for raw in rendering.objects if rendering else ():
        metadata = raw.manifest["metadata"]
        same = (raw.manifest["kind"], metadata.get("name")) == (ref.kind, ref.name)
        if same and (metadata.get("namespace") or ref.namespace) == ref.namespace:
            twin = raw.manifest | {"metadata": metadata | {"namespace": ref.namespace}}
            return settled_loosely(twin) if ref.type == SECRET else twin
    return None


class Live:
    """Asks once for each thing, so that both commits get the same answer."""

    def __init__(self, cluster: Cluster | None, *, limited: bool = False) -> None:
        self._cluster, self._limited = cluster, limited
        self.get = cache(self._get)
        self.all = cache(self._all)

    def _is_left_to_git(self, kind: Kind, error: ApiError) -> bool:
        """`view` reads no custom resource. A deployer that lacks its source says so itself, but
        one that lacks an optional Secret would render as if there were none."""
        return self._limited and error.code == 403 and kind not in (CONFIG_MAP, SECRET)

    def _get(self, ref: ObjectRef) -> Entry | None:
        try:
            found = self._cluster.get(ref) if self._cluster and ref.name else None
        except UnknownKindError:
            return None
        except ApiError as error:
            if self._is_left_to_git(ref.type, error):
                return None
            raise InputError(f"cannot read {ref}: {error}") from error
        return Entry(Found(ref, found, _IN_THE_CLUSTER)) if found else None

    def _all(self, kind: Kind, namespace: str) -> list[Entry]:
        try:
            found = list(self._cluster.items(kind, namespace)) if self._cluster else []
        except UnknownKindError:
            return []
        except ApiError as error:
            if self._is_left_to_git(kind, error):
                return []
            raise InputError(f"cannot list each {kind.name} in {namespace}: {error}") from error
        return [Entry(Found(ObjectRef.of(each), each, _IN_THE_CLUSTER)) for each in found]
