"""Windows and freezes in a real controller, and what pull requests hear of them."""

from asbuilt.api.freeze import UNTIL
from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.pulls import comment
from tests.support.repositories import config_map, data

ALWAYS = {"schedule": "* * * * *", "duration": "1h"}


def test_a_closed_window_delays_a_merge_and_no_repair(
    asbuilt, controller, new_stack, repository, cluster, namespace, eventually
):
    first = repository.push({"shop/a.json": config_map(a="1"), "shop/b.json": config_map("other")})
    stack = new_stack(repository)
    stack.wait("Applied", first)
    stack.edit(windows=[{"allow": ALWAYS | {"timeZone": "Berlin"}}])
    stack.wait("Applied", saying="unknown time zone 'Berlin'")

    pull = repository.propose({"shop/a.json": config_map(a="2")})
    comment(pull, "outside its window")
    merge = pull.merge()
    comment(pull, "Waiting for its window")
    cluster.delete(ObjectRef(*CONFIG_MAP, namespace, "other"))
    eventually(lambda: data(cluster, namespace, "other") is not None)
    stack.wait("WindowClosed", first)
    assert data(cluster, namespace) == {"a": "1"}
    eventually(lambda: controller.metric("asbuilt_stack_delayed", namespace=namespace) == 1)

    stack.edit(windows=[{"allow": ALWAYS}])
    stack.wait("Applied", merge)
    comment(pull, "**Applied**")

    stack.edit(windows=[{"deny": ALWAYS}])
    urgent = repository.push({"shop/a.json": config_map(a="3")})
    stack.wait("WindowClosed")
    asbuilt("approve", *stack.options, "--yes", code=0)
    stack.wait("Applied", urgent)


def test_a_freeze_covers_many_stacks_shows_in_comments_and_ends(
    asbuilt, controller, new_stack, repository, cluster, namespace, eventually
):
    names = ("shop", "blog", "wiki")
    repository.push({f"{name}/a.json": config_map(name, a="1") for name in names})
    shop, blog, wiki = stacks = [new_stack(repository, name, labels={"env": "p"}) for name in names]
    for stack in stacks:
        stack.wait("Applied")
    pull = repository.propose({"shop/a.json": config_map("shop", a="2")})
    comment(pull)

    asbuilt("suspend", *wiki.options, code=0)
    many = ("-l", "env=p", "-n", namespace)
    said = asbuilt("suspend", *many, "--reason", "stock @all", "--until", "2h", code=0).out
    assert f"{namespace}/wiki stays suspended" in said
    blog.wait("Suspended", saying="UTC (stock @all)")
    assert "stock @all" not in comment(pull, "stock")  # a mention is defused
    eventually(lambda: controller.metric("asbuilt_stack_suspended", namespace=namespace) == 3)

    merge = pull.merge()
    comment(pull, "**Not applied**")
    cluster.patch(shop.ref, {"metadata": {"annotations": {UNTIL: "2020-01-01T00:00:00Z"}}})
    shop.wait("Applied", merge)
    assert UNTIL not in shop.get()["metadata"].get("annotations", {})

    asbuilt("resume", *many, "--yes", code=0)
    for stack in (blog, wiki):
        stack.wait("Applied", merge)
    assert "no Stack with the labels env=q" in asbuilt("suspend", "-l", "env=q", "-A", code=2).err
