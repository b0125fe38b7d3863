"""What a live or desired object tells the tool that deploys it. Pure."""

import re

from asbuilt.core import marks
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.hooks import words
from asbuilt.core.objects import Manifest, ObjectRef, StackId, annotations, labels
from asbuilt.plan import other_tools, removals
from asbuilt.plan.deployer import Method, Rules, Tool

_FLUX = "kustomize.toolkit.fluxcd.io"
_TRACKING_ID = "argocd.argoproj.io/tracking-id"
_INSTANCE, _MANAGED_BY = "app.kubernetes.io/instance", "app.kubernetes.io/managed-by"
_TRACKING = re.compile(
    r"(kustomize|helm)\.toolkit\.fluxcd\.io/(name|namespace)|meta\.helm\.sh/.*"
    rf"|argocd\.argoproj\.io/(tracking-id|instance|installation-id)|{re.escape(marks.STACK)}"
)
_DEPLOYERS = ("kustomize-controller", "helm-controller", "argocd-controller", "helm", "kubectl")


def tracking(stack: StackId, desired: Manifest, live: Manifest | None) -> tuple[FieldPath, ...]:
    """The marks by which tools know their objects. Present or not, they are no difference."""
    of_helm = "meta.helm.sh/release-name" in annotations(live) | annotations(desired)
    found = (
        ("metadata", section, key)
        for side in (desired, live)
        for section, entries in (("labels", labels(side)), ("annotations", annotations(side)))
        for key, value in entries.items()
        if _TRACKING.fullmatch(key)
        or (key == _MANAGED_BY and of_helm)
        or (key == _INSTANCE and side is live and value == stack.name)
    )
    return tuple(dict.fromkeys(found))


def is_tracked(live: Manifest | None) -> bool:
    return any(map(_TRACKING.fullmatch, labels(live) | annotations(live)))


def writer(rules: Rules, desired: Manifest, live: Manifest) -> tuple[str, bool]:
    """The field manager of the next write, and whether that is a server-side apply."""
    options = _sync_options(desired, live) if rules.tool is Tool.ARGO_CD else set()
    if options & {"serversideapply=true", "serversideapply=false"}:
        return rules.manager, "serversideapply=true" in options
    if rules.method is not Method.AS_BEFORE:
        return rules.manager, rules.method is Method.SERVER_SIDE
    candidates = _DEPLOYERS if rules.tool is Tool.OTHER else (rules.manager, "helm")
    manager = next((each for each in candidates if has_applied(each, live)), "")
    return manager or rules.manager, bool(manager)


def has_applied(manager: str, live: Manifest) -> bool:
    entries = live["metadata"].get("managedFields") or ()
    return any((each.get("manager"), each["operation"]) == (manager, "Apply") for each in entries)


def takes_over_kubectl(manager: str, desired: Manifest) -> bool:
    is_flux = manager == Rules(Tool.FLUX_KUSTOMIZATION).manager
    return is_flux and _said(desired, f"{_FLUX}/ssa") != "merge"


def unwritten_because(rules: Rules, desired: Manifest, live: Manifest | None) -> str:
    obeys = rules.tool in (Tool.FLUX_KUSTOMIZATION, Tool.OTHER)
    return other_tools.unwritten_because(desired, live) if obeys else ""


def may_replace(rules: Rules, desired: Manifest, live: Manifest) -> bool:
    """Whether an object that cannot change in place is deleted and created."""
    forced = "enabled" in (_said(side, f"{_FLUX}/force") for side in (desired, live))
    return rules.force or (forced and rules.tool in (Tool.FLUX_KUSTOMIZATION, Tool.OTHER))


def is_overwritten(rules: Rules, desired: Manifest, live: Manifest) -> bool:
    return rules.tool is Tool.ARGO_CD and "replace=true" in _sync_options(desired, live)


def recreated_because(rules: Rules, desired: Manifest, live: Manifest) -> str:
    """Why the object is deleted and created though it could change in place, if it is."""
    both = {"force=true", "replace=true"} <= _sync_options(desired, live)
    if rules.tool is Tool.ARGO_CD and (both or rules.force):
        return "Argo CD syncs it with Replace and Force"
    return ""


def kept_because(rules: Rules, live: Manifest, *, deployer_goes: bool) -> str:
    """Why the tool does not delete an object that has left Git; empty if it does."""
    kept_by_helm = is_kept_by_helm(live)
    if not rules.prune:
        return f"{rules.tool} is not set to delete it"
    match rules.tool:
        case Tool.FLUX_KUSTOMIZATION:
            disabled = f"{_FLUX}/prune: disabled" * (_said(live, f"{_FLUX}/prune") == "disabled")
            mark = disabled or other_tools.hands_off(live)
        case Tool.FLUX_HELM:
            mark = "helm.sh/resource-policy: keep" * kept_by_helm
        case Tool.ARGO_CD:
            option = "Delete" if deployer_goes else "Prune"
            said = (f"{option}={choice}" for choice in ("false", "confirm"))
            mark = next((each for each in said if each.lower() in _sync_options(live)), "")
            mark = mark or "helm.sh/resource-policy: keep" * (kept_by_helm and deployer_goes)
        case Tool.ASBUILT:
            return removals.kept_because(live)
        case Tool.OTHER:
            return removals.marked_because(live)
    return f"it is marked {mark}" if mark else ""


def is_kept_by_helm(live: Manifest) -> bool:
    return _said(live, "helm.sh/resource-policy") == "keep"


def belongs_elsewhere(rules: Rules, deployer: ObjectRef | None, live: Manifest) -> bool:
    """Flux's Kustomizations and Argo CD leave what another of their deployers has marked."""
    if deployer and rules.tool is Tool.FLUX_KUSTOMIZATION:
        owner = [labels(live).get(f"{_FLUX}/{key}") for key in ("namespace", "name")]
        return all(owner) and owner != [deployer.namespace, deployer.name]
    if deployer and rules.tool is Tool.ARGO_CD and (mark := annotations(live).get(_TRACKING_ID)):
        return mark.partition(":")[0].rpartition("_")[2] != deployer.name
    return False


def _said(manifest: Manifest, key: str) -> str:
    return ((labels(manifest) | annotations(manifest)).get(key) or "").strip().lower()


def _sync_options(*sides: Manifest) -> set[str]:
    said = (annotations(side).get("argocd.argoproj.io/sync-options") for side in sides)
    return {word for each in said for word in words(each)}
