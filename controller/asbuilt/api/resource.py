"""A Stack as it was last seen in the cluster."""

from dataclasses import dataclass
from typing import Self

from pydantic import ValidationError

from asbuilt.api.stack import APPROVE, SYNC, StackSpec, seconds
from asbuilt.core import marks
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, Manifest, ObjectRef, StackId, annotations, labels
from asbuilt.git.remote import Address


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
            _parse(manifest),
        )

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(*STACK, *self.id)

    @property
    def spec(self) -> StackSpec:
        if isinstance(self.parsed, str):
            raise InputError(self.parsed)
        return self.parsed

    @property
    def interval(self) -> float:
        return 30.0 if isinstance(self.parsed, str) else seconds(self.parsed.interval)

    @property
    def repository(self) -> tuple[str, str] | None:
        """The same over HTTPS and SSH, and under any credential."""
        try:
            address = Address.parse(self.spec.source.url)
        except InputError:
            return None
        return address.host, address.path.casefold()

    @property
    def ready(self) -> bool:
        current = self.status.get("observedGeneration") == self.generation
        return current and self.condition("Ready").get("status") == "True"

    def condition(self, kind: str) -> Manifest:
        conditions = self.status.get("conditions") or ()
        return next((each for each in conditions if each["type"] == kind), {})


def _parse(manifest: Manifest) -> StackSpec | str:
    try:
        return StackSpec.model_validate(manifest.get("spec"))
    except ValidationError as error:  # only with the CRD of another version
        problems = (
            f"{'.'.join(map(str, ('spec', *each['loc'])))}: {each['msg']}"
            for each in error.errors()
        )
        return f"{'; '.join(problems)}; install the CRD from `asbuilt schema crd`"
