"""Saved plans."""

from dataclasses import replace

import orjson
import pytest

from asbuilt.core.errors import InputError
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import StackId
from asbuilt.plan.model import HIDDEN_AFTER, HIDDEN_BEFORE, Action, FieldChange, HookRun
from asbuilt.report.saved import load, outdated, save
from tests.support.plans import IMAGE, change, config, example, manifest, plan, ref, upgrade


def against(saved, fresh):
    return outdated(load(save(saved), "plan.json"), fresh)


def test_a_plan_holds_through_pod_churn_and_new_commits():
    assert against(example(), example()) == []
    assert against(upgrade(), replace(upgrade(ids=("other", "pods")), revision="later")) == []


def test_each_step_that_differs_is_named():
    assert against(upgrade(), upgrade(image="web:3")) == [
        f"other values: update Deployment shop/web at {IMAGE}"
    ]
    assert against(upgrade(), plan(change(config(), None))) == [
        "new: delete ConfigMap shop/app",
        f"no longer needed: update Deployment shop/web at {IMAGE}",
        "no longer needed: restart Deployment shop/web",
    ]


def test_a_live_value_that_moved_counts():
    saved, fresh = (plan(change(config(a=live), config(a="new"))) for live in ("old", "edited"))
    assert against(saved, fresh) == ["other values: update ConfigMap shop/app at data.a"]


def test_a_hidden_value_that_differs_counts():
    def hidden(fingerprint):
        field = FieldChange("data.a", HIDDEN_BEFORE, HIDDEN_AFTER, fingerprint=fingerprint)
        return plan(change(config(), config(), Action.UPDATE, drifted=(field,)))

    assert against(hidden("1"), hidden("1")) == []
    assert len(against(hidden("1"), hidden("2"))) == 1


def test_what_a_hook_runs_counts():
    def running(command):
        before, after = (manifest("Job", "migrate", spec={"run": each}) for each in ("up", command))
        run = HookRun("web", ref("Job", "migrate"), Moment.BEFORE_UPDATE, content=command)
        return plan(hooks=(run,), hook_changes=(change(before, after),))

    assert against(running("check"), running("check")) == []
    assert against(running("check"), running("drop")) == [
        "other values: update the hook Job shop/migrate at spec.run",
        "other values: run the beforeUpdate hook Job shop/migrate",
    ]
    assert running("check").digest != running("drop").digest


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"stack": StackId("shop", "blog")}, "for the stack shop/shop, not shop/blog"),
        ({"cluster": "staging"}, "for the cluster prod, not staging"),
    ],
)
def test_another_stack_or_cluster(other, message):
    with pytest.raises(InputError, match=f"plan.json: .*{message}"):
        against(upgrade(), replace(upgrade(), **other))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: data[:-40], "damaged"),
        (lambda data: b"", "not a saved plan"),
        (lambda data: b"\xff\x00", "not a saved plan"),
        (lambda data: b"[]", "not a saved plan"),
        (lambda data: orjson.dumps(orjson.loads(data)["plan"]), "not a saved plan"),
        (lambda data: data.replace(b"web:2", b"web:3"), "edited"),
        (lambda data: data.replace(b'"steps"', b'"stops"'), "damaged"),
        (lambda data: data.replace(b'"version": 2', b'"version": 3', 1), "newer asbuilt"),
    ],
)
def test_a_bad_file_is_named(damage, message):
    with pytest.raises(InputError, match=f"plan.json: .*{message}"):
        load(damage(save(upgrade())), "plan.json")
