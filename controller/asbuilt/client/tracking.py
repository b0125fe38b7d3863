"""The objects that put a repository under the controller's care: what `asbuilt track` makes."""

import base64
import contextlib
import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from pydantic import ValidationError

from asbuilt.api.forge import forge_of
from asbuilt.api.stack import API_VERSION, StackSpec
from asbuilt.client.tracking_sets import stack_spec_of
from asbuilt.core.errors import InputError
from asbuilt.core.objects import NAMESPACE, SECRET, STACK, Kind, Manifest, ObjectRef, StackId
from asbuilt.core.urls import split_url
from asbuilt.forge.connect import infer_kind
from asbuilt.git.remote import Address, Credentials, Remote
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError

_RBAC = "rbac.authorization.k8s.io"
_MANAGER = "asbuilt-track"
_TRACKED = (
    "source", "forge", "apply", "interval", "expand", "destination", "readOnly", "targetNamespace",
    "inputFiles", "inputs", "helm",
)  # fmt: skip


class Earlier(NamedTuple):
    """What an existing Stack keeps when `track` runs again without those options."""

    spec: Manifest
    secret: Mapping[str, bytes]


def find_earlier(cluster: Cluster, stack: StackId, url: str, kind: Kind = STACK) -> Earlier | None:
    try:
        live = cluster.get(ObjectRef(*kind, *stack))
    except UnknownKindError:
        return None
    if live is None:
        return None
    written = live["spec"] if kind == STACK else stack_spec_of(live)
    spec = {key: written[key] for key in _TRACKED if key in written}
    if spec["source"]["url"] != url:  # a credential must not follow a Stack to another server
        spec.pop("forge", None)
        spec["source"].pop("secretRef", None)
    named = spec["source"].get("secretRef")
    secret = cluster.get(ObjectRef(*SECRET, stack.namespace, named["name"])) if named else None
    data = (secret or {}).get("data") or {}
    return Earlier(spec, {key: base64.b64decode(value) for key, value in data.items()})


def repointing(earlier: Earlier, stack: Manifest) -> list[str]:
    """How the new Stack would deploy something else than the earlier, a line for each field."""
    old, new = _followed(earlier.spec["source"]), _followed(stack["spec"]["source"])
    if _is_same_repository(old["URL"], new["URL"]):
        del old["URL"]
    return [f"{name}: {old[name]} → {new[name]}" for name in old if old[name] != new[name]]


def _followed(source: Manifest) -> dict[str, str]:
    ref = " ".join(f"{kind} {name}" for kind, name in (source.get("ref") or {}).items())
    path = posixpath.normpath(source.get("path", ".").strip("/"))
    return {"URL": source["url"], "path": path, "ref": ref or "the default branch"}


def _is_same_repository(*urls: str) -> bool:
    """Only where that is certain: another port or protocol may lead to another server."""
    old, new = (parts and parts._replace(path=parts.repository) for parts in map(split_url, urls))
    return old is not None and old == new


def bundle(
    stack: StackId,
    spec: Manifest,
    secret: Mapping[str, bytes],
    role: str | None,
    earlier: Earlier | None = None,
) -> list[Manifest]:
    """The Stack comes last, so that the controller finds all that it needs."""
    namespace, name = stack
    kept = earlier or Earlier({"source": {"path": "."}, "apply": "auto"}, {})
    source = kept.spec["source"] | spec["source"]
    if secret:
        source |= {"secretRef": {"name": f"{name}-git"}}
    spec = kept.spec | spec | {"source": source}
    if spec.get("expand") and spec.get("apply") != "never":
        raise InputError(
            "a Stack that expands leaves the deploying to Flux or Argo CD, so it needs "
            "`--apply never`; to have asbuilt deploy, give `--no-expand`"
        )
    if spec.get("readOnly"):
        _check_read_only(spec, role)
        role = "view"
    credentials = {**kept.secret, **secret}
    target = spec.get("targetNamespace") or namespace
    target = namespace if "{" in target else target  # a set's, which only its folders tell
    account = _checked(spec | {"targetNamespace": target}, credentials).service_account_name
    role = role or (None if earlier else "admin")

    def made(api_version: str, kind: str, called: str, **rest: object) -> Manifest:
        metadata = {"name": called, "namespace": namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}

    grant = {
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    }
    binding = made(f"{_RBAC}/v1", "RoleBinding", f"{account}-{role}", **grant)
    elsewhere = {"name": f"{namespace}:{account}-{role}", "namespace": target}
    bindings = [binding, *[binding | {"metadata": elsewhere}] * (target != namespace)]
    if role == "cluster-admin":  # within one namespace it would not be what its name says
        metadata = {"name": f"{namespace}:{account}-{role}"}
        bindings = [binding | {"kind": "ClusterRoleBinding", "metadata": metadata}]
    if spec.get("readOnly") and (named := source.get("secretRef")):  # `view` reads no Secret
        rule = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": [named["name"]]}
        called = f"{account}-{name}-git"
        own = grant | {"roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": called}}
        bindings.append(made(f"{_RBAC}/v1", "Role", called, rules=[rule | {"verbs": ["get"]}]))
        bindings.append(made(f"{_RBAC}/v1", "RoleBinding", called, **own))
    data = {key: base64.b64encode(value).decode() for key, value in credentials.items()}
    return [
        made("v1", "ServiceAccount", account, automountServiceAccountToken=False),
        *(bindings if role else []),
        *([made("v1", "Secret", f"{name}-git", data=data)] if secret else []),
        made(API_VERSION, STACK.name, name, spec=spec),
    ]


def create(cluster: Cluster, objects: list[Manifest]) -> None:
    """Creates or updates all of them, or none if the server would refuse one."""
    target = objects[-1]["spec"].get("targetNamespace")
    namespaces = {target, *(each["metadata"].get("namespace") for each in objects)}
    for role in (each["roleRef"]["name"] for each in objects if _binds(each, "ClusterRole")):
        if _is_missing(cluster, ObjectRef(_RBAC, "ClusterRole", "", role)):
            raise InputError(f"there is no ClusterRole {role}; name another with --role")
    for name in sorted(filter(None, namespaces)):
        if _is_missing(cluster, ObjectRef(*NAMESPACE, "", name)):
            cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    for dry_run in (True, False):
        for each in objects:
            if dry_run and _binds(each, "Role"):
                continue  # the server looks for the Role, which no dry run has made
            try:
                cluster.apply(each, dry_run=dry_run, manager=_MANAGER)
            except ApiError as error:
                if "not declared in schema" not in str(error):
                    raise
                raise InputError(
                    f"{error}; the cluster's Stack CRD is older than this command, so upgrade "
                    "the chart, or run `asbuilt schema crd | kubectl apply -f -`"
                ) from error


def has_forge(stack: Manifest) -> bool:
    spec = stack["spec"]
    source = spec["source"]
    if "forge" in spec:
        return "none" not in spec["forge"]
    return bool(infer_kind(source["url"]) and "secretRef" in source)


def _binds(manifest: Manifest, kind: str) -> bool:
    return bool(manifest.get("roleRef", {}).get("kind") == kind)


def _check_read_only(spec: Manifest, role: str | None) -> None:
    if spec.get("apply") != "never":
        raise InputError(
            "a read-only Stack applies nothing, so it needs `--apply never`; to have asbuilt "
            "deploy, give `--no-read-only` and a --role"
        )
    if role not in (None, "view"):
        raise InputError(
            "a read-only Stack gets the role `view`; leave out --role, or give `--no-read-only`"
        )


def _is_missing(cluster: Cluster, ref: ObjectRef) -> bool:
    with contextlib.suppress(ApiError):  # a namespace's admin may not ask
        return cluster.get(ref) is None
    return False


def _checked(spec: Manifest, secret: Mapping[str, bytes]) -> StackSpec:
    """Refuses now what the controller would refuse later."""
    try:
        parsed = StackSpec.model_validate(spec)
    except ValidationError as error:
        names = {str(each["loc"][-1]) for each in error.errors()}
        raise InputError(f"not a valid {' or '.join(sorted(names))}; see `track --help`") from None
    keys = {name: secret.get(name, b"") for name in ("identity", "known_hosts")}
    Remote(
        Address.parse(parsed.source.url),
        Credentials(identity=keys["identity"], known_hosts=keys["known_hosts"]),
    )
    if forge := forge_of(parsed, secret):
        forge.close()
    return parsed
