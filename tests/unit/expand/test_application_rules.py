"""By which rules an Application is followed, synced and deleted."""

import pytest
import yaml

from asbuilt.core import fieldpath
from asbuilt.core.objects import ObjectRef
from asbuilt.expand.argocd import differences, spec
from asbuilt.expand.expansion import expand
from asbuilt.expand.settings import Checkout, Commits, Settings
from asbuilt.render.source import Source
from tests.support.applications import URL, Deploy, application, sample, secret
from tests.support.blueprints import STACK, config_map, shown
from tests.support.objects import deployment

pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def deploy(tmp_path):
    return sample(tmp_path)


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
