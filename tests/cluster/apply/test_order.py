import threading
import time

import pytest

from asbuilt.apply.model import PlanOutdatedError
from asbuilt.core.objects import DEPLOYMENT, HPA, POD, STATEFUL_SET, annotations
from asbuilt.instances.model import DELETION_COST
from tests.support.objects import deployment, ready_pods
from tests.support.site import codes, config_map, fates, group, job
from tests.support.waiting import eventually


def test_components_run_side_by_side_and_dependants_wait(site, node):
    node.rule(site.namespace, "db-", "unready")
    running = site.write(db=group(), web=group(needs=["db"]), other=group()).start()

    running.waits_for("Deployment")
    eventually(lambda: any(e.component == "other" and e.phase == "done" for e in running.events))
    assert site.get(DEPLOYMENT, "web") is None
    node.rule(site.namespace, "db-", "run")

    assert running.outcome().ok
    assert site.get(DEPLOYMENT, "web")


def test_a_chain_of_ten_is_woken_by_watches_and_never_by_a_timer(site, monkeypatch):
    pauses, wait_for = [], threading.Condition.wait_for

    def noted_wait(self, predicate, timeout=None):
        woken = wait_for(self, predicate, timeout)
        if not woken:
            pauses.append(timeout)
        return woken

    def only_in_components(seconds, sleep=time.sleep):
        if threading.current_thread().name.startswith("component"):
            pauses.append(seconds)
        sleep(seconds)

    chain = {f"c{n}": group(needs=[f"c{n - 1}"] * (n > 0)) for n in range(10)}
    planned = site.write(**chain).planned()
    monkeypatch.setattr(threading.Condition, "wait_for", noted_wait)
    monkeypatch.setattr(time, "sleep", only_in_components)
    running = site.start(planned)

    assert running.outcome().ok
    assert [e.component for e in running.events if e.phase == "done"] == list(chain)
    assert pauses == []


def test_a_stuck_pod_is_named_with_its_cause_and_the_way_out(site, asbuilt):
    running = site.write(web=group("sandbox-no-image")).start()
    running.waits_for("0 of 1 pods are available")
    eventually(lambda: "ImagePullBackOff" in str(list(site.cluster.items(POD, site.namespace))))
    running.apply.cancel()
    assert running.outcome().cancelled
    [pod] = site.pods()

    result = asbuilt("apply", *site.arguments, "--yes", "--timeout", "200ms", code=2)
    status = asbuilt("status", "-n", site.namespace, "-o", "json", code=0).json()

    assert f"Deployment {site.namespace}/web timed out after 0.2s" in result.err
    assert f"pod {pod}: ImagePullBackOff" in result.err
    assert f"kubectl describe pod -n {site.namespace} {pod}" in result.err
    assert (status["ready"], status["lastOutcome"]) == (False, "failed")


def test_the_previous_revisions_status_proves_neither_success_nor_failure(site):
    def write(image):
        web = deployment(site.namespace, image=image)
        web["spec"]["progressDeadlineSeconds"] = 1 if "unready" in image else 600
        return site.write(web={"objects": [web]})

    write("web:1").apply()
    [old] = site.pods()
    [failure] = write("web:sandbox-unready").attempt().failures
    assert "its progress deadline passed: 1 old pods still run" in failure.message

    revert = write("web:1").apply()

    assert fates(revert).pop(old) == "kept"
    assert list(site.pods()) == [old]


def test_a_fix_needs_no_timeout_of_the_stuck_apply(site):
    stuck = site.write(web=group("sandbox-unready")).start(timeout=3600)
    stuck.waits_for("0 of 1 pods are available")

    stuck.apply.cancel()
    assert stuck.outcome().cancelled
    site.write(web=group("2")).apply()

    assert [each.outcome for each in site.record().history] == ["cancelled", "applied"]


def test_an_ordered_stateful_set_names_the_command_that_frees_it(site):
    def write(tag):
        db = deployment(site.namespace, "db", image=f"db:{tag}") | {"kind": "StatefulSet"}
        return site.write(db={"objects": [db]})

    write("sandbox-unready").attempt(wait=False)
    eventually(site.pods)
    planned = write("2").planned()
    [failure] = site.attempt(planned, timeout=0.2).failures

    command = f"kubectl delete pod -n {site.namespace} db-0"
    assert codes(planned.plan) == ["stuck-pod", "all-down"]
    assert command in planned.plan.warnings[0].message
    assert command in failure.message


def test_logical_ids_roll_one_at_a_time_and_stop_at_the_first_that_is_not_ready(site, node):
    site.write(web=group("1", logicalIDs=["a", "b", "c"])).apply()
    before = site.pods()
    node.tell(site.namespace, "web-b-0", "run")  # the old pod stays ready; its successor does not
    node.rule(site.namespace, "web-b", "unready")

    running = site.write(web=group("2", logicalIDs=["a", "b", "c"])).start()
    running.waits_for("web-b: 0 of 1 pods are available")
    running.apply.cancel()
    running.outcome()
    [failure] = site.attempt(timeout=0.2).failures

    assert "web-b" in failure.message
    assert site.pods()["web-a-0"] != before["web-a-0"]
    assert site.get(STATEFUL_SET, "web-c")["metadata"]["generation"] == 1


def test_a_group_gives_up_exactly_the_named_instances_unready_ones_first(site, node):
    site.write(web=group(size=6)).apply()
    sick = sorted(site.pods())[4]
    node.tell(site.namespace, sick, "unready")

    plan = site.write(web=group(size=3)).apply()

    assert fates(plan)[sick] == "removed"
    assert set(site.pods()) == {pod for pod, fate in fates(plan).items() if fate == "kept"}
    assert not any(
        DELETION_COST in annotations(p)
        for p in ready_pods(site.cluster, site.namespace, 3).values()
    )
    assert site.record().picked == ()


def test_a_scale_down_stops_if_kubernetes_would_now_take_another_instance(site, node):
    site.write(web=group(size=3)).apply()
    planned = site.write(web=group(size=2)).planned()
    survivor = next(pod for pod, fate in fates(planned.plan).items() if fate == "kept")
    node.tell(site.namespace, survivor, "unready")

    with pytest.raises(PlanOutdatedError, match=r"the instances of Deployment .* have changed"):
        site.attempt(planned)

    assert len(site.pods()) == 3


def test_an_autoscaler_goes_before_a_size_is_set(site, audit):
    site.write(web=group(autoscale={"min": 1, "max": 3, "cpu": 70})).apply()

    with audit() as requests:
        site.write(web=group(size=2)).attempt()

    names = ("horizontalpodautoscalers", "deployments")
    writes = [(r.verb, r.resource) for r in requests if r.writes and r.resource in names]
    assert writes[-1] == ("patch", "deployments")
    assert writes[0] == ("delete", "horizontalpodautoscalers")
    assert site.get(HPA, "web") is None


def test_a_failure_keeps_what_would_have_been_deleted_after_it(site):
    site.write(
        app={"objects": [config_map("old", a="1")]}, gone={"objects": [config_map("gone", a="1")]}
    ).apply()

    outcome = site.write(app={"objects": [job("task", "sandbox-fail")]}).attempt()

    assert "Job" in outcome.failures[0].message
    assert site.data("old")
    assert site.data("gone")


def test_one_component_is_destroyed_only_if_nothing_needs_it(site, asbuilt):
    site.write(
        db={"objects": [config_map("db", a="1")]},
        web={"objects": [config_map("web", a="1")], "needs": ["db"]},
    ).apply()

    def destroy(component, **expected):
        return asbuilt(
            "destroy", "--stack", "site", "-n", site.namespace, "--component", component, **expected
        )

    assert "db is needed by web" in destroy("db", code=2).err
    assert "it has db, web" in destroy("wbe", code=2).err
    destroy("web", input="n\n", code=3)
    assert site.data("web")
    destroy("web", input="y\n", code=0)
    assert (site.data("db"), site.data("web")) == ({"a": "1"}, None)
    assert list(site.record().components) == ["db"]
