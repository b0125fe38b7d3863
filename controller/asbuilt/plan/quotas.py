"""What objects count for under a ResourceQuota."""

from fractions import Fraction

from asbuilt.core.objects import POD, PVC, SERVICE, Manifest, ObjectRef, dig
from asbuilt.plan import pods, services
from asbuilt.plan.pods import Amounts

_ONE = Fraction(1)
_COMPUTE = ("cpu", "memory")


def hard(quota: Manifest) -> Amounts:
    return pods.amounts(dig(quota, "spec", "hard"))


def is_about_pods(name: str) -> bool:
    plain = name in (*_COMPUTE, "pods", "count/pods", "ephemeral-storage")
    return plain or (
        name.startswith(("requests.", "limits.", "hugepages-")) and name != "requests.storage"
    )


def usage(quota: Manifest, manifest: Manifest, plural: str) -> Amounts:
    ref = ObjectRef.of(manifest)
    if not _covers(quota, manifest):
        return {}
    found = {f"count/{plural}.{ref.group}".rstrip("."): _ONE} | (
        {} if ref.group else {plural: _ONE}
    )
    if ref.type == POD:
        requests, limits = (pods.total(manifest, side) for side in ("requests", "limits"))
        found |= requests | {f"requests.{name}": value for name, value in requests.items()}
        found |= {f"limits.{name}": value for name, value in limits.items()}
    elif ref.type == PVC:
        size = pods.amounts(dig(manifest, "spec", "resources", "requests")).get("storage")
        own = {plural: _ONE, "requests.storage": size or Fraction()}
        prefix = f"{dig(manifest, 'spec', 'storageClassName')}.storageclass.storage.k8s.io/"
        found |= own | {prefix + name: value for name, value in own.items()}
    elif ref.type == SERVICE and (kind := dig(manifest, "spec", "type")):
        ports = services.ports(manifest)
        if dig(manifest, "spec", "allocateLoadBalancerNodePorts") is False:
            ports = [port for port in ports if dig(port, "nodePort")]
        if kind in ("NodePort", "LoadBalancer"):
            found["services.nodeports"] = Fraction(len(ports))
        if kind == "LoadBalancer":
            found["services.loadbalancers"] = _ONE
    return found


def unspecified(quota: Manifest, pod: Manifest) -> list[str]:
    """A quota on CPU or memory admits only pods that say how much they take."""
    if not _covers(quota, pod) or dig(pod, "spec", "resources"):
        return []
    found = []
    for name in sorted(hard(quota)):
        side, _, resource = name.rpartition(".")
        asked = (pods.asked(each, side or "requests") for each in pods.containers(pod))
        if resource in _COMPUTE and is_about_pods(name) and not all(resource in a for a in asked):
            found.append(name)
    return found


def _covers(quota: Manifest, manifest: Manifest) -> bool:
    """False also under a scope that is not known here, so that it raises no false alarm."""
    terms = [
        {"scopeName": name, "operator": "Exists"} for name in dig(quota, "spec", "scopes") or ()
    ]
    terms += pods.maps(dig(quota, "spec", "scopeSelector"), "matchExpressions")
    if not terms:
        return True
    return ObjectRef.of(manifest).type == POD and all(_in_scope(term, manifest) for term in terms)


def _in_scope(term: Manifest, pod: Manifest) -> bool:
    scope, spec = term.get("scopeName"), pod["spec"]
    if scope in ("Terminating", "NotTerminating"):
        return bool((spec.get("activeDeadlineSeconds") is not None) == (scope == "Terminating"))
    if scope in ("BestEffort", "NotBestEffort"):
        sides = (pods.total(pod, side) for side in ("requests", "limits"))
        asks = any(side.get(name) for side in sides for name in _COMPUTE)
        return asks if scope == "NotBestEffort" else not asks
    if scope != "PriorityClass":
        return False
    name, operator = spec.get("priorityClassName"), term.get("operator")
    found = name in term.get("values", ()) if operator in ("In", "NotIn") else bool(name)
    return found if operator in ("In", "Exists") else not found
