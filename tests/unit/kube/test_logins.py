"""How logins are renewed, and that no failure prints one."""

import base64
import json
import time
from datetime import UTC, datetime
from urllib.parse import parse_qsl

import pytest
import yaml

from asbuilt.core.errors import AsbuiltError
from asbuilt.kube.cluster import Cluster
from tests.support.api_servers import Answer

V1 = "client.authentication.k8s.io/v1"


@pytest.fixture
def later(monkeypatch):
    """`later(seconds)` moves both clocks on."""

    def move(seconds):
        for name in ("time", "monotonic"):
            clock = getattr(time, name)
            monkeypatch.setattr(time, name, lambda clock=clock: clock() + seconds)

    return move


class Plugin:
    def __init__(self, desk):
        self.desk = desk
        script = '#!/bin/sh\necho $KUBERNETES_EXEC_INFO >> "$1/runs"\ncat "$1/answer"\nexit $CODE'
        desk.write("bin/login", script).chmod(0o755)
        desk.write("runs", "")

    def user(self, code=0, **changes):
        spec = {"apiVersion": V1, "command": "bin/login", "args": [str(self.desk.folder)]}
        spec |= {"interactiveMode": "Never", "env": [{"name": "CODE", "value": str(code)}]}
        return {"exec": spec | changes}

    def gives(self, seconds=None, certificate=None, version=V1, **status):
        if seconds:
            end = datetime.fromtimestamp(time.time() + seconds, UTC)
            status["expirationTimestamp"] = end.strftime("%Y-%m-%dT%H:%M:%SZ")
        if certificate:
            for field, suffix in (("clientCertificateData", "crt"), ("clientKeyData", "key")):
                status[field] = (self.desk.folder / f"keys/{certificate}.{suffix}").read_text()
        self.desk.write(
            "answer", {"apiVersion": version, "kind": "ExecCredential", "status": status}
        )

    @property
    def runs(self):
        return [json.loads(line) for line in (self.desk.folder / "runs").read_text().splitlines()]


@pytest.fixture
def plugin(desk):
    return Plugin(desk)


def test_a_plugin_is_told_what_kubectl_tells_it(desk, plugin):
    plugin.gives(token="from-plugin")
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "a"}}
    user = plugin.user(provideClusterInfo=True, command="../bin/login")
    desk.write(".kube/config", desk.config(user=user, cluster={"extensions": [extension]}))
    assert desk.agreed() == ("staging", "from-plugin", "default")
    assert plugin.runs[-1] == plugin.runs[0]


@pytest.mark.parametrize(
    ("changes", "answer", "complaint"),
    [
        ({"code": 3}, {"token": "CANARY"}, "failed with exit status 3"),
        ({"command": "no-such-login", "installHint": "brew it"}, {}, "brew it"),
        ({"interactiveMode": "Always"}, {"token": "CANARY"}, "needs a terminal"),
        ({"interactiveMode": None}, {"token": "CANARY"}, "interactiveMode"),
        ({"apiVersion": f"{V1}alpha1"}, {"token": "CANARY"}, "apiVersion"),
        ({}, {"token": "CANARY", "version": f"{V1}beta1"}, "did not answer in"),
        ({}, {}, "neither a token"),
        ({}, {"token": "CANARY\nCANARY"}, "one line"),
        ({}, {"clientKeyData": "CANARY"}, "neither a token"),
        ({}, {"clientKeyData": "CANARY", "clientCertificateData": "CANARY"}, "not PEM"),
        ({}, {"token": "t", "expirationTimestamp": "CANARY"}, "no time"),
    ],
)
def test_a_failing_plugin_is_an_error_and_not_anonymous(desk, plugin, changes, answer, complaint):
    plugin.gives(**answer)
    desk.write("config", desk.config(user=plugin.user(**changes)))
    assert desk.agreed("config") is None
    assert complaint in desk.error
    assert "CANARY" not in desk.error


def test_a_stored_token_comes_before_a_plugin(desk, plugin):
    desk.write("config", desk.config(user=plugin.user() | {"token": "stored"}))
    assert desk.agreed("config") == ("staging", "stored", "default")
    assert not plugin.runs


def test_a_plugin_runs_again_after_a_401(desk, plugin):
    plugin.gives(token="revoked")
    cluster = desk.connect(user=plugin.user())
    cluster.request("GET", "/x")
    plugin.gives(token="fresh")
    desk.server.answer = lambda call: Answer(401 if call.user == "revoked" else 200)
    cluster.request("POST", "/x", body={})
    assert desk.server.users == ["revoked", "revoked", "fresh"]

    desk.server.answer = lambda call: Answer(401)
    with pytest.raises(AsbuiltError, match="refused the credentials"):
        cluster.request("GET", "/x")
    assert len(plugin.runs) == 3


@pytest.mark.parametrize("kind", ["token", "certificate"])
def test_a_plugin_runs_again_on_expiry_and_no_sooner(desk, plugin, later, kind):
    plugin.gives(120, **{kind: "ada"})
    cluster = desk.connect(user=plugin.user())
    cluster.request("GET", "/x")
    plugin.gives(3600, **{kind: "lin"})
    for seconds in (60, 70, 10):
        later(seconds)
        cluster.request("GET", "/x")
    assert desk.server.users == ["ada", "ada", "lin", "lin"]
    assert len(plugin.runs) == 2


def test_a_rotated_token_file_is_read_again(desk, later):
    file = desk.write("token", "first\n")
    cluster = desk.connect(user={"tokenFile": "token"})
    for step in (lambda: None, file.unlink, lambda: file.write_text("second\n")):
        step()
        later(60)
        cluster.request("GET", "/x")
    assert desk.server.users == ["first", "first", "second"]


def test_a_rotated_certificate_is_used_once_its_key_is_there(desk, later):
    cluster = desk.connect(
        user={"client-certificate": "keys/ada.crt", "client-key": "keys/ada.key"}
    )
    cluster.request("GET", "/x")
    for suffix in ("crt", "key"):
        (desk.folder / f"keys/lin.{suffix}").replace(desk.folder / f"keys/ada.{suffix}")
        later(60)
        cluster.request("GET", "/x")
    assert desk.server.users == ["ada", "ada", "lin"]


def id_token(name, seconds):
    claims = json.dumps({"exp": int(time.time() + seconds)}).encode()
    return f"{name}.{base64.urlsafe_b64encode(claims).decode().rstrip('=')}.CANARY"


@pytest.fixture
def provider(desk):
    """An OIDC provider whose refresh tokens work once, and `config` with an expired login."""
    server = desk.servers["prod"]
    server.issued = 0

    def answer(call):
        if call.method == "GET":
            return Answer(body={"token_endpoint": f"{server.url}/token"})
        given = dict(parse_qsl(call.body))["refresh_token"]
        if given != f"CANARY-{server.issued}" or call.user != "cli:CANARY":
            return Answer(400, {"error": "invalid_grant", "error_description": given})
        server.issued += 1
        tokens = {"id_token": id_token(server.issued, 300), "access_token": "CANARY"}
        return Answer(body=tokens | {"refresh_token": f"CANARY-{server.issued}"})

    server.answer = answer
    settings = {
        "idp-issuer-url": server.url,
        "idp-certificate-authority": "keys/ca.crt",
        "client-id": "cli",
        "client-secret": "CANARY",
        "id-token": id_token(0, -5),
        "refresh-token": "CANARY-0",
    }
    user = {"auth-provider": {"name": "oidc", "config": settings}}
    desk.write("config", desk.config(user=user)).chmod(0o600)
    return server


def test_renewed_oidc_tokens_are_saved_for_kubectl(desk, provider):
    (link := desk.folder / "link").symlink_to("config")
    expected = json.loads(link.read_text())
    Cluster.connect("link").request("GET", "/x")
    [token] = desk.server.users
    renewed = {"id-token": token, "refresh-token": "CANARY-1"}
    expected["users"][0]["user"]["auth-provider"]["config"] |= renewed
    assert yaml.safe_load(link.read_text()) == expected
    assert link.is_symlink()
    assert link.stat().st_mode & 0o777 == 0o600
    assert desk.agreed("link") == ("staging", token, "default")
    assert provider.issued == 1


def test_an_oidc_login_goes_on_after_kubectl_has_renewed_it(desk, provider, later):
    running = Cluster.connect("config")
    assert desk.agreed("config")[1].startswith("1.")
    later(400)
    running.request("GET", "/x")
    assert desk.server.users[0].startswith("2.")


@pytest.mark.parametrize("failure", ["invalid_grant", "idp-issuer-url", "cannot be reached"])
def test_a_failed_oidc_renewal_prints_no_token(desk, provider, asbuilt, failure):
    provider.issued = 5
    if failure == "idp-issuer-url":
        provider.answer = lambda call: Answer(500, "CANARY")
    if failure == "cannot be reached":
        desk.write("keys/other.crt", (desk.folder / "keys/ada.crt").read_text())
        text = (desk.folder / "config").read_text()
        desk.write("config", text.replace('"keys/ca.crt"', '"keys/other.crt"'))
    error = asbuilt("status", "--kubeconfig", "config", code=2).text
    assert "CANARY" not in error
    assert failure in error
    assert not desk.server.calls


def test_helm_is_handed_the_same_login(desk, plugin):
    plugin.gives(certificate="lin")
    cluster = desk.connect(user=plugin.user()).as_service_account("shop", "deployer")
    desk.write("handed", cluster.kubeconfig())
    impersonated = "impersonate-user=system:serviceaccount:shop:deployer"
    assert desk.agreed("handed") == ("staging", "lin", "default", impersonated)
