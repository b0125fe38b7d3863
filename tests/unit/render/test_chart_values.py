"""`-f`, `--set` and `--release-name` for a chart with no blueprint, beside Helm itself."""

import json

import pytest
import yaml

from tests.support.commands import run
from tests.support.repositories import LocalRepository, config_map, deployment

pytestmark = pytest.mark.usefixtures("tools")

TEMPLATE = """apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}"}
data: {all: {{ toJson .Values | quote }}, count: "{{ .Values.count }}"}
"""
FILES = {
    "chart/Chart.yaml": "{apiVersion: v2, name: shop, version: 1.0.0}",
    "chart/values.yaml": "{count: 1, image: {name: web, tag: v1}, hosts: [a, b]}",
    "chart/templates/a.yaml": TEMPLATE,
    "prod.yaml": "{count: 2, image: {tag: v2}, hosts: [c, d]}",
    "eu.yaml": "{count: 3}",
}
URL = "https://git.example/ops/deploy.git"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    repository = LocalRepository(tmp_path / "deploy")
    repository.push(FILES)
    monkeypatch.chdir(repository.folder)
    return repository


def helm(*flags):
    return yaml.safe_load(run("helm", "template", "web", "chart", *flags, code=0).out)["data"]


@pytest.mark.parametrize(
    "flags",
    [
        "-f prod.yaml -f eu.yaml",
        "-f eu.yaml,prod.yaml",
        "--set count=1000000,image.name=null -f prod.yaml --set hosts[1]=x",
        "--set-string count=7 --set count=8 --set hosts={x,y}",
    ],
)
def test_the_chart_sees_what_helm_would_give_it(asbuilt, checkout, flags):
    ours = yaml.safe_load(asbuilt("render", "chart", "--release-name=web", *flags.split()).out)
    assert (ours["metadata"]["name"], ours["data"]) == ("web", helm(*flags.split()))


@pytest.mark.parametrize(
    "flags",
    [
        r"--set a.b=1,c={x,true},d=x\,y,e\.f=007,g= --set-string h=1",
        "--set image.tag=null,l[1].a=b",
    ],
)
def test_track_stores_the_values_that_set_means(asbuilt, checkout, flags):
    exported = asbuilt("track", URL, "--export", "--release-name=web", *flags.split(), code=0).out
    stored = list(yaml.safe_load_all(exported))[-1]["spec"]["helm"]
    (checkout.folder / "stored.json").write_text(json.dumps(stored["values"]))
    assert (stored["releaseName"], helm("-f", "stored.json")) == ("web", helm(*flags.split()))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("render chart -f prd.yaml", "the values file prd.yaml"),
        ("render chart --set CANARY", "has no value"),
        ("render chart --release-name Web", "--release-name takes"),
        ("render chart -i prod.yaml", "a chart takes -f and --set"),
        ("render prod.yaml --set a=b", "prod.yaml is not read as a chart"),
        (f"track {URL} --export --set a", "--set takes KEY=VALUE"),
        (f"track {URL} --export -f prod.yaml --set hosts[0]=a", "give the list as"),
    ],
)
def test_a_mistake_is_named(asbuilt, checkout, arguments, words):
    assert words in asbuilt(*arguments.split(), code=2).err


@pytest.mark.parametrize("expand", [(), ("--expand",)])
def test_a_file_that_git_has_is_read_at_the_base_too(asbuilt, checkout, expand):
    template = deployment(image="web:{{ .Values.image.tag }}")
    checkout.push({"chart/templates/a.yaml": template})
    (checkout.folder / "prod.yaml").write_text("{image: {tag: v3}}")
    (checkout.folder / "untracked.yaml").write_text("{count: 9}")
    flags = ("--offline", "--base=HEAD", "-f", "prod.yaml", "-f", "untracked.yaml", *expand)
    assert "image: web:v2" in asbuilt("diff", "chart", *flags, code=1).out


def test_the_same_holds_for_a_file_of_inputs(asbuilt, checkout):
    setting = {"target": {"kind": "ConfigMap", "name": "settings"}, "fieldPath": "data.a"}
    part = {"manifests": {"paths": ["a.json"]}, "set": [setting | {"value": "${{ inputs.a }}"}]}
    head = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Blueprint"}
    blueprint = head | {"inputs": {"a": {"type": "string"}}, "components": {"main": part}}
    files = {"shop/blueprint.yaml": json.dumps(blueprint), "shop/a.json": config_map(a="")}
    checkout.push(files | {"inputs.yaml": "a: old"})
    (checkout.folder / "inputs.yaml").write_text("a: new")
    shown = asbuilt("diff", "shop", "--offline", "--base=HEAD", "-i", "inputs.yaml", code=1).out
    assert "a: old" in shown
