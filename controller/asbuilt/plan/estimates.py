"""What a write would do, worked out here because the server may not be asked. Pure."""

from collections.abc import Iterator
from functools import reduce
from itertools import product

from asbuilt.core import fieldpath
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.live import substance
from asbuilt.core.objects import JOB, POD, SERVICE, Json, Manifest, ObjectRef, dig, labels
from asbuilt.core.quantity import by_value
from asbuilt.plan import defaults, ownership, pods, services, stand_ins, three_way, tool_marks
from asbuilt.plan.deployer import Tool
from asbuilt.plan.intent import Intent
from asbuilt.plan.objects import Preview
from asbuilt.plan.stored_forms import as_stored, pull_policy

# The fields that cannot change in place, by kind.
_FIXED = {
    "ClusterRoleBinding": "roleRef",
    "DaemonSet": "spec.selector",
    "Deployment": "spec.selector",
    "IngressClass": "spec.controller",
    "Job": "spec.template spec.completionMode spec.podFailurePolicy spec.successPolicy",
    "PersistentVolumeClaim": "spec.accessModes spec.storageClassName spec.selector spec.volumeMode",
    "PriorityClass": "value preemptionPolicy",
    "ReplicaSet": "spec.selector",
    "RoleBinding": "roleRef",
    "RuntimeClass": "handler",
    "Secret": "type",
    "Service": "spec.clusterIP spec.loadBalancerClass",
    "StatefulSet": "spec.selector spec.serviceName spec.podManagementPolicy "
    "spec.volumeClaimTemplates",
    "StorageClass": "provisioner parameters reclaimPolicy volumeBindingMode",
}
# What the server fills in once, and keeps when a write leaves it out.
_ALLOCATED = {
    "PersistentVolumeClaim": ("storageClassName", "volumeName"),
    "Service": (*services.ALLOCATED, "ipFamilies", "ipFamilyPolicy", "internalTrafficPolicy"),
}
_POD_MAY_CHANGE = ("image", "tolerations", "activeDeadlineSeconds", "schedulingGates")


def estimate(intent: Intent, live: Manifest | None) -> Preview:
    if intent.rules and intent.item.ref in intent.rules.deleted_first:
        live = None
    if live is None or "deletionTimestamp" in live["metadata"]:
        return Preview(live, as_stored(intent.body(None)))
    body, rules = intent.body(live), intent.rules
    result = _as_the_server_has_it(live, body, _merged(intent, body, live))
    fixed, why = tuple(_fixed_fields(live, body, result)), ""
    if rules and rules.reinstall and intent.base and not tool_marks.is_kept_by_helm(live):
        why = rules.reinstall
    elif rules and substance(result) != substance(live):
        why = tool_marks.recreated_because(rules, body, live)
    if why or fixed:
        # The server adds to a new Job or Pod what it added to the old one.
        successor = result if intent.item.ref.type in (JOB, POD) else as_stored(body)
        return Preview(live, successor, immutable=(why,) if why else fixed, recreated=why)
    return Preview(live, result)


def _merged(intent: Intent, body: Manifest, live: Manifest) -> Manifest:
    rules = intent.rules
    if stand_ins.is_stand_in(live):
        body = reduce(
            lambda so_far, kept: fieldpath.put(so_far, *kept), _pull_policies(live, body), body
        )
        return body | {"metadata": body["metadata"] | {"uid": live["metadata"]["uid"]}}
    if rules is None:
        merged = ownership.merged_locally(live, body)
        return merged if labels(merged) else defaults.with_inherited_labels(merged, live)
    manager, server_side = tool_marks.writer(rules, body, live)
    if server_side and tool_marks.has_applied(manager, live):
        kubectl_too = tool_marks.takes_over_kubectl(manager, body)
        return ownership.applied_locally(live, body, manager, kubectl_too=kubectl_too)
    remembers = not server_side and rules.tool is not Tool.FLUX_HELM
    old = (remembers and three_way.last_applied(live)) or intent.base
    old = substance(live) if tool_marks.is_overwritten(rules, body, live) else old
    return three_way.patched(live, old, body)


def _pull_policies(live: Manifest, body: Manifest) -> Iterator[tuple[FieldPath, str]]:
    """A default that followed from the first image stays for the later ones."""
    for template, section in product(defaults.TEMPLATES, ("initContainers", "containers")):
        for old in pods.maps(dig(live, *template, "spec"), section):
            which = fieldpath.Match("name", str(old.get("name")))
            path: FieldPath = (*template, "spec", section, which)
            new, policy = fieldpath.get(body, path), old.get("imagePullPolicy")
            unset = isinstance(new, dict) and not new.get("imagePullPolicy")
            if unset and policy == pull_policy(old.get("image")):
                yield (*path, "imagePullPolicy"), policy


def _as_the_server_has_it(live: Manifest, body: Manifest, merged: Manifest) -> Manifest:
    """Where our idea of the stored form finds no difference, the live spelling is the right one."""
    merged = reduce(fieldpath.drop, defaults.leftover_sources(merged, body), merged)
    before, after = as_stored(live), as_stored(merged)
    kind = ObjectRef.of(live)
    for name in _ALLOCATED.get(kind.kind, ()) if kind.built_in else ():
        if dig(before, "spec", name) and dig(after, "spec", name) is None:
            after = fieldpath.put(after, ("spec", name), before["spec"][name])
    if kind.type == POD:  # admission adds tolerations, and none can ever be taken away
        had, asked = (pods.maps(side.get("spec"), "tolerations") for side in (before, after))
        if had and all(each in had for each in asked):
            after = fieldpath.put(after, ("spec", "tolerations"), had)
    if kind.type == SERVICE and dig(after, "spec", "type") in ("NodePort", "LoadBalancer"):
        taken = {dig(p, "name"): p["nodePort"] for p in services.ports(before) if "nodePort" in p}
        for port in services.ports(after):
            if isinstance(port, dict) and port.get("name") in taken:
                port.setdefault("nodePort", taken[port.get("name")])
    result: Manifest = _with_live_spelling(live, before, after)
    return result


def _with_live_spelling(live: Json, before: Json, after: Json) -> Json:
    if before == after:
        return live
    if not all(isinstance(each, dict) for each in (live, before, after)):
        return after
    pairs = (
        (key, _with_live_spelling(*(side.get(key, MISSING) for side in (live, before, after))))
        for key in after | live
    )
    return {key: value for key, value in pairs if value is not MISSING}


def _fixed_fields(live: Manifest, body: Manifest, result: Manifest) -> Iterator[str]:
    ref = ObjectRef.of(live)
    names = _FIXED.get(ref.kind, "").split() if ref.built_in else []
    names += ["data", "binaryData", "immutable"] if ref.built_in and live.get("immutable") else []
    for name in names:
        before, after = (by_value(dig(side, *name.split("."))) for side in (live, result))
        if before != after and not (ref.type == SERVICE and None in (before, after)):
            yield name
    if services.stops_being_headless(live, body):
        yield "spec.clusterIP"
    if ref.type == POD:
        paths: Iterator[FieldPath] = fieldpath.differences(live.get("spec"), result.get("spec"))
        if any(set(path).isdisjoint(_POD_MAY_CHANGE) for path in paths):
            yield "spec"
