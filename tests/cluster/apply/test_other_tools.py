"""Argo CD's, Flux's and Helm's annotations mean here what they mean there."""

import pytest

from asbuilt.core.objects import CONFIG_MAP, DEPLOYMENT, JOB, SERVICE_ACCOUNT, ObjectRef
from tests.support.objects import deployment
from tests.support.site import actions, codes, config_map, job
from tests.support.waiting import eventually

FLUX = "kustomize.toolkit.fluxcd.io"


def wave(number, hook=None, policy=None):
    notes = {"sync-wave": str(number), "hook": hook, "hook-delete-policy": policy}
    return {f"argocd.argoproj.io/{key}": value for key, value in notes.items() if value}


def web(site, annotations=None):
    made = deployment(site.namespace, "web", 1)
    made["metadata"]["annotations"] = annotations or {}
    return made


@pytest.mark.parametrize(
    ("account", "migrate", "rollout"),
    [(wave(-2), -1, 0), (wave(-1), 1, 2), (wave(-1, "PreSync", "HookSucceeded"), 0, 1)],
)
def test_a_sync_hook_runs_within_its_wave(site, node, account, migrate, rollout):
    metadata = {"name": "migrator", "annotations": account}
    hook = job("migrate", "sandbox-hold", wave(migrate, "Sync"))
    hook["spec"]["template"]["spec"]["serviceAccountName"] = "migrator"
    objects = [{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}, hook]
    running = site.write(app={"objects": [*objects, web(site, wave(rollout))]}).start()

    running.waits_for("migrate")
    assert site.get(SERVICE_ACCOUNT, "migrator")
    assert site.get(DEPLOYMENT, "web") is None
    eventually(site.pods)
    node.release(site.namespace, "migrate")

    assert running.outcome().ok
    assert site.get(DEPLOYMENT, "web")
    assert bool(site.get(SERVICE_ACCOUNT, "migrator")) == (len(account) == 1)


def test_a_hook_of_several_phases_runs_in_each(site):
    thrice = job("check", annotations=wave(0, "PreSync,Sync,PostSync"))

    with site.jobs() as jobs:
        plan = site.write(app={"objects": [config_map("app"), thrice]}).apply()

    assert len(jobs) == len(plan.hooks) == 3


def test_pods_may_wait_for_a_post_install_hook(site, node):
    node.rule(site.namespace, "web-", "unready")
    hooks = [
        job("migrate", annotations={"helm.sh/hook": "post-install"}),
        job("smoke", annotations=wave(0, "PostSync")),
    ]
    running = site.write(app={"objects": [web(site), *hooks]}).start()

    running.waits_for("0 of 1 pods are available")
    assert site.get(JOB, "migrate")
    assert site.get(JOB, "smoke") is None
    node.rule(site.namespace, "web-", "run")

    assert running.outcome().ok
    assert site.get(JOB, "smoke")


@pytest.mark.parametrize(
    "mark",
    [
        {"argocd.argoproj.io/hook": "Skip"},
        {f"{FLUX}/reconcile": "disabled"},
        {f"{FLUX}/ssa": "Ignore"},
    ],
)
def test_an_object_that_git_marks_is_neither_written_nor_deleted(site, mark):
    site.write(app={"objects": [config_map("old", a="1")]}).apply()
    before = site.get(CONFIG_MAP, "old")

    marked = [config_map(name, mark, a="2") for name in ("old", "new")]
    plan = site.write(app={"objects": marked}).apply()

    assert (plan.empty, set(codes(plan))) == (True, {"left-alone"})
    assert (site.get(CONFIG_MAP, "old"), site.data("new")) == (before, None)


def test_a_mark_on_the_live_object_stops_writes_and_the_delete(site):
    site.write(app={"objects": [config_map("app"), config_map("held", a="1")]}).apply()
    mark = {"metadata": {"annotations": {f"{FLUX}/reconcile": "disabled"}}}
    site.cluster.patch(
        ObjectRef(*CONFIG_MAP, site.namespace, "held"), mark, manager="kubectl-annotate"
    )

    changed = site.write(app={"objects": [config_map("app"), config_map("held", a="2")]}).apply()
    dropped = site.write(app={"objects": [config_map("app")]}).apply()

    assert (changed.empty, codes(changed)) == (True, ["left-alone"])
    assert (actions(dropped), site.data("held")) == ({"held": "orphan"}, {"a": "1"})


def test_an_object_that_git_only_seeds_keeps_what_was_put_into_it(site):
    def write(value):
        seed = config_map("seed", {f"{FLUX}/ssa": "IfNotPresent"}, a=value)
        return site.write(app={"objects": [seed]})

    assert actions(write("placeholder").apply()) == {"seed": "create"}
    site.cluster.patch(ObjectRef(*CONFIG_MAP, site.namespace, "seed"), {"data": {"a": "real"}})

    assert codes(site.apply()) == []
    assert codes(write("other").apply()) == ["left-alone"]
    assert site.data("seed") == {"a": "real"}
