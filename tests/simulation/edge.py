"""A second cluster, which goes away and comes back. It has objects and records, and no Stacks."""

from asbuilt.server.targets.clusters import Sighting
from asbuilt.stacks.cluster_id import HOME, ClusterAwayError, ClusterId

EDGE = "edge"  # the Secret that leads there, and its name among what is down
FAR_STACKS = ("afar", "bfar")  # they deploy the same folders as a and b
_OWN_ID, _EDGE_ID = ClusterId("", "own.example", "own"), ClusterId(EDGE, "edge.example", "uid")


def is_far(name):
    return "far" in name


class Locator:
    """What one leader has seen of it."""

    def __init__(self, world):
        self._world, self.users, self._answered = world, set(), False

    def locate(self, stack, target):
        if not target.kubeconfig:
            return HOME
        self.users.add(stack)
        require_edge(self._world)
        self._answered = True
        return _EDGE_ID

    def last_seen(self, stack, target):
        if not target.kubeconfig:
            return Sighting(_OWN_ID)
        seen = _EDGE_ID if self._answered else _EDGE_ID._replace(uid="")
        return Sighting(seen, self._answered) if stack in self.users else None

    def release(self, stack):
        self.users.discard(stack)


def require_edge(world):
    if EDGE in world.down:
        raise ClusterAwayError("the cluster `edge` cannot be reached")
