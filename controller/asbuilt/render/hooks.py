"""Reads Helm's and Argo CD's annotations for hooks and order."""

import re
from typing import NamedTuple

from asbuilt.blueprint.hints import near_or_all
from asbuilt.core.errors import InputError
from asbuilt.core.hooks import ARGO_HOOK, HELM_HOOK, Hook, Moment, words
from asbuilt.core.objects import CRD, NAMESPACE, Manifest, ObjectRef, annotations

_WAVE = "argocd.argoproj.io/sync-wave"
_BEFORE = (Moment.BEFORE_CREATE, Moment.BEFORE_UPDATE)
_AFTER = (Moment.AFTER_CREATE, Moment.AFTER_UPDATE)
_MOMENTS: dict[str, dict[str, tuple[Moment, ...]]] = {
    ARGO_HOOK: {
        "presync": _BEFORE,
        "sync": _AFTER,
        "postsync": _AFTER,
        "predelete": (Moment.BEFORE_DELETE,),
        "postdelete": (Moment.AFTER_DELETE,),
        "syncfail": (),
        "skip": (),
    },
    HELM_HOOK: {
        "pre-install": (Moment.BEFORE_CREATE,),
        "post-install": (Moment.AFTER_CREATE,),
        "pre-upgrade": (Moment.BEFORE_UPDATE,),
        "post-upgrade": (Moment.AFTER_UPDATE,),
        "pre-delete": (Moment.BEFORE_DELETE,),
        "post-delete": (Moment.AFTER_DELETE,),
        "crd-install": (Moment.BEFORE_CREATE,),
        **dict.fromkeys(("pre-rollback", "post-rollback"), ()),
        **dict.fromkeys(("test", "test-success", "test-failure"), ()),
    },
}


class Role(NamedTuple):
    """What annotations make of an object: by default an ordinary one, in wave 0."""

    wave: int = 0
    hook: Hook | None = None
    dropped: bool = False
    skipped: bool = False  # dropped, and what the cluster has of it stays
    never_runs: str = ""  # a moment that asbuilt does not have, and a user could miss


def is_hook(manifest: Manifest) -> bool:
    return any(annotations(manifest).get(tool) for tool in _MOMENTS)


def role(manifest: Manifest) -> Role:
    if not (notes := annotations(manifest)):
        return Role()
    wave = _number(notes, _WAVE)
    tool = next((tool for tool in _MOMENTS if notes.get(tool)), None)
    if tool is None:
        return Role(wave)
    known = _MOMENTS[tool]
    named = words(notes[tool])
    for word in named:
        if word not in known:
            raise InputError(f"{tool} names no hook {word!r}{near_or_all(word, known)}")
    if named == ["sync"] and wave < 0:
        moments: set[Moment] = set(_BEFORE)
    else:
        moments = {moment for word in named for moment in known[word]}
    if not moments or "skip" in named:
        missed = [word for word in named if word == "syncfail" or word.endswith("rollback")]
        return Role(dropped=True, skipped="skip" in named, never_runs=", ".join(missed))
    if ObjectRef.of(manifest).type in (CRD, NAMESPACE):
        return Role(wave)  # making one afresh would delete all that it holds
    # Argo CD obeys Helm's policies beside its own.
    policy = [
        word for each in {tool, HELM_HOOK} for word in words(notes.get(f"{each}-delete-policy"))
    ]
    hook = Hook(
        manifest,
        tuple(moment for moment in Moment if moment in moments),
        weight=wave if _WAVE in notes else _number(notes, "helm.sh/hook-weight", lenient=True),
        delete_on_success="hook-succeeded" in policy or "hooksucceeded" in policy,
        delete_on_failure="hook-failed" in policy or "hookfailed" in policy,
    )
    return Role(hook=hook)


def _number(notes: dict[str, str], key: str, *, lenient: bool = False) -> int:
    text = (notes.get(key) or "0").strip()
    if re.fullmatch(r"[-+]?[0-9]{1,18}", text):
        return int(text)
    if lenient:
        return 0  # as Helm does
    raise InputError(f"the annotation {key} must be a whole number in quotes")
