"""Deletes and orphans, last of all. An entry leaves the record only when its object has."""

from collections.abc import Collection, Sequence
from itertools import groupby

from asbuilt.apply import hooks, replacing
from asbuilt.apply.model import Failure, Phase, PlanOutdatedError, stops_everything
from asbuilt.apply.session import Session
from asbuilt.core import marks, order, parallel, podspec
from asbuilt.core.errors import AsbuiltError, TemporaryError
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import HPA, REPLICA_SET, Manifest, ObjectRef, dig
from asbuilt.instances.model import owners_of
from asbuilt.instances.read import Reader
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan import refusals, removals, replacements
from asbuilt.plan.model import Action, Fate
from asbuilt.plan.steps import scale_target
from asbuilt.plan.work import ComponentWork, Removal

_CONFLICT_TRIES = 20


def release_from_autoscalers(
    session: Session, component: str, workloads: Collection[ObjectRef]
) -> None:
    """A leaving autoscaler goes first, or it would undo the size that is about to be set."""
    for removal in session.planned.removals:
        leaving = removal.action is Action.DELETE and removal.entry.ref.type == HPA
        if leaving and removal.live and scale_target(removal.live) in workloads:
            if lingering := _remove(session, removal):
                session.require_gone(component, {removal.entry.ref: lingering})
            session.journal.forget(removal.entry.ref)


class Deletes:
    def __init__(
        self,
        session: Session,
        blocked: Collection[str],
        wanted: set[ObjectRef],
        works: Sequence[ComponentWork],
    ) -> None:
        """`blocked` components keep all they have. `wanted` is what the stack finally asks for."""
        self.failures: list[Failure] = []
        self.deferred: list[str] = []
        self.blocked = set(blocked)
        self._session, self._wanted = session, wanted
        self._farewells = [each for each in session.planned.farewells if each.with_deletes]
        self._new_hooks = {work.desired.name: work.desired.delete_hooks for work in works}
        self._told: set[str] = set()
        self._deleted: dict[ObjectRef, str] = {}  # with their UIDs
        self._in_use: list[tuple[Removal, str]] = []  # and by whom

    def run(self) -> None:
        planned, journal = self._session.planned, self._session.journal
        due = [
            removal
            for removal in planned.removals
            if removal.entry.ref not in self._wanted
            and (journal.entry(removal.entry.ref) or removal.left_by)
        ]
        foundations = [each for each in due if order.stage(each.entry.ref) == order.FOUNDATION]
        self._in_batches([each for each in due if order.stage(each.entry.ref) != order.FOUNDATION])
        # What used these may have been deleted after their turn.
        again, self._in_use = [removal for removal, _ in self._in_use], []
        self._in_batches(again)
        self.deferred += [
            f"{removal.entry.ref} stays until {user} no longer uses it"
            for removal, user in self._in_use
        ]
        self._in_batches(foundations)
        for farewell in self._farewells:
            self._attempt(farewell.component, [], closing=True)

    def _in_batches(self, due: Sequence[Removal]) -> None:
        position = {name: at for at, name in enumerate(self._session.planned.record.components)}
        batches = groupby(due, lambda r: (removals.rank(r.entry, position), r.entry.component))
        for ((ordinary, *_), component), batch in batches:
            # A Namespace or CRD would take along whatever a failure has left standing.
            if ordinary or not self.blocked:
                self._attempt(component, list(batch))
            else:
                self.blocked.add(component)

    def _attempt(self, component: str, batch: Sequence[Removal], *, closing: bool = False) -> None:
        if component in self.blocked:
            return
        try:
            if component not in self._told:
                self._bid(component, Moment.BEFORE_DELETE)
                self._told.add(component)
                self._retire(component)
            self._remove_all(component, batch)
            if closing:
                self._bid(component, Moment.AFTER_DELETE)
        except AsbuiltError as error:
            if stops_everything(error):
                raise
            self.failures.append(self._session.fail(component, error))
            self._block(component)

    def _bid(self, component: str, moment: Moment) -> None:
        for farewell in self._farewells:
            if farewell.component == component:
                hooks.bid_farewell(self._session, farewell, moment)

    def _retire(self, component: str) -> None:
        """The deployed revision ends here, and the configuration of its hooks is about to go."""
        journal = self._session.journal
        deployed = journal.state(component).delete_hooks
        if component in self._new_hooks:
            journal.update_state(component, delete_hooks=self._new_hooks[component])
        else:  # if it comes back, it is created anew
            journal.update_state(component, substance="", outputs={})
        if deployed:
            journal.save()

    def _block(self, component: str) -> None:
        """What a half-deleted component needs has to stay too."""
        if component not in self.blocked:
            self.blocked.add(component)
            state = self._session.planned.record.components.get(component)
            for needed in state.needs if state else ():
                self._block(needed)

    def _remove_all(self, component: str, batch: Sequence[Removal]) -> None:
        session = self._session
        users = self._users(batch)
        going = []
        for removal in batch:
            ref = removal.entry.ref
            if (
                removal.entry.hook
                and removal.action is not Action.ORPHAN
                and self._is_farewell(ref)
            ):
                continue  # it proves that the hook ran, and is removed last
            if removal.live is None:
                session.journal.forget(ref)
            elif removal.action is Action.DELETE and ref in users:
                self._in_use.append((removal, users[ref]))
            elif removal.action:
                going.append(removal)
        answers = parallel.each(lambda removal: _remove(session, removal), going)
        for removal in going:
            if removal.action is Action.DELETE:
                self._deleted[removal.entry.ref] = dig(removal.live, "metadata", "uid")
        lingering = {r.entry.ref: live for r, live in zip(going, answers, strict=True) if live}
        for removal in going:
            if removal.entry.ref not in lingering:
                session.journal.forget(removal.entry.ref)
        if not session.options.wait:
            self.deferred += [f"{ref} is still being deleted" for ref in lingering]
            return
        session.require_gone(component, lingering)
        for ref in lingering:
            session.journal.forget(ref)

    def _is_farewell(self, ref: ObjectRef) -> bool:
        return any(
            hook.ref == ref for each in self._session.planned.farewells for hook in each.hooks
        )

    def _users(self, batch: Sequence[Removal]) -> dict[ObjectRef, str]:
        """Who uses what just now. The plan's forecast holds only if the rollouts are over."""
        cluster, plan = self._session.cluster, self._session.planned.plan
        refs = (removal.entry.ref for removal in batch if removal.action is Action.DELETE)
        deleted_uids = set(self._deleted.values())
        doomed = {
            instance.uid
            for workload in plan.workloads
            if workload.ref in self._deleted
            for instance in workload.instances
            if instance.fate is Fate.REMOVED
        }
        users: dict[ObjectRef, str] = {}
        for namespace in {ref.namespace for ref in refs if ref.type in removals.USED_BY_PODS}:
            for replica_set in cluster.items(REPLICA_SET, namespace):
                uids = {replica_set["metadata"]["uid"], *(o.uid for o in owners_of(replica_set))}
                if replica_set["spec"].get("replicas") and not uids & deleted_uids:
                    for read in podspec.reads(dig(replica_set, "spec", "template", "spec")):
                        users[read.ref(namespace)] = str(ObjectRef.of(replica_set))
            pods = Reader(cluster).in_namespace(namespace)
            users |= removals.users_among(pod for pod in pods if pod.uid not in doomed)
        return users


def _remove(session: Session, removal: Removal) -> Manifest | None:
    """Deletes or orphans the very object that was planned. Returns it if it is still there."""
    ref, live = removal.entry.ref, removal.live
    uid = dig(live, "metadata", "uid")
    for _ in range(_CONFLICT_TRIES):
        if live is None or not _is_still_ours(session, removal, live):
            return None
        recreated = live["metadata"]["uid"] != uid and not removal.entry.hook
        if recreated or (removal.action is Action.DELETE and _loses_more(removal, live)):
            raise PlanOutdatedError(f"{ref} has changed")
        try:
            return _request(session, removal, live)
        except UnknownKindError:
            return None
        except ApiError as error:
            if error.code not in (404, 409):
                reason = refusals.explain(error, live, session.planned.secrets)
                raise AsbuiltError(f"{ref} cannot be deleted: {reason}") from error
        live = session.cluster.get(ref)
    raise TemporaryError(f"{ref} keeps changing, and could not be deleted; try again")


def _is_still_ours(session: Session, removal: Removal, live: Manifest) -> bool:
    if removal.left_by:  # a pod has no mark; once it has an owner again, it is that one's
        return not owners_of(live)
    return removals.is_ours(session.stack, live)


def _loses_more(removal: Removal, live: Manifest) -> bool:
    """Whether someone has marked it to stay since the plan, or has tied its claims to it."""
    was, now = (replacements.retention(side, "whenDeleted") for side in (removal.live, live))
    return bool(removals.kept_because(live)) or (was, now) == ("Retain", "Delete")


def _request(session: Session, removal: Removal, live: Manifest) -> Manifest | None:
    ref, metadata = removal.entry.ref, live["metadata"]
    version = metadata["resourceVersion"]
    if removal.action is Action.ORPHAN:
        unmarked = {"annotations": {marks.STACK: None}, "resourceVersion": version}
        session.cluster.patch(ref, {"metadata": unmarked})
        session.say(removal.entry.component, Phase.WORKING, f"orphaned {ref}")
        return None
    if removal.keeps_claims and replacing.release_claims(session, removal.entry.component, live):
        version = ""
    answer = session.cluster.delete(
        ref,
        uid=metadata["uid"],
        resource_version=version,
        propagation=replacing.propagation(ref) if session.options.wait else "Background",
    )
    session.say(removal.entry.component, Phase.WORKING, f"deleted {ref}")
    # Some kinds answer with the object even when it is gone, so only a read can tell.
    return session.cluster.get(ref) if answer and answer.get("kind") != "Status" else None
