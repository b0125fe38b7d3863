import json

from asbuilt.client.overview import read_overview
from asbuilt.kube.cluster import Cluster
from tests.support.objects import deployment
from tests.support.site import config_map


def test_an_api_group_that_is_down_hides_only_the_stacks_that_use_it(
    cluster, namespace, asbuilt, tmp_path, monkeypatch
):
    for manifest in (config_map("notes"), deployment(namespace, "web", replicas=0)):
        file = tmp_path / f"{manifest['metadata']['name']}.json"
        file.write_text(json.dumps(manifest))
        asbuilt("apply", file, "-n", namespace, "--yes", code=0)
    real = Cluster.request

    def request(self, method, path, **options):
        """A real APIService without a server would stall the other tests' deletes."""
        reply = real(self, method, path, **options)
        for group in reply.body["items"] if path == "/apis" else ():
            if group["metadata"]["name"] == "apps":
                group["versions"] = [{"version": "v1", "freshness": "Stale"}]
        return reply

    with monkeypatch.context() as patch:
        patch.setattr(Cluster, "request", request)
        down = read_overview(cluster, namespace, None)

    lines = {line.stack.name: line for line in down.lines}
    assert (lines["notes"].ready, lines["web"].ready, down.ready) == (True, None, False)
    assert "the API group apps does not answer" in lines["web"].message
    assert read_overview(cluster, namespace, None).ready
