"""What the controller makes of merges where the forge, or its own memory, is an unsure guide."""

from asbuilt.core.objects import SECRET
from tests.support.repositories import config_map, data, deployment


def test_tenants_share_one_comment_and_a_merge_is_known_before_the_forge_says_so(
    start_controller, new_stack, new_namespace, repository, gitea, bot, cluster, eventually
):
    controller = start_controller()
    repository.push({f"{name}/a.json": config_map(name, a="1") for name in ("a", "b")})
    tokens = {"a": bot.token, "b": gitea.new_token(bot).token}
    stacks = [
        new_stack(repository, name, namespace=new_namespace(), secret={"password": token})
        for name, token in tokens.items()
    ]
    for stack in stacks:
        stack.wait()
        stack.edit(review="strict")
        stack.wait()
    change = {f"{name}/a.json": config_map(name, a="reviewed") for name in ("a", "b")}
    pull = repository.propose(change)
    eventually(lambda: pull.statuses().get("asbuilt/test", {}).get("status") == "success")
    (comment,) = pull.comments()
    assert "2 stacks" in comment["body"]

    # The branch has the change while the pull request is still open, as for a moment in any merge.
    assert controller.process.terminate() == 0
    landed = repository.push(change)
    start_controller()
    for stack in stacks:
        stack.wait("Applied", landed)
        assert data(cluster, stack.namespace, stack.name) == {"a": "reviewed"}
    eventually(lambda: pull.comments()[0]["body"].count("**Applied**") == 2)
    assert [each["id"] for each in pull.comments()] == [comment["id"]]
    # It is still open under a green status, so the gate may yet need what was said.
    assert len(list(cluster.items(SECRET, controller.home))) == 1
    for stack in stacks:
        cluster.delete(stack.ref)
    eventually(lambda: not list(cluster.items(SECRET, controller.home)))


def test_a_merge_too_quick_for_a_comment_still_hears_what_became_of_it(
    asbuilt, controller, new_stack, repository, cluster, eventually
):
    first = repository.push({"shop/a.json": config_map(a="1")})
    stack = new_stack(repository, interval="1h")
    stack.wait()
    stack.edit(review="strict")
    stack.wait()
    repository.push({"shop/a.json": config_map(a="2")}, "change", "The change")
    # A rebase makes two commits, and Gitea knows only the last as this pull request's.
    pull = repository.propose({"README.md": "unrelated"}, "change")
    repository.push({"other.md": "the base moves"})
    pull.merge("rebase")
    assert "Held" in asbuilt("sync", *stack.options, code=0).out
    eventually(lambda: "**Held**" in str(pull.comments()))

    repository.push({"other.md": "rewritten"}, base=first)
    asbuilt("sync", *stack.options, code=0)
    eventually(lambda: "no longer on the branch" in pull.comments()[0]["body"])
    eventually(lambda: not list(cluster.items(SECRET, controller.home)))
    assert data(cluster, stack.namespace) == {"a": "1"}


def test_a_comment_stops_saying_applying_when_the_apply_is_stopped(
    asbuilt, controller, new_stack, repository, namespace, node, eventually
):
    def says(words):
        eventually(lambda: words in str(pull.comments()))

    repository.push({"shop/a.json": config_map(a="1")})
    stack = new_stack(repository)
    stack.wait()
    node.rule(namespace, "web", "unready")
    pull = repository.propose({"shop/web.json": deployment()})
    says("Deployment")
    pull.merge()
    says("**Applying**")

    asbuilt("suspend", *stack.options, code=0)
    says("suspended during the apply")
    node.rule(namespace, "web", "run")
    asbuilt("resume", *stack.options, "--yes", code=0)
    says("**Applied**")
