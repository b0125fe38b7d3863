"""Who gets an answer from `asbuilt ui`. Its cluster here is a port on which nothing listens."""

import json
from urllib.parse import urlsplit

import pytest

from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.sandbox.processes import free_port
from asbuilt.web.serve import serving
from asbuilt.web.viewer import Viewer
from tests.support.kubeconfigs import kubeconfig
from tests.support.ui import Ui, fetch

PATHS = ("/", "/grid", "/stacks/a/b", "/stacks/a/b/pods/a/c", "/nowhere")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("ui") / "kubeconfig"
    server = f"https://127.0.0.1:{free_port()}"
    path.write_text(json.dumps(kubeconfig({"token": "of-the-user"}, server=server)))
    return str(path)


@pytest.fixture(scope="module")
def admission(config):
    with serving(Viewer(Cluster.connect(config)), "127.0.0.1:0") as pages:
        yield pages.admission


@pytest.fixture
def ui(admission):
    return Ui(admission.link)


@pytest.mark.parametrize("path", PATHS)
def test_a_request_without_the_token_gets_nothing(ui, admission, path):
    bare = ui.url(path).partition("?")[0]
    for query in ("", "?token=", "?token=wrong", "?token=%C3%A9", "?ticket=", "?ticket=wrong"):
        answer = fetch(bare + query, Cookie=f"token={admission.token}", Referer=ui.link)
        assert answer.status == 403
        assert answer.html.startswith("Open the link that `asbuilt ui` printed")
        assert admission.token not in str(answer)


@pytest.mark.parametrize("host", ["elsewhere.example", "elsewhere.example:{}", "127.0.0.1:1", ""])
def test_another_host_gets_nothing_even_with_the_token(ui, admission, host):
    answer = ui.get(Host=host.format(urlsplit(ui.link).port))
    assert answer.status == 403
    assert admission.token not in str(answer)


def test_localhost_is_its_own_name_too(ui):
    assert ui.get("/nowhere", Host=f"localhost:{urlsplit(ui.link).port}").status == 404


def test_the_token_goes_into_no_cookie_cache_frame_or_referer(ui):
    headers = ui.get().headers
    assert "Set-Cookie" not in headers
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_the_link_on_the_browser_s_command_line_works_once(admission):
    link = admission.single_use_link()
    assert admission.token not in link
    assert admission.token in fetch(link).html
    assert fetch(link).status == 403


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_nothing_can_be_sent(ui, method):
    assert fetch(ui.link, method).status == 405


@pytest.mark.parametrize("path", PATHS[:4])
def test_a_cluster_that_is_away_is_not_shown_as_an_empty_one(ui, path):
    answer = ui.get(path)
    assert answer.status == 503
    assert "cannot reach the cluster" in answer.text
    assert "kubectl version" in answer.text
    assert "of-the-user" not in answer.html


@pytest.mark.parametrize(
    ("code", "said"),
    [(401, "run asbuilt ui again"), (403, "Ask for that right"), (500, "catches up by itself")],
)
def test_a_page_that_is_behind_says_what_will_help(ui, monkeypatch, code, said):
    monkeypatch.setattr(Viewer, "behind", lambda _: [ApiError(code, b"")])
    assert said in ui.get("/nowhere").text


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--listen", "0.0.0.0:8700"], "takes a loopback address"),
        (["--listen", ":8700"], "takes a loopback address"),
        (["--listen", "[::]:8700"], "takes a loopback address"),
        (["--listen", "127.0.0.1.example:8700"], "takes a loopback address"),
        (["--listen", "::1:8700"], "or [::1]:8700"),  # its link would not open
        (["--listen", "[127.0.0.1]:8700"], "takes a loopback address"),
        (["--listen", "8700"], "takes HOST:PORT"),
        (["--listen", "127.0.0.1:http"], "takes HOST:PORT"),
        (["--listen", "{taken}"], "in use; pick another address with --listen"),
        (["-n", "../x"], "is not the name of a namespace"),
    ],
)
def test_bad_flags_are_refused(asbuilt, config, admission, flags, said):
    given = [each.format(taken=admission.address) for each in flags]
    assert said in asbuilt("ui", "--no-browser", "--kubeconfig", config, *given, code=2).err
