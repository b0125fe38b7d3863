"""What an Application deploys, and by which rules."""

import base64
import json

import pytest
import yaml

from asbuilt.core import fieldpath
from asbuilt.core.objects import ObjectRef
from asbuilt.expand.argocd import differences, spec
from asbuilt.expand.expansion import expand
from asbuilt.expand.settings import Checkout, Commits, Settings
from asbuilt.render.options import RenderOptions
from asbuilt.render.source import Source
from tests.support import argo_cd, charts
from tests.support.blueprints import CANARY, STACK, Project, config_map, find, names, shown
from tests.support.chart_server import ChartServer
from tests.support.git_servers import HttpGit
from tests.support.objects import deployment
from tests.support.repositories import LocalRepository

pytestmark = pytest.mark.usefixtures("tools")
URL = "https://git.example/team/deploy"
NOWHERE = "http://127.0.0.1:0"  # nothing can listen there
SHOWING = charts.config_map(
    "{{ .Release.Name }}",
    values="toJson .Values",
    namespace=".Release.Namespace",
    version=".Capabilities.KubeVersion.Minor",
    extra='.Capabilities.APIVersions.Has "x.example/v1"',
)
CRD = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: a.b.c}"


def source(text):
    return {"repoURL": URL} | yaml.safe_load(f"{{{text}}}")


def application(*sources, name="app", metadata="", more=""):
    fields = {"project": "p", "destination": {"name": "in-cluster", "namespace": "team"}}
    fields |= {"sources": [*map(source, sources)]} | yaml.safe_load(f"{{{more}}}")
    metadata = {"name": name, "namespace": "argocd"} | yaml.safe_load(f"{{{metadata}}}")
    head = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Application"}
    return yaml.safe_dump(head | {"metadata": metadata, "spec": fields})


def secret(name, kind, /, **data):
    marks = {"argocd.argoproj.io/secret-type": kind}
    metadata = {"name": name, "namespace": "argocd", "labels": marks}
    return json.dumps(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}
    )


class Deploy(Project):
    """The Applications are in shop/, and their sources beside it."""

    options = RenderOptions(allowed_hosts=())

    def expansion(self, changed=None, commit="a" * 40, destination=""):
        at = Source(self.root, "shop")
        base = None if changed is None else Checkout(at, "a" * 40)
        settings = Settings(
            STACK,
            self.root.parent / "cache",
            options=self.options,
            urls=[URL],
            destination=destination,
        )
        return expand(Commits(Checkout(at, commit), base, changed or ()), settings)

    def stack(self, *sources, **more):
        self.write({"app.yaml": application(*sources, **more)})
        [found] = [each for each in self.expansion().stacks if each.id.name == "app"]
        return found

    def deployed(self, *sources, **more):
        stack = self.stack(*sources, **more)
        assert not stack.problems
        return stack.head.render()


@pytest.fixture
def deploy(tmp_path):
    web = deployment("team", image="registry.example:5000/web:1")
    return Deploy(tmp_path).chart({"a.yaml": SHOWING}, "../chart").write({
        "../chart/values.yaml": "a: chart",
        "../chart/crds/crd.yaml": CRD,
        "../chart/one.yaml": "{a: one, l: [{k: 1, j: 2}]}",
        "../env/two.yaml": "a: two",
        "../env/deep/three.yaml": "{a: three, b: three}",
        "../plain/a.yaml": config_map("a"),
        "../plain/.b.json": json.dumps(yaml.safe_load(config_map("b"))),
        "../plain/values.yaml": "kind: of thing",
        "../plain/skip.yaml": "# +argocd:skip-file-rendering\n" + config_map("skip"),
        "../plain/sub/c.yml": config_map("c"),
        "../other/a.yaml": config_map("a", by="other"),
        "../jsonnet/main.jsonnet": "{}",
        "../overlay/web.yaml": json.dumps(web),
        "../overlay/kustomization.yaml": """
            resources: [web.yaml]
            namePrefix: own-
            commonAnnotations: {own: x}
            labels: [{pairs: {own: x}}]
            images: [{name: "registry.example:5000/web", newName: mirror/web, newTag: "5"}]
            replicas: [{name: web, count: 2}]
        """,
        "../part/kustomization.yaml": """
            apiVersion: kustomize.config.k8s.io/v1alpha1
            kind: Component
            configMapGenerator: [{name: part}]
        """,
    })  # fmt: skip


@pytest.mark.parametrize(
    ("options", "values"),
    [
        (
            "valueFiles: [../env/two.yaml, one.yaml, /env/two.yaml]",
            {"a": "one", "l": [{"k": 1, "j": 2}]},
        ),
        ("valueFiles: [$v/env/two.yaml, no.yaml], ignoreMissingValueFiles: true", {"a": "two"}),
        ("valueFiles: ['$v/env/**/*.yaml']", {"a": "three", "b": "three"}),
        (
            "valueFiles: [../env/two.yaml, '../env/**/*.yaml'], values: 'b: text'",
            {"a": "three", "b": "text"},
        ),
        ("values: 'a: text', valuesObject: {b: 1}", {"a": "chart", "b": 1}),
        (
            "valueFiles: [one.yaml], valuesObject: {a: object}, "
            "parameters: [{name: a, value: 'x,y'}, "
            "{name: 'l[0].k', value: '7'}, {name: s, value: '7', forceString: true}]",
            {"a": "x,y", "l": [{"k": 7, "j": 2}], "s": "7"},
        ),
        (
            "parameters: "
            "[{name: a, value: '$ARGOCD_APP_NAME ${ARGOCD_APP_REVISION_SHORT} $$ $no'}]",
            {"a": "app aaaaaaa $ "},
        ),
        ("fileParameters: [{name: a, path: $v/env/two.yaml}]", {"a": "a: two"}),
    ],
)
def test_helm_values_by_strength(deploy, options, values):
    desired = deploy.deployed(f"path: chart, helm: {{{options}}}", "ref: v")
    assert json.loads(find(desired, "ConfigMap").manifest["data"]["values"]) == values


def test_helms_other_options(deploy):
    assert sorted(names(deploy.deployed("path: chart, directory: {recurse: false}"))) == [
        "ConfigMap team/app",
        "CustomResourceDefinition a.b.c",
    ]
    options = "releaseName: r, namespace: other, skipCrds: true, kubeVersion: v1.29.1-eks-1, "
    options += "apiVersions: [x.example/v1]"
    [only] = deploy.deployed(f"path: chart, helm: {{{options}}}").objects
    assert str(only.ref) == "ConfigMap team/r"
    expected = {"namespace": "other", "version": "29", "extra": "true"}
    assert expected.items() <= only.manifest["data"].items()


@pytest.fixture
def published(deploy):
    with ChartServer() as server:
        for version in ("1.0.0", "1.1.0", "2.0.0"):
            shows = charts.config_map("web", shown="print .Chart.Version .Values.a")
            files = {"templates/a.yaml": shows, "values.yaml": "a: ''", "big.yaml": "a: big"}
            server.publish("web", version, files)
        deploy.options = RenderOptions([server.host], mirrors=list(server.mirrors.items()))
        yield server


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("repoURL: 'https://c.example', chart: web, targetRevision: 1.*", "1.1.0"),
        ("repoURL: c.example/charts, chart: web, targetRevision: 1.0.0", "1.0.0"),
        (
            "repoURL: 'oci://c.example/web', path: ., targetRevision: 2.0.0, "
            "helm: {valueFiles: [big.yaml]}",
            "2.0.0big",
        ),
        ("path: inflated", "1.0.0inline"),
    ],
)
def test_a_published_chart(deploy, published, text, expected):
    entry = "name: web, repo: 'oci://c.example', version: 1.0.0, valuesInline: {a: inline}"
    deploy.write({"../inflated/kustomization.yaml": f"helmCharts: [{{{entry}}}]"})
    assert find(deploy.deployed(text), "ConfigMap").manifest["data"] == {"shown": expected}


@pytest.mark.parametrize(("url", "sent"), [("c.example/own", True), ("c.example.org", False)])
def test_a_login_goes_only_to_its_repository(deploy, published, url, sent):
    login = secret("login", "repo-creds", url="https://c.example", username="u", password=CANARY)
    deploy.write({"login.yaml": login})
    deploy.deployed(f"repoURL: 'https://{url}', chart: web, targetRevision: 1.0.0")
    header = "Basic " + base64.b64encode(f"u:{CANARY}".encode()).decode()
    assert (header in published.logins) == sent


def test_a_file_beside_the_chart_overrides_the_source(deploy):
    deploy.write({
        "../chart/.argocd-source.yaml": "{path: plain, helm: {releaseName: all, values: 'a: all'}}",
        "../chart/.argocd-source-app.yaml": "helm: {releaseName: own}",
    })  # fmt: skip
    assert find(deploy.deployed("path: chart"), "ConfigMap", "own").manifest["data"]["values"] == (
        '{"a":"all"}'
    )


@pytest.mark.parametrize(
    "options",
    [
        "images: ['registry.example:5000/web:2'], namePrefix: a-, nameSuffix: -z, namespace: to",
        "images: ['registry.example:5000/web=*:2'], replicas: [{name: web, count: '4'}]",
        "images: ['registry.example:5000/web=other:*'], commonLabels: {a: b}",
        "images: ['registry.example:5000/web=o:1@sha256:ab'], commonAnnotations: {a: b}",
        "commonLabels: {own: z}, labelWithoutSelector: true, forceCommonLabels: true",
        "commonLabels: {a: b}, labelWithoutSelector: true, labelIncludeTemplates: true",
        "components: [../part], namespace: to, patches: [{target: {kind: Deployment}, "
        "patch: '- {op: add, path: /spec/paused, value: true}'}]",
    ],
)
def test_kustomize_options_do_what_kustomize_edit_does(deploy, options):
    ours = deploy.deployed(f"path: overlay, kustomize: {{{options}}}")
    theirs = argo_cd.kustomize_build(deploy.root, "overlay", yaml.safe_load(f"{{{options}}}"))
    assert [each.manifest for each in ours.objects] == theirs
    assert "own-" in (deploy.root / "overlay/kustomization.yaml").read_text()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "ba"),
        ("recurse: true", "bac"),
        ("recurse: true, include: '{*.yml,a.*}'", "ac"),
        ("recurse: true, include: '*.y*', exclude: 'sub/*'", "a"),
    ],
)
def test_a_folders_files(deploy, options, expected):
    desired = deploy.deployed(f"path: plain, directory: {{{options}}}")
    assert "".join(each.ref.name for each in desired.objects) == expected


def test_a_kustomizations_charts_see_the_applications_version(deploy):
    text = "{helmCharts: [{name: chart}], helmGlobals: {chartHome: ..}}"
    deploy.write({"../overlay/kustomization.yaml": text})
    [only] = deploy.deployed("path: overlay, kustomize: {kubeVersion: 1.28.0}").objects
    assert only.manifest["data"]["version"] == "28"


def test_another_repository_at_a_range_of_tags_and_as_a_remote_base(deploy, tmp_path):
    other = LocalRepository(tmp_path / "other.git")
    for version in ("1.2.0", "1.10.0", "2.0.0"):
        files = {
            "b/a.yaml": config_map(f"v{version}"),
            "b/kustomization.yaml": "resources: [a.yaml]",
        }
        other.push(files)
        other.git("tag", f"b/v{version}")
    deploy.write({"../overlay/kustomization.yaml": f"resources: ['{NOWHERE}/o//b?ref=main']"})
    ranged = f"repoURL: '{NOWHERE}/o', path: b, targetRevision: 1.x, tagPrefix: b/"
    with HttpGit(other) as server:
        deploy.options = RenderOptions(mirrors=[(f"{NOWHERE}/o", server.url)])
        desired = deploy.deployed(ranged, "path: overlay")
    assert names(desired) == ["ConfigMap team/v1.10.0", "ConfigMap team/v2.0.0"]


def test_an_object_that_an_operator_decrypts_is_deployed_as_it_is(deploy):
    text = (
        "apiVersion: isindir.github.com/v1alpha3\nkind: SopsSecret\nmetadata: {name: s}\nsops: {}"
    )
    deploy.write({"../other/a.yaml": text})
    assert "sops" in find(deploy.deployed("path: other"), "SopsSecret").manifest


def test_the_last_source_wins(deploy):
    desired = deploy.deployed("path: plain", "path: other")
    assert find(desired, "ConfigMap", "a").manifest["data"] == {"by": "other"}
    assert [each.code for each in desired.warnings] == ["duplicate-object"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("path: plain, plugin: {name: nix}", "the plugin nix is not run"),
        ("path: jsonnet", "jsonnet/main.jsonnet:1"),
        ("path: plan", "did you mean plain?"),
        ("path: ../..", "leaves the repository"),
        ("path: chart, helm: {valuesFiles: [a]}", "did you mean valueFiles?"),
        ("path: chart, helm: {valueFiles: [no.yaml]}", "no.yaml does not exist"),
        ("path: chart, helm: {valueFiles: [$v/a.yaml]}", "no source has `ref: v`"),
        (f"path: chart, helm: {{valueFiles: ['{NOWHERE}/v']}}", "not read from a URL"),
        ("path: chart, helm: {fileParameters: [{name: 'a=x,b', path: one.yaml}]}", "neither = nor"),
        ("path: chart, helm: {releaseName: --debug}", "no release named"),
        ("path: chart, helm: {skipCrds: true}, kustomize: {namePrefix: a}", "keep one"),
        ("path: overlay, kustomize: {commonAnnotations: {own: z}}", "already sets own"),
        ("path: overlay, kustomize: {components: [../../..]}", "leaves the repository"),
        (f"chart: a, repoURL: '{NOWHERE}', targetRevision: 1.0.0", "--allow-host 127.0.0.1"),
        ("chart: a, repoURL: '127.0.0.1:0/charts', targetRevision: 1.0.0", "--allow-host 127."),
    ],
)
def test_what_cannot_be_followed_says_where_and_spoils_no_other(deploy, text, words):
    deploy.write(
        {"app.yaml": application(text), "good.yaml": application("path: plain", name="ok")}
    )
    stacks = {each.id.name: each for each in deploy.expansion().stacks}
    [problem] = map(str, stacks["app"].problems)
    assert words in problem
    assert "shop/app.yaml:1" in problem
    assert stacks["ok"].head.render().objects


@pytest.mark.parametrize(
    ("policy", "true"),
    [
        ("", {"manual"}),
        ("automated: {}", set()),
        ("automated: {prune: true, enabled: false}", {"prune", "manual"}),
        ("automated: {prune: true}, syncOptions: [Prune=false, Replace=true]", set()),
        (
            "automated: {}, syncOptions: [ServerSideApply=true, Replace=true, Force=true]",
            {"server_side", "force"},
        ),
    ],
)
def test_the_sync_policy(deploy, policy, true):
    rules = deploy.stack("path: plain", more=f"syncPolicy: {{{policy}}}").rules
    assert {k for k in ("prune", "manual", "server_side", "force") if getattr(rules, k)} == true


@pytest.mark.parametrize(
    ("metadata", "options", "goes"),
    [
        ("", "", False),
        (f"finalizers: [{spec.FINALIZER}/background]", "", True),
        (f"finalizers: [{spec.FINALIZER}]", "Delete=false", False),
    ],
)
def test_a_deleted_applications_objects_go_only_with_the_finalizer(
    deploy, tmp_path, metadata, options, goes
):
    more = f"syncPolicy: {{syncOptions: [{options}]}}"
    deploy.write({"app.yaml": application("path: plain", metadata=metadata, more=more)})
    head = Deploy(tmp_path / "head").write({"a.yaml": config_map()})
    commits = (Checkout(Source(each.root, "shop")) for each in (head, deploy))
    found = expand(Commits(*commits, ["shop/app.yaml"]), Settings(STACK, tmp_path, urls=[URL]))
    [gone] = [each for each in found.stacks if each.deployer]
    assert (gone.head, gone.rules.prune) == (None, goes)


@pytest.mark.parametrize(
    ("destination", "flag", "planned"),
    [
        ("server: 'https://kubernetes.default.svc'", "", True),
        ("name: hub", "", True),
        ("name: prod", "", False),
        ("server: 'https://prod.example/'", "prod", True),
        ("name: in-cluster", "prod", False),
    ],
)
def test_only_this_clusters_applications_are_followed(deploy, destination, flag, planned):
    deploy.write({
        "app.yaml": application("path: plain", more=f"destination: {{{destination}}}"),
        "hub.yaml": secret("hub", "cluster", name="hub", server=spec.IN_CLUSTER_SERVER),
        "prod.yaml": secret("prod", "cluster", name="prod", server="https://prod.example"),
    })  # fmt: skip
    assert bool(deploy.expansion(destination=flag).elsewhere) != planned


@pytest.mark.parametrize(
    ("parameter", "changed", "same"),
    [
        ("x", "plain/a.yaml", True),
        ("x", "env/two.yaml", False),
        ("x", "chart/templates/new.yaml", False),
        ("x", "chart/.argocd-source.yaml", False),
        ("$ARGOCD_APP_REVISION", "plain/a.yaml", False),
    ],
)
def test_a_chart_is_rendered_only_for_a_change_that_reaches_it(
    deploy, monkeypatch, parameter, changed, same
):
    options = f"valueFiles: [$v/env/two.yaml], parameters: [{{name: a, value: {parameter}}}]"
    deploy.write({"app.yaml": application(f"path: chart, helm: {{{options}}}", "ref: v")})
    monkeypatch.setenv("PATH", "")  # so a render would fail
    assert bool(deploy.expansion([changed], commit="b" * 40).unchanged) == same


def test_a_set_may_make_the_application_that_installs_it(deploy):
    template = yaml.safe_load(application("path: '{{path}}'", name="{{path}}"))
    template["spec"]["sources"][0]["repoURL"] = "git@git.example/team/deploy"
    generator = {"git": {"repoURL": URL, "directories": [{"path": "shop"}, {"path": "plain"}]}}
    made = yaml.safe_load(application(name="root")) | {"kind": "ApplicationSet"}
    made["spec"] = {"generators": [generator], "template": template}
    stacks = deploy.write({"set.yaml": yaml.safe_dump(made)}).expansion().stacks
    assert {each.id.name: each.problems for each in stacks} == {"root": (), "shop": (), "plain": ()}


def test_an_app_of_apps_is_followed_through_a_chart(deploy):
    child = application("path: '{{ .Values.path }}'", name="child")
    deploy.chart({"child.yaml": child}, "../apps")
    deploy.write({"app.yaml": application("path: apps, helm: {values: 'path: plain'}")})
    [changed] = deploy.expansion(["plain/a.yaml"]).stacks
    assert changed.id.name == "child"


@pytest.mark.parametrize(
    ("rule", "paths"),
    [
        (
            "jsonPointers: [/spec/replicas, /metadata/labels/a~1b]",
            ["metadata.labels['a/b']", "spec.replicas"],
        ),
        (
            "jsonPointers: [/spec/template/spec/containers/0/image]",
            ["spec.template.spec.containers[name=web].image"],
        ),
        (
            "jqPathExpressions: "
            """['.spec.template.spec.containers[] | select(.name == "web") | .env']""",
            ["spec.template.spec.containers[name=web].env"],
        ),
        (
            """jqPathExpressions: ['.spec.template.spec.containers[]? | select(.name != "web")', """
            """'.a["b.c"]."d"']""",
            ["a['b.c'].d"],
        ),
        ("managedFieldsManagers: [scaler]", ["spec.replicas"]),
        ("jsonPointers: [/spec], name: other", []),
        ("jsonPointers: [/spec], group: ''", []),
    ],
)
def test_ignored_differences_as_field_paths(rule, paths):
    web = fieldpath.put(
        deployment("team"), fieldpath.parse("spec.template.spec.containers[0].name"), "web"
    )
    owners = [
        {"manager": "scaler", "fieldsV1": {"f:spec": {"f:replicas": {}}}},
        {"manager": "other", "fieldsV1": {"f:spec": {"f:paused": {}}}},
    ]
    fields = {"group": "*", "kind": "Deployment"} | yaml.safe_load(f"{{{rule}}}")
    rules = [spec.parsed(spec.IgnoredDifference, fields)]
    live = {"metadata": {"managedFields": owners}}
    assert shown(differences.paths_in(web, ObjectRef.of(web), rules, lambda: live)) == paths


def test_a_jq_program_is_unknown_where_it_decides_what_a_sync_writes(deploy):
    rule = "ignoreDifferences: [{kind: ConfigMap, jqPathExpressions: ['.data | keys']}]"
    [warning] = deploy.deployed("path: plain", more=rule).warnings
    assert "'.data | keys' is not run" in warning.message
    rule += ", syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}"
    assert "is not run" in str(deploy.stack("path: plain", more=rule).problems)
