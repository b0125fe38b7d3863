"""Admission webhooks, served on loopback, that change, refuse or quote what they are sent."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from asbuilt.kube.errors import ApiError
from asbuilt.sandbox import certificates
from tests.support import manifests as m
from tests.support.manifests import POD_SPEC, edited
from tests.support.objects import unique
from tests.support.planning import actions, fields, warnings

PROBE = m.config_map("probe")


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        answer = (
            {"allowed": False} if request.get("name") == "probe" else self.server.answer(request)
        )
        body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": True} | answer})
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def admit(stack, temporary, tmp_path, eventually):
    """`admit(answer)` sends every write in the test's namespace, but the record's, to `answer`."""
    issued = certificates.issue(tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(issued.certificate, issued.key)
    server = ThreadingHTTPServer(("127.0.0.1", 0), Webhook)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def is_called():
        try:
            stack.cluster.create(
                edited(PROBE, {"metadata.namespace": stack.namespace}), dry_run=True
            )
        except ApiError as error:
            return "denied the request" in str(error)

    def install(answer, *more):
        server.answer = answer
        rule = {"operations": ["CREATE", "UPDATE"], "apiGroups": ["*"], "apiVersions": ["*"]}
        hook = {
            "name": "admit.test.example",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
            "rules": [
                rule | {"resources": ["configmaps", "deployments", "jobs", "secrets", *more]}
            ],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": stack.namespace}},
            "objectSelector": {
                "matchExpressions": [{"key": "asbuilt.dev/internal", "operator": "DoesNotExist"}]
            },
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_port}",
                "caBundle": m.encoded(issued.authority.read_text()),
            },
        }
        api, kind = "admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"
        stack.put(temporary(m.manifest(api, kind, unique("admit"), webhooks=[hook])))
        eventually(is_called)
        return server

    yield install
    server.shutdown()
    server.server_close()


def adding(path, value):
    patch = [{"op": "add", "path": path, "value": value}]
    return {"patchType": "JSONPatch", "patch": m.encoded(json.dumps(patch))}


def test_an_injected_sidecar_is_no_drift_and_survives_a_takeover(stack, admit, kubectl_apply):
    def inject(request):
        if len(request["object"]["spec"]["template"]["spec"]["containers"]) > 1:
            return {}
        return adding("/spec/template/spec/containers/-", {"name": "mesh", "image": m.IMAGE})

    admit(inject)
    kubectl_apply(m.web())
    assert actions(stack.apply(m.web())) == {"Deployment/web": "adopt"}
    assert list(fields(stack.apply(m.web(args=["x"])))) == [f"{m.CONTAINER}.args"]
    assert len(stack.live(m.web(), f"{POD_SPEC}.containers")) == 2


def test_a_job_that_was_mutated_at_creation_is_not_run_again_for_it(stack, admit):
    spot = {"key": "spot", "operator": "Exists"}
    mutation = adding("/spec/template/spec/tolerations/-", spot)
    admit(lambda request: mutation if request["operation"] == "CREATE" else {})
    tolerant = edited(m.job(), {f"{POD_SPEC}.tolerations": [spot | {"key": "gpu"}]})
    stack.write(tolerant)
    assert stack.run(stack.planned()).ok
    assert spot in stack.live(tolerant, f"{POD_SPEC}.tolerations")
    assert stack.planned(full=True).plan.empty


def test_what_a_webhook_says_is_relayed_without_the_secrets_that_it_quotes(stack, admit):
    def quote(request):
        sides = (request["oldObject"], request["object"])
        values = [base64.b64decode(side["data"]["password"]).decode() for side in sides]
        words = f"weak: {values}, {sides[0]['data']}, {sides[1]['data']}"
        denial = {"allowed": False, "status": {"message": words}}
        return denial if "denied" in values[1] else {"warnings": [words]}

    stack.apply(m.secret(password="canary-first"))
    admit(quote)
    warning = warnings(stack.plan(m.secret(password="canary-second")))["server-warning"]
    [error] = stack.plan(m.secret(password="canary-denied")).errors
    for text in (warning, error.message):
        assert "weak" in text
        assert "canary" not in text
        assert m.encoded("canary") not in text


def test_a_webhook_that_is_down_is_an_error_of_its_objects_alone(stack, admit):
    server = admit(lambda _: {})
    stack.apply(m.job())
    server.shutdown()
    server.server_close()
    plan = stack.plan(m.job(args=["x"]), m.service())
    assert actions(plan) == {"Service/web": "create"}
    assert "failed calling webhook" in plan.errors[0].message


def test_a_webhook_that_refuses_the_pods_is_heard_before_they_go(stack, admit):
    def judge(request):
        pod = request["object"]
        wrong = pod["kind"] == "Pod" and pod["spec"]["containers"][0].get("args")
        bare = pod["kind"] == "Pod" and not pod["metadata"].get("ownerReferences")
        return {"allowed": False, "status": {"message": "no arguments"}} if wrong or bare else {}

    admit(judge, "pods")
    stack.apply(m.web())
    [error] = stack.plan(m.web(args=["x"])).errors
    assert "would refuse its pods" in error.message
    assert "no arguments" in error.message
