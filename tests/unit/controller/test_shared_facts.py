"""All Stacks share what charts are told of the cluster."""

from types import SimpleNamespace

from asbuilt.kube.cluster import Reply
from asbuilt.server.targets.accounts import Accounts
from asbuilt.stacks.definition import Target


def test_facts_that_were_on_their_way_during_a_change_are_not_kept():
    versions = ["v1.33.0", "v1.34.0"]

    def request(*_):
        if len(versions) == 2:
            accounts.sweep()
        return Reply({"gitVersion": versions.pop(0)})

    discovery = SimpleNamespace(resources=list, forget=lambda: None)
    cluster = SimpleNamespace(discovery=discovery, request=request, pausing_up_to=lambda _: None)
    accounts = Accounts(cluster, None, None)
    seen = [accounts.facts(Target("shop", "asbuilt")).version for _ in range(3)]
    assert seen == ["v1.33.0", "v1.34.0", "v1.34.0"]
