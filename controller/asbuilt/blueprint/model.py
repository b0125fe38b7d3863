"""blueprint.yaml."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from asbuilt.blueprint.groups import Flavor, Group, Hooks
from asbuilt.blueprint.images import Image, Reference
from asbuilt.blueprint.strict import Choice, Part, StackResource
from asbuilt.blueprint.values import Boolean, JsonMap, Label, Name, Path, Text, matching, plain
from asbuilt.core.objects import Json

API_VERSION = "asbuilt.dev/v1alpha1"
EXACT_VERSION = r"v?[0-9]+\.[0-9]+\.[0-9]+(?:-[-0-9A-Za-z.]+)?(?:\+[-0-9A-Za-z.]+)?"
RELEASE_NAME = r"(?=.{1,53}$)[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?"


def _declared_component(name: str, info: ValidationInfo) -> str:
    if (declared := StackResource.of(info)) and name not in declared.components:
        raise ValueError(
            f"there is no component {name!r}{declared.hint(name, declared.components)}"
        )
    return name


def _one_or_more(value: Json) -> Json:
    return value if isinstance(value, list) else [value]


def _repository(url: str) -> str:
    if not re.fullmatch(r"(?:https?|oci)://[^/@\s]+(?:/\S*)?", url):
        raise ValueError("give an https://, http:// or oci:// address; a login goes in secretRef")
    return url


class Input(Part):
    type: Literal["string", "integer", "number", "boolean", "list", "map"]
    default: Any = None
    """Without one, the input is required."""
    sensitive: Boolean = False
    """The value may reach only a Secret or Helm's values, and is never shown."""
    description: Text = ""


class Manifests(Part):
    paths: list[Text] = Field(min_length=1)
    """Files and folders, relative to the blueprint's folder."""


class Kustomize(Part):
    path: Text


class SecretRef(Part):
    name: Annotated[Text, matching(r"[a-z0-9][-a-z0-9.]{0,252}", "give the name of a Secret")]


class Helm(Part):
    chart: Text
    """A folder or archive in the repository; with `repo`, the chart's name."""
    repo: Annotated[Text, AfterValidator(_repository)] | None = None
    version: Annotated[Text, matching(EXACT_VERSION, "give one version, such as 1.2.3")] | None = (
        None
    )
    secret_ref: SecretRef | None = None
    """A Secret in the stack's namespace, with `username`, `password` and perhaps `ca.crt`."""
    release_name: (
        Annotated[Text, matching(RELEASE_NAME, "use up to 53 lower-case letters, digits, - and .")]
        | None
    ) = None
    """Default: the component's name."""
    values_files: list[Text] = Field(default_factory=list)
    values: JsonMap = Field(default_factory=dict)

    @model_validator(mode="after")
    def _pinned(self) -> Self:
        if "://" in self.chart:
            raise ValueError("put the address in repo, and only the chart's name in chart")
        if self.repo and not self.version:
            raise ValueError("a chart from a repo needs an exact version, such as 1.2.3")
        if self.version and not self.repo:
            raise ValueError("version goes with repo; a local chart is used as it is")
        return self


class Target(Part):
    """Objects of this component."""

    kind: Text
    name: Text | None = None
    group: Text | None = None
    namespace: Text | None = None


class Setting(Part):
    target: Target
    field_path: Path
    value: Any


class Ignored(Part):
    target: Target
    field_paths: list[Path] = Field(min_length=1)


class ValueFrom(Part):
    field_path: Path


class Condition(Part):
    field_path: Path
    op: Literal["eq", "notEq", "exists"] = "eq"
    value: Annotated[Any, AfterValidator(plain)] = None
    value_from: ValueFrom | None = None

    @model_validator(mode="after")
    def _has_an_operand(self) -> Self:
        operands = (self.value is not None) + (self.value_from is not None)
        if self.op == "exists" and operands:
            raise ValueError("exists takes neither value nor valueFrom")
        if self.op != "exists" and operands != 1:
            raise ValueError(f"{self.op} takes exactly one of value, valueFrom")
        return self


class Output(Part):
    source: Target = Field(alias="from")
    field_path: Annotated[
        list[Path],
        Field(min_length=1),
        BeforeValidator(_one_or_more, json_schema_input_type=str | list[str]),
    ]
    """One path, or several of which the first that is present wins."""
    conditions: list[Condition] = Field(default_factory=list)
    freshness: Literal["none"] | None = None
    """`none` accepts an object that cannot show that its controller has seen the last write."""


class Component(Choice):
    members = ("group", "manifests", "kustomize", "helm")

    group: Group | None = None
    manifests: Manifests | None = None
    kustomize: Kustomize | None = None
    helm: Helm | None = None
    enabled: Boolean = True
    namespace: Label | None = None
    """For objects that name none. Default: the stack's."""
    create_namespace: Boolean = False
    needs: list[Annotated[Text, AfterValidator(_declared_component)]] = Field(default_factory=list)
    settings: list[Setting] = Field(default_factory=list, alias="set")
    ignore: list[Ignored] = Field(default_factory=list)
    """Fields that are set at creation, then left alone."""
    outputs: dict[Name, Output] = Field(default_factory=dict)
    hooks: Hooks = Hooks()
    restart_on_config_change: Boolean = False


class Defaults(Part):
    image: Image | None = None


class Blueprint(Part):
    api_version: Literal["asbuilt.dev/v1alpha1"]
    kind: Literal["Blueprint"]
    inputs: dict[Name, Input] = Field(default_factory=dict)
    galleries: dict[Text, Annotated[dict[Text, Reference], Field(min_length=1)]] = Field(
        default_factory=dict
    )
    """Catalogues of images: by gallery, then by version."""
    defaults: Defaults = Defaults()
    flavors: dict[Text, Flavor] = Field(default_factory=dict)
    components: dict[Label, Component] = Field(min_length=1)

    @classmethod
    def missing(cls, key: str) -> str:
        header = {"apiVersion": API_VERSION, "kind": "Blueprint"}
        return f"add `{key}: {header[key]}`" if key in header else super().missing(key)
