"""In the controller, an apply that waits is served by watches that are running anyway."""

import pytest

from asbuilt.core.objects import DEPLOYMENT, ObjectRef
from asbuilt.instances.fleet import Fleet
from asbuilt.server.targets.watches import ObjectWatches
from tests.support.site import group
from tests.support.waiting import eventually


@pytest.fixture
def web(site):
    site.write(web=group()).apply()
    (live,) = site.cluster.items(DEPLOYMENT, site.namespace)
    return ObjectRef.of(live)


@pytest.fixture
def watches(site, web):
    watches = ObjectWatches(site.cluster, site.namespace)
    watches.follow("its Stack", [web], lambda: None, since=0)
    eventually(lambda: watches.has(web))
    yield watches
    watches.stop()


@pytest.fixture
def fleet(site):
    fleet = Fleet(site.cluster, namespaces=[site.namespace]).start()
    eventually(lambda: fleet.synced)
    yield fleet
    fleet.stop()


def test_waiting_for_a_healthy_rollout_costs_no_list_and_no_watch(site, watches, fleet, audit):
    planned = site.write(web=group("sandbox-slow")).planned()

    with audit() as requests:
        outcome = site.attempt(planned, follow=watches.feed, pods_are_well=fleet.are_well)

    assert outcome.ok
    assert site.get(DEPLOYMENT, "web")["status"]["updatedReplicas"] == 1
    own = [each for each in requests if each.namespace == site.namespace]
    assert [each for each in own if each.verb in ("list", "watch")] == []


def test_trouble_is_still_named(site, watches, fleet):
    site.write(web=group("sandbox-crash"))

    running = site.start(follow=watches.feed, pods_are_well=fleet.are_well, give_up=True)

    (failure,) = running.outcome().failures
    assert "CrashLoopBackOff" in failure.message


def test_a_workload_that_is_deleted_meanwhile_ends_the_wait(site, web, watches):
    running = site.write(web=group("sandbox-unready")).start(follow=watches.feed)
    running.waits_for("web")

    site.cluster.delete(web)

    (failure,) = running.outcome().failures
    assert "deleted" in failure.message


def test_a_version_that_passed_before_the_wait_began_is_asked_for(site, web, watches):
    known, woken = site.cluster.get(web), []
    watches.follow("another", [web], lambda: woken.append(1), since=float("inf"))
    site.cluster.patch(web, {"spec": {"minReadySeconds": 1}})
    eventually(lambda: woken)

    assert watches.feed(known, lambda: None).get(web) is None


def test_a_feed_keeps_its_watch_going_and_no_longer(site, web, watches):
    feed = watches.feed(site.cluster.get(web), lambda: None)
    watches.forget("its Stack")
    site.cluster.patch(web, {"spec": {"minReadySeconds": 1}})
    eventually(lambda: (live := feed.get(web)) and live["spec"].get("minReadySeconds") == 1)

    feed.stop()

    assert watches.feed(site.cluster.get(web), lambda: None) is None


def test_pods_count_as_well_only_where_a_working_watch_shows_it(site, fleet):
    unstarted = Fleet(site.cluster, namespaces=[site.namespace])
    assert fleet.are_well(site.namespace)
    assert not fleet.are_well("default")
    assert not unstarted.are_well(site.namespace)

    site.write(web=group("sandbox-crash")).attempt(wait=False)
    eventually(lambda: not fleet.are_well(site.namespace))

    site.write(web=group()).apply()
    eventually(lambda: fleet.are_well(site.namespace))
