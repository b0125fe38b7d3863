"""The versions of Kubernetes that the sandbox can run."""

import os

from asbuilt.core.errors import InputError
from asbuilt.sandbox.programs import SERVERS, Bundle

VARIABLE = "ASBUILT_SANDBOX_KUBERNETES"
VERSIONS = ("1.30", "1.31", "1.32", "1.33", "1.34")


def chosen() -> str:
    """The version that the environment names, or else the newest."""
    version = os.environ.get(VARIABLE) or VERSIONS[-1]
    if version not in VERSIONS:
        raise InputError(
            f"the sandbox has no Kubernetes {version!r}; set {VARIABLE} "
            f"(for make, KUBERNETES) to one of {', '.join(VERSIONS)}"
        )
    return version


def control_plane(version: str) -> Bundle:
    if version == VERSIONS[-1]:
        return SERVERS
    return Bundle(
        f"kubernetes-{version}",
        ("etcd 3.*", f"kubernetes-server {version}.*"),
        ("etcd", "kube-apiserver", "kube-controller-manager"),
    )
