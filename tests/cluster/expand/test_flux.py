"""The pods that `diff --expand --base` announces, beside those that go when the real Kustomize,
Helm and kubectl deploy the change as Flux would."""

import json
import shutil

import pytest

from asbuilt.core.objects import DEPLOYMENT
from tests.support import flux_example, objects
from tests.support.chart_server import ChartServer
from tests.support.deployers import flux_object, kustomization
from tests.support.flux import Flux
from tests.support.repositories import LocalRepository, config_map
from tests.support.waiting import eventually


class Trial:
    def __init__(self, folder, sandbox, cluster, asbuilt, charts):
        self.repository, self.charts = LocalRepository(folder), charts
        self.flux = Flux(sandbox.kubeconfig, charts, folder)
        self._cluster, self._asbuilt = cluster, asbuilt

    def start(self, path, namespaces):
        self._path, self._namespaces = path, namespaces
        return self._merged()

    def edit(self, name, old, new):
        file = self.repository.folder / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    def going(self):
        """Merges the edits. Gives the apps whose pods went, once those are the announced ones."""
        before, path = self._pods(), self.repository.folder / self._path
        flags = ("--expand", "--base", "HEAD", "-o", "json", *self.charts.flags)
        result = self._asbuilt("diff", path, *flags)
        assert result.code in (0, 1), result.text
        stacks = result.json()["stacks"]
        assert not [each["warnings"] for each in stacks if each["unknown"]]
        announced = {
            instance["uid"]
            for stack in stacks
            for workload in stack["workloads"]
            for instance in workload["instances"]
            if instance["fate"] != "kept"
        }
        gone = before.keys() - self._merged().keys()
        assert announced == gone, result.out
        return sorted(before[uid] for uid in gone)

    def _merged(self):
        self.repository.push({})
        self.flux.reconcile(self._path)
        eventually(lambda: all(map(self._is_settled, self._namespaces)))
        return self._pods()

    def _is_settled(self, namespace):
        found = list(self._cluster.items(DEPLOYMENT, namespace))
        return len(objects.live_pods(self._cluster, namespace)) == len(found) and all(
            each["status"].get("observedGeneration") == each["metadata"]["generation"]
            and each["status"].get("updatedReplicas") == each["status"].get("replicas") == 1
            for each in found
        )

    def _pods(self):
        return {
            pod["metadata"]["uid"]: pod["metadata"]["labels"]["app"]
            for namespace in self._namespaces
            for pod in objects.live_pods(self._cluster, namespace).values()
        }


@pytest.fixture
def trial(tmp_path, sandbox, node, cluster, asbuilt):
    with ChartServer() as charts:
        made = Trial(tmp_path / "fleet", sandbox, cluster, asbuilt, charts)
        yield made
        made.flux.remove_all()


def test_changes_to_the_flux_example(trial, corpus):
    shutil.copytree(corpus / "flux-example", trial.repository.folder, dirs_exist_ok=True)
    flux_example.publish(trial.charts)
    assert len(trial.start("clusters/production", flux_example.NAMESPACES)) == 4

    trial.edit("apps/base/podinfo/release.yaml", "tag: 8.6.2", "tag: 8.6.3")
    trial.edit("apps/staging/podinfo-values.yaml", "podinfo.staging", "podinfo.test")
    assert trial.going() == ["podinfo-redis"]

    trial.edit("apps/production/podinfo-values.yaml", '">=1.0.0"', "6.0.0")
    trial.edit("infrastructure/controllers/cert-manager.yaml", '"1.x"', '"2.x"')
    # Its pods have the OCI digest in a label, so they stay only if asbuilt has the same one.
    trial.edit("infrastructure/controllers/envoy-gateway.yaml", "12h", "12h\n  values: {unused: 1}")
    assert trial.going() == ["cert-manager", "podinfo"]

    trial.edit("apps/base/podinfo/release.yaml", "releaseName: podinfo", "releaseName: shop")
    trial.edit("infrastructure/controllers/kustomization.yaml", "  - envoy-gateway.yaml\n", "")
    assert trial.going() == ["envoy-gateway", "podinfo", "podinfo-redis"]


def test_variables_dropped_files_and_a_chart_in_git_beside_an_encrypted_secret(trial, namespace):
    def web(name, image):
        return json.dumps(objects.deployment(namespace, name, image=image))

    cipher = "ENC[AES256_GCM,data:YQ==,iv:aXY=,tag:dGFn,type:str]"
    trial.flux.plaintexts[cipher] = "registry.example"
    sealed = {"apiVersion": "v1", "kind": "Secret", "stringData": {"HOST": cipher}}
    sealed |= {"metadata": {"name": "hosts", "namespace": namespace}, "sops": {"mac": cipher}}
    sources = [{"kind": "ConfigMap", "name": "settings"}, {"kind": "Secret", "name": "hosts"}]
    variables = {"substituteFrom": sources}
    own = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}
    chart = {"spec": {"chart": "chart", "sourceRef": own}}
    trial.repository.push(
        {
            "cluster/hosts.yaml": json.dumps(sealed),
            "cluster/apps.yaml": kustomization("apps", "apps", namespace, postBuild=variables),
            "cluster/settings.yaml": config_map("settings", namespace, TAG="v1"),
            "apps/web.yaml": web("web", "${HOST}/web:${TAG}"),
            "apps/fixed.yaml": web("fixed", "${HOST}/web:${OTHER:=v1}"),
            "apps/more/old.yaml": web("old", "web:1"),
            "apps/local.yaml": flux_object("HelmRelease", "local", namespace, chart=chart),
            "chart/Chart.yaml": "{apiVersion: v2, name: local, version: 1.0.0}",
            "chart/templates/web.yaml": flux_example.workload(image="app:1"),
        }
    )
    assert len(trial.start("cluster", [namespace])) == 4

    trial.edit("cluster/settings.yaml", '"TAG": "v1"', '"TAG": "v2"')
    (trial.repository.folder / "apps/more/old.yaml").unlink()
    trial.edit("chart/templates/web.yaml", "app:1", "app:2")  # without a new version: no upgrade
    assert trial.going() == ["old", "web"]

    trial.edit("chart/Chart.yaml", "1.0.0", "1.0.1")
    assert trial.going() == ["local"]

    trial.edit("cluster/hosts.yaml", "YQ==", "Yg==")
    trial.flux.plaintexts[cipher.replace("YQ==", "Yg==")] = "mirror.example"
    assert trial.going() == ["fixed", "web"]
