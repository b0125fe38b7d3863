"""One apply, from the record's first word to its last."""

import contextlib
import time

from asbuilt.apply import details, hooks, scaling
from asbuilt.apply.deletes import Deletes
from asbuilt.apply.graph import Graph
from asbuilt.apply.journal import Journal
from asbuilt.apply.lock import StackLock
from asbuilt.apply.model import ApplyOptions, CancelledError, Failure, Outcome, PlanOutdatedError
from asbuilt.apply.observer import Observer
from asbuilt.apply.session import Session
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import NAMESPACE, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import late_writes
from asbuilt.plan.hooks import CHANGE
from asbuilt.plan.work import Planned
from asbuilt.record import store

__all__ = ["Apply", "ApplyOptions", "Failure", "Outcome", "PlanOutdatedError"]


class Apply:
    """Runs once. With an empty plan it still updates the record, and waits for readiness."""

    def __init__(
        self, cluster: Cluster, planned: Planned, options: ApplyOptions | None = None
    ) -> None:
        options = options or ApplyOptions()
        observer = Observer(cluster, options.follow)
        self.lock = StackLock(cluster, planned, options, observer)
        # After a cancel the record is still saved, and objects are no longer written.
        journal = Journal(cluster.guarded(self.lock.hold), planned.record, options.on_record)
        writer = cluster.guarded(observer.check).guarded(self.lock.hold)
        self._planned, self._journal = planned, journal
        self._session = Session(writer, planned, options, journal, observer)
        self._graph = Graph(self._session)
        self._began = time.time()

    def cancel(self) -> None:
        self._session.observer.cancel()

    def run(self) -> Outcome:
        """Raises a TemporaryError if the plan no longer holds, or the cluster or Lease is lost."""
        planned, observer = self._planned, self._session.observer
        if planned.plan.access.limited:
            raise InputError(f"a plan made with --{planned.plan.access} cannot be applied")
        if planned.plan.foreign:
            raise InputError(f"another tool deploys {planned.plan.stack}, so it is not applied")
        if planned.plan.errors:
            raise InputError(planned.plan.errors)
        observer.deadline = time.monotonic() + self._session.options.timeout
        destroyed = False
        try:
            outcome = self._attempt()
            destroyed = planned.destroys and outcome.ok and not self._journal.record.components
            if destroyed and planned.record.version:
                store.delete(self._session.cluster, self._journal.record)
            elif not destroyed and (self.lock.taken or not outcome.cancelled):
                self._conclude(outcome.word)
            return outcome
        finally:
            observer.close()
            self.lock.lease.release(delete=destroyed)

    def _attempt(self) -> Outcome:
        try:
            self._write_ahead()
            self._graph.run()
            return self._delete()
        except CancelledError:
            failures = tuple(self._graph.failures)
            return Outcome(failures, cancelled=not (failures and self._session.options.give_up))
        except AsbuiltError:
            if self.lock.lease.held:
                with contextlib.suppress(AsbuiltError):
                    self._conclude("failed")
            raise

    def _write_ahead(self) -> None:
        planned, journal = self._planned, self._journal
        ordinary, before = {step.ref for step in planned.steps}, planned.record.entries
        for name, work in planned.components.items():
            journal.announce(work)
            for ref in {hook.ref for hook in work.desired.hooks} - ordinary:
                journal.claim_hook_object(ref, name)
        journal.note_unconfirmed(late_writes.possible(planned), expire=not planned.plan.empty)
        for removal in planned.removals:
            unreviewed = removal.entry.ref in self._session.options.unreviewed
            journal.update_entry(removal.entry.ref, dropped=True, unreviewed=unreviewed or None)
        # The next plan would not see these objects leave, so the hooks that this owes are noted.
        for name in {
            e.component for ref, e in before.items() if ref not in ordinary and not e.hook
        }:
            owed = planned.components[name].hooks if name in planned.components else None
            if owed and owed.due and CHANGE not in journal.state(name).rounds:
                journal.begin_round(name, CHANGE, (owed.substance,), creating=owed.creating)
        if not planned.plan.empty:
            self.lock.hold()
            journal.save()
        scaling.clear_costs(self._session, planned.record.picked)
        for run in self._graph.runs.values():  # any component may live in another's Namespace
            namespaces = (step for step in run.work.steps if step.ref.type == NAMESPACE)
            run.write([step for step in namespaces if not (step.live or step.item.unknown)])

    def _delete(self) -> Outcome:
        unfinished = self._graph.unfinished
        # After a failure, a component that is leaving may be what still serves.
        blocked = unfinished | self._planned.leaving if unfinished else set()
        works = [run.work for run in self._graph.runs.values()]
        wanted = {step.ref for work in works for step in work.steps}
        wanted |= {hook.ref for work in works for hook in work.desired.hooks}
        deletes = Deletes(self._session, blocked, wanted, works)
        deletes.run()
        self._close_components(deletes.blocked, wanted)
        return Outcome((*self._graph.failures, *deletes.failures), deferred=tuple(deletes.deferred))

    def _close_components(self, blocked: set[str], wanted: set[ObjectRef]) -> None:
        """Only now is the new revision the deployed one, whose hooks run for later deletes."""
        journal, runs = self._journal, self._graph.runs
        for farewell in self._planned.farewells:
            for hook in farewell.hooks if farewell.component not in blocked else ():
                if hook.ref not in wanted:
                    hooks.remove(self._session, farewell.component, hook.ref)
        for name in runs.keys() - blocked:
            journal.update_state(name, delete_hooks=runs[name].work.desired.delete_hooks, rounds={})
        for name in self._planned.leaving - blocked:  # it may linger, for an object still in use
            journal.update_state(name, delete_hooks=(), rounds={})
        journal.order_components(runs, self._planned.leaving - blocked)

    def _conclude(self, outcome: str) -> None:
        planned, plan = self._planned, self._planned.plan
        done = outcome == "applied"  # or else these are only what was planned
        counts = [
            f"{count} {action.past if done else f'to {action}'}"
            for action, count in plan.actions.items()
        ]
        counts += [f"{len(plan.hooks)} hook{'s' * (len(plan.hooks) != 1)}"] * bool(plan.hooks)
        revision = planned.record.revision if planned.destroys else plan.revision
        options = self._session.options
        told = details.of_apply(plan, options.by, self._began, waited=options.wait)
        self._journal.conclude(revision, outcome, ", ".join(counts), options.pull_requests, told)
        self._journal.save()
