"""`why` and `history`, on what the real controllers did with real applies."""

import time
from datetime import UTC, datetime

import pytest

from asbuilt.core.objects import DEPLOYMENT, POD, ObjectRef
from asbuilt.core.readiness import readiness
from asbuilt.core.templates import RESTARTED_AT
from asbuilt.record.model import Attribution
from tests.support.site import config_map, group, job
from tests.support.waiting import eventually

IMAGE = "spec.template.spec.containers[name=web].image"
MERGE = {"pull_requests": (41, 42), "by": Attribution("merge", ("ada", "bo"), "lin")}


@pytest.fixture
def why(site, asbuilt):
    def ask(pod, *options):
        return asbuilt("why", pod, "-n", site.namespace, *options, code=0)

    return ask


def new_pod(site, action):
    """The pod that `action` starts, once all is settled. Pods are stamped in whole seconds."""
    # An event may be a second older than the pod that it explains.
    second, before = int(time.time()) + 1, set(site.pods().values())
    eventually(lambda: int(time.time()) > second)
    action()
    started = lambda: [name for name, uid in site.pods().items() if uid not in before]  # noqa: E731
    eventually(lambda: started() and readiness(site.get(DEPLOYMENT, "web")).ready)
    return started()[0]


def edit(site, manager, spec):
    ref = ObjectRef(*DEPLOYMENT, site.namespace, "web")
    return lambda: site.cluster.patch(ref, {"spec": spec}, manager=manager)


def test_why_follows_a_pod_through_changes_and_what_others_did(site, why, asbuilt):
    def reason(action):
        found = why(new_pod(site, action), "-o", "json").json()
        assert found["certain"], found
        assert found["template"]["revision"] == "bbbbbbbbb"
        return found["reason"], found["ours"]

    site.attempt(site.write(web=group("1")).planned("aaa"))
    site.write(web=group("2", env={"LEVEL": "debug"}))
    pod = new_pod(site, lambda: site.attempt(site.planned("bbbbbbbbb"), **MERGE))

    text = why(f"pod/{pod}").out
    assert "An apply changed its template." in text
    assert "commit bbbbbbb, pull requests #41 #42, by ada, bo, approved by lin (merge, " in text
    assert "image: registry.example/app:1 → registry.example/app:2" in text
    assert "env[name=LEVEL]: (absent) → debug" in text

    deleted = reason(lambda: site.cluster.delete(ObjectRef(*POD, site.namespace, pod)))
    assert deleted == ("replaced", False)
    site.write(web=group("2", env={"LEVEL": "debug"}, size=2))
    assert reason(lambda: site.attempt(site.planned("ccc"))) == ("apply", True)
    assert reason(edit(site, "kubectl-scale", {"replicas": 3})) == ("scaled-up", False)
    stamp = {"metadata": {"annotations": {RESTARTED_AT: datetime.now(UTC).isoformat()}}}
    assert reason(edit(site, "kubectl-rollout", {"template": stamp})) == ("rollout-restart", False)

    containers = site.get(DEPLOYMENT, "web")["spec"]["template"]["spec"]["containers"]
    hotfix = {"template": {"spec": {"containers": [containers[0] | {"image": "hotfix:1"}]}}}
    found = why(new_pod(site, edit(site, "kubectl-set", hotfix)), "-o", "json").json()
    assert (found["reason"], found["template"]) == ("edit", None)
    assert found["edit"] == {"managers": ["kubectl-set"], "fields": [IMAGE]}

    repair = {"by": Attribution("repair")}
    assert reason(lambda: site.attempt(site.planned("ccc"), **repair)) == ("repair", True)
    lines = asbuilt("history", "-n", site.namespace, code=0).out.splitlines()
    assert f"  undid the edit by kubectl-set in Deployment {site.namespace}/web: {IMAGE}" in lines
    merged = next(line for line in lines if "bbbbbbb" in line)
    assert " ".join(merged.split()[2:]) == "applied merge #41 #42 ada, bo lin 1 updated"
    assert lines[lines.index(merged) + 1] == f"  update Deployment {site.namespace}/web"


def test_a_command_is_recorded_with_its_user_and_no_secret(site, why, asbuilt):
    def apply(value):
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}}
        reads = {"envFrom": [{"secretRef": {"name": "db"}}, {"configMapRef": {"name": "app"}}]}
        container = {"name": "web", "image": "app:1", "args": [f"--password={value}"], **reads}
        labels = {"app": "web"}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        web = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}}
        objects = [secret | {"stringData": {"p": value}}, config_map("app", n=value[-1])]
        objects += [web | {"spec": spec}, job("once")]
        site.write(app={"objects": objects, "restartOnConfigChange": True})
        asbuilt("apply", *site.arguments, "--yes", code=0)

    apply("CANARY-value-1")
    pod = new_pod(site, lambda: apply("CANARY-value-2"))

    found, text = why(pod, "-o", "json"), why(pod).out
    last = asbuilt("history", "-n", site.namespace, "-o", "json", code=0).json()[-1]
    assert (last["cause"], len(last["authors"])) == ("command", 1)
    assert f"files outside Git, by {last['authors'][0]} (command, " in text
    assert "ConfigMap app: data.n: 1 → 2" in text
    assert "Secret db: data.p: (sensitive, before) → (sensitive, after)" in text
    assert "CANARY" not in text + found.out + repr(site.record().history)

    (once,) = (p for p in site.cluster.items(POD, site.namespace, labels="job-name=once"))
    assert "is not known" in why(once["metadata"]["name"]).out
    assert "there is no pod gone in" in asbuilt("why", "gone", "-n", site.namespace, code=2).err
    assert "not the name of a pod" in asbuilt("why", "../x", "-n", site.namespace, code=2).err


def test_what_the_release_applied_shows_what_it_has(site, why, asbuilt, release):
    release("apply", *site.write(db=group(logicalIDs=["eu"])).arguments, "--yes", code=0)

    (pod,) = site.pods()
    assert "author and fields are not known, since an earlier asbuilt" in why(pod).out
    (only,) = asbuilt("history", "-n", site.namespace, "-o", "json", code=0).json()
    assert (only["outcome"], only["cause"], only["objects"]) == ("applied", None, None)

    site.attempt(site.write(db=group("2", logicalIDs=["eu"])).planned("bbb"), **MERGE)
    (pod,) = site.pods()
    found = why(pod, "-o", "json").json()
    assert (found["reason"], found["certain"]) == ("change", True)
    assert found["template"]["fields"][0]["after"] == "registry.example/app:2"
