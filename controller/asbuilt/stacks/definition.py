"""A stack as a value: a name, what to render, and where to."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import ApplyMode, Helm
from asbuilt.core.access import AccessLevel
from asbuilt.core.objects import SERVICE_ACCOUNT, Json, ObjectRef, StackId
from asbuilt.git.identity import RepositoryId
from asbuilt.render.options import HelmValues, Inputs

__all__ = ["RepositoryId", "StackDefinition", "Target", "home_of"]


class Target(NamedTuple):
    """Whose rights a stack is read and changed with."""

    namespace: str
    account: str
    # A Secret that the account reads. Its user then does all else, in the cluster that it names.
    kubeconfig: str = ""

    @property
    def account_ref(self) -> ObjectRef:
        return ObjectRef(*SERVICE_ACCOUNT, self.namespace, self.account)


@dataclass(frozen=True, slots=True)
class StackDefinition:
    id: StackId
    target: Target
    path: str = "."
    input_files: tuple[str | Path, ...] = ()
    inputs: Mapping[str, Json] = field(default_factory=dict)
    input_secrets: tuple[str, ...] = ()
    helm_lookup: bool = False
    verify_images: bool = False
    generation: int = 0  # moves with any edit of what it came from
    observed: bool = False  # asbuilt never applies it, so something else does
    expand: bool = False
    url: str = ""  # with `branch`, what a deployer calls this repository
    branch: str = ""
    target_namespace: str = ""  # for objects that name none; empty for the stack's own
    helm: HelmValues = field(default_factory=HelmValues)
    destination: str = ""  # what Argo CD calls the cluster
    access: AccessLevel = AccessLevel.FULL
    confined: bool = False  # a preview: it may write only in its own namespace
    key_secret: str = ""  # for files that SOPS has encrypted
    # Only the command line sets these three.
    input_texts: Mapping[str, str] = field(default_factory=dict, repr=False)
    full: bool = False
    other_urls: tuple[str, ...] = ()  # that mean this repository too

    @classmethod
    def of(cls, stack: StackResource) -> Self:
        spec = stack.spec
        found = cls(
            stack.id,
            home_of(stack),
            spec.source.path,
            tuple(spec.input_files),
            spec.inputs,
            tuple(each.secret_ref.name for each in spec.inputs_from),
            spec.helm_lookup,
            spec.verify_images,
            stack.generation,
            observed=spec.apply is ApplyMode.NEVER,
            expand=bool(spec.expand) and spec.apply is ApplyMode.NEVER,
            url=spec.source.url,
            branch=(spec.source.ref and (spec.source.ref.branch or spec.source.ref.tag)) or "",
            target_namespace=spec.target_namespace or "",
            key_secret=spec.decryption.sops.secret_ref.name if spec.decryption else "",
            destination=spec.destination or "",
            helm=_helm_values(spec.helm) if spec.helm else HelmValues(),
            access=AccessLevel.READ_ONLY if spec.read_only else AccessLevel.FULL,
        )
        return found._as_preview() if spec.preview else found

    def _as_preview(self) -> Self:
        """Its record is in its namespace too, so its account needs no right anywhere else.

        The account is named after the Stack's namespace. So whoever makes it agrees to this use,
        and no Stack can act as an account that is in another namespace for another reason.
        """
        namespace = self.target_namespace or self.id.namespace
        return replace(
            self,
            id=StackId(namespace, self.id.name),
            target=Target(namespace, f"preview-of.{self.id.namespace}"),
            input_secrets=(),
            key_secret="",
            helm_lookup=False,
            expand=False,
            confined=True,
        )

    def inputs_with(self, secrets: Mapping[str, str]) -> Inputs:
        """`secrets` is what its `input_secrets` hold."""
        return Inputs(self.input_files, secrets, self.inputs, self.input_texts, self.helm)

    @property
    def secrets(self) -> tuple[str, ...]:
        """Those that a render depends on."""
        return (*self.input_secrets, *filter(None, [self.key_secret]))

    def is_under(self, paths: tuple[str, ...]) -> bool:
        """Whether one of these is in its folder. It may read other files too."""
        folder = self.path.removeprefix("./").strip("/")
        return any(folder in ("", ".") or f"{each}/".startswith(f"{folder}/") for each in paths)


def home_of(stack: StackResource) -> Target:
    """Whose rights the Stack's own Secrets are read with. But for a preview, it does all else."""
    spec = stack.spec
    kubeconfig = spec.cluster.secret_ref.name if spec.cluster and not spec.preview else ""
    return Target(stack.id.namespace, spec.service_account_name, kubeconfig)


def _helm_values(helm: Helm) -> HelmValues:
    files = tuple(helm.values_files or ())
    return HelmValues(files, helm.values or {}, release_name=helm.release_name or "")
