"""The pods of one namespace, now and after a plan, as far as a selector can tell them apart."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from asbuilt.core import fieldpath
from asbuilt.core.errors import Notice
from asbuilt.core.objects import (
    CRON_JOB,
    JOB,
    POD,
    STATEFUL_SET,
    Json,
    Kind,
    Manifest,
    ObjectRef,
    dig,
)
from asbuilt.plan import fates, pods
from asbuilt.plan.model import Action, Fate, WorkloadChange
from asbuilt.plan.objects import Removal, Step
from asbuilt.plan.replacements import selects

Labels = Mapping[str, str]

_POD_NAME, _POD_INDEX = "statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"
_TEMPLATE_LABELS = ("spec", "template", "metadata", "labels")
_SELECTOR = ("spec", "selector")
_MOST_ORDINALS = 10_000


class Maker(NamedTuple):
    """An object of the stack that keeps pods running."""

    ref: ObjectRef
    before: Labels | None  # of its pods; None where it does not exist
    after: Labels | None
    size_before: int | None  # None where it is not known
    size_after: int | None
    target: Manifest | None = None

    @property
    def loses_labels(self) -> bool:
        """Whether a selector may find none of its pods, of which it finds some now."""
        if self.before is None or self.size_before == 0:
            return False
        return self.size_after == 0 or not self.before.items() <= (self.after or {}).items()

    @property
    def shrinks(self) -> bool:
        return self.size_after is not None and self.size_after < (self.size_before or 0)

    def selected(self, selector: Manifest) -> int | None:
        """How many of its pods the selector finds afterwards."""
        if self.after is None:
            return 0
        by_ordinal = _POD_NAME in str(selector) or _POD_INDEX in str(selector)
        if by_ordinal and self.target and self.ref.type == STATEFUL_SET and self.size_after:
            ordinals = fates.ordinals(self.target, min(self.size_after, _MOST_ORDINALS))
            own = ({_POD_NAME: f"{self.ref.name}-{n}", _POD_INDEX: str(n)} for n in ordinals)
            return sum(selects(selector, {**self.after, **each}) for each in own)
        return self.size_after if selects(selector, self.after) else 0


class Selecting(NamedTuple):
    """A Service or a budget that exists afterwards."""

    ref: ObjectRef
    before: Manifest | None
    after: Manifest


class Population:
    """It lists nothing until it is asked. `listed` gives None for what may not be read."""

    def __init__(
        self,
        namespace: str,
        steps: Mapping[ObjectRef, Step],
        removals: Sequence[Removal],
        workloads: Iterable[WorkloadChange],
        listed: Callable[[Kind, str], list[Manifest] | None],
        *,
        offline: bool = False,
    ) -> None:
        self.namespace, self._listed, self._offline = namespace, listed, offline
        self._steps = {r: s for r, s in steps.items() if r.namespace == namespace and not s.error}
        self._deleted = {
            each.entry.ref: each.live
            for each in removals
            if each.action is Action.DELETE and each.entry.ref.namespace == namespace
        }
        self._changes = {each.ref: each for each in workloads if each.ref.namespace == namespace}
        changing = (s for r, s in self._steps.items() if s.change or r in self._changes)
        self.changing = list(self._makers(changing))  # no other can lose pods or labels

    @cached_property
    def makers(self) -> dict[ObjectRef, Maker]:
        return {each.ref: each for each in self._makers(self._steps.values())}

    @cached_property
    def settled(self) -> bool:
        """Whether the labels of all the stack's pods are known before the apply."""
        unknown = (path for step in self._steps.values() for path in step.item.unknown)
        return not any(fieldpath.overlaps(path, _TEMPLATE_LABELS) for path in unknown)

    @property
    def operated(self) -> ObjectRef | None:
        """A new custom resource, whose operator may start pods that no plan can see."""
        new = (r for r, s in self._steps.items() if s.action is Action.CREATE and not r.built_in)
        return next(new, None)

    def selecting(self, kind: Kind, *, others: bool) -> tuple[list[Selecting], list[Notice]]:
        """Those that the plan changes, and with `others` all the rest of the namespace's."""
        found = [
            Selecting(ref, step.live, _after(step))
            for ref, step in self._steps.items()
            if (others or step.change)
            and ref.type == kind
            and not any(fieldpath.overlaps(path, _SELECTOR) for path in step.item.unknown)
        ]
        if not others or self._offline:
            return found, []
        if (listed := self._listed(kind, self.namespace)) is None:
            what = f"each {kind.name} in {self.namespace} that is not this stack's"
            return found, [unchecked(f"{what} may lose pods: they cannot be listed")]
        for live in listed:
            ref = ObjectRef.of(live)
            # What has an owner is kept in step by that owner's controller.
            if not (ref in self._steps or ref in self._deleted or _is_owned(live)):
                found.append(Selecting(ref, live, live))
        return found, []

    def planned(self, selector: Manifest) -> int | None:
        """How many pods of the stack's own workloads it finds afterwards, if that is known."""
        counts = [maker.selected(selector) for maker in self.makers.values()]
        return None if None in counts else sum(filter(None, counts))

    def had(self, selector: Manifest) -> bool:
        """Whether it finds pods of the stack's own workloads now, by their templates."""
        running = (m for m in self.makers.values() if m.size_before != 0)
        return any(m.before is not None and selects(selector, m.before) for m in running)

    def now(self, selector: Manifest) -> int | None:
        running = self._running()
        return None if running is None else sum(selects(selector, _labels(p)) for p in running)

    def afterwards(self, selector: Manifest) -> int | None:
        """With the pods that are not the stack's."""
        if (running := self._running()) is None or (planned := self.planned(selector)) is None:
            return None
        counted = {r: m.selected(selector) for r, m in self.makers.items() if r in self._changes}
        going = {i.uid: (ref, i.fate) for ref, c in self._changes.items() for i in c.instances}
        others = 0
        for pod in running:
            owner, fate = going.get(pod["metadata"]["uid"], (None, Fate.KEPT))
            if fate is Fate.REMOVED or (owner and counted.get(owner)):
                continue
            labels = _labels(pod)
            if fate is Fate.RESTARTED and owner and (maker := self.makers.get(owner)):
                # Whoever labelled this pod beyond its template will label its successor too.
                added = {k: v for k, v in labels.items() if k not in (maker.before or {})}
                labels = {**added, **(maker.after or {})}
            others += selects(selector, labels)
        return max(planned, others + sum(filter(None, counted.values())))

    def _running(self) -> list[Manifest] | None:
        if self._offline or (listed := self._listed(POD, self.namespace)) is None:
            return None
        return [
            pod
            for pod in listed
            if dig(pod, "status", "phase") not in ("Succeeded", "Failed")
            and "deletionTimestamp" not in pod["metadata"]
        ]

    def _makers(self, steps: Iterable[Step]) -> Iterator[Maker]:
        sides = [(step.ref, step.live, _after(step)) for step in steps]
        for ref, live, target in (*sides, *((r, live, None) for r, live in self._deleted.items())):
            before = pod_labels(live)
            after = before if target is live else pod_labels(target)
            if change := self._changes.get(ref):
                if before is None and after is None and target is None:  # an operator's resource
                    before = {}
                sizes = change.size_before, change.size_after
            elif before is None and after is None:
                continue
            else:
                sizes = _size(live), _size(target)
            if before is not None or after is not None:
                yield Maker(ref, before, after, *sizes, target)


def unchecked(message: str) -> Notice:
    return Notice("risk-unchecked", message)


def label_map(value: Json) -> dict[str, str]:
    """Where no server has checked a manifest, it can have any shape."""
    return {k: str(v) for k, v in value.items()} if isinstance(value, dict) else {}


def _after(step: Step) -> Manifest:
    return step.live if step.live and not step.change else step.preview.result


def _labels(manifest: Manifest) -> Labels:
    return label_map(dig(manifest, "metadata", "labels"))


def _is_owned(live: Manifest) -> bool:
    return bool(dig(live, "metadata", "ownerReferences"))


def pod_labels(manifest: Manifest | None) -> Labels | None:
    if manifest is None or (kind := ObjectRef.of(manifest).type) in (JOB, CRON_JOB):
        return None
    template = manifest if kind == POD else pods.template_of(manifest)
    return None if template is None else _labels(template)


def _size(manifest: Manifest | None) -> int | None:
    return fates.size(manifest) if manifest and isinstance(manifest.get("spec"), dict) else 0
