"""Why a pod started: the rollout that gave it its template, or something after it. Pure."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from asbuilt.client.pod_facts import PodFacts
from asbuilt.core import fieldpath, marks
from asbuilt.core.objects import DEPLOYMENT, Json, Manifest, annotations, dig
from asbuilt.core.readiness import condition, readiness
from asbuilt.core.templates import RESTARTED_AT, template_digest, template_digests
from asbuilt.plan.changes import changed_paths
from asbuilt.plan.ownership import manager_of
from asbuilt.record.model import TEMPLATE_PATH, TEMPLATES_KEPT, Provenance, Release

_SOON_SECONDS = 5.0  # from a write until the pods that it asks for exist
_GRACE_SECONDS = 120.0  # a StatefulSet's new pod waits until the old one has ended
_EVICTIONS = ("Evicted", "Preempted", "TaintManagerEviction")


class Reason(StrEnum):
    CHANGE = "change"  # an apply changed its template, or made its workload
    REPAIR = "repair"  # an apply undid an edit
    APPLY = "apply"  # an apply started it from the same template
    ADOPTED = "adopted"
    ROLLOUT_RESTART = "rollout-restart"
    EDIT = "edit"
    SCALED_UP = "scaled-up"
    EVICTED = "evicted"
    REPLACED = "replaced"  # evicted, deleted or scaled up, and nothing says which
    UNKNOWN = "unknown"

    @property
    def ours(self) -> bool | None:
        if self is Reason.UNKNOWN:
            return None
        return self in (Reason.CHANGE, Reason.REPAIR, Reason.APPLY)


_ROLLOUTS = (Reason.CHANGE, Reason.REPAIR, Reason.ROLLOUT_RESTART, Reason.EDIT)


@dataclass(frozen=True, slots=True)
class Story:
    reason: Reason
    message: str
    origin: Provenance | None = None  # of its template, whatever started the pod
    release: Release | None = None  # the apply that started it, if that is another
    managers: tuple[str, ...] = ()  # whose edit it was
    edited: tuple[str, ...] = ()  # its fields, without values: anything may have been typed there
    doubt: str = ""


def story_of(facts: PodFacts) -> Story:
    workload = facts.place.workload
    if facts.workload is None or workload not in facts.record.entries:
        return _unknown("only the templates of a stack's own Deployments, StatefulSets and "
                        f"DaemonSets are on record, and this pod is of {workload}")  # fmt: skip
    if facts.template is None:
        return _unknown(f"the revision of {workload} that made this pod no longer exists")
    names, recorded = template_digests(facts.template), facts.record.entries[workload].templates
    origin = next((each for each in recorded if each.template in names), None)
    story = replace(_rollout(facts, facts.template, origin), origin=origin)
    if story.reason not in _ROLLOUTS:
        return story
    if (ended := _rollout_end(facts, facts.workload, story)) is None:
        doubt = "Whether it came with that rollout, or replaced a pod later, is not known."
        return replace(story, doubt=doubt)
    if facts.instance.created <= ended:
        return story
    later = replace(_later(facts), origin=origin)
    is_edited = story.reason is Reason.EDIT
    return replace(later, managers=story.managers, edited=story.edited) if is_edited else later


def _unknown(why: str) -> Story:
    return Story(Reason.UNKNOWN, f"Why it started is not known: {why}.")


def _rollout(facts: PodFacts, template: Manifest, origin: Provenance | None) -> Story:
    """What last brought the workload to the pod's revision."""
    created, details = facts.instance.created, origin and origin.details
    written = details.time if details else _applied_at(facts, origin)
    stamp = annotations(template).get(RESTARTED_AT)
    restarted = _seconds(stamp)
    if origin and (repair := _repair(facts, max(written, restarted or 0))):
        return repair
    if stamp and _is_restart(facts, template, written < (restarted or 0) if origin else False):
        return Story(Reason.ROLLOUT_RESTART, f"Someone ran `kubectl rollout restart` at {stamp}.")
    if edit := _edit(facts, template, is_recorded=bool(origin)):
        return edit
    if origin is None:
        many = len(facts.record.entries[facts.place.workload].templates) >= TEMPLATES_KEPT
        return _unknown(
            "its template is not on record. It was edited outside asbuilt, is older than "
            f"the {f'last {TEMPLATES_KEPT} changes' if many else 'record'}, or is being applied"
        )
    if details and (
        created < math.floor(written) or (details.how == "found" and created <= written)
    ):
        return Story(Reason.ADOPTED, "It ran already when asbuilt recorded its template.")
    if details and details.how == "found":
        return _later(facts)
    did = "created its workload" if details and details.how == "created" else "changed its template"
    return Story(Reason.CHANGE, f"An apply {did if details else 'gave it its template'}.")


def _applied_at(facts: PodFacts, origin: Provenance | None) -> float:
    """For a template that an earlier asbuilt recorded, without its time."""
    times = (r.time for r in facts.record.history if origin and r.revision == origin.revision)
    return next(times, math.inf)


def _is_restart(facts: PodFacts, template: Manifest, stamped_since: bool) -> bool:
    """The stamp stays in the template, so it may be from before the last change."""
    before = facts.previous
    return stamped_since or bool(before and template_digest(before) == template_digest(template))


def _repair(facts: PodFacts, since: float) -> Story | None:
    for release in reversed(facts.record.history):
        if not (told := release.details) or not since < told.began < facts.instance.created + 1:
            continue
        own = [each for each in told.undone if each.ref == facts.place.workload]
        if any(each.deleted for each in own):
            return Story(Reason.REPAIR, "An apply put back its deleted workload.", release=release)
        paths = {p: each.manager for each in own for p in each.fields if TEMPLATE_PATH in p}
        if paths:
            managers = tuple(filter(None, dict.fromkeys(paths.values())))
            message = f"An apply undid an edit by {', '.join(managers) or 'someone'}."
            return Story(Reason.REPAIR, message, None, release, managers, tuple(paths))
    return None


def _edit(facts: PodFacts, template: Manifest, *, is_recorded: bool) -> Story | None:
    """Field managers tell only of the template that the workload has now."""
    live = facts.workload
    if not (live and facts.previous and facts.place.up_to_date):
        return None
    paths = [("spec", "template", *path) for path in changed_paths(facts.previous, template)]
    by = {fieldpath.show(path): manager_of(live, path) for path in paths}
    by = {path: who for path, who in by.items() if who not in ("", marks.MANAGER)}
    managers = tuple(dict.fromkeys(by.values()))
    # An edit that goes back to a recorded template keeps the pods that still have that.
    if not by or (is_recorded and facts.instance.created < min(_times(live, managers), default=0)):
        return None
    message = f"{', '.join(managers)} edited its template outside asbuilt."
    return Story(Reason.EDIT, message, managers=managers, edited=tuple(by))


def _rollout_end(facts: PodFacts, live: Manifest, story: Story) -> float | None:
    """The earliest time at which that rollout is known to have been over; infinite if it is not."""
    ends = []
    if story.reason is Reason.CHANGE and story.origin and (details := story.origin.details):
        done = (r for r in facts.record.history if r.outcome == "applied")
        ends += [r.time for r in done if r.details and r.details.waited and r.time >= details.time]
    progress = condition(live, "Progressing") if facts.place.workload.type == DEPLOYMENT else {}
    if facts.place.up_to_date and progress.get("reason") == "NewReplicaSetAvailable":
        ends += filter(None, [_seconds(progress.get("lastUpdateTime"))])
    elif facts.place.up_to_date and (progress or not readiness(live).ready):
        ends.append(math.inf)
    return min(ends, default=None)


def _later(facts: PodFacts) -> Story:
    """For a pod that came after the rollout of its template."""
    created, ref, history = facts.instance.created, facts.place.workload, facts.record.history
    for release in reversed(history):
        told = release.details
        end = release.time + (0 if told and told.waited else _SOON_SECONDS)
        during = told and math.floor(told.began) <= created <= end
        if told and during and any(each.ref == ref for each in told.objects):
            message = "An apply started it from the same template, as for a larger size."
            return Story(Reason.APPLY, message, release=release)
    written = max(_times(facts.workload or {}, (marks.MANAGER,)), default=-math.inf)
    if 0 <= created - written <= _SOON_SECONDS and all(each.time < written for each in history):
        return Story(Reason.APPLY, "An apply that has not ended started it.")
    silent = "you may not list events" if facts.events is None else "no event says which"
    message = f"It took the place of an evicted or deleted pod, or came with a scale-up; {silent}."
    return next(_signs(facts), Story(Reason.REPLACED, message))


def _signs(facts: PodFacts) -> Iterator[Story]:
    """From events, newest first. Kubernetes keeps them for an hour."""
    instance, ref = facts.instance, facts.place.workload
    numbered = instance.ordinal is not None
    sibling = re.escape(instance.pod) if numbered else re.escape(instance.pod[:-5]) + r"\w{5}"
    for event in sorted(facts.events or (), key=_event_time, reverse=True):
        about, before = event.get("involvedObject") or {}, instance.created - _event_time(event)
        kind, name, said = about.get("kind"), about.get("name") or "", event.get("message") or ""
        other_pod = kind == "Pod" and about.get("uid") != instance.uid
        evicted = other_pod and event.get("reason") in _EVICTIONS and re.fullmatch(sibling, name)
        if evicted and -1 <= before <= _GRACE_SECONDS:
            yield Story(Reason.EVICTED, f"{name} was evicted just before: {said}")
        scaled = said.startswith(f"Scaled up replica set {instance.revision} ")
        if scaled and (kind, name) == (ref.kind, ref.name) and abs(before) <= 1:
            yield Story(Reason.SCALED_UP, f"{said}.")


def _event_time(event: Manifest) -> float:
    return _seconds(event.get("lastTimestamp") or event.get("eventTime")) or 0.0


def _times(live: Manifest, managers: tuple[str, ...]) -> Iterator[float]:
    entries = dig(live, "metadata", "managedFields") or ()
    times = (_seconds(each.get("time")) for each in entries if each.get("manager") in managers)
    return filter(None, times)


def _seconds(timestamp: Json) -> float | None:
    try:
        return datetime.fromisoformat(timestamp).timestamp()
    except (TypeError, ValueError):  # anyone can write an annotation
        return None
