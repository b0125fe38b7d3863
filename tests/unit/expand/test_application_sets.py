"""The Applications that an ApplicationSet makes."""

import pytest
import yaml

from asbuilt.core.errors import InputError, Origin
from asbuilt.expand.argocd import set_spec
from asbuilt.expand.argocd.application_set import applications
from asbuilt.expand.argocd.generators import Cluster
from asbuilt.expand.argocd.spec import FINALIZER, parsed
from asbuilt.expand.argocd.templates import Templates
from asbuilt.render.source import Source, Tree
from tests.support import commands

pytestmark = pytest.mark.usefixtures("tools")
ORIGIN = Origin("set.yaml", 1, 1)
FILES = {
    "apps/Web_1/a.yaml": "",
    "apps/db/config.json": '{"size": 1000000, "tls": {"on": true}, "zones": ["x"]}',
    "apps/db/deep/config.json": '[{"size": 1}, {"size": 2.5}]',
    "apps/.hidden/a.yaml": "",
    "apps/README.md": "",
}
CLUSTERS = [
    Cluster("Prod EU", "https://eu.example", "", {"env": "prod"}, {"region": "eu"}),
    Cluster("test", "https://test.example", "", {"env": "test"}, {}),
]


@pytest.fixture
def made(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "apps/empty").mkdir()
    commands.run("git", "init", tmp_path, code=0)

    def make(generator, name, **more):
        spec = {"generators": [yaml.safe_load(generator)], "goTemplate": "{{." in name}
        spec |= {"template": {"metadata": {"name": name}, "spec": {"project": "p"}}} | more
        tree = Tree(Source(tmp_path, "."))
        spec = parsed(set_spec.ApplicationSet, spec)
        return applications(spec, "argocd", ORIGIN, lambda *_: tree, lambda _: CLUSTERS)

    return make


def git(text):
    return f"{{git: {{repoURL: u, {text}}}}}"


def listed(*elements):
    return f"{{list: {{elements: [{', '.join(f'{{{each}}}' for each in elements)}]}}}}"


def both(kind, *generators, more=""):
    return f"{{{kind}: {{generators: [{', '.join(generators)}], {more}}}}}"


@pytest.mark.parametrize(
    ("generator", "name", "expected"),
    [
        (listed("a: x, values: {b: z}"), "{{a}}-{{ values.b }}-{{ c }}", ["x-z-{{ c }}"]),
        ("{list: {elementsYaml: '[{a: {b: 1}}]'}}", "{{.a.b}}", ["1"]),
        (
            "{list: {elements: [{a: {b: x}}, {a: {b: z}}]}, selector: {matchLabels: {a.b: z}}}",
            "{{.a.b}}",
            ["z"],
        ),
        (
            git("directories: [{path: apps/*}]"),
            "{{path[0]}} {{path.basenameNormalized}}",
            ["apps web-1", "apps db"],
        ),
        (
            git("directories: [{path: 'apps/d?', exclude: true}, {path: apps/**}]"),
            "{{.path.path}}",
            ["apps/Web_1"],
        ),
        (
            git("directories: [{path: '*/*/*'}], pathParamPrefix: p, values: {v: '{{p.path}}'}"),
            "{{values.v}}",
            ["apps/db/deep"],
        ),
        (
            git("files: [{path: 'apps/*/config.json'}]"),
            "{{path.basename}} {{size}} {{tls.on}} {{zones.0}}",
            ["db 1e+06 true x", "deep 1 {{tls.on}} {{zones.0}}", "deep 2.5 {{tls.on}} {{zones.0}}"],
        ),
        (
            git("files: [{path: '**/*.json'}, {path: apps/db/deep, exclude: true}]"),
            "{{.path.filename}} {{.size}} {{index .path.segments 1}}",
            ["config.json 1e+06 db"],
        ),
        ("{clusters: {}}", "{{nameNormalized}}", ["prod-eu", "test", "in-cluster"]),
        (
            "{clusters: {selector: {matchExpressions: [{key: env, operator: NotIn, "
            "values: [test]}]}}}",
            "{{metadata.annotations.region}}",
            ["eu"],
        ),
        ("{clusters: {flatList: true}}", "{{.clusters | len}}", ["3"]),
        (
            both(
                "matrix",
                listed("in: apps/db", "in: nowhere"),
                git("directories: [{path: '{{.in}}/*'}], values: {v: '{{.path.basename}}'}"),
            ),
            "{{.in}} {{.values.v}}",
            ["apps/db deep"],
        ),
        (both("matrix", listed("a: x"), listed("a: z, b: w")), "{{.a}}{{.b}}", ["xw"]),
        (
            both(
                "merge",
                listed("k: a, m: {p: s, q: t}", "k: b, m: {p: s, q: t}"),
                listed("k: a, m: {q: u}", "k: c"),
                more="mergeKeys: [k]",
            ),
            "{{.k}}{{.m.p}}{{.m.q}}",
            ["asu", "bst"],
        ),
        ("{list: {elements: [{a: x}], template: {metadata: {name: 'own-{{a}}'}}}}", "z", ["own-x"]),
    ],
)
def test_generators(made, generator, name, expected):
    assert [each["metadata"]["name"] for each in made(generator, name)] == expected


@pytest.mark.parametrize(
    ("generator", "words"),
    [
        ("{pullRequest: {}}", "set.yaml:1:1: spec.generators[0]: the pullRequest generator is not"),
        (both("matrix", listed("a: x"), "{plugin: {}}"), "the plugin generator is not followed"),
        (both("matrix", listed("a: x")), "exactly two generators"),
        (both("matrix", listed("a: x"), listed("a: z")), "disagree on a"),
        (both("merge", listed("a: x", "a: x"), listed(), more="mergeKeys: [a]"), "same a twice"),
        (listed("a: 1"), "must be a string"),
        (listed("a: x", "a: x"), "two Applications named x"),
        (git("directories: [{path: ../*}]"), "leaves the repository"),
        (both("matrix", listed(*["a: x"] * 1000), listed()), "run more than 1,000 times"),
        (git("directory: []"), "did you mean directories?"),
        (
            both("matrix", *(listed(*(f"{key}: x{n}" for n in range(80))) for key in "ab")),
            "more than 5,000 Applications",
        ),
    ],
)
def test_what_cannot_be_generated_is_refused(made, generator, words):
    with pytest.raises(InputError) as caught:
        made(generator, "{{a}}")
    assert words in str(caught.value)


def test_a_patch_changes_anything_but_the_project(made):
    patch = "spec:\n  project: other\n  {{- if .auto }}\n  syncPolicy: {automated: {}}\n{{ end }}"
    one, other = made(listed("a: x, auto: true", "a: z"), "{{.a}}", templatePatch=patch)
    assert one["spec"] == {"project": "p", "syncPolicy": {"automated": {}}}
    assert other["spec"] == {"project": "p"}
    assert other["metadata"] == {"name": "z", "namespace": "argocd", "finalizers": [FINALIZER]}


def test_preserved_resources_mean_no_finalizer(made):
    [only] = made(listed("a: x"), "{{a}}", syncPolicy={"preserveResourcesOnDeletion": True})
    assert "finalizers" not in only["metadata"]


PARAMETERS = {"s": "My_App.v2", "empty": "", "m": {"k": "v", "n": None}, "l": [{"k": 1}]}
GO = {
    "{{ .s | normalize }}": "my-app.v2",
    "{{ slugify .s }} {{ slugify 7 .s }} {{ .s | slugify 4 false }}": "my-app-v2 my-app my-a",
    '{{ .empty | default "d" }}{{ if .m.n }}!{{ end }}': "d",
    "{{ range .l }}{{ .k }}{{ $.m.k }}{{ end }}": "1v",
    '{{ $v := semver "1.2.3" }}{{ $v.Minor }}{{ (semver "4.0.0").Major }}': "24",
    "{{ toYaml .l }}": "- k: 1",
    '{{ dig "m" "x" "d" . }} {{- /* .a.b */}} {{ "{{ .c }}" }}': "d {{ .c }}",
}


@pytest.mark.parametrize("strict", [False, True])
def test_go_templates(strict):
    filled = Templates(True, strict, ORIGIN).fill([(text, PARAMETERS) for text in GO])
    assert filled == list(GO.values())


def test_a_missing_key_is_printed_as_go_does():
    texts = ["{{ .x }}", "{{ .x.y.z }}", '{{ .x.y | default "d" }}']
    assert Templates(True, False, ORIGIN).fill([(texts, PARAMETERS)]) == [
        ["<no value>", "<no value>", "d"]
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{{ .m.x | default "d" }}', "fails: map has no entry for key x"),
        ("{{ if .s }}", "'{{ if .s }}' fails: unexpected EOF"),
        ("{{ nosuch .s }}", 'function "nosuch" not defined'),
        ('{{ lookup "v1" "Secret" "" "" }}', "no function lookup"),
        ("{{ now | date `2006` }}", "calls now, so its result cannot be known"),
    ],
)
def test_a_go_template_that_argo_cd_refuses_is_refused(text, words):
    with pytest.raises(InputError) as caught:
        Templates(True, True, ORIGIN).fill([(text, PARAMETERS)])
    assert words in str(caught.value)
