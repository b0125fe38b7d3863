"""A hook's diff shows no secret, and a pull request's placeholders are no change to a hook."""

import json
import zlib

import pytest

from asbuilt.kube.facts import cluster_facts
from asbuilt.plan.model import HIDDEN_AFTER, HIDDEN_BEFORE
from asbuilt.plan.planner import PlanOptions, make_plan
from asbuilt.plan.review import differences, steps
from asbuilt.record import codec, store
from asbuilt.render.renderer import Inputs, Renderer, RenderOptions, Source
from tests.support.planning import blueprint, chart

HOOKS = """
apiVersion: v1
kind: Secret
metadata: {name: login, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
stringData: {password: {{ .Values.password }}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: main
          image: tool:1
          args: [{{ .Values.task }}]
          env:
            - {name: PASSWORD, value: {{ .Values.password | upper }}}
            - {name: RUN, value: {{ randAlpha 8 }}}
"""


@pytest.fixture
def renderer(stack):
    values = {name: f"${{{{ inputs.{name} }}}}" for name in ("password", "task")}
    files = {f"chart/{name}": text for name, text in chart(hooks=HOOKS).items()}
    inputs = {"password": {"type": "string", "sensitive": True}, "task": {"type": "string"}}
    component = {"helm": {"chart": "chart", "values": values}}
    stack.write_files(files | blueprint({"app": component}, inputs=inputs))

    def make(task, password="canary-one", veiled=False):
        return Renderer(
            Source(stack.folder, "."),
            stack.id,
            Inputs(secrets={"password": password}, values={"task": task}),
            lambda: cluster_facts(stack.cluster),
            RenderOptions(veiled=veiled),
        )

    return make


def test_a_secret_in_a_hook_is_compared_and_never_shown(stack, renderer):
    def planned(password):
        return make_plan(stack.cluster, stack.id, renderer("up", password))

    first = planned("canary-one")
    assert stack.run(first).ok
    same, two, three = (planned(f"canary-{each}").plan for each in ("one", "two", "three"))

    assert same.empty
    [field] = two.hook_changes[0].fields
    assert (field.before, field.after) == (HIDDEN_BEFORE, HIDDEN_AFTER)
    assert differences(three, [steps(two)])
    record = zlib.decompress(codec.pack(store.load(stack.cluster, stack.id))).decode()
    assert "canary" not in (repr([first.plan, two]) + json.dumps(steps(two)) + record).lower()


def test_a_pull_request_shows_just_its_change_to_a_hook_and_the_merge_passes(stack, renderer):
    def proposed(task):
        options = PlanOptions(baseline=renderer("up", veiled=True))
        return make_plan(stack.cluster, stack.id, renderer(task, veiled=True), options).plan

    def merged(task):
        return make_plan(stack.cluster, stack.id, renderer(task)).plan

    assert stack.run(make_plan(stack.cluster, stack.id, renderer("up"))).ok
    shown = proposed("check")

    assert proposed("up").empty
    assert shown.objects == ()
    assert [(f.before, f.after) for f in shown.hook_changes[0].fields] == [(["up"], ["check"])]
    assert differences(merged("check"), [steps(shown)]) == ()
    assert differences(merged("drop"), [steps(shown)])
