"""`history`, `why`, `status` for many stacks and the deploys' metrics, with a real controller."""

from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from tests.support.objects import live_pods
from tests.support.pulls import comment
from tests.support.repositories import LocalRepository, config_map, data, deployment


def test_the_history_says_who_did_what(
    asbuilt, controller, new_stack, repository, cluster, namespace, eventually
):
    def history(count):
        def listed():
            found = asbuilt("history", *stack.options, "-o", "json", code=0).json()
            return len(found) >= count and found

        return eventually(listed)

    first = repository.push({"shop/web.json": deployment(), "shop/a.json": config_map(a="1")})
    stack = new_stack(repository)
    stack.wait("Applied", first)
    pull = repository.propose({"shop/web.json": deployment(image="web:2")})
    comment(pull)
    merge = pull.merge()
    stack.wait("Applied", merge)
    author = repository.api("GET", f"/pulls/{pull.number}")["user"]["login"]

    (pod,) = eventually(lambda: len(pods := live_pods(cluster, namespace)) == 1 and pods)
    said = asbuilt("why", pod, "-n", namespace, code=0).out
    assert f"commit {merge[:7]}, pull request #{pull.number}, by {author} (merge, " in said
    assert "image: registry.example/web:1 → web:2" in said

    stack.edit(apply="manual")
    pushed = repository.push({"shop/a.json": config_map(a="2")})
    stack.wait("Held")
    asbuilt("approve", *stack.options, "--yes", code=0)
    stack.wait("Applied", pushed)
    stack.edit(apply="auto")
    stack.wait("Applied", repository.push({"README.md": "Of no stack."}))
    (ref,) = (ObjectRef.of(e) for e in cluster.items(CONFIG_MAP, namespace) if "a" in e["data"])
    cluster.patch(ref, {"data": {"a": "hotfix"}}, manager="kubectl-edit")
    history(4)
    asbuilt("rollback", *stack.options, code=0)
    stack.wait("Applied", merge)
    assert data(cluster, namespace) == {"a": "1"}

    _, merged, approved, repair, back = lines = history(5)
    assert [each["cause"] for each in lines] == ["commit", "merge", "push", "repair", "rollback"]
    assert (merged["authors"], merged["approver"]) == ([author], None)
    assert approved["authors"]
    assert back["authors"] == [approved["approver"]]  # the user of both commands
    assert [(each["name"], each["action"]) for each in approved["objects"]] == [
        (ref.name, "update")
    ]
    assert [(e["manager"], e["fields"]) for e in repair["undone"]] == [("kubectl-edit", ["data.a"])]
    counted = {"deploys_total": 3, "deploy_lead_seconds_count": 2, "rollbacks_total": 1}
    for name, count in counted.items():
        eventually(
            lambda name=name, count=count: (
                controller.metric(f"asbuilt_{name}", namespace=namespace) == count
            )
        )


def test_status_shows_many_stacks_with_trouble_first_and_waits(
    asbuilt, controller, new_stack, namespace, tmp_path
):
    def rows(result):
        return [row[1:4] for row in map(str.split, result.out.splitlines()) if row[0] == namespace]

    repository, labels = LocalRepository(tmp_path / "deploy"), {"of": namespace}
    repository.push({"blog/a.json": config_map("blog"), "shop/a.json": "{ broken"})
    blog, shop = (new_stack(repository, name, labels=labels) for name in ("blog", "shop"))
    (tmp_path / "adhoc.json").write_text(config_map("adhoc"))
    asbuilt("apply", tmp_path / "adhoc.json", "-n", namespace, "--yes", code=0)
    blog.wait("Applied")
    shop.wait("PlanFailed")
    asbuilt("suspend", *blog.options, "--reason", "stocktaking", code=0)
    blog.wait("Suspended")

    every = asbuilt("status", "-A", code=0)
    assert rows(every) == [
        ["shop", "no", "PlanFailed"], ["blog", "yes", "Suspended"], ["adhoc", "yes", "Applied"],
    ]  # fmt: skip
    assert "suspended until `asbuilt resume` (stocktaking)" in every.out

    ours = ("status", "-A", "-l", f"of={namespace}", "--wait")
    late = asbuilt(*ours, "--timeout", "1s", code=2)
    assert "2 stacks, 1 ready" in late.out
    assert "not all is ready after 1s" in late.err
    repository.push({"shop/a.json": config_map()})
    assert asbuilt(*ours, "--timeout", "60s", "-o", "json", code=0).json()["ready"]
    asbuilt("status", *shop.options, "--wait", "--timeout", "60s", code=0)
    assert "no stack to wait for" in asbuilt("status", "-A", "-l", "of=x", "--wait", code=2).err
    assert "-l takes a selector" in asbuilt("status", "-l", "a b", "-n", namespace, code=2).err
