"""The controller fetches a private repository with the login that Flux or Argo CD has for it."""

import json

import pytest

from asbuilt.core.objects import StackId
from asbuilt.render.options import RenderOptions
from tests.support.deployers import application, flux_object, kustomization
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.git_servers import HttpGit, sshd
from tests.support.repositories import LocalRepository, config_map

pytestmark = pytest.mark.usefixtures("tools")

TOKEN = "hunter2"
CONTROLLER = RenderOptions(allowed_hosts=["127.0.0.1"])
PULL_REQUEST = RenderOptions(allowed_hosts=["127.0.0.1"], veiled=True)


def secret(namespace, labels=None, **data):
    metadata = {"name": "login", "namespace": namespace, "labels": labels or {}}
    whole = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}
    return {"cluster/login.json": json.dumps(whole)}


def flux(url, commit, **login):
    fields = {"url": url, "ref": {"commit": commit}, "secretRef": {"name": "login"}}
    reference = {"kind": "GitRepository", "name": "vendor"}
    deployers = flux_object("GitRepository", "vendor", **fields)
    deployers += kustomization("shop", "deploy", sourceRef=reference, targetNamespace="shop")
    return {"cluster/shop.yaml": deployers} | secret("flux-system", **login or {"password": TOKEN})


def argo_cd(url, commit):
    labels = {"argocd.argoproj.io/secret-type": "repository"}
    login = secret("argocd", labels, url=f"{url}.git", username="me", password=TOKEN)
    return {"cluster/shop.yaml": application("shop", "deploy", url=url, revision=commit)} | login


each_tool = pytest.mark.parametrize("deployed_by", [flux, argo_cd])


@pytest.fixture(scope="module")
def vendor(tmp_path_factory):
    repository = LocalRepository(tmp_path_factory.mktemp("git") / "shop")
    repository.commits = [repository.push({"deploy/a.yaml": config_map(v=v)}) for v in "12"]
    return repository


@pytest.fixture
def private(vendor):
    with HttpGit(vendor, tokens=[TOKEN]) as server:
        yield server


def version(renderable):
    return rendered(renderable)["settings"].manifest["data"]["v"]


@each_tool
def test_a_pull_request_that_moves_the_ref_is_followed(tmp_path, vendor, private, deployed_by):
    base, head = (deployed_by(private.url, commit) for commit in vendor.commits)
    stack = by_name(expanded(tmp_path, base, head, options=PULL_REQUEST))["shop"]
    assert (version(stack.base), version(stack.head)) == ("1", "2")


@each_tool
def test_a_pull_request_cannot_choose_where_a_login_goes(tmp_path, vendor, private, deployed_by):
    with HttpGit(vendor, tokens=[TOKEN]) as other:
        base, head = (deployed_by(each.url, vendor.commits[0]) for each in (private, other))
        found = problems(expanded(tmp_path, base, head, options=PULL_REQUEST))
    assert "cannot fetch" in found["shop"]
    assert other.logins == []


def test_a_mirror_gets_no_login(tmp_path, vendor, private):
    url = "https://git.example/vendor/shop"
    options = RenderOptions(allowed_hosts=["127.0.0.1"], mirrors=[(url, private.url)])
    found = problems(expanded(tmp_path, flux(url, vendor.commits[0]), options=options))
    assert "cannot fetch" in found["shop"]
    assert private.logins == []


def test_the_cache_gives_no_other_stack_what_needed_a_login(tmp_path, vendor, private):
    commit = vendor.commits[0]
    assert not problems(expanded(tmp_path, flux(private.url, commit), options=CONTROLLER))
    guess, tenant = flux(private.url, commit, password="guess"), StackId("tenant", "cluster")
    found = problems(expanded(tmp_path, guess, options=CONTROLLER, stack=tenant))["shop"]
    assert "cannot fetch" in found
    assert "guess" not in found


def test_a_key_serves_over_ssh(tmp_path, vendor):
    with sshd(vendor, tmp_path) as server:
        keys = {"identity": server.identity.decode(), "known_hosts": server.known_hosts.decode()}
        files = flux(server.url, vendor.commits[1], **keys)
        assert version(by_name(expanded(tmp_path, files, options=CONTROLLER))["shop"].head) == "2"
