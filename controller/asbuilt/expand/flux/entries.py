"""The ConfigMaps and Secrets that `substituteFrom` and `valuesFrom` name."""

from dataclasses import dataclass, field

from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import ObjectRef
from asbuilt.expand.flux import specs
from asbuilt.expand.model import Found
from asbuilt.expand.scope import Scope
from asbuilt.expand.secret_values import SecretValues
from asbuilt.render.draft import Variant


@dataclass(frozen=True, slots=True)
class Entries:
    ref: ObjectRef
    config_map: Found | None = field(default=None, repr=False)
    secret: SecretValues | None = field(default=None, repr=False)

    @property
    def sensitive(self) -> frozenset[str]:
        return self.secret.sensitive if self.secret else frozenset()

    def texts(self, variant: Variant) -> dict[str, str]:
        if self.config_map:
            data = self.config_map.manifest.get("data") or {}
            return {key: "" if text is None else str(text) for key, text in data.items()}
        return self.secret.texts(variant) if self.secret else {}


def read(source: specs.VariableSource, user: Found, scope: Scope) -> Entries | None:
    """As the same change leaves it. None if it is optional and absent."""
    ref = ObjectRef("", source.kind, user.ref.namespace, source.name)
    if source.kind == "Secret":
        entries = Entries(ref, secret=scope.secret(ref.namespace, ref.name))
    else:
        entries = Entries(ref, config_map=scope.find(ref))
    if entries.secret or entries.config_map:
        return entries
    if source.optional:
        return None
    message = f"it reads {ref}, which is neither in what Git deploys nor in the cluster"
    raise InputError(Problem(message, user.origin))
