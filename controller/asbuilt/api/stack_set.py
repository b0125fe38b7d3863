"""The StackSet resource: one template, and a Stack for each folder, list entry or pull request."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from asbuilt.api.stack_status import Status
from asbuilt.blueprint.union import Model, Union

SET = "asbuilt.dev/set"  # a label: the set, in the same namespace, that a Stack belongs to
SET_NAMESPACE = "asbuilt.dev/set-namespace"  # beside that label, on a preview's namespace
MADE_FOR = "asbuilt.dev/made-for"  # an annotation: the folder, entry or pull request
SET_KEYS = "asbuilt.dev/set-keys"  # an annotation: the labels and annotations that the set wrote

MOST_STACKS = 1000


class Folders(Model):
    pattern: str = Field(
        min_length=1,
        max_length=1024,
        description="Such as apps/{app}/{env}. Each {name} is a variable, and so is `path`.",
    )
    exclude: list[Annotated[str, Field(min_length=1, max_length=1024)]] = Field(
        default_factory=list, max_length=100, description="Globs, as in .gitignore."
    )


class PullRequests(Model):
    """A preview for each open pull request. The variables are number, branch and head."""

    label: str = Field(min_length=1, max_length=255, description="Only those with this label.")
    max: int = Field(10, ge=0, le=100, description="The most previews at a time.")


class Generator(Union):
    folders: Folders | None = None
    entries: list[dict[str, Any]] | None = Field(
        default=None,
        alias="list",
        max_length=MOST_STACKS,
        description="Each entry holds the variables of one Stack.",
    )
    pull_requests: PullRequests | None = None


class TemplateMetadata(Model):
    name: str = Field(min_length=1, max_length=1024)
    labels: dict[str, str] = Field(default_factory=dict)
    annotations: dict[str, str] = Field(default_factory=dict)


class StackTemplate(Model):
    """A Stack. `${{ name }}` in a value stands for a variable."""

    metadata: TemplateMetadata
    # It is checked once it is filled in, since a Stack's own rules refuse `${{ }}`.
    spec: dict[str, Any] = Field(description="A Stack's spec.")


class Override(Model):
    when: dict[str, Any] = Field(description="The values that these variables must all have.")
    spec: dict[str, Any] = Field(
        description="Laid over the template's: maps merge, null removes, and the rest replaces."
    )


_PREVIEWS_STAY = {
    "rule": "has(self.generate.pullRequests) == has(oldSelf.generate.pullRequests)",
    "message": "a set cannot start or stop listing pullRequests; make another set",
}


class StackSetSpec(Model):
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-validations": [{**_PREVIEWS_STAY}]})

    generate: Generator
    template: StackTemplate
    overrides: list[Override] = Field(
        default_factory=list, max_length=100, description="Later ones win."
    )


class HeldRemoval(Model):
    revision: str
    digest: str = Field(description="What `asbuilt approve --set NAME --digest` takes.")
    stacks: list[str] = Field(description="The Stacks that would be removed.")


class PreviewStatus(Model):
    pull_request: int
    namespace: str | None = Field(default=None, description="Absent while it has no preview.")
    revision: str | None = Field(default=None, description="The commit that is ready there.")
    urls: list[str] | None = Field(default=None, description="Of its Ingresses and HTTPRoutes.")
    problem: str | None = None


class StackSetStatus(Status):
    applied_revision: str | None = Field(
        default=None, description="The last commit whose Stacks were all made and removed."
    )
    stacks: int | None = Field(default=None, description="How many Stacks it has.")
    ready_stacks: int | None = Field(default=None, description="How many of them are ready.")
    problems: list[str] | None = Field(
        default=None, description="What keeps a Stack from being made, changed or removed."
    )
    pending: HeldRemoval | None = Field(default=None, description="Removals that need an approval.")
    kept: list[str] | None = Field(
        default=None, description="Stacks that go once they are neither suspended nor pinned."
    )
    previews: list[PreviewStatus] | None = Field(
        default=None, description="One for each labelled pull request."
    )


class StackSet(Model):
    """A Stack for each folder, list entry or pull request, from one template."""

    spec: StackSetSpec
    status: StackSetStatus = StackSetStatus()
