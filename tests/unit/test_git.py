"""Mirrors and checkouts, with the real git."""

import contextlib
import shutil

import pytest

from asbuilt.core.errors import InputError
from asbuilt.git.checkouts import Checkouts
from asbuilt.git.errors import DamagedError, RemoteError
from asbuilt.git.mirror import MergeConflictError, Mirror
from asbuilt.git.remote import Address, Remote, Scheme


@pytest.fixture
def mirror(origin, tmp_path):
    return Mirror(tmp_path / "mirror", Remote(Address.parse(origin.url)))


@pytest.fixture
def checkouts(mirror, tmp_path):
    return Checkouts(tmp_path / "trees", mirror)


def files(folder):
    return {str(p.relative_to(folder)): p.read_text() for p in folder.rglob("*") if p.is_file()}


@pytest.mark.parametrize(
    ("url", "scheme", "host", "path"),
    [
        ("https://Git.example/ops/deploy.git", Scheme.HTTPS, "git.example", "ops/deploy"),
        ("http://127.0.0.1:3000/a/b/", Scheme.HTTP, "127.0.0.1", "a/b"),
        ("ssh://git@git.example:2222/ops/deploy.git", Scheme.SSH, "git.example", "ops/deploy"),
        ("git@git.example:ops/deploy.git", Scheme.SSH, "git.example", "ops/deploy"),
        ("file:///srv/deploy", Scheme.FILE, "", "srv/deploy"),
        ("/srv/deploy", Scheme.FILE, "", "srv/deploy"),
    ],
)
def test_addresses(url, scheme, host, path):
    assert Address.parse(url) == (url, scheme, host, path)


@pytest.mark.parametrize(
    "url",
    [
        "--upload-pack=CANARY",
        "ext::CANARY",
        "git://git.example/CANARY",
        "ssh://-oCANARY/x",
        "ssh://git@-oCANARY/x",
        "git.example:-CANARY",
        "../CANARY",
        "https://CANARY@git.example/x",
        "https://me:CANARY@git.example/x",
        "ssh://me:CANARY@git.example/x",
        "https://git.example/x?token=CANARY",
        "https://git.example:CANARY/x",
    ],
)
def test_an_address_that_is_no_plain_url_is_refused_without_being_quoted(url):
    with pytest.raises(InputError) as refusal:
        Address.parse(url)
    assert "CANARY" not in str(refusal.value)


def test_a_fetch_follows_branches_tags_and_the_default_branch(origin, mirror):
    assert mirror.fetch().branches == {}
    first = origin.push({"a": "1"})
    origin.git("tag", "--annotate", "--message=v1", "v1")
    refs = mirror.fetch()
    assert (refs.branches, refs.tags, refs.default_branch) == (
        {"main": first},
        {"v1": first},
        "main",
    )

    origin.git("branch", "--move", "trunk")
    refs = mirror.fetch()
    assert (refs.branches, refs.default_branch) == ({"trunk": first}, "trunk")
    assert mirror.find(first[:8]) == first
    assert mirror.find("0" * 40) is None


def test_a_merge_shows_only_what_the_branch_changes(origin, mirror):
    origin.push({"ours": "1", "theirs": "1", "old name": "x"})
    origin.git("switch", "--create", "change")
    head = origin.push({"ours": "2", "old name": None, "né w": "x"})
    origin.git("switch", "main")
    base = origin.push({"theirs": "2"})
    clashing = origin.push({"ours": "3"})
    mirror.fetch()
    assert mirror.changed(base, mirror.merge(base, head)) == ("né w", "old name", "ours")
    with pytest.raises(MergeConflictError, match="conflict with its base in ours;"):
        mirror.merge(clashing, head)
    assert not mirror.damaged


def test_a_reused_folder_holds_exactly_the_new_tree(origin, mirror, checkouts):
    previous = {}
    for n in range(8):
        wanted = {"same": "x", "moving": str(n), f"only/{n}": "y"}
        commit = origin.push(dict.fromkeys(previous) | wanted)
        mirror.fetch()
        with checkouts.of(mirror.tree(commit)) as folder:
            assert files(folder) == wanted
            (folder / "same").write_text("changed on disk")
        previous = wanted
    assert len(list(folder.parent.parent.iterdir())) == 3


def commit_attributes(origin, attributes):
    """Leaves the other files as they were committed, which `git add --all` would not."""
    (origin.folder / "next").write_text(attributes)
    entry = f"100644,{origin.git('hash-object', '-w', 'next')},.gitattributes"
    # An index that was just read has no file that git would check against the attributes.
    origin.git("read-tree", "HEAD")
    origin.git("update-index", "--add", "--cacheinfo", entry)
    commit = origin.git("commit-tree", "-p", "HEAD", "-m", "Attributes", origin.git("write-tree"))
    origin.git("update-ref", "HEAD", commit)
    return commit


@pytest.mark.parametrize(
    ("attributes", "content"),
    [
        ("*.bat text eol=crlf", "a\r\nb\r\n"),
        ("*.bat text", "a\r\nb\n"),
        ("*.bat eol=lf", "a\r\n"),
        ("*.bat crlf", "a\r\n"),
        ("*.bat ident", "$Id: of CVS $\n"),
        ("*.bat filter=unknown text", "a\r\n"),
        ("*.bat working-tree-encoding=UTF-16LE text", "a\r\n"),
    ],
)
def test_a_file_at_odds_with_its_attributes_is_no_damage(
    origin, mirror, checkouts, tmp_path, attributes, content
):
    origin.push({"run.bat": content})
    commit = commit_attributes(origin, attributes)
    origin.git("clone", "--quiet", ".", tmp_path / "clone")
    mirror.fetch()
    with checkouts.of(tree := mirror.tree(commit)) as folder:
        checkouts.verify(tree)
        assert (folder / "run.bat").read_bytes() == (tmp_path / "clone/run.bat").read_bytes()
        (folder / "run.bat").write_text("changed on disk")
        with pytest.raises(DamagedError):
            checkouts.verify(tree)


def test_attributes_that_git_cannot_use_are_no_damage(origin, mirror, checkouts):
    (origin.folder / ".gitattributes").symlink_to("a")
    linked = origin.push({"a": "1"})
    invalid = commit_attributes(origin, "a working-tree-encoding")
    mirror.fetch()
    with checkouts.of(tree := mirror.tree(linked)):
        checkouts.verify(tree)
    with pytest.raises(InputError, match="encoding"), checkouts.of(mirror.tree(invalid)):
        pass


def test_new_attributes_reach_the_files_of_a_reused_folder(origin, mirror, checkouts):
    commits = [origin.push({"sub/a.txt": "1\n", "n": str(n)}) for n in range(3)]
    commits.append(commit_attributes(origin, "*.txt eol=crlf"))
    mirror.fetch()
    for commit in commits:
        with checkouts.of(mirror.tree(commit)) as folder:
            content = (folder / "sub/a.txt").read_bytes()
    assert content == b"1\r\n"
    assert "sub/a.txt" in mirror.changed(*commits[-2:])


@pytest.mark.parametrize("lost", ["files/a", "index"])
def test_a_file_lost_from_a_checkout_is_noticed_and_restored(origin, mirror, checkouts, lost):
    commit = origin.push({"a": "1", "b": "2"})
    mirror.fetch()
    with checkouts.of(tree := mirror.tree(commit)) as folder:
        checkouts.verify(tree)
        (folder.parent / lost).unlink()
        with pytest.raises(DamagedError):
            checkouts.verify(tree)
    with checkouts.of(tree) as folder:
        assert files(folder) == {"a": "1", "b": "2"}


def test_a_corrupt_object_never_gives_a_partial_checkout(origin, mirror, checkouts, tmp_path):
    commit = origin.push({"a": "1", "b": "2"})
    mirror.fetch()
    blob = origin.git("rev-parse", "HEAD:a")
    stored = tmp_path / "mirror" / "objects" / blob[:2] / blob[2:]
    stored.unlink()
    stored.write_text("garbage")
    with pytest.raises(DamagedError), checkouts.of(mirror.tree(commit)):
        pass
    mirror.fetch()
    with checkouts.of(mirror.tree(commit)) as folder:
        assert files(folder) == {"a": "1", "b": "2"}


@pytest.mark.parametrize("damage", ["wiped", "objects", "HEAD", "locked"])
def test_a_broken_mirror_is_made_again(origin, mirror, tmp_path, damage):
    origin.push({"a": "1"})
    mirror.fetch()
    folder = tmp_path / "mirror"
    match damage:
        case "wiped":
            shutil.rmtree(folder)
        case "objects":
            shutil.rmtree(folder / "objects")
        case "HEAD":
            (folder / "HEAD").write_text("garbage")
        case "locked":
            (folder / "refs" / "heads" / "main.lock").touch()
    commit = origin.push({"a": "2"})
    assert mirror.fetch().branches == {"main": commit}
    assert mirror.find(commit)


def test_the_mirror_outlives_its_remote(origin, mirror):
    commit = origin.push({"a": "1"})
    mirror.fetch()
    shutil.rmtree(origin.folder)
    with pytest.raises(RemoteError, match="no such repository"):
        mirror.fetch()
    assert mirror.find(commit) == commit


@pytest.mark.parametrize(
    ("damage", "noticed"),
    [
        (lambda root: (root / "shop/deep/a").unlink(), True),
        (lambda root: (root / "shop/deep/a").write_text("9"), True),
        (lambda root: shutil.rmtree(root / "shop"), True),
        (lambda root: (root / "base/b").unlink(), True),
        (lambda root: shutil.rmtree(root), True),
        (lambda root: (root / "wiki/c").unlink(), False),
    ],
)
def test_only_what_was_read_has_to_be_sound(origin, mirror, checkouts, eventually, damage, noticed):
    commit = origin.push({"shop/deep/a": "1", "base/b": "2", "wiki/c": "3"})
    mirror.fetch()
    read = ["base/b", "shop/absent"], ["shop"]
    with checkouts.of(tree := mirror.tree(commit)) as folder:
        checkouts.verify(tree, *read)
        # Files are dated by a coarse clock, and a tie would make git look at them all.
        checkouts._slots[tree].filled_at += 1
        clock = folder.parent / "clock"
        filled_at = checkouts._slots[tree].filled_at
        eventually(lambda: (clock.touch(), clock.stat().st_ctime_ns > filled_at)[1])
        damage(folder)
        with pytest.raises(DamagedError) if noticed else contextlib.nullcontext():
            checkouts.verify(tree, *read)
