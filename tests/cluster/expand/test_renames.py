"""A renamed deployer deletes its objects, and its successor creates them again."""

import json

from tests.support import objects
from tests.support.deployers import HERE, application, flux_object, kustomization
from tests.support.repositories import LocalRepository
from tests.support.waiting import eventually

OWN = {"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"}


def deployers(suffix, namespace):
    chart = {"spec": {"chart": "chart", "sourceRef": OWN}}
    release = flux_object(
        "HelmRelease", f"helm{suffix}", namespace, chart=chart, releaseName="helm"
    )
    return {
        "cluster/all.yaml": release
        + kustomization(f"flux{suffix}", "flux", namespace)
        + kustomization(f"kept{suffix}", "kept", namespace, prune=False)
        + application(f"argo{suffix}", "argo", namespace)
    }


def test_the_instances_that_start_are_counted_beside_those_that_stop(
    asbuilt, tmp_path, namespace, node, cluster, kubectl
):
    def web(name, **more):
        return json.dumps(objects.deployment(namespace, name, **more))

    fleet = LocalRepository(tmp_path / "fleet")
    files = {f"{name}/web.yaml": web(name) for name in ("flux", "kept", "argo")}
    files["chart/templates/web.yaml"] = web("helm")
    chart = {"chart/Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}"}
    base = fleet.push(files | chart | deployers("", namespace))
    kubectl("apply", *(f"--filename={fleet.folder / name}" for name in files))
    eventually(lambda: len(objects.live_pods(cluster, namespace)) == 4)
    # A new selector cannot be applied in place, and need not be.
    other = web("flux", replicas=3).replace('"app": "flux"', '"app": "other"')
    fleet.push(deployers("-2", namespace) | {"flux/web.yaml": other})

    diff = ("diff", fleet.folder / "cluster", "--expand", "--base", base, "--repository", HERE)
    plans = {
        p["deployer"]["name"]: p for p in asbuilt(*diff, "-o", "json", code=1).json()["stacks"]
    }
    actions = {name: [each["action"] for each in plan["objects"]] for name, plan in plans.items()}
    for name in ("flux", "argo", "helm"):
        assert (actions[name], actions[f"{name}-2"]) == (["delete"], ["create"])
        assert "moved" in [each["code"] for each in plans[f"{name}-2"]["warnings"]]
    assert (actions["kept"], actions["kept-2"]) == (["orphan"], [])
    assert "5 instances start, 3 stop" in asbuilt(*diff, code=1).out


def test_without_expand_the_deployers_that_were_not_followed_are_named(
    asbuilt, tmp_path, namespace
):
    fleet = LocalRepository(tmp_path / "fleet")
    base = fleet.push(deployers("", namespace) | {"flux/a.yaml": "# one"})
    fleet.push({"flux/a.yaml": "# two"})
    said = asbuilt("diff", fleet.folder / "cluster", "-n", namespace, "--base", base, code=0).out
    assert "Application argocd/argo and 3 more deploy was not looked at" in said
    assert "`--expand`" in said
