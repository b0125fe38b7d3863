"""What a tenant's kubeconfig may say."""

import json
from pathlib import Path

import pytest
import yaml

from asbuilt.core.errors import InputError
from asbuilt.core.objects import SECRET, ObjectRef
from asbuilt.server.runtime.settings import Settings
from asbuilt.server.targets.kubeconfigs import checked, connect
from tests.support.kubeconfigs import kubeconfig

REF = ObjectRef(*SECRET, "shop", "edge")
LOGIN = ("login", "--cluster", "edge")
SETTINGS = Settings(
    "test",
    "asbuilt",
    Path(),
    allowed_hosts=("127.0.0.1:6443", "edge.example:443"),
    allowed_execs=(("shop", LOGIN), ("other", ("login", "--cluster", "theirs"))),
)
TOKEN = {"token": "CANARY"}


def plugin(command, *args, **rest):
    version = "client.authentication.k8s.io/v1"
    return {"exec": {"apiVersion": version, "command": command, "args": list(args), **rest}}


def content(document):
    return document if isinstance(document, bytes) else json.dumps(document).encode()


TWO_USERS = [{"name": "it", "user": each} for each in (TOKEN, {"tokenFile": "CANARY"})]


@pytest.mark.parametrize(
    ("document", "named"),
    [
        (kubeconfig({"tokenFile": "CANARY"}), "`tokenFile` names a file"),
        (kubeconfig({"client-certificate": "CANARY"}), "`client-certificate` names a file"),
        (kubeconfig(TOKEN | {"client-key": "CANARY"}), "`client-key` names a file"),
        (kubeconfig(TOKEN, certificate_authority="CANARY"), "`certificate-authority` names"),
        (kubeconfig(TOKEN, proxy_url="http://a:CANARY@127.0.0.1"), "`proxy-url`"),
        (kubeconfig({"auth-provider": {"config": {"id-token": "CANARY"}}}), "`auth-provider`"),
        (kubeconfig({"auth-provider": {}} | TOKEN), "`auth-provider`"),
        (kubeconfig({}), "no credential"),
        (kubeconfig({"tokenFile": "a"}, proxy_url="b"), "remove it. Also, `tokenFile`"),
        # Hosts.
        (kubeconfig(TOKEN, server="https://else.example"), "--allow-host else.example`"),
        (kubeconfig(TOKEN, server="https://127.0.0.1:1"), "--allow-host 127.0.0.1:1`"),
        (kubeconfig(TOKEN, server="http://127.0.0.1:6443"), "must look like https://"),
        (kubeconfig(TOKEN, server="127.0.0.1:6443"), "must look like"),
        (kubeconfig(TOKEN, server="https://a:CANARY@127.0.0.1:6443"), "must look like"),
        (kubeconfig(TOKEN, server="https://edge.example\\@else.example"), "must look like"),
        (kubeconfig(TOKEN, server="https://edge.example/?CANARY"), "must look like"),
        (kubeconfig(TOKEN, server="https://edge.example:99999"), "must look like"),
        (kubeconfig(TOKEN, server=["CANARY"]), "must look like"),
        # Plugins.
        (kubeconfig(plugin("CANARY")), "--allow-exec 'shop=COMMAND"),
        (kubeconfig(plugin("login")), "--allow-exec"),
        (kubeconfig(plugin(*LOGIN, "CANARY")), "--allow-exec"),
        (kubeconfig(plugin("login", "--cluster edge")), "--allow-exec"),
        (kubeconfig(plugin("login", "--cluster", "theirs")), "--allow-exec"),
        (kubeconfig(plugin("CANARY") | TOKEN), "--allow-exec"),
        (kubeconfig({"exec": "CANARY"}), "--allow-exec"),
        (kubeconfig(plugin(*LOGIN, env=[{"name": "A", "value": "CANARY"}])), "no `env`"),
        (kubeconfig(plugin(*LOGIN), insecure_skip_tls_verify=True), "insecure-skip-tls-verify"),
        # What is no kubeconfig, or is unclear about whom it means.
        (b"token: CANARY\n  b: [CANARY", "not one YAML document (line 2)"),
        (b"a: CANARY\n---\nb: 1", "not one YAML document"),
        (b"CANARY", "`current-context` must name exactly one context"),
        (kubeconfig(TOKEN) | {"current-context": "CANARY"}, "exactly one context"),
        (kubeconfig(TOKEN) | {"users": TWO_USERS}, "exactly one user"),
        (kubeconfig(TOKEN) | {"clusters": "CANARY"}, "exactly one cluster"),
        (kubeconfig({"token": ["CANARY"]}), "must be text"),
        (kubeconfig({"token": "CANARY\nCANARY"}), "one line"),
        (kubeconfig({"client-certificate-data": "CANARY!"}), "not base64"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_refusal_names_the_secret_and_the_cause_and_no_credential(document, named):
    with pytest.raises(InputError) as refusal:
        connect(content(document), REF, SETTINGS)
    said = str(refusal.value)
    assert named in said
    assert str(REF) in said
    assert "CANARY" not in said


@pytest.mark.parametrize(
    ("document", "address"),
    [
        (kubeconfig(TOKEN), "127.0.0.1:6443"),
        (kubeconfig(TOKEN) | {"current-context": ""}, "127.0.0.1:6443"),
        (kubeconfig(TOKEN, server="https://edge.example/k8s/c-1/"), "edge.example/k8s/c-1"),
        (kubeconfig(plugin(*LOGIN, env=None)), "127.0.0.1:6443"),
        (
            yaml.safe_dump(kubeconfig(TOKEN)).replace("\n", "\r\n").encode("utf-16"),
            "127.0.0.1:6443",
        ),
    ],
    ids=range(5),
)
def test_a_safe_one_is_loaded(document, address):
    assert connect(content(document), REF, SETTINGS).address == address


@pytest.mark.parametrize("value", ["login", "shop=", "=login", "*=login", "shop='a", "shop=./a"])
def test_allow_exec_takes_a_namespace_and_a_command_line(asbuilt, value):
    assert "--allow-exec takes" in asbuilt("run", "--allow-exec", value, code=2).err


def test_only_known_fields_of_the_chosen_context_reach_the_loader():
    document = kubeconfig(
        plugin(*LOGIN, installHint="CANARY", interactiveMode="Always") | {"future": "CANARY"},
        extensions=[{"name": "client.authentication.k8s.io/exec", "extension": "CANARY"}],
    )
    document["users"].append({"name": "unused", "user": {"tokenFile": "CANARY"}})
    found = checked(content(document), REF, SETTINGS)
    assert found["users"][0]["user"] == plugin(*LOGIN, interactiveMode="Never")
    assert "CANARY" not in str(found)
