"""Schemas of custom resources, from OpenAPI: a namespace's admin may not read CRDs."""

import threading
from collections.abc import Iterable

import orjson

from asbuilt.core.objects import CRD, Json, Kind, Manifest, ObjectRef, dig, version_of
from asbuilt.kube.absent import NoCluster
from asbuilt.kube.cluster import Cluster


class Schemas:
    def __init__(self, cluster: Cluster, desired: Iterable[tuple[ObjectRef, Manifest]]) -> None:
        self._cluster = cluster
        self._definitions = {defined_kind(each): each for ref, each in desired if ref.type == CRD}
        self._lock = threading.Lock()
        self._documents: dict[str, Json] = {}

    def defined_here(self, manifest: Manifest) -> Manifest | None:
        """The stack's own CRD for this object, if it serves this version."""
        definition = self._definitions.get(ObjectRef.of(manifest).type)
        return definition if _version(definition, version_of(manifest)) else None

    def fingerprint(self, manifest: Manifest) -> str:
        """Moves when any CRD of the object's group and version changes. Empty if built in."""
        return "" if ObjectRef.of(manifest).built_in else self._url(manifest).rpartition("=")[2]

    def of(self, manifest: Manifest) -> Json:
        ref = ObjectRef.of(manifest)
        if definition := self.defined_here(manifest):
            return dig(_version(definition, version_of(manifest)), "schema", "openAPIV3Schema")
        if ref.built_in or not (url := self._url(manifest)):
            return None
        for schema in (dig(self._document(url), "components", "schemas") or {}).values():
            kinds = schema.get("x-kubernetes-group-version-kind") or ()
            if any(Kind(each["group"], each["kind"]) == ref.type for each in kinds):
                return schema
        return None

    def _url(self, manifest: Manifest) -> str:
        if isinstance(self._cluster, NoCluster):
            return ""
        entry = dig(self._document("/openapi/v3"), "paths", f"apis/{manifest['apiVersion']}")
        return dig(entry, "serverRelativeURL") or ""

    def _document(self, url: str) -> Json:
        with self._lock:
            if url not in self._documents:
                # Without the hash the server answers at once, and never with a redirect.
                body = self._cluster.request("GET", url.partition("?")[0]).body
                # The index is JSON that is served as plain text.
                self._documents[url] = orjson.loads(body) if isinstance(body, str) else body
            return self._documents[url]


def defined_kind(definition: Manifest) -> Kind:
    spec = definition.get("spec")
    return Kind(str(dig(spec, "group")), str(dig(spec, "names", "kind")))


def _version(definition: Manifest | None, name: str) -> Json:
    versions = dig(definition, "spec", "versions")
    served = (each for each in versions if dig(each, "served")) if type(versions) is list else ()
    return next((each for each in served if each.get("name") == name), None)
