"""A preview runs code that nobody has reviewed, so its set decides these parts of its spec."""

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import InputError
from asbuilt.core.merging import patched
from asbuilt.core.objects import Manifest
from asbuilt.forge.model import PullRequest

# Its namespace is deleted whole, so no failing hook or finalizer of its own can keep it alive.
_LEFT_OUT = ("decryption", "inputsFrom", "helmLookup", "deletionPolicy")


def as_preview(written: Manifest, name: str, pull: PullRequest) -> Manifest:
    if "cluster" in written:
        raise InputError("a preview runs in the set's own cluster; remove spec.cluster")
    spec: Manifest = patched(written, dict.fromkeys(_LEFT_OUT) | {"source": {"ref": None}})
    spec["source"]["ref"] = {"commit": pull.head}
    fixed = {"preview": {"pullRequest": pull.number}, "review": "none"}
    return {"targetNamespace": name} | spec | fixed


def pull_of(stack: StackResource) -> int:
    """The number of the pull request that it is the preview of, or 0."""
    spec = stack.parsed
    return spec.preview.pull_request if not isinstance(spec, str) and spec.preview else 0
