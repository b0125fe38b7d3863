"""Which answers of the API server the plans of pull requests may use again."""

from types import SimpleNamespace

import pytest

from asbuilt.core.objects import DEPLOYMENT, Kind, StackId
from asbuilt.kube.cluster import JSON, Call, Reply
from asbuilt.review.memory import LONGEST_SECONDS, PlanMemory
from asbuilt.server.pulls.triggers import PullTriggers

SHOP = StackId("shop", "web")
PATH = "/api/v1/namespaces/shop/configmaps/settings"
READ = Call("GET", PATH, JSON, JSON, None)
DRY_RUN = Call("PATCH", f"{PATH}?dryRun=All", JSON, JSON, {"data": {"a": "1"}})


@pytest.fixture
def world():
    world = SimpleNamespace(now=0.0, version="1")
    world.memory = PlanMemory(lambda: world.now)
    return world


def plan(world, calls=(READ, DRY_RUN), *, account="deployer", head="head", base="base"):
    """The methods of the calls that reach the server."""
    recall, asked = world.memory.for_plan(SHOP, account, head, base), []

    def ask(call):
        asked.append(call.method)
        live = {"metadata": {"uid": "u", "resourceVersion": world.version}}
        return Reply({"items": [live]} if call.url.endswith("configmaps") else live, ("mind",))

    for call in calls:
        reply = recall(call, lambda call=call: ask(call))
        assert reply.body
        assert reply.warnings == ("mind",)
        reply.body["changed by its caller"] = reply.body.pop("changed by its caller", 0) + 1
        assert reply.body["changed by its caller"] == 1
    return asked


def edit(world):
    world.version = "2"
    world.memory.stack_changed(SHOP)


@pytest.mark.parametrize(
    ("event", "asked"),
    [
        (lambda w: None, []),
        (lambda w: w.memory.stack_changed(StackId("shop", "other")), []),
        (lambda w: w.memory.stack_changed(SHOP), ["GET"]),
        (edit, ["GET", "PATCH"]),
        (lambda w: w.memory.rules_changed("shop"), ["PATCH"]),
        (lambda w: w.memory.rules_changed("elsewhere"), []),
        (lambda w: w.memory.written([DEPLOYMENT]), []),
        (lambda w: w.memory.written([DEPLOYMENT, Kind("", "LimitRange")]), ["PATCH"]),
        (lambda w: setattr(w, "now", 61), ["GET"]),
        (lambda w: setattr(w, "now", LONGEST_SECONDS + 1), ["GET", "PATCH"]),
    ],
)
def test_what_makes_it_ask_again(world, event, asked):
    assert plan(world) == ["GET", "PATCH"]
    event(world)
    assert plan(world) == asked


@pytest.mark.parametrize(
    ("differences", "asked"),
    [
        ({"account": "other"}, ["GET", "PATCH"]),
        ({"head": "another pull request's"}, ["PATCH"]),
        ({"head": "new", "base": ""}, ["GET", "PATCH"]),
        ({"base": "moved"}, ["GET"]),
        ({"calls": [READ, DRY_RUN._replace(body={"data": {}})]}, ["PATCH"]),
        ({"calls": [DRY_RUN]}, ["PATCH"]),  # nothing shows that the object is as it was
        ({"calls": [READ._replace(url=PATH.rpartition("/")[0]), DRY_RUN]}, ["GET"]),
    ],
)
def test_what_another_plan_shares(world, differences, asked):
    plan(world)
    assert plan(world, **differences) == asked


def test_secrets_and_dry_runs_of_new_objects_are_never_kept(world):
    secret = [
        each._replace(url=each.url.replace("configmaps", "secrets")) for each in (READ, DRY_RUN)
    ]
    assert [plan(world, secret), plan(world, secret)] == [["GET", "PATCH"]] * 2
    world.version = ""
    assert [plan(world), plan(world)] == [["GET", "PATCH"], ["PATCH"]]


def test_a_service_is_dry_run_again_since_another_may_have_taken_its_port(world):
    service = [
        each._replace(url=each.url.replace("configmaps", "services")) for each in (READ, DRY_RUN)
    ]
    assert [plan(world, service), plan(world, service)] == [["GET", "PATCH"], ["PATCH"]]


def test_a_right_lost_in_any_namespace_counts_since_a_stack_may_deploy_there(world):
    triggers = PullTriggers(None, SimpleNamespace(all=list), None, None, world.memory, None)
    plan(world)
    triggers.rights_changed("elsewhere", narrowed=False)
    assert plan(world) == []
    triggers.rights_changed("elsewhere", narrowed=True)
    assert plan(world) == ["PATCH"]


def test_an_answer_that_was_on_its_way_during_a_change_is_not_used_again(world):
    def overtaken():
        world.memory.stack_changed(SHOP)
        return Reply({})

    world.memory.for_plan(SHOP, "deployer", "head", "base")(READ, overtaken)
    assert plan(world, [READ]) == ["GET"]
