"""When a change waits for the Stacks in `dependsOn`."""

import pytest

from asbuilt.stacks.dependencies import obstacle
from tests.support.stacks import URL, resource

MAIN = {"url": URL, "ref": {"branch": "main"}}


def database(at="new", ready=True, generation=1, **spec):
    conditions = [{"type": "Ready", "status": str(ready)}]
    status = {"observedGeneration": generation, "appliedRevision": at, "conditions": conditions}
    return resource("db", status=status, **spec)


def waits(*others, concerned=False, **spec):
    app = resource("app", **{"dependsOn": [{"name": "db"}]} | spec)
    lookup = {each.id: each for each in (app, *others)}.get
    return obstacle(app, "new", "main", lookup, lambda _: concerned)


@pytest.mark.parametrize(
    ("other", "own", "expected"),
    [
        (database(), {}, False),
        (database(ready=False), {}, True),
        (database(generation=0), {}, True),
        (database(metadata={"deletionTimestamp": "now"}), {}, True),
        (resource("other"), {}, True),
        (database("old"), {}, True),
        # The same branch, however it is spelt.
        (database("old", source=MAIN), {}, True),
        (database("old"), {"source": MAIN}, True),
        (database("old", source={"url": "git@git.example:Ops/deploy"}), {}, True),
        # It will never be at this commit.
        (database("old", source={"url": URL, "ref": {"branch": "stable"}}), {}, False),
        (database("old", source={"url": URL, "ref": {"tag": "main"}}), {}, False),
        (database("old", source={"url": "https://git.example/ops/other.git"}), {}, False),
        (database("old", pin="a" * 40), {}, False),
        (database("old", suspend=True), {}, False),
        (database("old", apply="never"), {}, False),
        # It is ready only because it stays away from this commit.
        (database("old", pin="a" * 40), {"concerned": True}, True),
        (database("old", suspend=True), {"concerned": True}, True),
        (database(suspend=True), {"concerned": True}, False),
    ],
)
def test_a_dependency_must_be_ready_and_on_one_branch_at_the_same_commit(other, own, expected):
    assert bool(waits(other, **own)) == expected


def test_a_circle_is_named_in_order_without_another_namespaces_names():
    queue = resource("queue", "theirs", dependsOn=[{"name": "app", "namespace": "shop"}])
    found = waits(database(dependsOn=[{"name": "queue", "namespace": "theirs"}]), queue)
    assert "shop/app → shop/db → … → shop/app;" in found
    assert "shop/app → shop/app;" in waits(dependsOn=[{"name": "app"}])
