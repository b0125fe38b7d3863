"""Which other objects a pod spec reads, and how."""

from collections.abc import Iterator
from enum import StrEnum
from posixpath import normpath
from typing import NamedTuple

from asbuilt.core.objects import (
    CONFIG_MAP,
    PVC,
    SECRET,
    SERVICE_ACCOUNT,
    Kind,
    Manifest,
    ObjectRef,
    dig,
)


class Use(StrEnum):
    ENV = "env"
    ENV_FROM = "envFrom"
    SUB_PATH = "subPath"
    INIT_VOLUME = "initVolume"  # mounted by an init container, which has long finished
    VOLUME = "volume"
    DRIVER = "driver"  # a storage driver's credentials
    IMAGE_PULL = "imagePullSecret"
    ACCOUNT = "serviceAccount"
    CLAIM = "claim"


class Read(NamedTuple):
    kind: Kind
    name: str
    how: Use
    key: str = ""  # empty for all of the object
    optional: bool = False

    @property
    def at_start(self) -> bool:
        """Whether a running pod keeps the value that it started with."""
        return self.how in (Use.ENV, Use.ENV_FROM, Use.SUB_PATH, Use.INIT_VOLUME)

    def ref(self, namespace: str) -> ObjectRef:
        return ObjectRef(*self.kind, namespace, self.name)


def reads(spec: Manifest | None) -> tuple[Read, ...]:
    """Each use once, in the order written. Parts of the wrong shape are the server's to refuse."""
    found = _reads(spec) if isinstance(spec, dict) else ()
    return tuple(
        dict.fromkeys(
            read
            for read in found
            if read.name and isinstance(read.name, str) and isinstance(read.key, str)
        )
    )


def _reads(spec: Manifest) -> Iterator[Read]:
    volumes = {str(volume.get("name")): volume for volume in _maps(spec, "volumes")}
    for group in ("initContainers", "containers", "ephemeralContainers"):
        for container in _maps(spec, group):
            runs_once = group == "initContainers" and container.get("restartPolicy") != "Always"
            yield from _environment(container)
            for mount in _maps(container, "volumeMounts"):
                if volume := volumes.get(str(mount.get("name"))):
                    yield from _mounted(volume, mount, runs_once)
    for volume in volumes.values():  # a pod needs these to start, mounted or not
        yield from _files(volume, Use.VOLUME)
        yield Read(PVC, dig(volume, "persistentVolumeClaim", "claimName"), Use.CLAIM)
        yield Read(SECRET, dig(volume, "azureFile", "secretName"), Use.DRIVER)
        for source in volume.values():
            for field in ("secretRef", "nodePublishSecretRef"):
                yield Read(SECRET, dig(source, field, "name"), Use.DRIVER)
    for secret in _maps(spec, "imagePullSecrets"):
        yield Read(SECRET, secret.get("name", ""), Use.IMAGE_PULL)
    account = spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
    yield Read(SERVICE_ACCOUNT, account, Use.ACCOUNT)


def _environment(container: Manifest) -> Iterator[Read]:
    for kind, field in ((CONFIG_MAP, "configMap"), (SECRET, "secret")):
        for variable in _maps(container, "env"):
            if isinstance(ref := dig(variable, "valueFrom", f"{field}KeyRef"), dict):
                yield Read(kind, ref.get("name", ""), Use.ENV, ref.get("key", ""), _optional(ref))
        for source in _maps(container, "envFrom"):
            if isinstance(ref := source.get(f"{field}Ref"), dict):
                yield Read(kind, ref.get("name", ""), Use.ENV_FROM, "", _optional(ref))


def _mounted(volume: Manifest, mount: Manifest, runs_once: bool) -> Iterator[Read]:
    path = normpath(str(mount.get("subPath") or "."))
    if any(each.startswith(f"{path}/") for each in _item_paths(volume)):
        # The kubelet writes the whole volume anew for any key, which empties a mounted folder.
        yield from _files(volume, Use.SUB_PATH)
    elif path != ".":
        yield from _files(volume, Use.SUB_PATH, path)
    elif mount.get("subPathExpr"):  # which file it names is settled only on the node
        yield from _files(volume, Use.SUB_PATH)
    elif runs_once:
        yield from _files(volume, Use.INIT_VOLUME)


def _files(volume: Manifest, how: Use, path: str = "") -> Iterator[Read]:
    """The keys behind the volume's file at `path`, or behind all its files."""
    for kind, source in _sources(volume):
        name = source.get("name") or source.get("secretName") or ""
        items = _maps(source, "items")
        if not items:
            yield Read(kind, name, how, path, _optional(source))
        for item in items:
            if path in ("", normpath(str(item.get("path")))):
                yield Read(kind, name, how, item.get("key", ""), _optional(source))


def _item_paths(volume: Manifest) -> Iterator[str]:
    for _, source in _sources(volume):
        yield from (normpath(str(item.get("path"))) for item in _maps(source, "items"))


def _sources(volume: Manifest) -> Iterator[tuple[Kind, Manifest]]:
    for holder in (volume, *_maps(volume.get("projected"), "sources")):
        for kind, field in ((CONFIG_MAP, "configMap"), (SECRET, "secret")):
            if isinstance(source := holder.get(field), dict):
                yield kind, source


def _maps(holder: Manifest | None, field: str) -> list[Manifest]:
    value = dig(holder, field)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _optional(ref: Manifest) -> bool:
    return ref.get("optional") is True
