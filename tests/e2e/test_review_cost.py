"""What a commit costs while pull requests are open, and that their comments stay true."""

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.objects import unique
from tests.support.pulls import comment, status
from tests.support.repositories import config_map


def test_open_pull_requests_ask_only_about_what_has_changed(
    controller, new_stack, repository, cluster, namespace, audit, eventually
):
    first = repository.push({f"shop/{name}.json": config_map(name, mode="old") for name in "abc"})
    stack = new_stack(repository, drift="report", interval="200ms")
    stack.wait("Applied", first)
    pulls = [
        repository.propose({f"shop/{name}.json": config_map(name, mode="proposed")}, name)
        for name in "ab"
    ]
    for pull in pulls:
        status(pull)

    def done(step):
        return controller.metric("asbuilt_step_duration_seconds_count", step=step)

    def cost(files, plans=0):
        """The stack's requests from a push until so many plans, and some polls, have followed."""
        with audit() as requests:
            wanted = done("plan") + plans
            stack.wait("Applied", repository.push(files))
            eventually(lambda: done("plan") >= wanted)
            wanted = done("poll") + 4
            eventually(lambda: done("poll") >= wanted)
        here = (each for each in requests if each.namespace == namespace and not each.routine)
        return [each for each in here if each[:2] != ("get", "stacks")]  # those are `stack.wait`'s

    # Each is tried until it holds, since the plans that follow an earlier apply may come late.
    def readme_costs_a_status():
        asked = cost({"README.md": unique("words")})
        assert [(each.verb, each.resource) for each in asked] == [("patch", "stacks/status")]
        return True

    def only_the_changed_object_is_dry_run():
        asked = cost({"shop/c.json": config_map("c", mode=unique("new"))}, plans=4)
        assert {each.name for each in asked if each.dry_run} == {"c"}
        return True

    eventually(readme_costs_a_status)
    eventually(only_the_changed_object_is_dry_run)

    # The remembered dry run lacks this key, so a plan that used it would show the key as removed.
    edit = {"data": {"mode": "by-hand", "other": "stays"}}
    cluster.patch(ObjectRef(*CONFIG_MAP, namespace, "a"), edit, manager="someone")
    removed = [line for line in comment(pulls[0], "by-hand").splitlines() if line.startswith("-")]
    assert "by-hand" in "".join(removed)
    assert "stays" not in "".join(removed)
