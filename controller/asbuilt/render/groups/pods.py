"""The pod of a group or a hook, and the ConfigMap and Secret that it reads.

Any change to what this renders restarts every group when asbuilt is upgraded. Golden tests pin it.
"""

import base64
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from asbuilt.blueprint.groups import EnvSource, Instance
from asbuilt.blueprint.values import Sensitive
from asbuilt.core import fieldpath
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, Manifest
from asbuilt.render.secrets import encoded

_ENTRY_BYTES = 200
_FILES_VOLUME = "asbuilt-files"
_VARIABLE_USE = re.compile(r"\$\(([^()]+)\)")


@dataclass(frozen=True, slots=True)
class Configuration:
    """Flavors, composed."""

    env: Mapping[str, str | EnvSource] = field(repr=False)
    files: Mapping[str, bytes]
    init: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Pod:
    name: str  # of the component, and of the container
    image: str
    instance: Instance
    configuration: Configuration

    def terms(self) -> dict[str, str]:
        """A digest of each setting, by its name in the blueprint."""
        instance, flavor = self.instance, self.configuration
        settings: dict[tuple[str, ...], Json] = {
            ("instance", "image"): self.image,
            ("instance", "command"): instance.command,
            ("instance", "args"): instance.args,
            ("instance", "resources"): instance.resources,
            ("flavor", "init"): flavor.init,
        }
        settings = {path: value for path, value in settings.items() if value}
        settings |= {("instance", "ports", port["name"]): port for port in self._ports()}
        settings |= {("instance", "probes", kind): probe for kind, probe in self._probes()}
        settings |= {("instance", "podSpec", k): value for k, value in instance.pod_spec.items()}
        for path, volume in instance.volumes.items():
            source = getattr(volume, volume.choices()[volume.chosen])
            source = [source.size, source.storage_class] if volume.claim else source
            settings["instance", "volumes", path] = [volume.chosen, source, volume.read_only]
        for name, value in flavor.env.items():
            hidden = isinstance(value, Sensitive) and {"sensitive": value.fingerprint}
            settings["flavor", "env", name] = hidden or self._variable(name, "")
        settings |= {
            ("flavor", "files", path): _content(data) for path, data in flavor.files.items()
        }
        return {fieldpath.show(path): digest(settings[path]) for path in sorted(settings)}

    def size(self) -> int:
        """Roughly the bytes of the spec, in which every init command repeats the environment."""
        flavor = self.configuration
        entries = [*flavor.env, *flavor.files, *self.instance.volumes]
        shared = sum(len(name) + _ENTRY_BYTES for name in entries)
        shared += sum(len(str(value)) for value in flavor.env.values())
        shared += len(str([self.instance.resources, self.instance.pod_spec])) + _ENTRY_BYTES
        return shared * (len(flavor.init) + 1) + len(f"{self.instance}{flavor.init}")

    def objects(self) -> list[Manifest]:
        """Named by their content and never changed, so old pods keep what they started with."""
        return [manifest for manifest in (self._config_map(), self._secret()) if manifest]

    def spec(self, identity: Sequence[Manifest]) -> Manifest:
        """`identity` holds the variables that tell an instance who it is."""
        instance = self.instance
        secret = self._secret()
        secret_name = secret["metadata"]["name"] if secret else ""
        volumes, mounts = self._volumes()
        env = [*identity, *(self._variable(name, secret_name) for name in self._variable_order())]
        shared = {"env": env, "resources": instance.resources, "volumeMounts": mounts}
        container = {
            "name": self.name,
            "image": self.image,
            "command": list(map(str, instance.command)),
            "args": list(map(str, instance.args)),
            "ports": self._ports(),
            **shared,
            **{f"{kind}Probe": probe for kind, probe in self._probes()},
        }
        # They take the container's own overlay for security, or Pod Security would refuse them.
        own = ("containers", fieldpath.Match("name", self.name), "securityContext")
        if (security := fieldpath.get(instance.pod_spec, own)) is not fieldpath.MISSING:
            shared["securityContext"] = security
        init = [
            {"name": f"init-{number}", "image": self.image, "command": ["/bin/sh", "-c", str(line)]}
            | _present(shared)
            for number, line in enumerate(self.configuration.init, start=1)
        ]
        spec = {"initContainers": init, "containers": [_present(container)], "volumes": volumes}
        merged: Manifest = overlaid(_present(spec), instance.pod_spec)
        return merged

    def claims(self) -> list[Manifest]:
        return [
            {
                "metadata": {"name": _volume_name(path)},
                "spec": {
                    "accessModes": ["ReadWriteOnce"],
                    "resources": {"requests": {"storage": str(claim.size)}},
                    **({} if name is None else {"storageClassName": str(name)}),
                },
            }
            for path, volume in sorted(self.instance.volumes.items())
            if (claim := volume.claim)
            for name in [claim.storage_class]
        ]

    def _ports(self) -> list[Manifest]:
        return [
            {"name": name, "containerPort": port.port, "protocol": port.protocol}
            for name, port in sorted(self.instance.ports.items())
        ]

    def _probes(self) -> Iterator[tuple[str, Manifest]]:
        for kind in ("liveness", "readiness", "startup"):
            if probe := getattr(self.instance.probes, kind):
                yield kind, probe

    def _variable(self, name: str, secret: str) -> Manifest:
        value = self.configuration.env[name]
        if isinstance(value, Sensitive):
            return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": name}}}
        if isinstance(value, EnvSource):
            return {"name": name, "valueFrom": value.model_dump(by_alias=True, exclude_none=True)}
        return {"name": name, "value": str(value)}

    def _variable_order(self) -> list[str]:
        """By name, except that Kubernetes expands `$(OTHER)` only if OTHER comes first."""
        env = self.configuration.env
        order: dict[str, None] = {}
        entered = set()
        pending = sorted(env, reverse=True)
        while pending:
            name, value = pending[-1], env[pending[-1]]
            if name in entered:
                order[pending.pop()] = None
            elif isinstance(value, str) and not isinstance(value, Sensitive):
                entered.add(name)
                used = {other for other in _VARIABLE_USE.findall(value) if other in env}
                pending += sorted(used - entered, reverse=True)
            else:
                entered.add(name)
        return list(order)

    def _volumes(self) -> tuple[list[Manifest], list[Manifest]]:
        volumes, mounts = [], []
        for path, volume in sorted(self.instance.volumes.items()):
            name = _volume_name(path)
            mounts.append(_present({"name": name, "mountPath": path, "readOnly": volume.read_only}))
            if not volume.claim:
                source = getattr(volume, volume.choices()[volume.chosen])
                volumes.append({"name": name, volume.chosen: source})
        if config_map := self._config_map():
            source = {"name": config_map["metadata"]["name"]}
            volumes.append({"name": _FILES_VOLUME, "configMap": source})
            mounts += (
                {"name": _FILES_VOLUME, "mountPath": path, "subPath": _key(path), "readOnly": True}
                for path in sorted(self.configuration.files)
            )
        return volumes, mounts

    def _config_map(self) -> Manifest | None:
        sections: dict[str, dict[str, str]] = {}
        for path, data in sorted(self.configuration.files.items()):
            section, text = _content(data)
            sections.setdefault(section, {})[_key(path)] = text
        return self._immutable("ConfigMap", "files", sections) | sections if sections else None

    def _secret(self) -> Manifest | None:
        env = sorted(self.configuration.env.items())
        hidden = {name: value for name, value in env if isinstance(value, Sensitive)}
        if not hidden:
            return None
        fingerprints = {name: value.fingerprint for name, value in hidden.items()}
        data = {name: encoded(value) for name, value in hidden.items()}
        return self._immutable("Secret", "env", fingerprints) | {"data": data}

    def _immutable(self, kind: str, role: str, content: Json) -> Manifest:
        name = f"{self.name}-{role}-{digest(content)[:10]}"
        return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, "immutable": True}


def overlaid(base: Json, overlay: Json) -> Json:
    """Maps merge, null removes, items with a name merge by it, and anything else replaces."""
    if isinstance(base, dict) and isinstance(overlay, dict):
        merged = base | {key: overlaid(base.get(key), value) for key, value in overlay.items()}
        return {key: value for key, value in merged.items() if value is not None}
    if isinstance(base, list) and isinstance(overlay, list) and overlay:
        items = [*base, *overlay]
        for key in ("mountPath", "name"):
            if all(isinstance(item, dict) and isinstance(item.get(key), str) for item in items):
                by_key: dict[str, Json] = {}
                for item in items:
                    by_key[item[key]] = overlaid(by_key.get(item[key]), item)
                return list(by_key.values())
        return items if all(isinstance(item, dict) for item in items) else overlay
    return overlay


def _content(data: bytes) -> tuple[str, str]:
    try:
        if b"\0" not in data:
            return "data", data.decode()
    except UnicodeDecodeError:
        pass
    return "binaryData", base64.b64encode(data).decode()


def _key(path: str) -> str:
    name = re.sub(r"[^-._A-Za-z0-9]", "_", path.rpartition("/")[2])
    return f"{digest(path)[:8]}-{name[-100:]}"


def _volume_name(path: str) -> str:
    words = re.sub("[^a-z0-9]+", "-", path.lower())[-40:].strip("-")
    return f"{words or 'volume'}-{digest(path)[:6]}"


def _present(fields: Manifest) -> Manifest:
    return {key: value for key, value in fields.items() if value}
