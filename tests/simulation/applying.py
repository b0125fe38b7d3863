"""Stands in for the apply. It writes in the same order, and anything can happen between writes."""

import contextlib
from dataclasses import replace

from asbuilt.apply.model import (
    CancelledError,
    Event,
    Failure,
    Outcome,
    OvertakenError,
    Phase,
    PlanOutdatedError,
)
from asbuilt.core.errors import AsbuiltError
from asbuilt.plan.model import Action
from asbuilt.record.model import ComponentState, Entry, HookRound
from tests.simulation.cluster import Live
from tests.simulation.planning import COMPONENT, HOOK, manifest_of, objects_in, ref_of

_ROUND = {"change": HookRound("token", ())}


class Run:
    def __init__(self, client, planned, options):
        self._client, self._world, self._cluster = client, client.world, client.reached
        self._planned, self._options, self._plan = planned, options, planned.plan
        self._basis, self._stack = planned.work.components[COMPONENT].basis, planned.plan.stack
        self._wanted = objects_in(self._basis.folder or {})
        self._stored = planned.record
        self._entries, self._revision = dict(self._stored.entries), self._stored.revision
        self._state = self._stored.components.get(COMPONENT) or ComponentState(COMPONENT)
        self._cancelled = False

    def cancel(self):
        self._cancelled = True

    def run(self):
        assert not self._plan.errors
        self._world.checks.apply_began(self._planned, self._basis)
        try:
            self._write_ahead()
            for name, lines in self._wanted.items():
                self._write(name, lines)
            outcome = Outcome(tuple(self._wait() or self._run_hook() or self._remove()))
        except CancelledError:
            self._world.count("cancelled applies")
            outcome = Outcome(cancelled=True)
        except AsbuiltError:
            with contextlib.suppress(AsbuiltError):
                self._save()
            raise
        if outcome.ok:
            self._revision = self._plan.revision
        if outcome.ok or not self._plan.empty:
            self._save()
        if outcome.ok:
            self._world.checks.apply_ended(self._planned, self._basis)
        return outcome

    def _write_ahead(self):
        for ref in map(ref_of, self._wanted):
            entry = self._entries.get(ref) or Entry(ref, COMPONENT)
            self._entries[ref] = replace(entry, dropped=False) if entry.dropped else entry
        for removal in self._planned.work.removals:
            ref = removal.entry.ref
            unreviewed = ref in self._options.unreviewed or None
            self._entries[ref] = replace(removal.entry, dropped=True, unreviewed=unreviewed)
        self._state = replace(self._state, rounds=_ROUND if self._plan.hooks else {})
        if not self._plan.empty:
            self._save()

    def _write(self, name, lines):
        ref, seen = ref_of(name), self._basis.live.get(name)
        live = seen
        if change := next((each for each in self._plan.objects if each.ref == ref), None):
            with self._request():
                live = self._cluster.live.get(name)
                if live not in (seen, seen and seen._replace(owner="")):
                    raise PlanOutdatedError(f"{ref} has changed")
                is_new = change.action in (Action.CREATE, Action.REPLACE)
                uid = next(self._cluster.versions) if is_new else live.uid
                self._cluster.put_live(ref, live := Live(uid, lines, self._stack.name))
                self._world.checks.object_written(self._planned, self._basis, name, change.action)
        manifest = manifest_of(name, lines)
        self._entries[ref] = replace(self._entries[ref], uid=str(live.uid), manifest=manifest)

    def _wait(self):
        if not (self._options.wait and self._cluster.unready & self._wanted.keys()):
            return []
        self._save()
        troubles = ("a pod crashes",) * self._cluster.crashes
        self._options.on_event(Event(COMPONENT, Phase.WAITING, "for a rollout", troubles))
        self._world.pause(likelihood=1)
        if self._cancelled:
            raise CancelledError
        sick = sorted(self._cluster.unready & self._wanted.keys())
        return [Failure(COMPONENT, f"{ref_of(name)} timed out") for name in sick]

    def _run_hook(self):
        if self._plan.hooks:
            with self._request():
                failed = self._stack.name in self._world.cluster.failing_hooks
                self._world.checks.hook_ran(self._stack.name, failed=failed)
            if failed:
                return [Failure(COMPONENT, f"{ref_of(HOOK)} failed")]
        deployed = {HOOK: (self._basis.folder or {}).get(HOOK)}
        self._state = replace(self._state, rounds={}, outputs=deployed)
        return []

    def _remove(self):
        for removal in self._planned.work.removals:
            ref = removal.entry.ref
            if removal.change:
                with self._request():
                    self._let_go(ref, removal.change.action)
            if removal.change or not removal.live:
                del self._entries[ref]
        return []

    def _let_go(self, ref, action):
        live = self._cluster.live.get(ref.name)
        if live is None or live.owner != self._stack.name:
            return
        if live.uid != self._basis.live[ref.name].uid:
            raise PlanOutdatedError(f"{ref} has changed")
        self._cluster.put_live(ref, live._replace(owner="") if action is Action.ORPHAN else None)
        self._world.checks.object_written(self._planned, self._basis, ref.name, action)

    def _request(self):
        def guard():
            self._client.guard()
            if self._cancelled:
                raise CancelledError

        return self._world.write("api", guard, account=self._client.account, likelihood=0.2)

    def _save(self):
        components = {COMPONENT: self._state}
        record = replace(
            self._stored,
            entries=dict(self._entries),
            revision=self._revision,
            components=components,
        )
        destroyed = self._basis.folder is None and not self._entries
        if record == self._stored and not destroyed:
            return
        with self._world.write("api", self._client.guard, account=self._client.account):
            stored = self._cluster.records.get(self._stack.name)
            if (stored.version if stored else "") != record.version:
                raise OvertakenError(f"another apply has changed {self._stack}")
            self._stored = replace(record, version=str(next(self._cluster.versions)))
            self._cluster.put_record(self._stack, None if destroyed else self._stored)
            self._world.wrote(f"the record of {self._stack.name} is saved")
