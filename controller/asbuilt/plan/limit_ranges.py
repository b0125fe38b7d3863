"""What LimitRanges make of a pod, for when the server cannot say: they change in the same plan."""

from collections.abc import Iterator, Sequence

from asbuilt.core.objects import Manifest, ObjectRef, dig
from asbuilt.plan import pods
from asbuilt.plan.pods import Amounts, amounts, spelt


def defaulted(pod: Manifest, ranges: Sequence[Manifest]) -> Manifest:
    limits: Amounts = {}
    requests: Amounts = {}
    for _, rule in _rules(ranges, "Container"):
        default = amounts(rule.get("max")) | amounts(rule.get("default"))
        limits = default | limits
        requests = (
            amounts(rule.get("min")) | default | amounts(rule.get("defaultRequest")) | requests
        )

    def filled(container: Manifest) -> Manifest:
        sides = {
            side: {k: spelt(k, v) for k, v in (given | pods.asked(container, side)).items()}
            for side, given in (("limits", limits), ("requests", requests))
        }
        return container | {"resources": sides}

    groups = ("initContainers", "containers")
    spec = {group: list(map(filled, pods.maps(pod["spec"], group))) for group in groups}
    return pod | {"spec": pod["spec"] | spec}


def violations(pod: Manifest, ranges: Sequence[Manifest]) -> Iterator[str]:
    pod = defaulted(pod, ranges)
    for container in pods.containers(pod):
        requests, limits = (pods.asked(container, side) for side in ("requests", "limits"))
        who = f"the container {container.get('name')}"
        for ref, rule in _rules(ranges, "Container"):
            yield from (f"{ref} {each}" for each in _broken(rule, who, requests, limits))
        for name in sorted(requests.keys() & limits.keys()):
            if requests[name] > limits[name]:
                limit = spelt(name, limits[name])
                yield f"{who} requests more {name} than the limit of {limit} that it would get"
    requests, limits = (pods.total(pod, side) for side in ("requests", "limits"))
    for ref, rule in _rules(ranges, "Pod"):
        yield from (f"{ref} {each}" for each in _broken(rule, "the pod", requests, limits))


def _broken(rule: Manifest, who: str, requests: Amounts, limits: Amounts) -> Iterator[str]:
    def has(values: Amounts, name: str) -> str:
        return f"{who} has {spelt(name, values[name]) if name in values else 'none'}"

    for name, least in amounts(rule.get("min")).items():
        if name not in requests or requests[name] < least:
            yield f"sets a minimum {name} of {spelt(name, least)}, and {has(requests, name)}"
    for name, most in amounts(rule.get("max")).items():
        if name not in limits or limits[name] > most:
            yield f"sets a maximum {name} limit of {spelt(name, most)}, and {has(limits, name)}"
    for name, ratio in amounts(rule.get("maxLimitRequestRatio")).items():
        if not (requests.get(name) and limits.get(name)) or limits[name] > ratio * requests[name]:
            yield f"caps the {name} limit at {float(ratio):g} times the request, for {who} too"


def _rules(ranges: Sequence[Manifest], scope: str) -> Iterator[tuple[ObjectRef, Manifest]]:
    for each in ranges:
        for rule in pods.maps(dig(each, "spec"), "limits"):
            if rule.get("type") == scope:
                yield ObjectRef.of(each), rule
