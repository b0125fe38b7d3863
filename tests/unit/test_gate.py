"""What `guard` and `strict` hold."""

import json
from dataclasses import replace

import pytest

from asbuilt.core.hooks import Moment, Reason
from asbuilt.plan.model import GENERATED, HIDDEN, UNKNOWN, Action, Fate, FieldChange, HookRun
from asbuilt.plan.review import Mode, differences, hold_reasons, steps
from tests.support.plans import (
    IMAGE,
    change,
    config,
    deployment,
    example,
    manifest,
    plan,
    ref,
    upgrade,
    workload,
)

PUSH = "a change that had no comment"


def edit(**data):
    return plan(change(config(a="0", b="0"), config(**{"a": "0", "b": "0", **data})))


def create(name="app", /, **data):
    return plan(change(None, config(name, **data)))


def delete(count, recorded=10):
    return plan(*(change(config(f"c{n}"), None) for n in range(count)), recorded=recorded)


def replaced(kind):
    before, after = (manifest(kind, "x", spec={"a": value}) for value in (1, 2))
    return plan(change(before, after, Action.REPLACE))


def resize(before, after, **rest):
    effect = Fate.REMOVED if after < before else Fate.KEPT
    moved = change(deployment(replicas=before), deployment(replicas=after))
    return plan(moved, workloads=(workload("web", effect, "a", (before, after), **rest),))


def both(one, other):
    parts = ("objects", "workloads", "hooks", "hook_changes")
    return replace(one, **{part: getattr(one, part) + getattr(other, part) for part in parts})


def restart(effect=Fate.RESTARTED, **rest):
    return plan(workloads=(workload("web", effect, "a", **rest),))


def hook(reason=None):
    return plan(hooks=(HookRun("web", ref("Job", "hook"), Moment.BEFORE_DELETE, reason),))


def rehooked(before, after):
    sides = (each and manifest("Job", "hook", spec={"run": each}) for each in (before, after))
    return plan(hook_changes=(change(*sides),))


def secret(digest):
    hidden, sealed = (manifest("Secret", "db", data={"key": each}) for each in (HIDDEN, digest))
    return plan(change(None, hidden, sealed=sealed if digest else None))


DRIFT = plan(
    change(None, config("lost"), drift=True),
    change(config("x"), config("x"), Action.UPDATE, drifted=(FieldChange("data.a", 1, 2, True),)),
    workloads=(workload("other", Fate.RESTARTED, "a", drift=True),),
)
SET_BY_HAND = FieldChange(IMAGE, "web:debug", "web:1", drift=True)
RESIZED_AND_REPAIRED = plan(
    change(deployment(), deployment(replicas=4), drifted=(SET_BY_HAND,)),
    workloads=restart().workloads,
)
ADOPTION = plan(change(config(), config(), Action.ADOPT), first=True)

# The changes since the last apply, the fresh plan, and whether guard and strict hold it.
CASES = {
    "as reviewed": ([example()], example(), False, False),
    "other pods": ([upgrade()], upgrade(ids=("n1", "n2")), False, False),
    "less than reviewed": ([example()], plan(), False, False),
    "an unshown restart": ([edit(a="1")], both(edit(a="1"), upgrade()), True, True),
    "stale became a restart": ([restart(Fate.STALE)], restart(), True, True),
    "unknown became a restart": ([restart(Fate.UNKNOWN)], restart(), False, False),
    "a rollout under way": ([plan()], restart(under_way=True), False, False),
    "an unshown delete": ([delete(1)], delete(2), True, True),
    "an update became a replacement": (
        [plan(replace(replaced("Job").objects[0], action=Action.UPDATE))],
        replaced("Job"), True, True,
    ),
    "another value": ([upgrade()], upgrade(image="web:3"), False, True),
    "another field": ([edit(a="1")], edit(a="1", b="1"), False, True),
    "an unshown create": ([plan()], create(), False, True),
    "a create with other content": ([create(a="1")], create(a="2"), False, True),
    "an unshown hook": ([edit(a="1")], both(edit(a="1"), hook()), False, True),
    "a hook as shown": ([rehooked("a", "b")], rehooked("a", "b"), False, False),
    "a hook with another command": ([rehooked("a", "b")], rehooked("a", "c"), False, True),
    "an unshown change to a hook": ([plan()], rehooked("a", "b"), False, True),
    "a new hook as shown": ([rehooked(None, "a")], rehooked(None, "a"), False, False),
    "a new hook with another command": ([rehooked(None, "a")], rehooked(None, "b"), False, True),
    "an unshown removal of a hook": ([plan()], rehooked("a", None), False, True),
    "a hook reads an output": ([plan()], rehooked("a", UNKNOWN), False, False),
    "a new Secret with another value": ([secret("1")], secret("2"), False, True),
    "a new Secret, shown before there was a key": ([secret("")], secret("2"), False, False),
    "a new object hides behind a random value": (
        [create(a="1", b="1")], create(a="2", b=GENERATED), False, True,
    ),
    "a new object loses a field": ([create(a="1", b=GENERATED)], create(b=GENERATED), False, True),
    "drift repair": ([edit(a="1")], both(edit(a="1"), DRIFT), False, False),
    "drift repair in the same object": ([resize(3, 4)], RESIZED_AND_REPAIRED, False, False),
    "drift repair after a push": ([PUSH], DRIFT, False, False),
    "scaled past the reviewed size": (
        [resize(3, 4)], both(resize(9, 4), hook(Reason.SCALE_DOWN)), False, False,
    ),
    "autoscaled": ([plan()], resize(9, 4, autoscaled=True), False, False),
    "an unshown scale-down": ([plan()], resize(3, 0), True, True),
    "a value became known": ([edit(a=f"x-{UNKNOWN}")], edit(a="x-1"), False, False),
    "a value became unknown": ([edit(a="1")], edit(a="1", b=UNKNOWN), False, False),
    "known inside a new object": ([create(a=UNKNOWN, b="1")], create(a="1", b="1"), False, False),
    "other beside the unknown": ([create(a=UNKNOWN, b="1")], create(a="1", b="2"), False, True),
    "a name became known": ([create(f"app-{UNKNOWN}")], create("app-5f6g"), False, False),
    "two merges, two fields": ([edit(a="1"), edit(b="1")], edit(a="1", b="1"), False, False),
    "two merges, one text": ([edit(a="1\n"), edit(a="\n2")], edit(a="1\n2"), False, False),
    "two merges and a push": ([edit(a="1"), edit(a="2"), PUSH], edit(a="3"), False, True),
    "two merges, one generated name": (
        [create("app-111"), create("app-222")], create("app-333"), False, False,
    ),
    "a push restarts": ([PUSH], upgrade(), False, True),
    "a push restarts beside a merge": ([edit(a="1"), PUSH], upgrade(), True, True),
    "a push replaces": ([PUSH], replaced("Service"), True, True),
    "a push replaces a Job": ([PUSH], replaced("Job"), False, True),
    "a push deletes half": ([PUSH], delete(5), False, True),
    "a push deletes more than half": ([PUSH], delete(6), True, True),
    "a push deletes two of two": ([PUSH], delete(2, recorded=2), False, True),
    "a reviewed mass delete": ([delete(9), PUSH], delete(9), False, False),
    "the first apply creates": ([PUSH], replace(create(), first=True), False, True),
    "the first apply adopts": ([PUSH], ADOPTION, False, True),
    "the first apply changes": ([PUSH], replace(edit(a="1"), first=True), True, True),
    "nothing has changed in Git": ([], upgrade(), False, False),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_gate(case):
    changes, fresh, by_guard, by_strict = CASES[case]
    reviewed = [json.loads(json.dumps(steps(each))) for each in changes if each is not PUSH]
    held = {mode: bool(hold_reasons(fresh, reviewed, PUSH in changes, mode)) for mode in Mode}
    assert held == {Mode.GUARD: by_guard, Mode.STRICT: by_strict, Mode.NONE: False}


def test_reasons_name_each_step_once():
    fresh = both(both(edit(a="1", b="1"), restart()), delete(1))
    assert hold_reasons(fresh, [steps(edit(a="1"))], False, Mode.STRICT) == (
        "Deployment shop/web would restart, which no comment showed",
        "ConfigMap shop/c0 would be deleted, which no comment showed",
        "ConfigMap shop/app would change at data.b, which no comment showed",
    )


@pytest.mark.parametrize("nothing", [[], [{}], [steps(plan())]])
def test_any_change_differs_from_no_change(nothing):
    for fresh in (edit(a="1"), create(), delete(1), ADOPTION, hook(), rehooked("a", "b")):
        assert differences(fresh, nothing)
    assert differences(DRIFT, nothing) == differences(plan(), nothing) == ()


def test_steps_of_version_1_are_not_held_to_what_they_could_not_show():
    run = plan(hooks=(HookRun("web", ref("ConfigMap", "app"), Moment.BEFORE_UPDATE),))
    old = {"version": 1, "objects": {}, "workloads": {}, "hooks": ["web/beforeUpdate"]}
    fresh = both(both(run, edit(a="1")), rehooked("a", "b"))

    assert differences(fresh, [old]) == ()
    assert differences(both(fresh, delete(1)), [old])
    assert differences(fresh, [steps(run)]) == (
        "ConfigMap shop/app would change at data.a, which no comment showed",
        "the hook Job shop/hook would change at spec.run, which no comment showed",
    )


def test_a_change_to_a_hook_is_neither_nothing_nor_drift():
    assert not rehooked("a", "b").empty
    assert DRIFT.only_drift
    assert not both(DRIFT, rehooked("a", "b")).only_drift


def test_steps_of_a_newer_version_show_nothing():
    assert hold_reasons(upgrade(), [steps(upgrade()) | {"version": 3}], False, Mode.GUARD)


def test_steps_are_small_and_hold_no_value():
    creates = (change(None, deployment(f"web-{n}", "the-value")) for n in range(2000))
    stored = json.dumps(steps(both(plan(*creates), edit(a="the-value"))))
    assert "the-value" not in stored
    assert len(stored) < 200_000
