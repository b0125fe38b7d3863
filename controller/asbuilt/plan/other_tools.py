"""Flux's and Argo CD's marks that keep a deployer's hands off an object. Pure."""

from asbuilt.core.errors import Notice
from asbuilt.core.hooks import ARGO_HOOK
from asbuilt.core.objects import Manifest, ObjectRef, annotations, labels

SKIP = f"{ARGO_HOOK}: Skip"
_RECONCILE, _SSA = "kustomize.toolkit.fluxcd.io/reconcile", "kustomize.toolkit.fluxcd.io/ssa"


def hands_off(manifest: Manifest | None) -> str:
    """The mark, in Git or on the live object, that forbids both writing and deleting it."""
    return _mark(manifest, _RECONCILE, "disabled") or _mark(manifest, _SSA, "Ignore")


def unwritten_because(desired: Manifest, live: Manifest | None) -> str:
    """The mark for whose sake the object is not written, if there is one."""
    if not (_has_marks(desired) or _has_marks(live)):  # as nearly always
        return ""
    seeded = _mark(desired, _SSA, "IfNotPresent") if live else ""
    return hands_off(desired) or hands_off(live) or seeded


def notice(ref: ObjectRef, mark: str) -> Notice:
    return Notice("left-alone", f"{ref} is marked `{mark}`, so what Git says of it is not applied")


def _has_marks(manifest: Manifest | None) -> bool:
    marked = labels(manifest) | annotations(manifest)
    return _RECONCILE in marked or _SSA in marked


def _mark(manifest: Manifest | None, key: str, value: str) -> str:
    for part in (labels(manifest), annotations(manifest)):
        if key in part and (part[key] or "").lower() == value.lower():
            return f"{key}: {value}"
    return ""
