"""Another tool that deploys a stack, and the rules by which it does. Pure values."""

from dataclasses import dataclass
from enum import Enum, StrEnum, auto

from asbuilt.core.objects import ObjectRef


class Tool(StrEnum):
    FLUX_KUSTOMIZATION = "Flux's kustomize-controller"
    FLUX_HELM = "Flux's helm-controller"
    ARGO_CD = "Argo CD"
    ASBUILT = "asbuilt"  # where it has no record to go by, as for the Stacks of a set
    OTHER = "another tool"  # whichever has written the live objects


class Method(Enum):
    SERVER_SIDE = auto()
    CLIENT_SIDE = auto()  # a three-way patch: kubectl's from its annotation, Helm's from the base
    AS_BEFORE = auto()  # whichever of the two last wrote the object, as a Helm upgrade chooses


_MANAGERS = {
    Tool.FLUX_KUSTOMIZATION: "kustomize-controller",
    Tool.FLUX_HELM: "helm-controller",
    Tool.ARGO_CD: "argocd-controller",
    Tool.ASBUILT: "asbuilt",
    Tool.OTHER: "kubectl",
}


@dataclass(frozen=True, slots=True)
class Rules:
    """What a deployer's own spec decides. The rest follows from `tool`."""

    tool: Tool = Tool.OTHER
    # Whether what leaves Git is deleted. For a deployer that goes: whether its objects go with it.
    prune: bool = True
    force: bool = False  # an object that cannot change in place is deleted and created
    server_side: bool = False  # Argo CD's `ServerSideApply=true`
    suspended: bool = False
    manual: bool = False  # nothing happens until someone syncs it
    may_empty: bool = True  # else a change that leaves it no object waits for a sync by hand
    idle: str = ""  # why the tool does not act on this change at all
    reinstall: str = ""  # why all that the base has is deleted first, whatever the head has
    deleted_first: frozenset[ObjectRef] = frozenset()  # its objects that another deployer deletes
    hooks: bool = True
    release: tuple[str, str] | None = None  # a Helm release's storage namespace and name

    @property
    def manager(self) -> str:
        return _MANAGERS[self.tool]

    @property
    def method(self) -> Method:
        if self.tool is Tool.FLUX_KUSTOMIZATION or self.server_side:
            return Method.SERVER_SIDE
        return Method.CLIENT_SIDE if self.tool is Tool.ARGO_CD else Method.AS_BEFORE
