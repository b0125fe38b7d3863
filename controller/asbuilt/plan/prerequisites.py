"""Dry runs cannot see each other, so the server refuses what the same change makes possible."""

import re
import threading
from collections.abc import Callable, Mapping

from asbuilt.core import fieldpath
from asbuilt.core.objects import CRD, NAMESPACE, SERVICE, ObjectRef, StackId, version_of
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import refusals
from asbuilt.plan.intent import Intent
from asbuilt.plan.preview import only_if_absent
from asbuilt.plan.schemas import Schemas
from asbuilt.render.desired import DesiredObject

# Refusals that an object of this kind can lift. Where the server names it, so does the pattern.
_WANTS = {
    "ServiceAccount": r'serviceaccount "([^"]+)" not found',
    "PriorityClass": r"no PriorityClass with name (\S+) was found",
    "RuntimeClass": r'RuntimeClass "([^"]+)" not found',
    "Role": r'rbac\.authorization\.k8s\.io "([^"]+)" not found',
    "ClusterRole": r'rbac\.authorization\.k8s\.io "([^"]+)" not found',
    "ResourceQuota": r"(?:exceeded|failed|status unknown for) quota: ([^\s,:]+)",
    "LimitRange": r"(?:maximum|minimum) \S+ usage per |failed quota: .*must specify"
    r"|limit to request ratio per |must be less than or equal to \S+ limit",
    "Namespace": r"violates PodSecurity",
    "StorageClass": r"the storageclass that provisions the pvc must support resize",
    "Service": r'failed calling webhook.*service "([^"]+)" not found',
    "ValidatingAdmissionPolicy": r"ValidatingAdmissionPolicy '([^']+)'",
    "ValidatingAdmissionPolicyBinding": r"ValidatingAdmissionPolicy .* with binding '([^']+)'",
}
_NOT_YET = "not checked by the server yet"
NO_DRY_RUNS = "not checked by the server: an admission webhook does not support dry runs"


class Prerequisites:
    def __init__(
        self,
        cluster: Cluster,
        stack: StackId,
        schemas: Schemas,
        desired: Mapping[ObjectRef, DesiredObject],
        changes: Callable[[ObjectRef], bool],
        existing_namespace: str = "",
    ) -> None:
        self._cluster, self._stack, self._schemas = cluster, stack, schemas
        self._desired, self._changes = desired, changes
        self._absent = {existing_namespace: False}
        self._asking = threading.Lock()

    def missing(self, intent: Intent, *, exists: bool, after_new_component: bool) -> str:
        """Why a dry run is pointless, if it is. Raises ApiError for what can be checked anyway."""
        ref, manifest = intent.item.ref, intent.item.manifest
        if not self._cluster.discovery.resource(ref.type, version_of(manifest)):
            if self._schemas.defined_here(manifest):
                return f"{_NOT_YET}: its CRD comes with this change"
            if intent.rules and not ref.built_in:
                return f"{_NOT_YET}: the cluster does not serve its kind"
            if after_new_component and not ref.built_in:
                return f"{_NOT_YET}: a component that it needs has to install its CRD"
        elif ref.namespace and not exists and self._namespace_comes(ref.namespace, intent):
            self._check_elsewhere(intent)
            return f"not checked in its own namespace yet: {ref.namespace} comes with this change"
        return ""

    def excuse(self, intent: Intent, error: ApiError) -> str:
        """Why this refusal may not hold at apply time, if there is a reason."""
        item = intent.item
        for kind, name in wanted_by(error):
            suppliers = (r for r in self._desired if r.kind == kind and _serves(r, name, item.ref))
            if supplier := next(filter(self._changes, suppliers), None):
                return f"{_NOT_YET}: it needs {supplier}, which comes with this change"
        if "does not support dry run" in str(error):
            return NO_DRY_RUNS
        if refusals.is_malformed(error):
            definition = self._schemas.defined_here(item.manifest)
            if definition and self._changes(ObjectRef(*CRD, "", definition["metadata"]["name"])):
                return f"{_NOT_YET}: its CRD changes too"
            if any(_blames(error, path) for path in item.unknown):
                return f"{_NOT_YET}: it holds a value known after apply"
        return ""

    def _namespace_comes(self, name: str, intent: Intent) -> bool:
        """Under another tool it can come from another deployer."""
        ref = ObjectRef(*NAMESPACE, "", name)
        if name != self._stack.namespace and ref not in self._desired and not intent.rules:
            return False
        with self._asking:  # objects are previewed side by side
            if name not in self._absent:
                try:
                    self._absent[name] = self._cluster.get(ref) is None
                except ApiError as error:
                    if error.code != 403:
                        raise
                    self._absent[name] = False
        return self._absent[name]

    def _check_elsewhere(self, intent: Intent) -> None:
        """A missing namespace hides every other fault, so try the object in one that exists."""
        body = fieldpath.put(intent.body(None), ("metadata", "namespace"), "default")
        try:
            try:
                self._cluster.apply(only_if_absent(body), dry_run=True)
            except ApiError as error:
                if error.code != 409:
                    raise
                self._cluster.create(body, dry_run=True)  # the name is taken there
        except ApiError as error:
            if refusals.is_malformed(error):
                raise


def wanted_by(error: Exception) -> list[tuple[str, str]]:
    """The kinds of object that could lift this refusal, each with its name if that is known."""
    matches = ((kind, re.search(pattern, str(error))) for kind, pattern in _WANTS.items())
    return [(kind, "".join(found.groups())) for kind, found in matches if found]


def _serves(supplier: ObjectRef, name: str, refused: ObjectRef) -> bool:
    if supplier.type == NAMESPACE:
        return supplier.name == refused.namespace
    in_reach = supplier.namespace in ("", refused.namespace) or supplier.type == SERVICE
    return in_reach and name in ("", supplier.name) and supplier != refused


def _blames(error: ApiError, path: fieldpath.FieldPath) -> bool:
    last_name = next(part for part in reversed(path) if isinstance(part, str))
    return last_name in str(error) or "illegal base64" in str(error)
