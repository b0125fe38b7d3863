"""A StackSet as it was last seen in the cluster."""

from dataclasses import dataclass
from typing import Self

from asbuilt.api.resource import StackResource, condition_in, parse_spec
from asbuilt.api.stack import APPROVE, APPROVED_BY
from asbuilt.api.stack_set import StackSetSpec
from asbuilt.core import marks
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK_SET, Manifest, ObjectRef, StackId, annotations, labels

MADE_AFTER = "asbuilt.dev/made-after"  # on a Stack: the last commit that did not want it
_READER_PREFIX = "set/"  # no Stack's name has a slash


@dataclass(frozen=True, slots=True)
class SetResource:
    id: StackId
    uid: str
    generation: int
    shard: str
    approved: str
    approver: str
    deleting: bool
    status: Manifest
    parsed: StackSetSpec | str  # or what is wrong with it
    # The set as a user of its repository, in a Stack's terms. A list needs no repository.
    reader: StackResource | None

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        metadata, parsed = manifest["metadata"], parse_spec(StackSetSpec, manifest)
        name, reader = StackId(metadata["namespace"], metadata["name"]), None
        if not isinstance(parsed, str) and parsed.generate.entries is None:
            try:
                called = metadata | {"name": reader_id(name).name}
                reader = StackResource.of({"metadata": called, "spec": _fixed_part(parsed)})
            except InputError as error:
                parsed = str(error)
        return cls(
            name,
            metadata["uid"],
            metadata["generation"],
            labels(manifest).get(marks.SHARD, ""),
            annotations(manifest).get(APPROVE, ""),
            annotations(manifest).get(APPROVED_BY, ""),
            "deletionTimestamp" in metadata,
            manifest.get("status") or {},
            parsed,
            reader,
        )

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef(*STACK_SET, *self.id)

    @property
    def edition(self) -> tuple[str, int, bool, str]:
        return self.uid, self.generation, self.deleting, self.shard

    @property
    def spec(self) -> StackSetSpec:
        if isinstance(self.parsed, str):
            raise InputError(self.parsed)
        return self.parsed

    def condition(self, kind: str) -> Manifest:
        return condition_in(self.status, kind)


def reader_id(owner: StackId) -> StackId:
    """What stands for a set where Stacks and sets are listed together."""
    return StackId(owner.namespace, _READER_PREFIX + owner.name)


def set_behind(reader: StackId) -> StackId | None:
    """None for the id of a Stack."""
    name = reader.name.removeprefix(_READER_PREFIX)
    return None if name == reader.name else StackId(reader.namespace, name)


def _fixed_part(spec: StackSetSpec) -> Manifest:
    """What the template says of the repository. A field that varies has its default here."""

    def fixed(given: Manifest, *names: str) -> Manifest:
        return {key: given[key] for key in names if key in given and "${{" not in str(given[key])}

    template = spec.template.spec
    source = template["source"] if isinstance(template.get("source"), dict) else {}
    needed = (source.get("secretRef"), source.get("verify"), template.get("forge"))
    if not fixed(source, "url") or "${{" in str(needed):
        raise InputError(
            "the set reads one repository, so template.spec needs a source.url, and no variable in "
            "that, source.secretRef, source.verify or forge; for several, use generate.list"
        )
    listed = fixed(source, *(key for key in source if key != "path"))
    return fixed(template, "forge", "interval", "serviceAccountName") | {"source": listed}
