"""The project's image, built from its Dockerfile with buildah. It needs root, but no daemon.

`python -m tests.node.image` builds it, and prints its tag.
"""

import fcntl
import functools
import hashlib
import os
import shutil
import ssl
import subprocess
import sys
import tempfile
from pathlib import Path

from asbuilt.sandbox.programs import cache_folder

ROOT = Path(__file__).parents[2]
BASE_VARIABLE = "ASBUILT_PYTHON_IMAGE"  # a base to pull, in place of the one made here

_SUITE = "trixie"
_PACKAGES = "ca-certificates,netbase,python-is-python3,python3-venv,tzdata"
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


@functools.cache
def build():
    """The tag of the image of the source as it is now. Layers that did not change are reused."""
    needed = [name for name in ("buildah", "debootstrap") if not shutil.which(name)]
    if needed or os.geteuid():
        raise RuntimeError("building the image needs root, and `apt install buildah debootstrap`")
    _folder().mkdir(parents=True, exist_ok=True)
    with (_folder() / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        base = os.environ.get(BASE_VARIABLE) or _base()
        _say("Building the image (minutes the first time, then seconds)")
        named = _folder() / "id"
        options = ["--layers", f"--build-arg=PYTHON_IMAGE={base}", f"--iidfile={named}"]
        buildah("build", *options, ROOT)
        identity = named.read_text().removeprefix("sha256:")
        tag = f"localhost/asbuilt:{identity[:12]}"
        buildah("tag", identity, tag)
    return tag


def buildah(*arguments):
    """Runs buildah on our own store, and gives what it printed."""
    store = [f"--root={_folder() / 'store'}", f"--runroot={_folder() / 'run'}"]
    # A chroot needs no container runtime, cgroups or firewall rules.
    return _run("buildah", *store, *arguments, BUILDAH_ISOLATION="chroot")


def _base():
    """Stands in for python:slim, with no registry: the same Debian and the same Python."""
    authorities = Path(ssl.get_default_verify_paths().cafile or _AUTHORITIES).read_bytes()
    digest = hashlib.sha256(f"{_SUITE} {_PACKAGES}".encode() + authorities).hexdigest()
    name = f"localhost/asbuilt-base:{digest[:12]}"
    if name in buildah("images", "--format={{.Name}}:{{.Tag}}").split():
        return name
    _say(f"Making a base image of Debian {_SUITE} (only this once)")
    with tempfile.TemporaryDirectory(dir=_folder(), prefix="base-") as folder:
        root = Path(folder, "root")
        _run(
            "debootstrap",
            "--variant=minbase",
            f"--include={_PACKAGES}",
            _SUITE,
            root,
            *debian_mirror(),
        )
        # So that the build trusts this machine's package mirrors as the machine does.
        (root / "etc/ssl/machine.pem").write_bytes(authorities)
        for unwanted in [*root.glob("var/cache/apt/archives/*.deb"), *root.glob("usr/**/*.pyc")]:
            unwanted.unlink()
        container = buildah("from", "scratch")
        try:
            buildah("copy", container, root, "/")
            settings = [
                "PATH=/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin",
                "SSL_CERT_FILE=/etc/ssl/machine.pem",
                "PIP_CERT=/etc/ssl/machine.pem",
            ]
            buildah("config", *(f"--env={each}" for each in settings), container)
            buildah("commit", container, name)
        finally:
            buildah("rm", container)
    return name


def debian_mirror():
    """Where apt gets Debian from on this machine; nothing, for debootstrap's own choice."""
    listed = _run("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian")
    return listed.split()[:1]


def _folder():
    return cache_folder() / "image"


def _run(*command, **variables):
    done = subprocess.run(
        command,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        said = f"{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
        raise RuntimeError(f"`{' '.join(map(str, command))}` failed:\n{said}")
    return done.stdout.strip()


def _say(line):
    print(line, file=sys.stderr, flush=True)


if __name__ == "__main__":
    print(build())
