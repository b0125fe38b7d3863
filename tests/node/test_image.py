"""The image's programs, run as OpenShift would: with an unknown UID, and only /tmp to write in."""

import hashlib
import shutil

import pytest

from tests.node import image
from tests.support import sops
from tests.support.git_servers import sshd
from tests.support.repositories import LocalRepository
from tests.support.signing import gpg_signer, ssh_signer

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

UID = 1000770000
UNCOMPILED = """
import importlib.util, pathlib, sys
for file in {file for folder in sys.path if folder for file in pathlib.Path(folder).rglob("*.py")}:
    compiled = pathlib.Path(importlib.util.cache_from_source(file))
    unchecked = compiled.exists() and compiled.read_bytes()[4] == 1
    if not unchecked and "test" not in file.parts:
        print(file)
"""


@pytest.fixture(scope="module")
def container():
    name = image.buildah("from", "--pull-never", image.build())
    try:
        # buildah has no read-only root, so these lose their write permission.
        image.buildah("run", "--user=0", name, "chmod", "-R", "go-w", "/var", "/run/lock")
        yield name
    finally:
        image.buildah("rm", name)


@pytest.fixture
def inside(container, tmp_path):
    """Runs a shell script in the image, where /tmp is `tmp_path`."""

    def run(script, *arguments):
        for path in (tmp_path, *tmp_path.rglob("*")):
            shutil.chown(path, UID)
        options = [f"--user={UID}:0", f"--volume={tmp_path}:/tmp", "--workingdir=/tmp"]
        return image.buildah("run", *options, container, "sh", "-ec", script, "sh", *arguments)

    return run


def test_an_unknown_user_can_write_only_temporary_files(inside):
    assert str(UID) not in inside("cat /etc/passwd")
    assert inside("id -u") == str(UID)
    assert inside("find / -xdev -writable ! -type l ! -path '/dev/*' 2>/dev/null || true") == "/tmp"


def test_it_holds_the_source_as_it_is_now(inside):
    script = """
        cd /opt/asbuilt/lib/python*/site-packages/asbuilt
        find . -type f ! -name '*.pyc' -exec sha256sum {} +
    """
    source = image.ROOT / "controller" / "asbuilt"
    files = [file for file in source.rglob("*") if file.is_file() and file.suffix != ".pyc"]
    assert set(inside(script).splitlines()) == {
        f"{hashlib.sha256(file.read_bytes()).hexdigest()}  ./{file.relative_to(source)}"
        for file in files
    }


def test_every_module_is_compiled(inside):
    assert inside('python -c "$1"', UNCOMPILED) == ""


def test_it_renders_a_chart_and_a_kustomization(inside, asbuilt, tools, tmp_path):
    shutil.copytree(image.ROOT / "config/samples/wiki", tmp_path / "wiki")
    expected = asbuilt("render", tmp_path / "wiki", "-n", "wiki", code=0).out.strip()
    assert "kind: StatefulSet" in expected
    assert inside("tini -s -- asbuilt render wiki -n wiki") == expected


def test_sops_decrypts(inside, tools, tmp_path):
    key = sops.age_key()
    (tmp_path / "key").write_text(key.private)
    (tmp_path / "values.yaml").write_text(key.encrypt("word: open\n"))
    assert inside("SOPS_AGE_KEY_FILE=key sops decrypt values.yaml") == "word: open"


def test_git_fetches_over_ssh(inside, tmp_path, tmp_path_factory):
    origin = LocalRepository(tmp_path_factory.mktemp("server") / "deploy")
    commit = origin.push({"a": "1"})
    with sshd(origin, origin.folder.parent) as server:
        (tmp_path / "identity").touch(mode=0o600)
        (tmp_path / "identity").write_bytes(server.identity)
        (tmp_path / "hosts").write_bytes(server.known_hosts)
        script = """
            export GIT_SSH_COMMAND='ssh -i /tmp/identity -oUserKnownHostsFile=/tmp/hosts'
            git clone --quiet "$1" clone && git -C clone rev-parse HEAD
        """
        assert inside(script, server.url) == commit


def test_git_verifies_signatures_of_both_kinds(inside, tmp_path):
    repository, by_ssh = LocalRepository(tmp_path / "deploy"), ssh_signer(tmp_path / "key")
    by_ssh.push(repository, {"a": "1"})
    (tmp_path / "signers").write_bytes(b"dev " + by_ssh.public)
    with gpg_signer() as by_gpg:
        by_gpg.push(repository, {"a": "2"})
        (tmp_path / "public.asc").write_bytes(by_gpg.public)
    said = inside("""
        gpg --batch --no-autostart --import public.asc
        git -C deploy -c gpg.ssh.allowedSignersFile=/tmp/signers verify-commit HEAD~ HEAD 2>&1
    """)
    assert 'Good "git" signature for dev' in said
    assert 'Good signature from "dev@sandbox.example"' in said
