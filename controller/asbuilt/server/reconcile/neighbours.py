"""Whether two Stacks are in one cluster. Only then can an object move between them."""

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import StackId
from asbuilt.server.targets.clusters import Locator, Sighting
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Answer
from asbuilt.stacks.cluster_id import ClusterId
from asbuilt.stacks.definition import StackDefinition, Target


class Neighbours:
    """It waits for no other cluster, so one that is away delays no plan of another."""

    def __init__(self, stacks: StackIndex, locator: Locator) -> None:
        self._stacks, self._locator = stacks, locator

    def share_cluster(self, asker: StackId, stack: StackId) -> Answer:
        ours, theirs = self._stacks.get(asker), self._stacks.get(stack)
        if not (ours and theirs) or isinstance(ours.parsed, str) or isinstance(theirs.parsed, str):
            return Answer.YES  # and whether it applies decides
        here, there = (StackDefinition.of(each).target for each in (ours, theirs))
        near = asker.namespace == stack.namespace
        if here.kubeconfig == there.kubeconfig and (near or not here.kubeconfig):
            return Answer.YES
        try:
            return self._compare(asker, here, theirs, there)
        except AsbuiltError:
            return Answer.UNKNOWN

    def _compare(self, asker: StackId, here: Target, other: StackResource, there: Target) -> Answer:
        ours = self._locator.last_seen(asker, here)
        theirs = self._locator.last_seen(other.id, there)
        applied = ClusterId.stored(other.status)
        if theirs is None and applied:  # anywhere else it would be held
            theirs = Sighting(applied, answered=False)
        if not (ours and ours.answered and theirs):
            return Answer.UNKNOWN
        if theirs.answered and theirs.cluster.is_same_cluster(ours.cluster):
            return Answer.YES
        # It may come back to where it was applied: its move is held, or its cluster is away.
        if applied and not applied.secret:
            own = self._locator.last_seen(other.id, there._replace(kubeconfig=""))
            applied = own.cluster if own else None
        # An address that has never answered is only a tenant's word, so it binds no other tenant.
        near = asker.namespace == other.id.namespace
        claimed = theirs.cluster if near and not theirs.answered else None
        maybe = any(each and each.is_same_cluster(ours.cluster) for each in (applied, claimed))
        return Answer.UNKNOWN if maybe else Answer.NO
