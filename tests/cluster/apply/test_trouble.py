"""An apply that waits names what is wrong with the new pods, and can give up on them."""

from asbuilt.plan.health import of_components
from tests.support.site import group

REASONS = {
    "crash": "CrashLoopBackOff",
    "no-image": "ImagePullBackOff",
    "pending": "Unschedulable",
    "no-config": 'CreateContainerConfigError: configmap "missing" not found',
    "no-volume": "FailedMount: MountVolume.SetUp failed",
}


def test_trouble_is_named_by_its_reason_while_the_apply_waits_and_in_the_status(site):
    running = site.write(**{name: group(f"sandbox-{name}") for name in REASONS}).start()

    for reason in REASONS.values():
        running.waits_for(reason)
    health = {each.name: each.problems for each in of_components(site.cluster, site.record())}
    running.apply.cancel()

    assert all(reason in health[name][1] for name, reason in REASONS.items()), health
    assert running.outcome().word == "cancelled"


def test_it_gives_up_on_a_crash_loop_without_waiting_for_the_rest(site):
    site.write(web=group(), slow=group()).apply()
    old = site.pods()
    migrate = {"beforeUpdate": {"image": "registry.example/tool:1", "command": ["run"]}}
    site.write(web=group("sandbox-crash", hooks=migrate), slow=group("sandbox-unready"))

    running = site.start(give_up=True)

    (failure,) = running.outcome().failures
    assert "a new pod has crashed 3 times" in failure.message
    assert "CrashLoopBackOff" in failure.message
    assert site.record().history[-1].outcome == "failed"
    assert [each.hook.kind for each in running.events if each.hook] == ["Job"]
    assert old.items() <= site.pods().items()


def test_the_pods_that_a_change_replaces_are_not_held_against_it(site, node, eventually):
    site.write(web=group("sandbox-crash")).attempt(wait=False)
    (old,) = eventually(site.pods)
    running = site.write(web=group("sandbox-first-crash")).start(give_up=True)

    running.waits_for("CrashLoopBackOff")
    (new,) = site.pods().keys() - {old}
    node.tell(site.namespace, new, "run")

    assert running.outcome().ok
    assert not any(old in each.message for each in running.events)
