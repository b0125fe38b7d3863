"""The cache of parsed manifests changes no result, whatever happens to it."""

import os
import shutil

import pytest

from asbuilt.render import parse_cache, source
from tests.support import sops

ODD = """\
# a comment
apiVersion: example.com/v1
kind: Odd
metadata: {name: odd}
spec:
  values: &values [1.0, 1.5, 1e3, 0o17, 9223372036854775807, -0.0, yes, "yes", ~, 2024-01-01, é]
  again: *values
  1: {<<: {a: b}, z: "\\u2028\\0"}
"""
CANARY = "hunter2-canary"
SECRET = f"{{apiVersion: v1, kind: Secret, metadata: {{name: s}}, stringData: {{a: {CANARY}}}}}"


def settings(name, value="x" * parse_cache.LEAST_BYTES):
    return f"{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{a: {value}}}}}"


@pytest.fixture
def kept(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "asbuilt" / "parsed"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "large.yaml").write_text(settings("large"))
    (tmp_path / "app" / "odd.yaml").write_text(ODD)
    return tmp_path / "app"


@pytest.fixture
def render(asbuilt, folder, kept, monkeypatch):
    """Gives what `render` prints, and the files that it had to parse."""
    parsed, load_all = [], source.load_all
    monkeypatch.setattr(
        source, "load_all", lambda data, name: parsed.append(name) or load_all(data, name)
    )

    def run(code=0):
        parsed.clear()
        result = asbuilt("render", folder, "--show-secrets", code=code)
        return result.out + result.err, sorted(parsed)

    return run


def test_only_what_changed_is_parsed_again(render, folder):
    cold, parsed = render()
    assert parsed == ["large.yaml", "odd.yaml"]
    assert render() == (cold, [])
    before = (folder / "odd.yaml").stat()
    (folder / "odd.yaml").write_text(ODD.replace("1.5", "2.5"))
    os.utime(folder / "odd.yaml", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert render() == (cold.replace("1.5", "2.5"), ["odd.yaml"])


def test_a_message_names_the_file_and_line_as_they_are_now(render, folder):
    render()
    (folder / "odd.yaml").rename(folder / "first.yaml")
    (folder / "second.yaml").write_text(ODD)
    said, parsed = render(code=2)
    assert parsed == []
    assert "first.yaml:2:1" in said
    assert "second.yaml:2:1" in said


def test_a_repeated_key_is_warned_of_every_time(render, folder):
    (folder / "twice.yaml").write_text(settings("twice", "b, a: c"))
    cold, _ = render()
    assert "duplicate-key" in cold
    assert render()[0] == cold


def _block(file):
    shutil.rmtree(file.parent)
    file.parent.write_text("")


DAMAGE = {
    "lost": lambda file: shutil.rmtree(file.parent),
    "emptied": lambda file: file.write_bytes(b""),
    "cut short": lambda file: file.write_bytes(file.read_bytes()[:-100]),
    "altered": lambda file: file.write_bytes(file.read_bytes().replace(b"1.5", b"2.5")),
    "open to others": lambda file: file.chmod(0o644),
    "a file in its folder's place": _block,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_not_believed(render, kept, damage):
    cold = render()
    DAMAGE[damage](*kept.iterdir())
    assert render() == cold
    assert render() == (cold if kept.is_file() else (cold[0], []))


def test_another_versions_cache_is_not_believed(render, monkeypatch):
    cold = render()
    monkeypatch.setattr(parse_cache, "_parser", lambda: b"another")
    assert render() == cold


@pytest.mark.parametrize(
    "text",
    [
        SECRET,
        f"{settings('beside', CANARY)}\n---\n{SECRET}",
        SECRET.replace("Secret", '"\\x53ecret"'),
        f"{{apiVersion: v1, kind: List, items: [{SECRET}]}}",
        f"{{apiVersion: v1, kind: SecretList, items: [{SECRET.replace('kind: Secret, ', '')}]}}",
        f"{{apiVersion: a.b/v1, kind: Wrapper, metadata: {{name: w}}, spec: [{SECRET}]}}",
        f"password: {CANARY}",
    ],
)
def test_no_secret_is_kept_and_no_hash_of_one(render, folder, kept, text):
    render()
    (file,) = kept.iterdir()
    without = file.read_bytes()
    for encoding in ("utf-8", "utf-16"):
        (folder / "secret.yaml").write_text(text, encoding)
        render()
        assert [each.read_bytes() for each in kept.iterdir()] == [without]


def test_nothing_decrypted_is_kept(render, folder, kept, tools, monkeypatch):
    key = sops.age_key()
    monkeypatch.setenv("SOPS_AGE_KEY", key.private)
    (folder / "map.yaml").write_text(key.manifest("ConfigMap", "map", word=sops.CANARY))
    assert sops.CANARY in render()[0]
    assert render()[1].count("large.yaml") == 0
    sops.assert_no_canary(kept)


def test_what_left_the_folder_leaves_the_cache(render, folder, kept):
    (folder / "gone.yaml").write_text(settings("gone", CANARY))
    render()
    (file,) = kept.iterdir()
    assert CANARY.encode() in file.read_bytes()
    (folder / "gone.yaml").unlink()
    render()
    assert CANARY.encode() not in file.read_bytes()


def test_the_oldest_make_room(render, kept, monkeypatch):
    size = parse_cache.LEAST_BYTES
    monkeypatch.setattr(parse_cache, "MOST_BYTES", 4 * size)
    kept.mkdir(parents=True)
    for age in range(4):
        (kept / f"old-{age}").write_bytes(bytes(size))
        os.utime(kept / f"old-{age}", (1000 - age, 1000 - age))
    render()
    assert sorted(each.name for each in kept.glob("old-*")) == ["old-0", "old-1"]
    assert render()[1] == []
