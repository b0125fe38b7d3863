"""Things that only one object can have. Two that ask for the same each pass their dry run."""

from collections.abc import Iterable, Iterator

from asbuilt.core.errors import Problem
from asbuilt.core.objects import CRD, PVC, SERVICE, Kind, Manifest, ObjectRef, dig
from asbuilt.plan import services
from asbuilt.plan.objects import Step

_PRIORITY_CLASS = Kind("scheduling.k8s.io", "PriorityClass")


def among(steps: Iterable[Step]) -> Iterator[Problem]:
    """What an object has already, the server has compared with the others' wishes."""
    holders: dict[str, ObjectRef] = {}
    for step in steps:
        if step.change and not step.item.unknown:
            had = set(_exclusive(step.live)) if step.live else set()
            for thing in sorted(set(_exclusive(step.item.manifest)) - had):
                if (first := holders.setdefault(thing, step.ref)) != step.ref:
                    message = f"{step.ref} and {first} both ask for {thing}; only one can have it"
                    yield Problem(message, step.item.origin)


def _exclusive(manifest: Manifest) -> Iterator[str]:
    kind, spec = ObjectRef.of(manifest).type, manifest.get("spec")
    if kind == SERVICE:
        ports = [dig(port, "nodePort") for port in services.ports(manifest)]
        ports.append(dig(spec, "healthCheckNodePort"))
        yield from (f"the nodePort {port}" for port in ports if port)
        addresses = [dig(spec, "clusterIP"), *(dig(spec, "clusterIPs") or ())]
        yield from (f"the clusterIP {each}" for each in addresses if each and each != "None")
    elif kind == PVC and dig(spec, "volumeName"):
        yield f"the volume {dig(spec, 'volumeName')}"
    elif kind == _PRIORITY_CLASS and manifest.get("globalDefault"):
        yield "globalDefault"
    elif kind == CRD:
        names = dig(spec, "names") or {}
        used = [names.get("kind"), names.get("singular"), *(names.get("shortNames") or ())]
        yield from (f"the name {name} in {dig(spec, 'group')}" for name in used if name)
