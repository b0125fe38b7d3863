"""Objects that a chart gives twice, names at random, or fills with an altered secret."""

import pytest

from asbuilt.core.errors import InputError
from tests.support import charts
from tests.support.blueprints import CANARY, names, shown

pytestmark = pytest.mark.usefixtures("tools")
ALTERED = "{{ .Values.password | lower | trunc 12 }}"


def test_what_helm_takes_twice_is_taken(project):
    generated = charts.job("x", "pre-install").replace("name: 'x'", "generateName: task-")
    project.chart(
        {"a.yaml": charts.job("same", "post-install"), "b.yaml": charts.config_map(a=1)}, "sub"
    ).write({"sub/crds/thing.yaml": charts.CRD})
    uses = "{name: sub, version: 1.0.0, repository: 'file://../sub', alias: %s}"
    project.chart(
        {"jobs.yaml": f"{generated}---\n{generated}"},
        more=f"dependencies: [{uses % 'one'}, {uses % 'two'}]",
    ).blueprint("""
        components:
          a: {helm: {chart: app}}
          b: {helm: {chart: sub}, namespace: other}
    """)
    desired = project.render()
    assert sorted(names(desired)) == [
        "ConfigMap other/settings", "ConfigMap team/settings",
        "CustomResourceDefinition things.example.dev",
    ]  # fmt: skip
    assert len({hook.ref for hook in desired.components[0].hooks}) == 4
    assert not desired.warnings


def test_a_hook_that_repeats_an_object_or_that_helm_skips_is_no_error(project):
    desired = project.chart({
        "a.yaml": charts.config_map(a=1),
        "b.yaml": charts.config_map("settings", "pre-install,pre-upgrade", a=1),
        "c.yaml": charts.job("task", "post-instal"),
    }).render("app")  # fmt: skip
    [item] = desired.objects
    assert item.before_hooks
    assert not desired.components[0].hooks


def test_a_job_with_a_random_name_is_a_new_one_at_each_revision(project):
    project.chart({"a.yaml": charts.job("task-{{ randAlpha 9 | lower }}")})
    first, again, second = (
        names(project.renderer("app").render(revisions=lambda *_, n=n: n)) for n in (1, 1, 2)
    )
    assert first == again != second


def with_password(project, templates):
    project.chart(templates).blueprint("""
        inputs: {p: {type: string}}
        components: {app: {helm: {chart: app, values: {password: "${{ inputs.p }}"}}}}
    """)
    return project.render(secrets={"p": CANARY})


@pytest.mark.parametrize(
    ("kind", "labels", "reached"),
    [
        ("ConfigMap", f"a: '{ALTERED}', b: c", "metadata.labels.a"),
        ("Secret", f"a: '{ALTERED}', b: c", "metadata.labels.a"),
        ("ConfigMap", f"'{ALTERED}': a, b: c", "metadata.labels"),
    ],
)
@pytest.mark.parametrize("picky", [False, True])
def test_a_sensitive_value_is_followed_however_it_is_altered(project, kind, labels, reached, picky):
    check = '{{ if not (contains "-pw-" .Values.password) }}{{ fail "weak" }}{{ end }}' * picky
    template = f"apiVersion: v1\nkind: {kind}\nmetadata: {{name: a, labels: {{ {labels} }} }}"
    [item] = with_password(project, {"a.yaml": check + template}).objects
    assert shown(item.sensitive) == ["metadata.labels" if picky else reached]


@pytest.mark.parametrize(
    "rest",
    [
        f"metadata: {{name: a, labels: {{ '{ALTERED}': 1 }} }}",
        f"metadata: {{name: 'a/{ALTERED}' }}",
        f"metadata: {{name: a}}\ndata: {{ '{ALTERED}': '!' }}",
        f"metadata: {{name: a}}\nstringData: {{ '{ALTERED}': a, '{ALTERED}': b }}",
    ],
)
def test_no_message_quotes_a_key_or_name_that_is_an_altered_secret(project, rest):
    try:
        said = with_password(project, {"a.yaml": f"apiVersion: v1\nkind: Secret\n{rest}"}).warnings
    except InputError as error:
        said = error.problems
    assert "(hidden)" in str(said)
    assert "canary" not in str(said)


def test_a_hook_job_is_not_named_after_a_sensitive_value(project):
    desired = with_password(project, {"a.yaml": charts.job(f"task-{ALTERED}", "pre-install")})
    [hook] = desired.components[0].hooks
    assert hook.ref.name.startswith("task-")
    assert "canary" not in str(hook.manifest)
