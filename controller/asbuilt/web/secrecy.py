"""Keeps sensitive inputs out of what pages quote from pods: images, messages and events."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from asbuilt.core import fieldpath
from asbuilt.core.objects import Manifest, ObjectRef, dig
from asbuilt.instances.model import may_own_pods
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import UnknownKindError
from asbuilt.plan import quoting
from asbuilt.record.model import Record

Scrub = Callable[[str], str]


@dataclass(frozen=True, slots=True)
class Secrecy:
    paths: Mapping[ObjectRef, list[fieldpath.FieldPath]] = field(default_factory=dict)
    values: frozenset[str] = field(default=frozenset(), repr=False)  # that stand there now

    @classmethod
    def of(cls, cluster: Cluster, record: Record | None) -> Self:
        entries = record.entries.values() if record else ()
        owners = (each for each in entries if each.hidden and may_own_pods(each.ref))
        paths = {each.ref: list(map(fieldpath.parse, each.hidden)) for each in owners}
        values: set[str] = set()
        for ref, hidden in paths.items():
            # All of a hook is hidden for want of knowing. That must not blot out other pods' words.
            if ("spec",) not in hidden or not ref.built_in:
                with suppress(UnknownKindError):  # then it has no objects
                    values |= quoting.values_at(cluster.get(ref), hidden)
        return cls(paths, frozenset(values))

    def scrubber(self, workload: ObjectRef, pod: Manifest | None = None) -> Scrub:
        """For what is said of a pod or a template, which may have older values in those fields."""
        template = {part: dig(pod, part) for part in ("metadata", "spec")}
        own = quoting.values_at({"spec": {"template": template}}, self.paths.get(workload, ()))
        return partial(quoting.scrub, secrets=own | self.values) if own or self.values else str

    def images(self, workload: ObjectRef, pod: Manifest | None) -> list[str]:
        images = (each.get("image") or "" for each in dig(pod, "spec", "containers") or ())
        return list(map(self.scrubber(workload, pod), images))
