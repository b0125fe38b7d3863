"""The environment's proxies, for the forge, a registry and Git."""

import os
from contextlib import closing
from types import SimpleNamespace

import pytest

from asbuilt.forge.connect import connect
from asbuilt.forge.model import ForgeUnavailableError
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Address, Credentials, Remote
from asbuilt.net.proxies import environment_proxy
from asbuilt.registry.client import Image, Registries
from tests.support.api_servers import Proxy
from tests.support.forges.gitlab import GitLab
from tests.support.forges.server import Reply
from tests.support.git_servers import HttpGit


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def gitlab():
    with GitLab() as host:
        yield host


def proxy_to(host):
    return Proxy(SimpleNamespace(server_address=("127.0.0.1", int(host.host.split(":")[1]))))


@pytest.mark.parametrize(("host", "exempt"), [("[fd00::1]", True), ("[fe00::1]", False)])
def test_an_ipv6_range(monkeypatch, host, exempt):
    monkeypatch.setenv("HTTPS_PROXY", "proxy")
    monkeypatch.setenv("NO_PROXY", "10.0.0.0/8, fd00::/8")
    assert environment_proxy(f"https://{host}/") == ("" if exempt else "http://proxy")


def test_ranges_are_exempt_for_every_client(gitlab, origin, tmp_path, monkeypatch):
    commit = origin.push({"a": "1"})
    with proxy_to(gitlab) as proxy, HttpGit(origin, {"token"}) as git:
        monkeypatch.setenv("ALL_PROXY", f"socks5://{proxy.address}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,::1,127.0.0.0/8")
        assert gitlab.connect().open_pull_requests() == []

        gitlab.fail("HEAD", Reply(200))
        with closing(Registries(lambda _: True)) as registries:
            assert registries.has(Image.parse(f"{gitlab.host}/web:1"), None)

        git.moved = {"/old": "/origin"}
        address = Address.parse(git.url.replace("/origin", "/old"))
        mirror = Mirror(tmp_path / "mirror", Remote(address, Credentials(lambda: ("", "token"))))
        assert mirror.fetch().branches == {"main": commit}
    assert proxy.asked == set()


@pytest.mark.parametrize(("name", "scheme"), [("HTTP_PROXY", "socks5"), ("all_proxy", "socks5h")])
def test_a_socks_proxy(gitlab, monkeypatch, name, scheme):
    with proxy_to(gitlab) as proxy:
        monkeypatch.setenv(name, f"{scheme}://ada:p%40ss@{proxy.address}")
        url, secret = gitlab.git_url, {"password": gitlab.token.encode()}
        with closing(connect(url, gitlab.kind, None, secret)) as forge:
            assert forge.open_pull_requests() == []
    assert proxy.asked == {("127.0.0.1", "ada:p@ss")}


@pytest.mark.parametrize("proxy", ["socks4://a:CANARY@127.0.0.1:1", "http://127.0.0.1:CANARY"])
def test_a_proxy_that_cannot_be_used_is_named_but_not_shown(gitlab, monkeypatch, proxy):
    monkeypatch.setenv("HTTP_PROXY", proxy)
    with pytest.raises(ForgeUnavailableError, match="correct HTTPS_PROXY") as error:
        gitlab.connect().open_pull_requests()
    assert "CANARY" not in str(error.value)
