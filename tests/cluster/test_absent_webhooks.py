"""Webhooks that nobody serves."""

import re
import socket

import pytest

from asbuilt.core.objects import ObjectRef
from asbuilt.kube.errors import ApiError
from tests.support import manifests as m
from tests.support.objects import unique


@pytest.fixture
def register(cluster, namespace):
    """`register(*hooks)` adds webhooks for this namespace's new ConfigMaps."""
    api, name = "admissionregistration.k8s.io/v1", unique("absent")
    rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
    common = {
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "rules": [rule | {"resources": ["configmaps"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    }
    configuration = m.manifest(api, "ValidatingWebhookConfiguration", name)
    yield lambda *hooks: cluster.create(configuration | {"webhooks": [common | h for h in hooks]})
    cluster.delete(ObjectRef.of(configuration))


def refusal(cluster, namespace):
    try:
        cluster.create(
            m.edited(m.config_map("probe"), {"metadata.namespace": namespace}), dry_run=True
        )
    except ApiError as error:
        return str(error)


def test_the_sandbox_calls_a_service_at_its_endpoints(
    sandbox, cluster, namespace, register, eventually
):
    """Not at its cluster address, which is off loopback. This Service has neither, so that nothing
    is dialled even if the API server should look for the address."""
    assert (
        "--enable-aggregator-routing" in sandbox.control_plane.running["kube-apiserver"].child.args
    )
    spec = {"clusterIP": "None", "ports": [{"port": 443}]}
    service = m.manifest("v1", "Service", "hook", spec=spec)
    cluster.create(m.edited(service, {"metadata.namespace": namespace}))
    target = {"service": {"namespace": namespace, "name": "hook"}}
    register({"name": "service.test.example", "clientConfig": target})

    # An older server looks for Endpoints, and a newer one for EndpointSlices.
    lacks_them = re.compile('endpoints "hook" not found|no endpoints available')
    eventually(lambda: lacks_them.search(refusal(cluster, namespace) or ""))


def test_an_apply_outwaits_a_webhook_that_is_ignored(
    cluster, namespace, register, asbuilt, tmp_path, eventually
):
    def hook(name, port, condition, **more):
        return more | {
            "name": f"{name}.test.example",
            "clientConfig": {"url": f"https://127.0.0.1:{port}"},
            "matchConditions": [{"name": name, "expression": condition}],
        }

    with socket.create_server(("127.0.0.1", 0)) as silent:
        port, real = silent.getsockname()[1], "request.name == 'slow' && !request.dryRun"
        register(
            hook("silent", port, real, failurePolicy="Ignore"),
            hook("registered", port, "request.name == 'probe'", timeoutSeconds=1),
        )
        eventually(lambda: refusal(cluster, namespace))
        (tmp_path / "a.yaml").write_text(
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: slow}}"
        )
        asbuilt("apply", tmp_path / "a.yaml", "-n", namespace, "--yes", code=0)
    assert cluster.get(ObjectRef("", "ConfigMap", namespace, "slow"))
