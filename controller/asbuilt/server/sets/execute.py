"""All that a set's job writes, but for its status."""

import contextlib
from collections.abc import Callable, Iterator
from typing import TypeVar

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import MADE_AFTER, SetResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.approvals import withdraw_approval
from asbuilt.server.runtime.conditions import record_event
from asbuilt.server.sets.decide import SetDecision
from asbuilt.server.sets.removals import steered
from asbuilt.stacks.failures import is_terminal
from asbuilt.stacks.sets.members import Member
from asbuilt.stacks.sets.updates import in_line

T = TypeVar("T")
_TRIES = 3


class SetExecutor:
    """The watch may lag, so each write stands on the Stack as the server has it just then."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    def carry_out(self, owner: SetResource, decision: SetDecision) -> list[Verdict]:
        """Gives what failed. Removals come last: a new Stack may be taking an old one's objects."""
        failures: list[Verdict] = []
        for member in decision.create:
            with noting(failures, f"cannot make the Stack {member.id.name}"):
                self._create(owner, member)
        for member in decision.update:
            with noting(failures, f"cannot change the Stack {member.id.name}"):
                _despite_conflicts(self._update, owner, member)
        for stack in (*decision.closed, *(() if failures else decision.removals.remove)):
            with noting(failures, f"cannot remove the Stack {stack.id.name}"):
                _despite_conflicts(self._remove, owner, stack)
        pending = decision.removals.pending
        if not (pending and pending.digest == owner.approved):
            withdraw_approval(self._cluster, owner.ref, owner.approved, owner.approver)
        return failures

    def _create(self, owner: SetResource, member: Member) -> None:
        try:
            # By this the new Stack finds the merge that asked for it, and so passes the gate.
            before = owner.status.get("appliedRevision")
            noted = {"metadata": {"annotations": {MADE_AFTER: before}}} if before else {}
            self._cluster.create(in_line(noted, member, owner.shard))
        except ApiError as error:
            live = self._cluster.get(member.resource.ref) if error.code == 409 else None
            if not (live and StackResource.of(live).set == owner.id):
                raise
        else:
            self._event(owner, "Created", f"made {member.id.name} for {member.item.made_for}")

    def _update(self, owner: SetResource, member: Member) -> None:
        live = self._cluster.get(member.resource.ref)
        if live and (stack := StackResource.of(live)).set == owner.id and not stack.deleting:
            self._cluster.update(in_line(live, member, owner.shard))

    def _remove(self, owner: SetResource, judged: StackResource) -> None:
        if not (live := self._cluster.get(judged.ref)):
            return
        stack, version = StackResource.of(live), live["metadata"]["resourceVersion"]
        if (stack.uid, stack.set) == (judged.uid, owner.id) and not (
            stack.deleting or steered(stack)
        ):
            self._cluster.delete(stack.ref, uid=stack.uid, resource_version=version)
            by = f", as {owner.approver} approved" if owner.approved and owner.approver else ""
            self._event(owner, "Removed", f"removed {stack.id.name}{by}")

    def _event(self, owner: SetResource, reason: str, message: str) -> None:
        record_event(self._cluster, owner.ref, owner.uid, reason, message, trouble=False)


def _despite_conflicts(
    write: Callable[[SetResource, T], None], owner: SetResource, what: T
) -> None:
    """The Stack's own job may be writing its status."""
    for left in reversed(range(_TRIES)):
        try:
            write(owner, what)
            return
        except ApiError as error:
            if error.code != 409 or not left:
                raise


@contextlib.contextmanager
def noting(failures: list[Verdict], what: str) -> Iterator[None]:
    """One Stack that the server refuses stops no other. A server that is away stops them all."""
    try:
        yield
    except AsbuiltError as error:
        if not is_terminal(error) and not (isinstance(error, ApiError) and error.code == 409):
            raise
        failures.append(
            Verdict(ReadyReason.APPLY_FAILED, f"{what}: {error}", stalled=is_terminal(error))
        )
