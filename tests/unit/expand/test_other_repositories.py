"""Deployers whose files are in another Git repository, or at another ref of this one."""

from random import Random

import pytest

from asbuilt.expand import settings
from asbuilt.render.options import RenderOptions
from tests.support.deployers import HERE, application
from tests.support.fleet import by_name, expanded, problems, rendered
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository, config_map

OTHER = "https://git.example/vendor/shop"


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    repository = LocalRepository(tmp_path_factory.mktemp("git") / "shop")
    repository.first = repository.push({"deploy/a.yaml": config_map(version="1")})
    repository.git("tag", "--annotate", "--message=one", "v1")
    repository.push({"deploy/a.yaml": config_map(version="2")})
    return repository


@pytest.fixture
def server(other):
    with HttpGit(other) as running:
        yield running


def shop(revision, url=OTHER):
    return {"cluster/shop.yaml": application("shop", "deploy", url=url, revision=revision)}


def through(server, **options):
    return RenderOptions(mirrors=[(OTHER, server.url)], **options)


def version(renderable):
    return rendered(renderable)["settings"].manifest["data"]["version"]


@pytest.mark.parametrize(
    ("revision", "expected"),
    [("HEAD", "2"), ("main", "2"), ("v1", "1"), ("{first}", "1"), ("{first:.8}", "1")],
)
def test_any_ref_is_fetched_through_the_mirror(tmp_path, other, server, revision, expected):
    files = shop(revision.format(first=other.first))
    assert (
        version(by_name(expanded(tmp_path, files, options=through(server)))["shop"].head)
        == expected
    )


def test_a_commit_is_downloaded_once(tmp_path, server):
    counts = []
    for _ in range(2):
        assert not problems(expanded(tmp_path, shop("v1"), options=through(server)))
        counts.append(server.packs)
    assert counts == [1, 1]


def test_nothing_is_fetched_where_no_file_has_changed(tmp_path, server):
    expansion = expanded(tmp_path, shop("main"), {}, options=through(server))
    assert ([ref.name for ref in expansion.unchanged], server.fetches) == (["shop"], 0)


def test_a_pinned_ref_of_this_repository_is_not_the_checkout(tmp_path, other):
    files = shop("v1", HERE) | {"deploy/a.yaml": config_map(version="3")}
    expansion = expanded(
        tmp_path, files, shop("main", HERE), git_folder=other.folder, branches=["main"]
    )
    stack = by_name(expansion)["shop"]
    assert (version(stack.base), version(stack.head)) == ("1", "3")


def test_the_controller_fetches_only_from_allowed_hosts(tmp_path, other, server):
    refused = expanded(tmp_path, shop("main"), options=through(server, allowed_hosts=()))
    assert "--allow-host 127.0.0.1" in problems(refused)["shop"]
    assert server.fetches == 0
    options = through(server, allowed_hosts=["127.0.0.1"])
    assert not problems(expanded(tmp_path, shop("main"), options=options))
    assert problems(expanded(tmp_path, shop("main", other.url), options=options))


def test_a_missing_ref_is_named(tmp_path, server):
    why = problems(expanded(tmp_path, shop("v9"), options=through(server)))["shop"]
    assert why.startswith("cluster/shop.yaml:2")
    assert "cannot fetch v9" in why


@pytest.mark.parametrize(
    "content", [Random(1).randbytes(200_000).hex(), "a" * 400_000], ids=["download", "files"]
)
def test_size_has_a_limit(tmp_path, monkeypatch, content):
    monkeypatch.setattr(settings, "DOWNLOAD_BYTES", 65_536)
    large = LocalRepository(tmp_path / "large")
    large.push({"deploy/large.txt": content})
    with HttpGit(large) as server:
        why = problems(expanded(tmp_path, shop("main"), options=through(server)))["shop"]
    assert "past the limit of 0.0625 MiB" in why
    assert not list((tmp_path / "cache").iterdir())


def test_a_sha_256_repository(tmp_path):
    repository = LocalRepository(tmp_path / "git" / "shop", "sha256")
    commit = repository.push({"deploy/a.yaml": config_map(version="1")})
    with HttpGit(repository) as server:
        for index, revision in enumerate((commit[:8], commit, "main")):
            found = expanded(tmp_path / str(index), shop(revision), options=through(server))
            assert version(by_name(found)["shop"].head) == "1"
