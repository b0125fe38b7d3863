"""What the chart renders, and which values it refuses."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.commands import run

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts" / "asbuilt"
IMAGE = "image.repository=registry.example/asbuilt"

pytestmark = pytest.mark.usefixtures("tools")


def template(*values, code=0):
    settings = [f"--set={value}" for value in values]
    return run("helm", "template", "asbuilt", CHART, "--kube-version=1.34.0", *settings, code=code)


def rendered(kind, *values):
    documents = yaml.load_all(template(IMAGE, *values).out, yaml.CSafeLoader)
    return [each for each in documents if each and each["kind"] == kind]


def test_it_passes_helms_lint():
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, "--set", IMAGE).out


def test_helm_3_renders_the_same_objects(request):
    values = (IMAGE, "prometheusRule.enabled=true", "dashboards.enabled=true")
    with_4 = list(yaml.load_all(template(*values).out, yaml.CSafeLoader))
    request.getfixturevalue("helm3")
    assert run("helm", "version", "--short").out.startswith("v3.")
    assert list(yaml.load_all(template(*values).out, yaml.CSafeLoader)) == with_4


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ((), "image.repository"),
        ((IMAGE, "replica=3"), "replica"),
        ((IMAGE, "replicas=many"), "replicas"),
        ((IMAGE, "ingress.enabled=true"), "ingress.host"),
        ((IMAGE, "serviceAccount.create=false"), "serviceAccount.name"),
    ],
)
def test_a_wrong_value_is_refused_by_name(values, named):
    assert named in template(*values, code=1).err


def test_the_schema_and_the_defaults_name_the_same_values():
    def compare(schema, values):
        assert schema["properties"].keys() - {"global"} == values.keys()
        for name, value in values.items():
            if "properties" in schema["properties"][name]:
                compare(schema["properties"][name], value)

    schema = json.loads((CHART / "values.schema.json").read_text())
    del schema["properties"]["enabled"]  # a parent chart's
    compare(schema, yaml.safe_load((CHART / "values.yaml").read_text()))


def test_an_allowed_login_plugin_is_one_argument():
    [deployment] = rendered("Deployment", "allowExec[0]=shop=aws eks get-token")
    [container] = deployment["spec"]["template"]["spec"]["containers"]
    assert "--allow-exec=shop=aws eks get-token" in container["args"]


def test_the_service_monitor_keeps_the_instances_labels():
    [monitor] = rendered("ServiceMonitor", "serviceMonitor.enabled=true")
    [service] = rendered("Service")
    [endpoint] = monitor["spec"]["endpoints"]
    assert endpoint["honorLabels"] is True
    assert endpoint["port"] == service["spec"]["ports"][0]["name"]
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )


def test_rules_and_dashboards_arrive_unchanged():
    [rule] = rendered("PrometheusRule", "prometheusRule.enabled=true")
    sources = sorted(ROOT.glob("config/prometheus/*.yaml"))
    groups = [group for path in sources for group in yaml.safe_load(path.read_text())["groups"]]
    assert rule["spec"]["groups"] == groups != []

    maps = rendered("ConfigMap", "dashboards.enabled=true")
    files = {f"asbuilt-{p.name}": p.read_text() for p in ROOT.glob("config/grafana/*.json")}
    assert {name: text for each in maps for name, text in each["data"].items()} == files != {}


def test_the_ingress_exposes_only_the_webhook():
    [ingress] = rendered("Ingress", "ingress.enabled=true", "ingress.host=hooks.example")
    [rule] = ingress["spec"]["rules"]
    assert [(p["path"], p["pathType"]) for p in rule["http"]["paths"]] == [("/webhook", "Exact")]
