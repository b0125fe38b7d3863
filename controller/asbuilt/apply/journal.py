"""The record while an apply runs. Whatever may come to exist is in it beforehand."""

import secrets
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from asbuilt.core import fieldpath
from asbuilt.core.objects import WORKLOADS, Manifest, ObjectRef
from asbuilt.core.templates import template_digests
from asbuilt.instances.model import may_own_pods
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.changes import recorded_form
from asbuilt.plan.work import ComponentWork, Step
from asbuilt.record import store
from asbuilt.record.model import (
    ALL_CONTENT,
    TEMPLATES_KEPT,
    ApplyDetails,
    ComponentState,
    Entry,
    HookRound,
    Provenance,
    Record,
    Release,
    Unconfirmed,
    is_commit,
)

_RELEASES_KEPT = 100
_TEMPLATES_WITH_FIELDS = 5
_UNCONFIRMED_KEPT_SECONDS = 24 * 3600


class Journal:
    def __init__(self, cluster: Cluster, record: Record, on_save: Callable[[Record], None]) -> None:
        self._cluster = cluster
        self._on_save = on_save
        self._stored = record
        self._draft = _copy(record)
        self._lock = threading.RLock()
        self._save_lock = threading.Lock()

    @property
    def record(self) -> Record:
        with self._lock:
            return replace(
                _copy(self._draft), version=self._stored.version, split=self._stored.split
            )

    def save(self) -> None:
        """Returns once all that was noted so far is stored. Writes nothing if it already is."""
        with self._save_lock:
            if (record := self.record) != self._stored:
                self._stored = store.save(self._cluster, record)
                self._on_save(self._stored)

    def entry(self, ref: ObjectRef) -> Entry | None:
        return self._draft.entries.get(ref)

    def state(self, name: str) -> ComponentState:
        return self._draft.components[name]

    def secret_outputs(self) -> list[str]:
        with self._lock:
            states = list(self._draft.components.values())
        values = (state.outputs.get(name) for state in states for name in state.secret_outputs)
        return [value for value in values if isinstance(value, str)]

    def announce(self, work: ComponentWork) -> None:
        """Note what a component is about to own. It has to be saved before the first write."""
        name, entries = work.desired.name, self._draft.entries
        with self._lock:
            state = self._draft.components.setdefault(name, ComponentState(name))
            if not set(work.desired.needs) <= set(state.needs):  # both revisions may be running
                self.update_state(name, needs=(*dict.fromkeys(state.needs + work.desired.needs),))
            if not self.state(name).substance:  # nothing is deployed that has hooks of its own
                self.update_state(name, delete_hooks=work.desired.delete_hooks)
            if work.chart:
                self.update_state(name, chart=work.chart.begun)
            for step in work.steps:
                entry, wave = entries.get(step.ref), step.item.wave
                if ("metadata", "name") in step.item.unknown or (step.passive and not entry):
                    continue
                entry = entry or Entry(step.ref, name)
                config = step.trigger.before | entry.config if step.trigger else {}
                now = (entry.component, entry.wave, entry.config, entry.dropped, entry.hook)
                hook = step.item.hook is not None
                if now != (name, wave, config, False, hook):
                    entry = replace(
                        entry, component=name, wave=wave, config=config, dropped=False, hook=hook
                    )
                if entry.replacing is not None and step.live and not step.change:
                    entry = replace(entry, replacing=None)  # it was called off before the delete
                if step.item.sensitive and may_own_pods(step.ref) and not step.settled:
                    # Whoever watches its pods must know what to hide from the first write on.
                    paths = (*entry.hidden, *map(fieldpath.show, step.item.sensitive))
                    entry = replace(entry, hidden=tuple(dict.fromkeys(paths)))
                entries[step.ref] = entry

    def applied(self, step: Step, live: Manifest, digest: str, origin: Provenance | None) -> None:
        """`origin` says where a workload's template comes from; its own `template` is unused."""
        with self._lock:
            entry = self._draft.entries[step.ref]
            templates = entry.templates
            if origin and step.ref.type in WORKLOADS:
                names = template_digests(live["spec"]["template"])
                newest = replace(origin, template=names[0])
                older = (each for each in templates if each.template not in names)
                templates = _thinned((*older, newest)[-TEMPLATES_KEPT:])
            self._draft.entries[step.ref] = replace(
                entry,
                uid=live["metadata"]["uid"],
                desired=step.desired,
                live=digest,
                schema=step.schema,
                manifest=recorded_form(step.intent, self._draft.key),
                hidden=tuple(map(fieldpath.show, (*step.item.sensitive, *step.item.unstable))),
                config=step.trigger.after if step.trigger else {},
                templates=templates,
                replacing=None,
            )

    def update_entry(self, ref: ObjectRef, **changes: Any) -> None:
        with self._lock:
            entry = self._draft.entries.get(ref)
            if entry and any(getattr(entry, name) != value for name, value in changes.items()):
                self._draft.entries[ref] = replace(entry, **changes)

    def add_hook_object(self, ref: ObjectRef, component: str) -> None:
        with self._lock:
            self._draft.entries.setdefault(ref, _hook_entry(ref, component))

    def claim_hook_object(self, ref: ObjectRef, component: str) -> None:
        """It may be on record as another component's, or from before it became a hook."""
        with self._lock:
            entry = self._draft.entries.get(ref)
            if entry and entry.hook:
                self.update_entry(ref, component=component, dropped=False)
            elif entry:
                self._draft.entries[ref] = _hook_entry(ref, component)

    def note_unconfirmed(self, entries: Iterable[Entry], *, expire: bool) -> None:
        """`expire` lets old notes go, which is not worth a write of its own."""
        now = time.time()
        with self._lock:
            kept = {
                ref: each
                for ref, each in self._draft.unconfirmed.items()
                if not expire or now - each.time < _UNCONFIRMED_KEPT_SECONDS
            }
            noted = {each.ref: Unconfirmed(each.ref, each.component, now) for each in entries}
            self._draft = replace(self._draft, unconfirmed=kept | noted)

    def forget(self, ref: ObjectRef) -> None:
        with self._lock:
            self._draft.entries.pop(ref, None)

    def update_state(self, name: str, **changes: Any) -> None:
        with self._lock:
            self._draft.components[name] = replace(self.state(name), **changes)

    def begin_round(
        self, name: str, occasion: str, target: tuple[str, ...], *, creating: bool = False
    ) -> None:
        self.set_round(name, occasion, HookRound(secrets.token_hex(8), target, creating))

    def set_round(self, name: str, occasion: str, value: HookRound | None) -> None:
        with self._lock:
            rounds = {k: v for k, v in self.state(name).rounds.items() if k != occasion}
            self.update_state(name, rounds=rounds | ({occasion: value} if value else {}))

    def set_picked(self, pods: Iterable[ObjectRef], *, picked: bool) -> None:
        with self._lock:
            before, pods = set(self._draft.picked), set(pods)
            now = before | pods if picked else before - pods
            self._draft = replace(self._draft, picked=tuple(sorted(now)))

    def order_components(self, first: Iterable[str], finished: Iterable[str]) -> None:
        """`first` is the blueprint's order. Of the `finished`, those that own nothing go."""
        with self._lock:
            states = self._draft.components
            gone = set(finished) - {entry.component for entry in self._draft.entries.values()}
            names = [name for name in dict.fromkeys((*first, *states)) if name not in gone]
            self._draft = replace(self._draft, components={name: states[name] for name in names})

    def conclude(
        self,
        revision: str,
        outcome: str,
        summary: str,
        pull_requests: tuple[int, ...],
        details: ApplyDetails | None = None,
    ) -> None:
        """`summary` is empty if there was nothing to write."""
        with self._lock:
            history = self._draft.history
            last = (history[-1].revision, history[-1].outcome) if history else ("", "")
            retried = last == (revision, outcome) and outcome != "applied"
            # A commit that holds what was applied from outside Git is one to roll back to.
            committed = is_commit(revision) and not is_commit(last[0])
            idle = not summary and last[1] == outcome == "applied" and not committed
            if not (retried or idle or (not summary and outcome == "cancelled")):
                release = Release(revision, time.time(), outcome, summary, pull_requests, details)
                history = (*history, release)[-_RELEASES_KEPT:]
            revision = revision if outcome == "applied" else self._draft.revision
            self._draft = replace(self._draft, history=history, revision=revision)


def _thinned(templates: tuple[Provenance, ...]) -> tuple[Provenance, ...]:
    """Pods seldom run a template that is far behind, so its fields are only counted."""

    def counted(each: Provenance) -> Provenance:
        if not (had := each.details):
            return each
        return replace(each, details=replace(had, fields=(), more=had.more + len(had.fields)))

    return (
        *map(counted, templates[:-_TEMPLATES_WITH_FIELDS]),
        *templates[-_TEMPLATES_WITH_FIELDS:],
    )


def _hook_entry(ref: ObjectRef, component: str) -> Entry:
    """Nothing records which of its fields a chart filled with secrets, so plans show none."""
    return Entry(ref, component, hidden=ALL_CONTENT, hook=True)


def _copy(record: Record) -> Record:
    return replace(record, entries=dict(record.entries), components=dict(record.components))
