"""The Stack resource. The CRD is made from these models, descriptions and rules included."""

from enum import StrEnum
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from asbuilt.api.notifications import Event
from asbuilt.api.stack_status import (
    StackStatus,
)
from asbuilt.blueprint.union import Model, Union
from asbuilt.core.durations import PART
from asbuilt.plan.review import Mode

API_VERSION = "asbuilt.dev/v1alpha1"

# Annotations through which the steering commands talk to the controller.
APPROVE = "asbuilt.dev/approve"  # the digest of the one plan that may pass
APPROVED_BY = "asbuilt.dev/approved-by"  # the user who approved it, by their own word
SYNC = "asbuilt.dev/sync"  # any new value asks for a fetch and a fresh plan
RETRY = "asbuilt.dev/retry"  # any new value has a commit that was rolled back tried again
FINALIZER = "asbuilt.dev/destroy"

_URL = (
    r"^(https?://[^-@/ ][^@/ ]*/|ssh://([^-:@/ ][^:@/ ]*@)?[^-@/ ][^@/ ]*/|file:///|/"
    r"|([a-zA-Z0-9_][^:@/ ]*@)?[a-zA-Z0-9_][^:@/ ]*:/?[^-:/ ])"
)


def _rules(messages: dict[str, str]) -> dict[str, Any]:
    return {"x-kubernetes-validations": [{"rule": r, "message": m} for r, m in messages.items()]}


def _rule(rule: str, message: str) -> dict[str, Any]:
    return _rules({rule: message})


Name = Annotated[str, Field(max_length=253, pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]
Label = Annotated[str, Field(max_length=63, pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$")]
RefName = Annotated[str, Field(max_length=255, pattern=r"^[^-~^:?*\[\\\s][^~^:?*\[\\\s]*$")]
Commit = Annotated[str, Field(pattern=r"^[0-9a-f]{7,64}$")]
Duration = Annotated[
    str,
    Field(
        max_length=20,
        pattern=f"^(?:{PART})+$",
        json_schema_extra=_rule("duration(self) >= duration('100ms')", "must be 100ms or more"),
    ),
]


class ApplyMode(StrEnum):
    AUTO = "auto"
    MANUAL = "manual"
    NEVER = "never"


class SecretRef(Model):
    name: Name = Field(description="A Secret in the Stack's namespace.")


class Ref(Union):
    branch: RefName | None = None
    tag: RefName | None = None
    commit: Commit | None = None


class Verify(Model):
    secret_ref: SecretRef = Field(description="Its values are public SSH or GPG keys.")


class GitSource(Model):
    url: str = Field(
        max_length=2048,
        description="An HTTP(S) or SSH URL.",
        json_schema_extra=_rule(
            f"self.matches('{_URL}')",
            "must look like https://host/path, ssh://user@host/path or user@host:path, "
            "with no credential in it",
        ),
    )
    ref: Ref | None = Field(default=None, description="What to follow. Default: the remote's HEAD.")
    path: str = Field(
        ".",
        max_length=1024,
        description="A blueprint, chart, kustomization, folder or file in the repository.",
        json_schema_extra=_rule(
            "!self.matches('(^|/)[.][.](/|$)')", "must stay inside the repository"
        ),
    )
    secret_ref: SecretRef | None = Field(
        default=None, description="Credentials for Git and the forge."
    )
    verify: Verify | None = Field(
        default=None, description="Apply only commits or tags that a listed key has signed."
    )


class ForgeSite(Model):
    api_url: str | None = Field(
        default=None,
        alias="apiURL",
        max_length=2048,
        pattern=r"^https?://[^@/\s]+(/\S*)?$",
        description="Default: found from the source's URL.",
    )


class NoForge(Model):
    """Only Git is used, as with a deploy token: no comments, and every commit counts as a push."""


class ForgeChoice(Union):
    github: ForgeSite | None = None
    gitlab: ForgeSite | None = None
    gitea: ForgeSite | None = None
    none: NoForge | None = None

    @property
    def site(self) -> ForgeSite:
        return self.github or self.gitlab or self.gitea or ForgeSite()


class InputSource(Model):
    secret_ref: SecretRef = Field(description="Each key is an input, and is sensitive.")


class ClusterRef(Model):
    secret_ref: SecretRef = Field(description="Its key `kubeconfig` names a cluster and a user.")


class PreviewOf(Model):
    pull_request: int = Field(ge=1)


class Helm(Model):
    values_files: list[Annotated[str, Field(min_length=1)]] | None = Field(
        default=None, description="Relative to the chart's folder; later ones win."
    )
    values: dict[str, Any] | None = Field(default=None, description="These win over the files.")
    release_name: Annotated[Name, Field(max_length=53)] | None = Field(
        default=None, description="Default: the Stack's name."
    )


class Period(Model):
    schedule: str = Field(max_length=200, description="When it starts, in cron; 0 is Sunday.")
    duration: Duration
    time_zone: str | None = Field(default=None, max_length=64, description="Default: UTC.")


class Window(Union):
    allow: Period | None = None
    deny: Period | None = None


class Receiver(Model):
    secret_ref: SecretRef = Field(description="Its key `url` has Apprise URLs, one a line.")
    events: list[Event] | None = Field(
        default=None, description="Default: held, failed and rolled-back."
    )


class Sops(Model):
    secret_ref: SecretRef = Field(description="Private keys, named *.agekey or *.asc.")


class Decryption(Model):
    sops: Sops


class Dependency(Model):
    name: Name
    namespace: Name | None = Field(default=None, description="Default: this Stack's.")


_ONLY_OBSERVES = _rules({
    "!has(self.expand) || !self.expand || self.apply == 'never'":
        "expand needs `apply: never`, since Flux or Argo CD does the deploying",
    "!has(self.readOnly) || !self.readOnly || self.apply == 'never'":
        "readOnly needs `apply: never`, since such a plan cannot be applied",
    "!has(self.preview) || has(self.targetNamespace)": "a preview needs a targetNamespace",
})  # fmt: skip


class StackSpec(Model):
    model_config = ConfigDict(json_schema_extra=_ONLY_OBSERVES)

    source: GitSource
    forge: ForgeChoice | None = Field(
        default=None, description="Where pull requests are. Inferred for the public hosts."
    )
    interval: Duration = Field("30s", description="How often to poll the repository.")
    input_files: list[Annotated[str, Field(min_length=1)]] = Field(
        default_factory=list, description="Relative to the blueprint's folder; later ones win."
    )
    inputs: dict[str, Any] = Field(default_factory=dict, description="These win over all others.")
    inputs_from: list[InputSource] = Field(default_factory=list, description="These beat files.")
    helm: Helm | None = Field(default=None, description="For a chart that has no blueprint.")
    decryption: Decryption | None = Field(
        default=None, description="The only keys with which encrypted files are opened."
    )
    service_account_name: Name = Field(
        "asbuilt", description="Everything is read and changed as this account, which must exist."
    )
    cluster: ClusterRef | None = Field(
        default=None, description="Another cluster to deploy to. A change of it is held."
    )
    target_namespace: Label | None = Field(
        default=None, description="Where objects without a namespace go. Default: the Stack's own."
    )
    preview: PreviewOf | None = Field(
        default=None,
        description="Written by a StackSet. All but Git is then done in targetNamespace, as its "
        "account preview-of.<the Stack's namespace>.",
    )
    depends_on: list[Dependency] = Field(
        default_factory=list, description="Stacks that must be ready before a change is applied."
    )
    apply: ApplyMode = Field(
        ApplyMode.AUTO,
        description="manual holds every change; never gives comments and metrics only.",
    )
    # With a default in the CRD, a replica of the release would refuse every Stack in an upgrade.
    expand: bool | None = Field(
        default=None, description="Follow Flux's and Argo CD's objects to what they deploy."
    )
    read_only: bool | None = Field(
        default=None, description="Plan with only the `view` role: no dry runs, and no Secrets."
    )
    destination: str | None = Field(
        default=None,
        max_length=2048,
        description="With expand, the Argo CD destination that this cluster is.",
    )
    review: Mode = Field(Mode.GUARD, description="Which steps must have been shown in a comment.")
    drift: Literal["heal", "report"] = Field("heal", description="What to do about hand edits.")
    timeout: Duration = Field("10m", description="How long an apply waits for readiness.")
    on_failure: Literal["stop", "rollback"] | None = Field(
        default=None, description="What follows a rollout that fails. Default: stop."
    )
    verify_images: bool = Field(False, description="Ask registries whether new images exist.")
    helm_lookup: bool = Field(False, description="Let charts read the cluster with `lookup`.")
    windows: list[Window] | None = Field(
        default=None, max_length=32, description="When changes may be applied. Default: always."
    )
    notify: list[Receiver] | None = Field(
        default=None, max_length=10, description="Who gets a message when something happens."
    )
    approvers: list[Annotated[str, Field(min_length=1, max_length=255)]] | None = Field(
        default=None,
        max_length=100,
        description="Forge logins that may comment `asbuilt approve DIGEST`. Default: none.",
    )
    deletion_policy: Literal["orphan", "destroy"] = Field(
        "orphan", description="What deleting this Stack does to its objects."
    )
    suspend: bool = Field(False, description="Cancel a running apply, and start no other.")
    pin: Commit | None = Field(
        default=None,
        description="A commit to hold instead of the ref. `rollback` sets it; `resume` clears it.",
        json_schema_extra={"nullable": True},
    )


class Stack(Model):
    """One blueprint from Git, deployed with one set of inputs."""

    spec: StackSpec
    status: StackStatus = StackStatus()
