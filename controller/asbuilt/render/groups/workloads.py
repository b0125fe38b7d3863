"""The objects of a group, and the Jobs of a component's hooks."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from asbuilt.blueprint.groups import Allocation, ComposedFlavor, Flavor, Group, HookJob, Instance
from asbuilt.blueprint.reader import CheckedBlueprint, Filled
from asbuilt.core import limits, marks
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import Manifest, StackId
from asbuilt.core.yaml import Location
from asbuilt.core.yaml_builder import TOO_MANY
from asbuilt.render.desired import GroupFacts
from asbuilt.render.draft import Raw
from asbuilt.render.groups.pods import Configuration, Pod
from asbuilt.render.source import Tree

# Labels on pods. Selectors are made of them, so they can never change.
GROUP = "asbuilt.dev/group"
HOOK_OF = "asbuilt.dev/hook-of"
OWNER = "asbuilt.dev/owner"

_LONGEST_STATEFUL_SET = 52  # its pods' revision label adds 11 characters, and holds 63
_HOOKS = (
    ("beforeUpdate", "before-update", (Moment.BEFORE_CREATE, Moment.BEFORE_UPDATE)),
    ("afterUpdate", "after-update", (Moment.AFTER_CREATE, Moment.AFTER_UPDATE)),
    ("beforeDelete", "before-delete", (Moment.BEFORE_DELETE,)),
)
_NOT_FOR_HOOKS = ("ports", "livenessProbe", "readinessProbe", "startupProbe", "lifecycle")


class Workloads:
    """Renders what one component runs from its own description."""

    def __init__(
        self,
        name: str,
        filled: Filled,
        blueprint: CheckedBlueprint,
        stack: StackId,
        tree: Tree,
        folder: Path,
    ) -> None:
        self._name = name
        self._component = filled.component
        self._flavors = filled.flavors
        self._blueprint = blueprint
        self._tree = tree
        self._folder = folder
        self._owner = _shortened(f"{stack.namespace}.{stack.name}")
        self._pod: Pod | None = None
        self.facts: GroupFacts | None = None
        if group := self._component.group:
            configuration = self._configuration(group.flavor, ("group", "flavor"))
            self._pod = Pod(name, self._image(group.instance), group.instance, configuration)
            self._charge(self._pod, "group", len(group.allocation.logical_ids or ()) or 1)
            terms = self._pod.terms()
            self.facts = GroupFacts(cast(Any, group.allocation.chosen), digest(terms)[:16], terms)

    def objects(self) -> tuple[Raw, ...]:
        group, hooks = self._component.group, list(self._hooks())
        pods = [pod for pod in (self._pod, *(pod for pod, _ in hooks)) if pod]
        read = {item["metadata"]["name"]: item for pod in pods for item in pod.objects()}
        origin = self._place(("group",) if group else ("hooks",))
        return (
            *(Raw(manifest, origin, before_hooks=True) for manifest in read.values()),
            *(self._group(group, self._pod, origin) if group and self._pod else ()),
            *(job for _, job in hooks),
        )

    def _group(self, group: Group, pod: Pod, origin: Origin) -> Iterator[Raw]:
        name, allocation = self._name, group.allocation
        if ports := sorted(group.instance.ports.items()):
            exposed = [
                {"name": key, "port": port.port, "protocol": port.protocol, "targetPort": key}
                for key, port in ports
            ]
            spec = {"selector": self._selector(), "ports": exposed}
            yield Raw(_object("v1", "Service", name, spec), origin)
        if allocation.ordinals is not None:
            index = _from_field("INDEX", "metadata.labels['apps.kubernetes.io/pod-index']")
            yield Raw(self._stateful_set(pod, name, allocation.ordinals, {}, index), origin)
        elif allocation.logical_ids is not None:
            for wave, identity in enumerate(allocation.logical_ids):
                variable = {"name": "ASBUILT_INSTANCE_ID", "value": identity}
                label = {marks.LOGICAL_ID: identity}
                manifest = self._stateful_set(pod, f"{name}-{identity}", 1, label, variable)
                yield Raw(manifest, origin, wave=wave)
        else:
            size = {} if allocation.size is None else {"replicas": allocation.size}
            yield Raw(_object("apps/v1", "Deployment", name, size | self._pods(pod, {})), origin)
            yield from (Raw(manifest, origin) for manifest in _autoscaler(name, allocation))

    def _stateful_set(
        self, pod: Pod, name: str, size: int, labels: dict[str, str], identity: Manifest
    ) -> Manifest:
        if len(name) > _LONGEST_STATEFUL_SET:
            message = (
                f"the StatefulSet name {name} is over {_LONGEST_STATEFUL_SET} characters, so "
                "Kubernetes would make no pods for it; shorten the component's name or the ID"
            )
            raise InputError(Problem(message, self._place(("group", "allocation"))))
        spec = {
            "replicas": size,
            "serviceName": self._name,
            "podManagementPolicy": "Parallel",  # or a pod that never gets ready blocks its own fix
            **self._pods(pod, labels, identity),
        }
        if claims := pod.claims():
            spec["volumeClaimTemplates"] = claims
        return _object("apps/v1", "StatefulSet", name, spec)

    def _pods(self, pod: Pod, labels: dict[str, str], *identity: Manifest) -> Manifest:
        labels = self._selector() | labels
        annotations = {marks.INSTANCE_HASH: self.facts and self.facts.instance_hash}
        return {
            "selector": {"matchLabels": labels},
            "template": {
                "metadata": {"labels": labels, "annotations": annotations},
                "spec": pod.spec([_from_field("UID", "metadata.uid"), *identity]),
            },
        }

    def _selector(self) -> dict[str, str]:
        return {GROUP: self._name, OWNER: self._owner}

    def _hooks(self) -> Iterator[tuple[Pod, Raw]]:
        for key, suffix, moments in _HOOKS:
            if hook := getattr(self._component.hooks, suffix.replace("-", "_")):
                pod = self._hook_pod(hook, key)
                self._charge(pod, "hooks", 1, key)
                template = {
                    "metadata": {"labels": {HOOK_OF: self._name, OWNER: self._owner}},
                    "spec": _run_once(pod.spec([]), self._name),
                }
                name = _shortened(f"{self._name}-{suffix}")
                job = _object("batch/v1", "Job", name, {"backoffLimit": 0, "template": template})
                yield pod, Raw(job, self._place(("hooks", key)), moments=moments)

    def _hook_pod(self, hook: HookJob, key: str) -> Pod:
        pod = self._pod or Pod(self._name, "", Instance(), Configuration({}, {}, ()))
        # With only `args`, the hook runs the group's own command with them.
        command = hook.command or ([] if hook.image else pod.instance.command)
        volumes = {path: item for path, item in pod.instance.volumes.items() if not item.claim}
        changes = {"command": command, "args": hook.args, "volumes": volumes}
        pod = replace(pod, instance=pod.instance.model_copy(update=changes))
        if hook.image or not pod.image:
            pod = replace(pod, image=self._image(hook))
        if hook.flavor:
            own = self._configuration(hook.flavor, ("hooks", key, "flavor"))
            pod = replace(pod, configuration=own)
        return pod

    def _image(self, owner: Instance | HookJob) -> str:
        model = self._blueprint.model
        image = owner.image or model.defaults.image
        assert image, "the blueprint's rules ask for one"
        return image.reference(model.galleries)

    def _configuration(self, own: ComposedFlavor, location: Location) -> Configuration:
        layers: list[tuple[Location, Flavor]]
        layers = [(("flavors", name), self._flavors[name]) for name in own.use]
        layers.append((("components", self._name, *location), own))
        env = {name: value for _, flavor in layers for name, value in flavor.env.items()}
        chosen = {path: (at, file) for at, flavor in layers for path, file in flavor.files.items()}
        files, size = {}, 0
        for path, (at, file) in chosen.items():
            origin = self._blueprint.document.place((*at, "files", path, "fromFile"))
            if file and file.from_file is not None:
                files[path] = self._tree.read(
                    self._tree.find(self._folder, file.from_file, origin), origin
                )
            elif file:
                files[path] = (file.content or "").encode()
            if (size := size + len(files.get(path, b""))) > limits.MIB:
                message = "a flavor's files exceed the 1 MiB of a ConfigMap; put them in the image"
                raise InputError(Problem(message, origin))
        return Configuration(
            {name: value for name, value in env.items() if value is not None},
            files,
            tuple(line for _, flavor in layers for line in flavor.init),
        )

    def _charge(self, pod: Pod, section: str, copies: int, hook: str = "") -> None:
        """Flavors, init commands and logical IDs multiply, so weigh them before rendering."""
        origin, size = self._place((section,)), pod.size()
        if copies > limits.OBJECTS:
            raise InputError(Problem(TOO_MANY, origin))
        if size > limits.POD_BYTES:
            limit = limits.POD_BYTES // limits.MIB
            raise InputError(
                Problem(f"this pod's spec grows past the limit of {limit} MiB", origin)
            )
        files = sum(map(len, pod.configuration.files.values()))
        self._tree.charge(self._tree.root / origin.file / self._name / hook, size * copies + files)

    def _place(self, location: Location) -> Origin:
        return self._blueprint.document.place(("components", self._name, *location), key=True)


def _autoscaler(name: str, allocation: Allocation) -> Iterator[Manifest]:
    if scale := allocation.autoscale:
        target = {"type": "Utilization", "averageUtilization": scale.cpu}
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
            "minReplicas": scale.min,
            "maxReplicas": scale.max,
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        }
        yield _object("autoscaling/v2", "HorizontalPodAutoscaler", name, spec)


def _run_once(spec: Manifest, name: str) -> Manifest:
    """Without what would keep a Job from ending: probes, and further containers."""
    containers = [
        {key: value for key, value in container.items() if key not in _NOT_FOR_HOOKS}
        for container in spec["containers"]
        if container.get("name") == name
    ]
    return spec | {"containers": containers, "restartPolicy": "Never"}


def _object(api_version: str, kind: str, name: str, spec: Mapping[str, object]) -> Manifest:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def _from_field(suffix: str, path: str) -> Manifest:
    source = {"fieldRef": {"apiVersion": "v1", "fieldPath": path}}
    return {"name": f"ASBUILT_INSTANCE_{suffix}", "valueFrom": source}


def _shortened(name: str) -> str:
    return name if len(name) <= 63 else f"{name[:52].rstrip('-.')}-{digest(name)[:10]}"
