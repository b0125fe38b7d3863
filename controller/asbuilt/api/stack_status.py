"""What the controller writes into a Stack's status."""

from typing import Literal

from pydantic import Field

from asbuilt.api.notifications import Notifications, Notified
from asbuilt.blueprint.union import Model


class Condition(Model):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str = ""
    observed_generation: int = 0
    last_transition_time: str = Field(json_schema_extra={"format": "date-time"})


class Pending(Model):
    revision: str
    digest: str = Field(description="What `asbuilt approve --digest` takes.")
    plan: str = Field(description="As `asbuilt diff` prints it, cut short if it is long.")


class AppliedCluster(Model):
    secret: str = Field(description="The Secret whose kubeconfig led there.")
    server: str
    uid: str = Field(description="That of kube-system, or empty if the user may not read it.")


class Attempt(Model):
    hooks: list[str] = Field(default_factory=list, description="Those that were started.")
    created: list[str] = Field(default_factory=list, description="As group/kind/namespace/name.")


class Rollback(Model):
    failed_revision: str = Field(description="The commit that is not tried again.")
    revision: str = Field(description="The last good commit, to which the stack returns.")
    settings: str = Field(description="Names the parts of the spec with which it failed.")
    problems: list[str] = Field(description="What went wrong.")
    hooks: list[str] = Field(default_factory=list, description="These ran, and are not undone.")
    done: bool = Field(False, description="Whether the stack is back, and was ready there.")


class Status(Model):
    observed_generation: int = -1  # until the first look, which is what kstatus expects
    conditions: list[Condition] = Field(
        default_factory=list,
        json_schema_extra={"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]},
    )


class StackStatus(Status):
    applied_revision: str | None = Field(
        default=None, description="The commit that the stack is at."
    )
    verified_revision: str | None = Field(
        default=None, description="With source.verify, the last commit whose signature held."
    )
    applied_settings: str | None = Field(
        default=None,
        description="Names the versions of the spec and input Secrets that were applied.",
    )
    cluster: AppliedCluster | None = Field(
        default=None, description="The other cluster in which it was applied, or is observed."
    )
    pending: Pending | None = Field(default=None, description="A plan that has not been applied.")
    attempt: Attempt | None = Field(
        default=None, description="What applies have done since the last one that succeeded."
    )
    rollback: Rollback | None = Field(
        default=None, description="With `onFailure: rollback`, until the next change is tried."
    )
    notifications: Notifications | None = Field(
        default=None, description="The events of `spec.notify`, and their messages."
    )
    notified: list[Notified] | None = Field(
        default=None, description="Which of those messages have been sent."
    )
    last_sync: str | None = Field(
        default=None, description="The last `asbuilt sync` that was answered."
    )
    claims: list[str] | None = Field(
        default=None,
        description="Objects that it wants and another stack marks, as group/kind/namespace/name.",
    )
    observed: list[str] | None = Field(
        default=None,
        description="With `apply: never`, what may own pods: component/group/kind/namespace/name.",
    )
    controller: str | None = Field(
        default=None, description="The namespace of the controller that serves it."
    )
