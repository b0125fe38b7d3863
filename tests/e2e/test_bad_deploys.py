"""A merge that crashes, from the first sign to the fix."""

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.loop import restarting, reviewed
from tests.support.objects import live_pods
from tests.support.receiver import Receiver
from tests.support.repositories import config_map, data
from tests.support.waiting import eventually

BLUEPRINT = """\
apiVersion: asbuilt.dev/v1alpha1
kind: Blueprint
components:
  settings: {manifests: {paths: [settings]}}
  web:
    group:
      instance: {image: "registry.example/web:%s"}
      allocation: {size: 3}
    hooks: {beforeUpdate: {image: "registry.example/migrate:1", command: [migrate]}}
"""


def test_a_crash_is_named_rolled_back_and_notified_and_the_next_merge_lands(
    start_controller, new_stack, repository, cluster, namespace, node, asbuilt
):
    def pods():
        return {
            name: each["metadata"]["uid"] for name, each in live_pods(cluster, namespace).items()
            if "job-name" not in each["metadata"]["labels"]
        }  # fmt: skip

    def comment_says(*words):
        eventually(lambda: all(each in bad.comments()[0]["body"] for each in words))

    def status_is(commit, state):
        eventually(
            lambda: repository.statuses(commit).get("asbuilt/test/apply", {}).get("status") == state
        )

    with Receiver() as chat:
        first = start_controller(chat.flag)
        files = {"shop/blueprint.yaml": BLUEPRINT % "1", "shop/settings/a.json": config_map(a="1")}
        good = repository.push(files)
        stack = new_stack(repository, onFailure="rollback", notify=chat.notify(cluster, namespace))
        stack.wait("Applied", good)
        stack.edit(review="strict")
        stack.wait("Applied", good)
        old = pods()

        crashing = {"shop/blueprint.yaml": BLUEPRINT % "sandbox-first-crash"}
        bad = repository.propose(crashing | {"shop/settings/b.json": config_map("extra")})
        reviewed(bad)
        merge = bad.merge()
        stack.wait("Applying", saying="CrashLoopBackOff")
        comment_says("**Applying**", "CrashLoopBackOff")
        status_is(merge, "pending")

        (new,) = pods().keys() - old.keys()
        node.tell(namespace, new, "crash")
        stack.wait("RolledBack", good, saying="CrashLoopBackOff")
        comment_says("**Failed and rolled back**", "CrashLoopBackOff", "these hooks have run")
        status_is(merge, "failure")
        message = eventually(lambda: chat.messages("was rolled back"))[0]
        assert "CrashLoopBackOff" in message["message"]
        assert f"/pulls/{bad.number}" in message["message"]
        eventually(lambda: pods() == old)
        assert data(cluster, namespace, "extra") is None
        assert "pin" not in stack.get()["spec"]

        # Neither a new leader nor a commit for something else tries it again, and drift is healed.
        first.process.terminate()
        unrelated = repository.push({"README.md": "hello"})
        cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "settings"))
        second = start_controller(chat.flag)
        eventually(lambda: data(cluster, namespace) == {"a": "1"})
        stack.wait("RolledBack", good)
        eventually(lambda: second.metric("asbuilt_stack_rolled_back", namespace=namespace) == 1)
        assert pods() == old
        assert f"commit {good[:7]}" in asbuilt("why", min(old), "-n", namespace, code=0).out

        asbuilt("resume", *stack.options, "--yes", code=0)
        (new,) = eventually(lambda: pods().keys() - old.keys())
        node.tell(namespace, new, "crash")
        stack.wait("RolledBack", good, saying=f"{unrelated[:7]} failed")
        eventually(lambda: pods() == old)

        fix = repository.propose({"shop/blueprint.yaml": BLUEPRINT % "2"}, "fix")
        comment = reviewed(fix)
        assert restarting(comment, old) == old.keys()
        assert "rolled back" in comment["body"]
        fixed = fix.merge()
        stack.wait("Applied", fixed)
        status_is(fixed, "success")
        comment_says("**Applied**", "rolled back at first", "CrashLoopBackOff")
        assert "rollback" not in stack.status
        why = asbuilt("why", min(pods()), "-n", namespace, code=0).out
        assert f"commit {fixed[:7]}" in why
        assert f"#{fix.number}" in why
        assert "registry.example/web:2" in why
