"""With `--expand`, a file that moves between two Stacks is a hand-over, and a copy is not."""

import json

from tests.support.repositories import LocalRepository, config_map

URL = "https://git.example/ops/deploy.git"


def stack(name):
    head = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Stack", "metadata": {"name": name}}
    return json.dumps(head | {"spec": {"source": {"url": URL, "path": name}}})


def test_only_an_object_that_its_stack_drops_is_taken_over(asbuilt, namespace, tmp_path):
    repository = LocalRepository(tmp_path / "deploy")
    files = {f"stacks/{name}.json": stack(name) for name in "ab"}
    files |= {f"{name}/own.json": config_map(name) for name in "ab"}
    repository.push(files | {"a/moving.json": config_map("moving")})
    for name in "ab":
        asbuilt("apply", repository.folder / name, "-n", namespace, "--yes", code=0)

    def plan_of_b(base):
        flags = ("--expand", "--base", base, "--repository", URL, "-n", namespace, "-ojson")
        found = asbuilt("diff", repository.folder / "stacks", *flags).json()["stacks"]
        return next(each for each in found if each["deployer"]["name"] == "b")

    repository.push({"b/moving.json": config_map("moving")})
    assert "belongs to the stack" in plan_of_b("HEAD~")["errors"][0]["message"]
    repository.push({"a/moving.json": None})
    moved = plan_of_b("HEAD~2")
    assert (moved["errors"], [each["action"] for each in moved["objects"]]) == ([], ["adopt"])
