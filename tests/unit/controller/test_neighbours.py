"""Whether two Stacks are in one cluster."""

from types import SimpleNamespace

import pytest

from asbuilt.server.reconcile.neighbours import Neighbours
from asbuilt.server.targets.clusters import Sighting
from asbuilt.server.targets.stacks import StackIndex
from asbuilt.stacks.claims import Answer
from asbuilt.stacks.cluster_id import ClusterId
from tests.support.kubeconfigs import through
from tests.support.stacks import resource

YES, NO, UNKNOWN = Answer
OWN, EDGE = ClusterId("", "own.example", "uid-own"), ClusterId("edge", "edge.example", "uid-edge")
SEEN = {
    "": Sighting(OWN),
    "edge": Sighting(EDGE),
    "edge-again": Sighting(EDGE._replace(server="alias.example")),
    "edge-no-uid": Sighting(EDGE._replace(uid="")),
    "back-home": Sighting(OWN._replace(secret="back-home")),
    "silent": Sighting(EDGE._replace(uid=""), answered=False),
    "refused": Sighting(ClusterId("refused"), answered=False),
    "untried": None,
}
IN_EDGE, AT_HOME = {"cluster": EDGE.for_status()}, {"appliedRevision": "abc"}


@pytest.mark.parametrize(
    ("ours", "theirs", "namespace", "status", "answer"),
    [
        ("", "", "other", {}, YES),
        ("untried", "untried", "shop", {}, YES),
        ("", "edge", "shop", IN_EDGE, NO),
        ("edge", "", "shop", AT_HOME, NO),
        ("edge", "edge-again", "other", {}, YES),
        ("edge", "edge-no-uid", "other", {}, YES),
        ("", "back-home", "shop", {}, YES),
        ("", "untried", "shop", {}, UNKNOWN),
        ("", "untried", "shop", IN_EDGE, NO),
        ("untried", "", "shop", {}, UNKNOWN),
        # A cluster that is away, or a bad kubeconfig, stands in the way only in that cluster.
        ("", "silent", "shop", IN_EDGE, NO),
        ("", "silent", "shop", {}, NO),
        ("", "refused", "shop", {}, NO),
        ("edge", "silent", "other", IN_EDGE, UNKNOWN),
        ("edge", "refused", "shop", IN_EDGE, UNKNOWN),
        ("edge", "silent", "shop", {}, UNKNOWN),
        ("edge", "silent", "other", {}, NO),  # naming an address is not enough for another tenant
        # Its move is held, and may be taken back.
        ("", "edge", "shop", AT_HOME, UNKNOWN),
        ("edge", "", "shop", IN_EDGE, UNKNOWN),
    ],
    ids=str,
)
def test_share_cluster(ours, theirs, namespace, status, answer):
    a = resource("a", cluster=through(ours) if ours else None)
    b = resource("b", namespace, status=status, cluster=through(theirs) if theirs else None)
    stacks = StackIndex("")
    for each in (a, b):
        stacks.put(each.id, each)
    locator = SimpleNamespace(last_seen=lambda _, target: SEEN[target.kubeconfig])
    assert Neighbours(stacks, locator).share_cluster(a.id, b.id) is answer
