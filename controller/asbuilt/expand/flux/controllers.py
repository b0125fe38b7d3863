"""What the cluster's Flux does otherwise than a new one would."""

import re

from asbuilt.core.objects import DEPLOYMENT, ObjectRef, dig
from asbuilt.expand.scope import Scope

HOME = "flux-system"


def is_strict(scope: Scope) -> bool:
    """Whether a variable that is not set fails the build. Before 1.9 it was empty."""
    image, gates = _running(scope, "kustomize-controller")
    version = re.search(r":v?([0-9]{1,9})\.([0-9]{1,9})\.", image)
    new = not version or (int(version[1]), int(version[2])) >= (1, 9)
    return gates.get("StrictPostBuildSubstitutions", new)


def helm_gate(scope: Scope, name: str) -> bool:
    return _running(scope, "helm-controller")[1].get(name, False)


def _running(scope: Scope, name: str) -> tuple[str, dict[str, bool]]:
    """A controller's image and feature gates."""
    found = scope.live(ObjectRef(*DEPLOYMENT, HOME, name))
    containers = dig(found and found.manifest, "spec", "template", "spec", "containers") or [{}]
    gates = re.findall(r"(\w+)=(true|false)\b", " ".join(containers[0].get("args") or ()))
    return containers[0].get("image", ""), {gate: state == "true" for gate, state in gates}
