"""/metrics of a real controller, from a Stack's first apply to its deletion."""

from functools import partial

from tests.support.instances import samples
from tests.support.objects import ready_pods
from tests.support.repositories import LocalRepository, deployment


def test_a_rollout_shows_while_it_is_stuck(
    controller, new_stack, cluster, namespace, eventually, tmp_path
):
    def scrape(*names):
        text = controller.request("/metrics")[1].encode()
        return [samples(text, f"asbuilt_{name}") for name in names]

    def instances():
        infos, *states = scrape("instance_info", "instance_ready", "instance_up_to_date")
        ready, current = ({each.labels["uid"]: each.value for each in found} for found in states)
        return {
            (each.labels["revision"], ready[each.labels["uid"]], current.get(each.labels["uid"]))
            for each in infos
        }

    repository = LocalRepository(tmp_path / "deploy")
    first = repository.push({"shop/web.json": deployment()})
    stack = new_stack(repository)
    stack.wait("Applied", first)
    ready_pods(cluster, namespace, 1)
    eventually(lambda: instances() == {(first, 1, 1)})
    eventually(lambda: controller.metric("asbuilt_stack_ready", stack="shop") == 1)
    for name in ("info", "held", "drifted_objects", "last_applied_timestamp_seconds"):
        series = partial(controller.series, f"asbuilt_stack_{name}", namespace=namespace)
        eventually(series)

    stuck = repository.push({"shop/web.json": deployment(image="web:sandbox-unready")})
    eventually(lambda: instances() == {(first, 1, 0), (stuck, 0, 1)})
    eventually(lambda: controller.metric("asbuilt_stack_ready", stack="shop") == 0)

    fixed = repository.push({"shop/web.json": deployment(image="web:2")})
    stack.wait("Applied", fixed)
    eventually(lambda: instances() == {(fixed, 1, 1)})
    eventually(lambda: controller.metric("asbuilt_stack_info", revision=fixed) == 1)
    eventually(lambda: controller.series("asbuilt_stack_commit_to_ready_seconds", stack="shop"))
    for step in ("poll", "plan", "apply"):
        assert controller.metric("asbuilt_step_duration_seconds_count", step=step) > 0

    cluster.delete(stack.ref)
    eventually(lambda: namespace not in controller.request("/metrics")[1])
