"""Pods that gain power over their node. Pure."""

from collections.abc import Iterable, Iterator

from asbuilt.core.errors import Notice
from asbuilt.core.objects import POD, Manifest, dig
from asbuilt.plan import pods
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.plan.risks.codes import Risk

# Those that the Pod Security Standards' baseline lets a container add.
_ORDINARY = frozenset({
    "AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
    "NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
})  # fmt: skip


def gained(changes: Iterable[ObjectChange]) -> Iterator[Notice]:
    for change in changes:
        if change.action in (Action.DELETE, Action.ORPHAN):
            continue
        before = set() if change.action is Action.CREATE else set(_powers(change, change.before))
        if new := [each for each in _powers(change, change.after) if each not in before]:
            what = ", ".join(dict.fromkeys(new))
            yield Notice(Risk.PRIVILEGED.value, f"pods of {change.ref} get {what}")


def _powers(change: ObjectChange, manifest: Manifest | None) -> Iterator[str]:
    spec = dig(manifest if change.ref.type == POD else pods.template_of(manifest), "spec")
    if not isinstance(spec, dict):
        return
    containers = [*pods.maps(spec, "initContainers"), *pods.maps(spec, "containers")]
    contexts = [each.get("securityContext") for each in (spec, *containers)]
    if any(dig(each, "privileged") is True for each in contexts):
        yield "a privileged container"
    if any(dig(each, "windowsOptions", "hostProcess") is True for each in contexts):
        yield "a host process"
    yield from (name for name in ("hostNetwork", "hostPID", "hostIPC") if spec.get(name) is True)
    for added in (dig(each, "capabilities", "add") for each in contexts):
        written = added if isinstance(added, list) else ()
        names = (str(each).upper().removeprefix("CAP_") for each in written)
        yield from (f"the capability {name}" for name in names if name not in _ORDINARY)
    for volume in pods.maps(spec, "volumes"):
        if path := dig(volume, "hostPath", "path"):
            yield f"the node's path {path}"
