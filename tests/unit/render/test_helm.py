"""Local charts, rendered by the real Helm."""

import subprocess

import pytest

from asbuilt.core.facts import ClusterFacts
from asbuilt.core.hooks import Moment
from asbuilt.render.desired import OutputKey
from tests.support.blueprints import CANARY, at, config_map, find, names, secret_data, shown
from tests.support.charts import CRD

pytestmark = pytest.mark.usefixtures("tools")
LOGIN = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n"
URL = OutputKey("db", "url")


@pytest.fixture(params=["helm4", "helm3"])
def each_helm(request):
    if request.param == "helm3":
        request.getfixturevalue("helm3")
    told = subprocess.run(["helm", "version", "--short"], capture_output=True, text=True).stdout
    assert told.startswith(f"v{request.param[-1]}.")


def with_values(project, templates, values, inputs="{}"):
    return project.chart(templates).write({"db.yaml": config_map("db")}).blueprint(f"""
        inputs: {inputs}
        components:
          db:
            manifests: {{paths: [db.yaml]}}
            outputs: {{url: {{from: {{kind: ConfigMap}}, fieldPath: data.url}}}}
          app: {{helm: {{chart: app, values: {values}}}}}
    """)  # fmt: skip


def with_password(project, templates):
    values, inputs = '{password: "${{ inputs.p }}"}', "{p: {type: string}}"
    return with_values(project, templates, values, inputs)


def test_a_chart_alone_is_released_under_the_stacks_name(project, each_helm):
    def job(name, hook):
        metadata = f"{{name: '{name}', annotations: {{helm.sh/hook: '{hook}'}}}}"
        return f"apiVersion: batch/v1\nkind: Job\nmetadata: {metadata}\n"

    project.write({"app/crds/thing.yaml": CRD}).chart({
        "a.yaml": config_map(
            "{{ .Release.Name }}",
            namespace="{{ .Release.Namespace }}",
            version="{{ .Capabilities.KubeVersion.Version }}",
            served='"{{ .Capabilities.APIVersions.Has "other.dev/v1/Other" }}"',
        ),
        "login.yaml": LOGIN + "  user: admin\n  password: {{ randAlphaNum 16 | quote }}\n"
        '  day: {{ now | date "2006-01-02 15" | quote }}\n',
        "migrate.yaml": job("migrate-{{ randAlpha 8 | lower }}", "pre-upgrade"),
        "test.yaml": job("test", "test"),
    })  # fmt: skip
    facts = ClusterFacts("v1.31.7", ("other.dev/v1", "other.dev/v1/Other"), {})
    desired = project.render("app", facts=lambda: facts)
    assert sorted(names(desired)) == [
        "ConfigMap team/shop", "CustomResourceDefinition things.example.dev", "Secret team/login",
    ]  # fmt: skip
    settings = find(desired, "ConfigMap")
    assert at(settings, "data") == {"namespace": "team", "version": "v1.31.7", "served": "true"}
    assert (str(settings.origin), settings.unstable) == ("shop/app/templates/a.yaml", ())
    assert shown(find(desired, "Secret").unstable) == ["data.day", "data.password"]
    [hook] = desired.components[0].hooks
    assert hook.moments == (Moment.BEFORE_UPDATE,)
    assert project.render("app").components[0].hooks[0].ref == hook.ref


def test_values_files_then_values_and_local_dependencies(project, each_helm):
    project.chart({"a.yaml": config_map("base", a="{{ .Values.a }}")}, "../charts/base")
    project.chart(
        {
            "a.yaml": config_map(
                "{{ .Release.Name }}", all="{{ omit .Values `base` | toJson | quote }}"
            )
        },
        more="dependencies: [{name: base, version: 1.x, repository: 'file://../../charts/base'}]",
    )
    project.write({
        "app/values.yaml": "{a: chart, b: chart, c: chart, gone: chart}",
        "one,two.yaml": "{b: file, c: file, base: {a: passed}}".encode("utf-16"),
    }).blueprint("""
        components:
          cache:
            namespace: data
            helm:
              chart: app
              releaseName: redis
              valuesFiles: ["one,two.yaml"]
              values: {c: "1e3", d: yes, gone: null}
    """)  # fmt: skip
    renderer = project.renderer(options={"allowed_hosts": ()})
    desired = renderer.render()
    assert sorted(names(desired)) == ["ConfigMap data/base", "ConfigMap data/redis"]
    assert at(find(desired, "ConfigMap", "base"), "data.a") == "passed"
    merged = at(find(desired, "ConfigMap", "redis"), "data.all")
    assert merged == '{"a":"chart","b":"file","c":"1e3","d":true}'
    assert renderer.touches(["charts/base/templates/new.yaml"])
    assert not (project.folder / "app/charts").exists()


def test_a_chart_sees_the_crds_of_the_components_that_it_needs(project):
    has = '"{{ .Capabilities.APIVersions.Has "example.dev/v1/Thing" }}"'
    project.chart({"a.yaml": config_map(has=has)}).write({"crd.yaml": CRD}).blueprint("""
        components:
          app: {helm: {chart: app}, needs: [crds]}
          crds: {manifests: {paths: [crd.yaml]}}
    """)
    assert at(find(project.render(), "ConfigMap"), "data.has") == "true"


def test_what_an_output_reaches_is_unknown_and_random_values_are_kept(project):
    templates = {
        "a.yaml": config_map(
            url="{{ .Values.url | quote }}",
            port="{{ int .Values.url | quote }}",
            sum="{{ sha256sum .Values.url | quote }}",
            fixed="a",
            random="{{ randAlphaNum 20 | quote }}",
        )
    }
    with_values(project, templates, '{url: "${{ components.db.outputs.url }}"}')
    project.write({"app/values.schema.json": '{"properties": {"url": {"pattern": "^db:"}}}'})
    renderer = project.renderer()
    settings = find(renderer.render({}), "ConfigMap", "settings")
    assert shown(settings.unknown) == ["data.port", "data.sum", "data.url"]
    assert shown(settings.unstable) == ["data.random"]
    known = find(renderer.render({URL: "db:1"}), "ConfigMap", "settings")
    assert (at(known, "data.url"), known.unknown) == ("db:1", ())
    assert find(renderer.render({URL: "db:1"}, b"key"), "ConfigMap", "settings") == known


def test_an_output_may_not_name_a_charts_objects(project):
    templates = {"a.yaml": config_map("a-{{ .Values.url }}")}
    with_values(project, templates, '{url: "${{ components.db.outputs.url }}"}')
    assert "would decide which objects this chart makes" in project.problem()


LEAKY = {
    "login.yaml": LOGIN + "  p: {{ .Values.password | quote }}\n",
    "a.yaml": config_map(
        loud="{{ .Values.password | upper | quote }}",
        sum="{{ sha256sum .Values.password | quote }}",
        fixed="a",
    ),
}


def test_fields_that_a_sensitive_value_reaches_are_marked(project):
    renderer = with_password(project, LEAKY).renderer(secrets={"p": CANARY})
    desired = renderer.render({}, None)
    assert secret_data(find(desired, "Secret")) == {"p": CANARY}
    assert shown(find(desired, "ConfigMap", "settings").sensitive) == ["data.loud", "data.sum"]
    assert not any(item.unknown for item in desired.objects)


@pytest.mark.parametrize(("kind", "text"), [("boolean", "true"), ("integer", "7"), ("list", "[a]")])
def test_a_sensitive_value_of_any_type_is_followed(project, kind, text):
    templates = {"a.yaml": config_map(v="{{ .Values.v | toJson | quote }}", fixed="a")}
    with_values(project, templates, '{v: "${{ inputs.v }}"}', f"{{v: {{type: {kind}}}}}")
    real = find(project.render(secrets={"v": text}), "ConfigMap", "settings")
    veiled = project.render(secrets={"v": text}, options={"veiled": True})
    assert (
        shown(real.sensitive) == shown(find(veiled, "ConfigMap", "settings").unknown) == ["data.v"]
    )


def test_all_fields_are_marked_if_the_chart_takes_no_stand_in(project):
    check = '{{ if not (contains "-pw-" .Values.password) }}{{ fail "weak" }}{{ end }}'
    desired = with_password(project, LEAKY | {"check.yaml": check}).render(secrets={"p": CANARY})
    assert shown(find(desired, "ConfigMap", "settings").sensitive) == ["data"]


def test_a_veiled_render_never_shows_helm_the_value(project):
    tell = '{{ if contains "CANARY" .Values.password }}{{ fail "seen" }}{{ end }}'
    with_password(project, LEAKY | {"tell.yaml": tell})

    def render(password):
        options = {"veiled": True, "lookup": lambda: pytest.fail("lookup must be off")}
        return find(
            project.render(secrets={"p": password}, options=options), "ConfigMap", "settings"
        )

    settings = render(CANARY)
    assert shown(settings.unknown) == ["data.loud", "data.sum"]
    assert settings == render(CANARY) != render("another")


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("{{ fail (.Values.password | lower) }}", "execution error at (app/templates/a.yaml:1:3)"),
        (
            '{{ if contains "-" .Values.password }}{{ fail (.Values.password | lower) }}{{ end }}',
            "the chart refuses a sensitive value in app/templates/a.yaml:1",
        ),
        ("a: *{{ .Values.password }}", "YAML parse error on app/templates/a.yaml"),
        (config_map("{{ .Values.password | lower }}"), "a sensitive value reaches the name"),
        (
            config_map("{{ .Values.password }}") + "---\n" + config_map("{{ .Values.password }}"),
            "name",
        ),
    ],
)
def test_no_complaint_quotes_a_sensitive_value(project, template, words):
    problem = with_password(project, {"a.yaml": template}).problem(secrets={"p": CANARY})
    assert words in problem
    assert "canary" not in problem.lower()


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ('{{ required "set the host" .Values.host }}', "set the host"),
        ("{{ .Values.a.b.c }}", "app/templates/a.yaml:1"),
        (config_map("a{{ randAlpha 9 | lower }}"), "its name is random"),
        (
            "apiVersion: v1\nmetadata: {name: a}",
            "shop/app/templates/a.yaml: this manifest has no kind",
        ),
    ],
)
def test_a_faulty_chart(project, template, words):
    assert words in project.chart({"a.yaml": template}).problem("app")


@pytest.mark.parametrize(
    ("repository", "words"),
    [
        ("file://../../..", "leaves the repository"),
        ("file://.", "depend on each other without end"),
        ("@stable", "not an alias of this machine"),
        ("http://127.0.0.1:0/charts", "--allow-host 127.0.0.1"),
    ],
)
def test_a_faulty_dependency(project, repository, words):
    project.chart(
        {}, more=f"dependencies: [{{name: a, version: 1.0.0, repository: '{repository}'}}]"
    )
    problem = project.problem("app", options={"allowed_hosts": ()})
    assert problem.startswith("shop/app/Chart.yaml:4:16: ")
    assert words in problem


def test_a_chart_reads_nothing_outside_the_repository(project, tmp_path):
    (outside := tmp_path / "outside.json").write_text('{"required": ["outside"]}')
    project.chart({"a.yaml": config_map()})
    project.write({"app/values.schema.json": f'{{"$ref": "file://{outside}"}}'})
    assert names(project.render("app", options={"allowed_hosts": ()})) == [
        "ConfigMap team/settings"
    ]
    (project.folder / "app/.data").symlink_to(outside)
    assert "the symbolic link shop/app/.data leaves the repository" in project.problem("app")


def test_packaged_charts_and_vendored_dependencies(project):
    project.chart({"a.yaml": config_map("base")}, "base")
    more = "dependencies: [{name: base, version: 1.0.0, repository: 'http://127.0.0.1:0'}]"
    project.chart({"a.yaml": config_map("app")}, more=more)
    for chart, destination in (("base", "app/charts"), ("app", ".")):
        command = ["helm", "package", chart, "-d", destination]
        subprocess.run(command, cwd=project.folder, check=True, capture_output=True)
    project.blueprint("components: {a: {helm: {chart: app-1.0.0.tgz}}}")
    for path in ("app", ""):
        desired = project.render(path, options={"allowed_hosts": ()})
        assert sorted(names(desired)) == ["ConfigMap team/app", "ConfigMap team/base"]


def test_a_missing_helm_is_named(project, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "helm is not on PATH" in project.chart({}).problem("app")
