"""Pull requests whose plans need more than the manifests: secrets, randomness and a registry."""

import base64

from asbuilt.core.objects import SECRET, ObjectRef
from tests.support.controller import Stack
from tests.support.objects import ready_pods
from tests.support.pulls import comment, status
from tests.support.repositories import config_map, data, deployment

CANARY = "CANARY-key-5150"
BLUEPRINT = """\
apiVersion: asbuilt.dev/v1alpha1
kind: Blueprint
inputs:
  apiKey: {type: string, sensitive: true}
components:
  app:
    helm: {chart: chart, values: {apiKey: "${{ inputs.apiKey }}", mode: calm, note: one}}
"""
LOGIN = """\
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData:
  password: {{ randAlphaNum 12 | quote }}
  key: {{ .Values.apiKey | quote }}
  mode: {{ .Values.mode | quote }}
"""
WEB = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {note: {{ .Values.note }} }}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum: {{ include (print $.Template.BasePath "/login.yaml") . | sha256sum | quote }}
    spec:
      containers: [{name: main, image: "web:1", envFrom: [{secretRef: {name: login}}]}]
"""
LEAK = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: leak}
data: {key: {{ .Values.apiKey | b64enc | quote }} }
"""
REFUSED = """\
apiVersion: v1
kind: ConfigMap
metadata:
  name: refused
  labels: {key: {{ printf "%s!" (.Values.apiKey | lower | trunc 12) | quote }} }
"""


def test_a_chart_with_secrets_is_reviewed_as_it_is_applied(
    controller, new_stack, repository, cluster, namespace, eventually
):
    def login():
        return cluster.get(ObjectRef(*SECRET, namespace, "login"))["data"]

    metadata = {"name": "inputs", "namespace": namespace}
    cluster.create(
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": metadata,
            "stringData": {"apiKey": CANARY},
        }
    )
    first = repository.push({
        "shop/blueprint.yaml": BLUEPRINT,
        "shop/chart/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
        "shop/chart/templates/login.yaml": LOGIN,
        "shop/chart/templates/web.yaml": WEB,
    })  # fmt: skip
    stack = new_stack(repository, inputsFrom=[{"secretRef": {"name": "inputs"}}])
    stack.wait("Applied", first)
    pods, before = ready_pods(cluster, namespace, 1), login()

    noted = BLUEPRINT.replace("note: one", "note: two")
    harmless = repository.propose({"shop/blueprint.yaml": noted}, "note")
    assert "restart" not in status(harmless).replace("no instance restarts", "")
    assert "known after apply" not in comment(harmless)
    stack.wait("Applied", harmless.merge())
    assert ready_pods(cluster, namespace, 1).keys() == pods.keys()

    rolling = repository.propose({"shop/blueprint.yaml": noted.replace("calm", "busy")}, "mode")
    assert status(rolling).startswith("1 instance restarts")
    stack.wait("Applied", rolling.merge())
    assert ready_pods(cluster, namespace, 1).keys() != pods.keys()
    assert login() == before | {"mode": base64.b64encode(b"busy").decode()}

    curious = repository.propose({"shop/chart/templates/leak.yaml": LEAK}, "leak")
    assert "1 to create" in status(curious)
    assert "key: (known after apply)" in comment(curious)
    for pull in (harmless, rolling, curious):
        assert CANARY not in comment(pull)
        assert before["key"] not in comment(pull)

    # Only the real value is refused, and the server quotes it as the chart has altered it.
    refused = repository.propose({"shop/chart/templates/refused.yaml": REFUSED}, "refused")
    eventually(lambda: refused.comments())
    refused.merge()
    stack.wait("PlanFailed", saying="metadata.labels")
    said = [comment(refused, "**Failed**"), stack.status, stack.events(), controller.process.log()]
    assert "canary" not in str(said).lower()


def test_a_missing_image_is_warned_of(start_controller, new_stack, repository, gitea):
    host = gitea.url.removeprefix("http://")
    start_controller(f"--allow-host={host}")
    first = repository.push({"shop/web.json": deployment()})
    new_stack(repository, verifyImages=True).wait("Applied", first)

    pull = repository.propose({"shop/web.json": deployment(image=f"{host}/dev/none:1")})

    assert status(pull).startswith("1 instance restarts")
    assert "image-missing" in comment(pull)


def test_a_tracked_chart_takes_values_from_a_file_outside_its_folder(
    asbuilt, controller, repository, bot, cluster, namespace
):
    template = config_map("{{ .Release.Name }}", a="{{ .Values.a }}", b="{{ .Values.b }}")
    chart = "{apiVersion: v2, name: shop, version: 1.0.0}"
    repository.push(
        {"shop/Chart.yaml": chart, "shop/templates/a.yaml": template, "prod.yaml": "{a: 1, b: 1}"}
    )
    stack = Stack(cluster, namespace, "shop")
    where = (repository.url, "--path=shop", *stack.options)
    forge = ("--forge=gitea", "--token-file=-", "--interval=500ms")
    asbuilt("track", *where, *forge, "-f/prod.yaml", "--release-name=web", input=bot.token, code=0)
    stack.wait("Applied")
    asbuilt("track", *where, "--set=b=2", code=0)
    stack.wait("Applied")
    assert data(cluster, namespace, "web") == {"a": "1", "b": "2"}

    pull = repository.propose({"prod.yaml": "{a: changed, b: 3}"})
    comment(pull, "a: changed")
    stack.wait("Applied", pull.merge())
    assert data(cluster, namespace, "web") == {"a": "changed", "b": "2"}
