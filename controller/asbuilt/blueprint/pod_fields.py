"""Checks the parts of a group that are written as Kubernetes writes them, and passed on."""

import difflib
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from asbuilt.blueprint import rules
from asbuilt.blueprint.hints import Problems, did_you_mean, near_or_all
from asbuilt.blueprint.values import Passed, text_of
from asbuilt.core import fieldpath, quantity
from asbuilt.core.errors import Notice
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import Document, Location


class Complaint(NamedTuple):
    location: Location
    message: str
    at_key: bool = False
    # Where what was meant cannot be told, the server has the last word, and this is a warning.
    certain: bool = True


_KNOWN = {
    "resources": "limits requests claims",
    "probe": "exec httpGet tcpSocket grpc initialDelaySeconds timeoutSeconds periodSeconds "
    "successThreshold failureThreshold terminationGracePeriodSeconds",
    "exec": "command",
    "httpGet": "port path host scheme httpHeaders protocol",
    "tcpSocket": "port host",
    "grpc": "port service mode",
    "secretKeyRef": "name key optional",
    "configMapKeyRef": "name key optional",
    "fieldRef": "fieldPath apiVersion",
    "resourceFieldRef": "resource containerName divisor",
    "configMap": "name items defaultMode optional",
    "secret": "secretName items defaultMode optional",
    "emptyDir": "medium sizeLimit",
    "persistentVolumeClaim": "claimName readOnly",
    "projected": "sources defaultMode",
    "ephemeral": "volumeClaimTemplate",
    "csi": "driver readOnly fsType volumeAttributes nodePublishSecretRef",
    "podSpec": "activeDeadlineSeconds affinity automountServiceAccountToken containers dnsConfig "
    "dnsPolicy enableServiceLinks hostAliases hostIPC hostNetwork hostPID hostUsers hostname "
    "hostnameOverride imagePullSecrets initContainers nodeName nodeSelector os overhead "
    "preemptionPolicy priority priorityClassName readinessGates resourceClaims resources "
    "restartPolicy runtimeClassName workloadRef "
    "schedulerName schedulingGates schedulingGroup securityContext serviceAccount "
    "serviceAccountName setHostnameAsFQDN shareProcessNamespace subdomain "
    "terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes",
    "container": "args command env envFrom image imagePullPolicy lifecycle livenessProbe name "
    "ports readinessProbe resizePolicy resources restartPolicy restartPolicyRules securityContext "
    "startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy tty "
    "volumeDevices volumeMounts workingDir",
}
_NEEDED = {
    "exec": "command",
    "httpGet": "port",
    "tcpSocket": "port",
    "grpc": "port",
    "secretKeyRef": "name key",
    "configMapKeyRef": "name key",
    "fieldRef": "fieldPath",
    "resourceFieldRef": "resource",
    "configMap": "name",
    "secret": "secretName",
    "persistentVolumeClaim": "claimName",
}
_HANDLERS = ("exec", "httpGet", "tcpSocket", "grpc")
_RESOURCES = ("cpu", "memory", "ephemeral-storage")
# Fields that are often written one level too high, and where they belong.
_DEEPER = {
    "podSpec": (_KNOWN["container"].split(), "an item of containers"),
    "resources": (_RESOURCES, "requests or limits"),
    "probe": (("path", "port", "command"), "httpGet, tcpSocket or exec"),
}
_WRONG_UNIT = re.compile(r"[0-9.,]+ *([kmgtp]i?b?|cores?|cpus?)", re.IGNORECASE)


def check(tree: Json, document: Document, problems: Problems) -> Iterator[Notice]:
    for each in _complaints(tree):
        message = f"{fieldpath.show(each.location)}: {each.message}"
        origin = document.place(each.location, key=each.at_key)
        if each.certain:
            problems.add(message, origin)
        else:
            yield Notice("doubtful-field", f"{origin}: {message}")


def _complaints(tree: Json) -> Iterator[Complaint]:
    used = set()
    for name, component in rules.section(tree, "components").items():
        if rules.is_enabled(component):
            at: Location = ("components", name)
            used.update(rules.flavors_used(component))
            instance = rules.section(component, "group", "instance")
            yield from _instance(name, instance, (*at, "group", "instance"))
            yield from _flavor(dig(component, "group", "flavor"), (*at, "group", "flavor"))
            for moment, hook in rules.section(component, "hooks").items():
                yield from _flavor(dig(hook, "flavor"), (*at, "hooks", moment, "flavor"))
    for name in used:
        yield from _flavor(dig(tree, "flavors", name), ("flavors", name))


def _flavor(flavor: Json, at: Location) -> Iterator[Complaint]:
    for name, source in rules.section(flavor, "env").items():
        for kind in rules.section(source).keys() & _KNOWN:
            yield from _keys(kind, source[kind], (*at, "env", name, kind))


def _instance(name: str, instance: Json, at: Location) -> Iterator[Complaint]:
    yield from _resources(instance.get("resources"), (*at, "resources"))
    ports = set(rules.section(instance, "ports"))
    spec = rules.section(instance, "podSpec")
    yield from _keys("podSpec", spec, (*at, "podSpec"))
    overlaid = False  # then the container's own entry may complete its probes
    for group in ("containers", "initContainers"):
        for index, container in enumerate(_items(spec.get(group))):
            place = (*at, "podSpec", group, index)
            yield from _keys("container", container, place)
            yield from _resources(dig(container, "resources"), (*place, "resources"))
            if dig(container, "name") == name:
                ports |= {str(dig(port, "name")) for port in _items(container.get("ports"))}
                overlaid |= any(key.endswith("Probe") for key in container)
    for kind, probe in rules.section(instance, "probes").items():
        if isinstance(probe, dict) and probe and not overlaid:
            yield from _probe(probe, ports, (*at, "probes", kind))
    for path, volume in rules.section(instance, "volumes").items():
        for kind in rules.section(volume).keys() & _KNOWN:
            yield from _keys(kind, volume[kind], (*at, "volumes", path, kind))
        yield from _quantity(dig(volume, "claim", "size"), (*at, "volumes", path, "claim", "size"))


def _probe(probe: Json, ports: Collection[str], at: Location) -> Iterator[Complaint]:
    yield from (unknown := list(_keys("probe", probe, at)))
    handlers = [kind for kind in _HANDLERS if probe.get(kind) is not None]
    if len(handlers) != 1 and not unknown:
        yield Complaint(at, f"a probe takes exactly one of {', '.join(_HANDLERS)}", at_key=True)
    for kind in handlers:
        yield from _keys(kind, probe[kind], (*at, kind))
        port = dig(probe, kind, "port")
        if _is_written(port) and kind == "grpc":
            yield Complaint((*at, kind, "port"), "a gRPC probe takes the port's number")
        elif _is_written(port) and port not in ports:
            hint = near_or_all(port, sorted(ports), "declare it under ports")
            hint = "; write a number without quotes" if port.isdigit() else hint
            yield Complaint((*at, kind, "port"), f"there is no port named {port!r}{hint}")


def _resources(resources: Json, at: Location) -> Iterator[Complaint]:
    yield from _keys("resources", resources, at)
    for kind in ("limits", "requests"):
        if _is_written(given := dig(resources, kind)) or isinstance(given, list | int | float):
            yield Complaint((*at, kind), "expected a map, such as {cpu: 100m, memory: 128Mi}")
        for name, amount in rules.section(resources, kind).items():
            extended = "/" in name or name.startswith("hugepages-")
            if name not in _RESOURCES and not extended and amount is not None:
                message = f"unknown resource{near_or_all(name, _RESOURCES)}"
                yield Complaint((*at, kind, name), message, at_key=True)
            yield from _quantity(amount, (*at, kind, name))
    for name, amount in rules.section(resources, "requests").items():
        both = amount, dig(resources, "limits", name)
        wanted, limit = (quantity.parse(text_of(each)) for each in both)
        if wanted is not None and limit is not None and wanted > limit:
            yield Complaint((*at, "requests", name), "this exceeds its limit", certain=False)


def _quantity(amount: Json, at: Location) -> Iterator[Complaint]:
    if _is_written(amount) and quantity.parse(amount) is None:
        message = "expected a quantity, such as 500m, 2, 128Mi or 10Gi"
        yield Complaint(at, message, certain=bool(_WRONG_UNIT.fullmatch(amount)))


def _keys(kind: str, value: Json, at: Location) -> Iterator[Complaint]:
    """A key that resembles no known one may come from a later Kubernetes."""
    if not isinstance(value, dict):
        return
    known = _KNOWN[kind].split()
    deeper, home = _DEEPER.get(kind, ((), ""))
    given = [key for key, item in value.items() if item is not None]
    misspelt = False
    for key in (key for key in given if key not in known):
        if key in deeper:
            yield Complaint((*at, key), f"this belongs under {home}", at_key=True)
            continue
        near = difflib.get_close_matches(key[:100].lower(), [*map(str.lower, known)], 1, 0.85)
        misspelt |= bool(near)
        message = f"unknown key{did_you_mean(key, known)}"
        yield Complaint((*at, key), message, at_key=True, certain=bool(near))
    for key in _NEEDED.get(kind, "").split():
        if key not in given and not misspelt:
            yield Complaint(at, f"{key} is missing; add it", at_key=True)


def _is_written(value: Json) -> bool:
    """Text that is known now, and no placeholder."""
    return isinstance(value, str) and not isinstance(value, Passed)


def _items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else []
