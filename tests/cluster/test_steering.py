"""`approve` and `status` against a Stack whose status the test writes, as a controller would."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from asbuilt.core.objects import annotations

PENDING = {"revision": "a" * 40, "digest": "d1", "plan": "delete ConfigMap x"}
DEFERRED = ("DeletesDeferred", "True", "Unknown", "Stack b may want ConfigMap x")
APPLIED, HELD = ("Ready", "True", "Applied", ""), ("Ready", "False", "Held", "")
DESTROYING = ("Ready", "False", "Destroying", "")


@pytest.fixture
def stack(new_stack):
    return new_stack(SimpleNamespace(url="https://git.example/o/r.git"))


def report(stack, *conditions, **status):
    keys = ("type", "status", "reason", "message")
    time = {"lastTransitionTime": "2026-01-01T00:00:00Z"}
    status["conditions"] = [dict(zip(keys, each, strict=True)) | time for each in conditions]
    stack.cluster.patch(stack.ref, {"status": status}, subresource="status")


@pytest.fixture
def approve(stack, asbuilt, eventually):
    """Runs the command while the Stack has these conditions; `then` answers the approval."""

    def annotation(name):
        return eventually(lambda: annotations(stack.get()).get(f"asbuilt.dev/{name}"))

    def control(conditions, then):
        report(stack, *conditions, pending=PENDING, lastSync=annotation("sync"))
        if then:
            assert annotation("approve") == "d1"
            marks = annotations(stack.get())
            then()
            return marks.get("asbuilt.dev/approved-by")
        return None

    def run(*conditions, then=None):
        with ThreadPoolExecutor() as pool:
            approver = pool.submit(control, conditions, then)
            return asbuilt("approve", "--yes", *stack.options), approver.result()

    return run


@pytest.mark.parametrize(
    ("before", "after", "digest", "succeeds"),
    [
        ([HELD], [APPLIED], None, True),
        ([HELD], [APPLIED, DEFERRED], "d2", True),
        ([HELD], [HELD], "d2", False),
        ([APPLIED, DEFERRED], [APPLIED], None, True),
        ([APPLIED, DEFERRED], [APPLIED, DEFERRED], "d2", False),
    ],
)
def test_an_approval_names_its_plan_and_its_user(
    stack, approve, kubectl, before, after, digest, succeeds
):
    pending = digest and PENDING | {"digest": digest}
    result, approver = approve(*before, then=lambda: report(stack, *after, pending=pending))
    assert "delete ConfigMap x" in result.out
    assert (result.code == 0, "changed meanwhile" in result.err) == (succeeds, not succeeds)
    assert ("Stack b may want" in result.out) == (DEFERRED in before + after)
    assert approver == kubectl("auth", "whoami", "-ojsonpath={.status.userInfo.username}").out


def test_the_deferred_deletes_of_a_deleted_stack_can_be_approved(stack, approve, cluster):
    def finalize(*finalizers):
        cluster.patch(stack.ref, {"metadata": {"finalizers": finalizers}})

    finalize("asbuilt.dev/destroy")
    cluster.delete(stack.ref)
    result, _ = approve(DESTROYING, DEFERRED, then=finalize)
    assert (result.code, result.out.splitlines()[-2]) == (0, "approved d1")


def test_a_plan_that_waits_for_nobody_cannot_be_approved(stack, approve):
    result, _ = approve(("Ready", "True", "Observing", ""))
    assert "nothing to approve" in result.err
    assert "asbuilt.dev/approve" not in annotations(stack.get())


def test_status_agrees_with_kubectl_on_a_stack_that_is_only_observed(stack, asbuilt):
    report(stack, ("Ready", "True", "Observing", "1 to update"), observedGeneration=1)
    lines = asbuilt("status", *stack.options, code=0).out.splitlines()
    assert lines[0] == f"{stack.namespace}/shop: ready"
    assert "nothing is applied" in lines[1]
    assert json.loads(asbuilt("status", *stack.options, "-ojson").out)["ready"]
    report(stack, HELD, DEFERRED)
    held = asbuilt("status", *stack.options).out
    assert "not ready" in held
    assert "Deletes are deferred: Stack b" in held
