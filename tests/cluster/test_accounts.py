"""What the controller asks on behalf of many service accounts."""

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.server.targets.accounts import Accounts
from asbuilt.stacks.definition import Target


def test_accounts_share_discovery_and_no_rights(cluster, namespace, monkeypatch):
    asked, request = [], Cluster.request

    def noted(self, method, path, **options):
        asked.append(path)
        return request(self, method, path, **options)

    monkeypatch.setattr(Cluster, "request", noted)
    cluster.discovery.forget()
    accounts, codes = Accounts(cluster, None, None), []
    for number in range(40):
        target = Target(namespace, f"account-{number}")
        assert accounts.facts(target).scopes[CONFIG_MAP]
        try:
            accounts.cluster(target).get(ObjectRef(*CONFIG_MAP, namespace, "settings"))
        except ApiError as error:
            codes.append(error.code)
    assert codes == [403] * 40
    assert [asked.count(path) for path in ("/api", "/apis", "/version")] == [1, 1, 1]
