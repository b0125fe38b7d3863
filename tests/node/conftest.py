"""Here `sandbox` has a real kubelet, and all other fixtures follow it."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

from asbuilt.core.objects import ObjectRef
from asbuilt.sandbox.processes import free_port
from tests.node import image
from tests.node.guest import GuestSandbox
from tests.node.workloads import App

PACKAGES = {
    "qemu-system-x86_64": "qemu-system-x86",
    "socat": "socat",
    "mke2fs": "e2fsprogs",
    "debootstrap": "debootstrap",
    "buildah": "buildah",
    "ssh-keygen": "openssh-client",
    "/usr/sbin/sshd": "openssh-server",
    "gpg": "gpg",
    "gpg-agent": "gpg-agent",
}


def _require_root_and_packages():
    missing = [package for program, package in PACKAGES.items() if not shutil.which(program)]
    needs = ["root, to build a guest and an image"] * bool(os.geteuid())
    needs += [f"`apt install --no-install-recommends {' '.join(missing)}`"] * bool(missing)
    if needs:
        pytest.exit(f"these tests need {', and '.join(needs)}; see docs/real-node.md", 2)


@pytest.fixture(scope="session")
def ssh_port():
    """A port that pods can reach, for a test's own sshd."""
    return free_port()


@pytest.fixture(scope="session")
def sandbox(tools, ssh_port, request):
    _require_root_and_packages()
    # Building our image can take minutes, so it is left out if no chosen test runs it.
    wanted = any("own_image" in item.fixturenames for item in request.session.items)
    tag = image.build() if wanted else None
    with GuestSandbox() as running:
        os.environ["KUBECONFIG"] = str(running.kubeconfig)
        running.boot(tag, [urlsplit(running.gitea.url).port, ssh_port] if wanted else [])
        yield running


@pytest.fixture(scope="session")
def own_image(sandbox):
    """The repository and the tag of the project's image, which the node has."""
    return image.build().split(":")


@pytest.fixture
def namespace(cluster, namespace):
    """Deleted after the test, since its containers cost the next one time."""
    yield namespace
    cluster.delete(ObjectRef("", "Namespace", "", namespace))


@pytest.fixture
def app(asbuilt, cluster, tmp_path, namespace):
    return App(asbuilt, cluster, tmp_path, namespace)
