"""Which cluster, which user, which namespace. Each case is put to the real kubectl too."""

import base64

import pytest
import yaml

from tests.support.api_servers import Proxy

STAGING, PROD = ("staging", "staging-token", "default"), ("prod", "prod-token", "default")
ADA = {"client-certificate": "keys/ada.crt", "client-key": "keys/ada.key"}


@pytest.fixture
def files(desk):
    staging, prod = desk.config(), desk.config("prod")
    impostor = {"name": "staging", "cluster": prod["clusters"][0]["cluster"]}
    contents = {
        "staging": staging,
        "prod": prod,
        ".kube/config": prod,
        "empty": "",
        "comment": "# nothing yet\n",
        "broken": "users: [",
        "folder/file": "",
        "no-current": staging | {"current-context": ""},
        "picks-prod": {"current-context": "prod"},
        "nulls": {"clusters": None, "users": None, "contexts": None},
        "same-cluster": {"clusters": [impostor]},
        "same-user": {"users": [{"name": "staging", "user": {"token": "other", "as": "root"}}]},
        "same-context": desk.config(context={"namespace": "shop"}),
        "twice": staging | {"users": staging["users"] * 2},
        "other-kind": staging | {"kind": "Secret"},
        "no-kind": {key: staging[key] for key in staging.keys() - {"apiVersion", "kind"}},
        "unknown-field": staging | {"colour": "blue"},
        "miscased": {"Current-Context": "prod"},
        "two-documents": yaml.safe_dump_all([staging, prod]),
        "windows": yaml.safe_dump(staging).replace("\n", "\r\n").encode("utf-16"),
    }
    for name, content in contents.items():
        desk.write(name, content)


@pytest.mark.parametrize(
    ("listed", "expected"),
    {
        "staging:prod": STAGING,
        "prod:staging": PROD,
        "": PROD,
        "missing": None,
        "missing::empty:comment:nulls:staging:staging": STAGING,
        "staging:broken": None,
        "staging:folder": None,
        "~/staging:prod": PROD,
        "no-current": None,
        "no-current:prod": PROD,
        "picks-prod:staging:prod": PROD,
        "picks-prod:staging": None,
        "staging:same-cluster:same-user:same-context": STAGING,
        "same-cluster:staging": ("prod", "staging-token", "default"),
        "same-user:staging": ("staging", "other", "default", "impersonate-user=root"),
        "same-context:staging": ("staging", "staging-token", "shop"),
        "twice": None,
        "other-kind": None,
        "no-kind": STAGING,
        "unknown-field": STAGING,
        "miscased:staging:prod": STAGING,
        "two-documents": STAGING,
        "windows": STAGING,
    }.items(),
)
def test_the_files_of_the_variable_are_merged(desk, files, monkeypatch, listed, expected):
    monkeypatch.setenv("KUBECONFIG", listed)
    assert desk.agreed() == expected


@pytest.mark.parametrize(
    ("kubeconfig", "context", "expected"),
    [
        ("staging", None, STAGING),
        ("staging", "prod", None),
        ("missing", None, None),
        ("staging:prod", None, None),
        ("no-current", "staging", STAGING),
        (None, "staging", STAGING),
        (None, "nowhere", None),
    ],
)
def test_flags_come_first(desk, files, monkeypatch, kubeconfig, context, expected):
    monkeypatch.setenv("KUBECONFIG", "prod:staging")
    assert desk.agreed(kubeconfig, context) == expected


def test_a_relative_path_starts_at_the_file_of_its_entry(desk, monkeypatch):
    whole = desk.config(cluster={"certificate-authority": "../../keys/ca.crt"})
    desk.write("a/b/config", whole | {"users": []})
    desk.write("c/config", {"users": [{"name": "staging", "user": {"tokenFile": "token"}}]})
    desk.write("c/token", "beside-the-user\n")
    desk.write("a/b/token", "beside-the-context")
    monkeypatch.setenv("KUBECONFIG", "a/b/config:c/config")
    assert desk.agreed() == ("staging", "beside-the-user", "default")


@pytest.mark.parametrize(
    ("user", "expected"),
    [
        ({"tokenFile": "token"}, "filed"),
        ({"tokenFile": "token", "token": "inline"}, "filed"),
        ({"tokenFile": "missing", "token": "inline"}, "inline"),
        ({"tokenFile": "missing"}, None),
        ({"tokenFile": "empty"}, None),
        ({"token": "CANARY\nCANARY"}, None),
        ({"token": 12345}, None),
        ({"username": "ada", "password": "pw"}, "ada:pw"),
        ({"username": "ada", "password": "CANARY", "token": "CANARY"}, None),
        (ADA, "ada"),
        (ADA | {"token": "inline"}, "inline"),
        (ADA | {"client-key": "keys/lin.key"}, None),
        (ADA | {"client-key": None}, None),
        (ADA | {"client-key": "CANARY"}, None),
        (ADA | {"client-key-data": "Q0FOQVJZ"}, None),
        (ADA | {"client-key": None, "client-key-data": "CANARY!"}, None),
        ({"auth-provider": {"name": "gcp", "config": {"access-token": "CANARY"}}}, None),
        ({"token": "t", "as-groups": ["admins"]}, None),
    ],
)
def test_the_user(desk, user, expected):
    desk.write("token", " filed\r\n")
    desk.write("empty", "\n")
    desk.write("config", desk.config(user=user))
    assert desk.agreed("config") == (expected and ("staging", expected, "default"))
    assert "CANARY" not in desk.error


def test_keys_may_be_inline(desk):
    def data(name):
        return base64.encodebytes((desk.folder / "keys" / name).read_bytes()).decode()

    cluster = {"certificate-authority": None, "certificate-authority-data": data("ca.crt")}
    user = {"client-certificate-data": data("lin.crt"), "client-key-data": data("lin.key")}
    desk.write("config", desk.config(cluster=cluster, user=user))
    assert desk.agreed("config") == ("staging", "lin", "default")


def test_impersonation(desk):
    user = {"token": "t", "as": "żaneta", "as-uid": "7", "as-groups": ["a", "b"]}
    user["as-user-extra"] = {"example.com/a b%": ["x", "y"]}
    desk.write("config", desk.config(user=user))
    assert len(desk.agreed("config")) == 3 + 6


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        ({"server": "{staging}/"}, STAGING),
        ({"server": "{staging}/k8s/c-1/"}, ("staging/k8s/c-1", "staging-token", "default")),
        ({"server": "{plain}"}, ("plain", "", "default")),
        ({"server": "{bare}"}, ("plain", "", "default")),
        ({"server": "https://127.0.0.1:port"}, None),
        ({"certificate-authority": None}, None),
        ({"certificate-authority": "keys/ada.crt"}, None),
        ({"certificate-authority": "keys/ada.key"}, None),
        ({"certificate-authority": "keys/server.crt"}, STAGING),
        ({"certificate-authority": "missing"}, None),
        ({"certificate-authority-data": "Q0E="}, None),
        ({"certificate-authority": None, "insecure-skip-tls-verify": True}, STAGING),
        ({"certificate-authority": None, "insecure-skip-tls-verify": "false"}, None),
        ({"insecure-skip-tls-verify": True}, None),
        ({"tls-server-name": "localhost"}, STAGING),
        ({"tls-server-name": "elsewhere"}, None),
        ({"proxy-url": "ftp://ada:CANARY@127.0.0.1"}, None),
    ],
)
def test_the_cluster(desk, cluster, expected):
    urls = {name: server.url for name, server in desk.servers.items()}
    if "server" in cluster:
        cluster = {"server": cluster["server"].format(**urls, bare=urls["plain"][7:])}
    desk.write("config", desk.config(cluster=cluster))
    assert desk.agreed("config") == expected
    assert "CANARY" not in desk.error


@pytest.mark.parametrize("context", [{"user": "nobody"}, {"cluster": "nowhere"}, {"namespace": 12}])
def test_a_context_that_cannot_be_followed(desk, context):
    desk.write("config", desk.config(context=context))
    assert desk.agreed("config") is None
    assert "cannot use the kubeconfig" in desk.error


@pytest.mark.parametrize(
    ("setting", "address", "login"),
    [
        ("proxy-url", "http://{}", ""),
        ("proxy-url", "http://ada:p%40ss@{}", "ada:p@ss"),
        ("proxy-url", "socks5://{}", ""),
        ("proxy-url", "socks5://ada:p%40ss@{}", "ada:p@ss"),
        ("HTTPS_PROXY", "socks5://{}", ""),
        ("https_proxy", "{}", ""),
    ],
)
def test_a_proxy_looks_the_name_up(desk, monkeypatch, setting, address, login):
    # Go exempts only `localhost` itself from the environment's proxy.
    cluster = {"server": desk.server.url.replace("127.0.0.1", "cluster.localhost")}
    cluster["tls-server-name"] = "localhost"
    with Proxy(desk.server) as proxy:
        if setting == "proxy-url":
            cluster[setting] = address.format(proxy.address)
            monkeypatch.setenv("NO_PROXY", "*")
        else:
            monkeypatch.setenv(setting, address.format(proxy.address))
        desk.write("config", desk.config(cluster=cluster))
        assert desk.agreed("config") == STAGING
        assert proxy.asked == {("cluster.localhost", login)}


def test_the_environments_proxy_is_not_for_loopback(desk, monkeypatch):
    desk.write("config", desk.config())
    with Proxy(desk.server) as proxy:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{proxy.address}")
        assert desk.agreed("config") == STAGING
        assert not proxy.asked


@pytest.mark.parametrize(
    ("no_proxy", "host", "exempt"),
    [
        ("", "example.com", False),
        ("*", "example.com", True),
        ("a, Example.com", "api.example.com", True),
        ("example.com", "notexample.com", False),
        (".example.com", "example.com", False),
        ("*.example.com", "api.example.com", True),
        ("example.com:443", "example.com", True),
        ("example.com:443", "example.com:6443", False),
        ("10.0.0.0/8", "10.96.0.1", True),
        ("fd00::/8", "[fd00::1]:6443", True),
        ("fd00::/8", "10.96.0.1", False),
        ("[fd00::1]:6443", "[fd00::1]:6443", True),
    ],
)
def test_no_proxy(monkeypatch, no_proxy, host, exempt):
    from asbuilt.kube.server import proxy_for

    monkeypatch.setenv("HTTPS_PROXY", "http://proxy")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert proxy_for(f"https://{host}") == ("" if exempt else "http://proxy")


def test_in_a_pod_its_account_fills_in_what_no_kubeconfig_gives(desk, monkeypatch):
    from asbuilt.kube import connection

    desk.write("keys/token", "of-the-pod\n")
    desk.write("keys/namespace", "runners")
    monkeypatch.setattr(connection, "POD_ACCOUNT", desk.folder / "keys")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(desk.servers["prod"].server_port))
    own = connection.choose(None, None)
    assert (own.server.url, own.namespace) == (desk.servers["prod"].url, "runners")
    assert own.login.current().token == "of-the-pod"
    assert desk.connect().default_namespace == "runners"
    assert desk.connect(context={"namespace": "default"}).default_namespace == "default"
