"""A Stack as it was last seen in the cluster."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self, TypeVar

from pydantic import BaseModel, ValidationError

from asbuilt.api.notifications import DEFAULT_EVENTS, Event
from asbuilt.api.stack import APPROVE, APPROVED_BY, SYNC, ApplyMode, StackSpec
from asbuilt.api.stack_set import SET
from asbuilt.core import marks
from asbuilt.core.durations import seconds
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, Manifest, ObjectRef, StackId, annotations, labels
from asbuilt.git.identity import RepositoryId

Spec = TypeVar("Spec", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class StackResource:
    id: StackId
    uid: str
    created: str
    generation: int
    shard: str
    approved: str
    sync: str
    deleting: bool
    finalizers: tuple[str, ...]
    status: Manifest
    parsed: StackSpec | str  # or what is wrong with it
    approver: str = ""
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        metadata = manifest["metadata"]
        return cls(
            StackId(metadata["namespace"], metadata["name"]),
            metadata["uid"],
            metadata["creationTimestamp"],
            metadata["generation"],
            labels(manifest).get(marks.SHARD, ""),
            annotations(manifest).get(APPROVE, ""),
            annotations(manifest).get(SYNC, ""),
            "deletionTimestamp" in metadata,
            tuple(metadata.get("finalizers") or ()),
            manifest.get("status") or {},
            parse_spec(StackSpec, manifest),
            annotations(manifest).get(APPROVED_BY, ""),
            labels(manifest),
            annotations(manifest),
        )

    @classmethod
    def proposed(cls, manifest: Manifest) -> Self:
        """For one that is only in Git, which is enough to plan it."""
        return cls.of(as_made(manifest))

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(*STACK, *self.id)

    @property
    def set(self) -> StackId | None:
        """The StackSet that it belongs to."""
        return StackId(self.id.namespace, name) if (name := self.labels.get(SET)) else None

    @property
    def keeper(self) -> StackId | None:
        """The stack that has it among its own objects."""
        namespace, _, name = self.annotations.get(marks.STACK, "").partition("/")
        return StackId(namespace, name) if name else None

    @property
    def edition(self) -> tuple[str, int, bool, str]:
        """Changes with whatever makes work on the Stack as it was pointless."""
        return self.uid, self.generation, self.deleting, self.shard

    @property
    def spec(self) -> StackSpec:
        if isinstance(self.parsed, str):
            raise InputError(self.parsed)
        return self.parsed

    @property
    def interval(self) -> float:
        return 30.0 if isinstance(self.parsed, str) else seconds(self.parsed.interval)

    @property
    def repository(self) -> RepositoryId | None:
        try:
            return RepositoryId.of(self.spec.source.url)
        except InputError:
            return None

    @property
    def applies(self) -> bool:
        """Whether it writes its objects, now or once it is resumed or approved."""
        spec = self.parsed
        return not (isinstance(spec, str) or self.deleting or spec.apply is ApplyMode.NEVER)

    @property
    def receivers(self) -> Mapping[str, Collection[Event]]:
        """The events of `spec.notify`, by Secret. A preview runs unreviewed code, and has none."""
        spec, found = self.parsed, dict[str, set[Event]]()
        for each in () if isinstance(spec, str) or spec.preview else spec.notify or ():
            events = DEFAULT_EVENTS if each.events is None else each.events
            found.setdefault(each.secret_ref.name, set()).update(events)
        return found

    @property
    def ready(self) -> bool:
        current = self.status.get("observedGeneration") == self.generation
        return current and self.condition("Ready").get("status") == "True"

    def condition(self, kind: str) -> Manifest:
        return condition_in(self.status, kind)


def as_made(manifest: Manifest) -> Manifest:
    """With what a server would add to a new object."""
    made = {"uid": "", "creationTimestamp": "", "generation": 1}
    return manifest | {"metadata": manifest["metadata"] | made}


def condition_in(status: Manifest, kind: str) -> Manifest:
    return next((each for each in status.get("conditions") or () if each["type"] == kind), {})


def parse_spec(model: type[Spec], manifest: Manifest) -> Spec | str:
    try:
        return model.model_validate(manifest.get("spec"))
    except ValidationError as error:  # only with the CRD of another version
        problems = (
            f"{'.'.join(map(str, ('spec', *each['loc'])))}: {each['msg']}"
            for each in error.errors()
        )
        return f"{'; '.join(problems)}; install the CRD from `asbuilt schema crd`"
