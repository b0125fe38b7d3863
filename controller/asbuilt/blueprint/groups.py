"""Groups: what runs (instance), how it is configured (flavor), and how many (allocation)."""

import posixpath
from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    GetPydanticSchema,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from asbuilt.blueprint.images import Image
from asbuilt.blueprint.strict import Choice, Part, StackResource
from asbuilt.blueprint.values import (
    SCALAR_SCHEMA,
    Boolean,
    Count,
    JsonMap,
    Label,
    Text,
    Unknown,
    Words,
    integer,
    matching,
    text,
)
from asbuilt.core.objects import Json


def _absolute(path: str) -> str:
    if not path.startswith("/") or path != posixpath.normpath(path) or path.endswith("/"):
        raise ValueError("give an absolute path in its shortest form, such as /etc/app/app.toml")
    return path


def _own_variable(name: str) -> str:
    if name.startswith("ASBUILT_INSTANCE") or name == "ASBUILT_REASON":
        raise ValueError("asbuilt sets this variable itself; choose another name")
    return name


def _declared_flavor(name: str, info: ValidationInfo) -> str:
    if (declared := StackResource.of(info)) and name not in declared.flavors:
        hint = declared.hint(name, declared.flavors, "declare it under flavors")
        raise ValueError(f"there is no flavor {name!r}{hint}")
    return name


def _distinct(names: list[str]) -> list[str]:
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{twice[0]} is listed twice; remove one")
    return names


def _text_or_source(value: Json, handler: ValidatorFunctionWrapHandler) -> Json:
    return handler(value) if isinstance(value, dict | None) else text(value)


MountPath = Annotated[Text, AfterValidator(_absolute)]
PortName = Annotated[
    Text,
    matching(
        r"(?=.{1,15}$)(?=.*[a-z])[a-z0-9]+(?:-[a-z0-9]+)*",
        "a port's name has up to 15 lower-case letters, digits and inner dashes, such as http",
    ),
]
VariableName = Annotated[
    Text,
    matching(r"[-._A-Za-z][-._A-Za-z0-9]{0,252}", "use letters, digits and _, with no digit first"),
    AfterValidator(_own_variable),
]


class EnvSource(Choice):
    """A variable's source, as in a container's `valueFrom`."""

    secret_key_ref: JsonMap | None = None
    config_map_key_ref: JsonMap | None = None
    field_ref: JsonMap | None = None
    resource_field_ref: JsonMap | None = None


EnvValue = Annotated[
    Any,  # text, an EnvSource, or None to take the variable away
    GetPydanticSchema(
        lambda _, handler: handler.generate_schema(EnvSource | None),
        lambda schema, handler: {"anyOf": [SCALAR_SCHEMA, handler(schema)]},
    ),
    WrapValidator(_text_or_source),
]


class File(Choice):
    from_file: Text | None = None
    """A file of the repository, relative to the blueprint's folder."""
    content: Text | None = None


class Flavor(Part):
    env: dict[VariableName, EnvValue] = Field(default_factory=dict)
    files: dict[MountPath, File | None] = Field(default_factory=dict)
    """By their path in the container."""
    init: list[Text] = Field(default_factory=list)
    """Shell commands that run in order before each instance starts."""


class ComposedFlavor(Flavor):
    use: Annotated[
        list[Annotated[Text, AfterValidator(_declared_flavor)]], AfterValidator(_distinct)
    ] = Field(default_factory=list)
    """Named flavors, applied in order before these settings."""


class Port(Part):
    """A number, or a port with its protocol."""

    port: Annotated[int, integer(1, 65535)]
    protocol: Literal["TCP", "UDP", "SCTP"] = "TCP"

    @classmethod
    def expand(cls, data: Json) -> Json:
        return data if isinstance(data, dict) else {"port": data}


class Probes(Part):
    """Each as Kubernetes writes a probe."""

    readiness: JsonMap | None = None
    liveness: JsonMap | None = None
    startup: JsonMap | None = None


class Claim(Part):
    """A volume for each stable identity, which outlives its instance."""

    size: Text
    storage_class: Text | None = None


class Volume(Choice):
    members = (
        "claim", "config_map", "csi", "empty_dir", "ephemeral", "persistent_volume_claim",
        "projected", "secret",
    )  # fmt: skip

    claim: Claim | None = None
    config_map: JsonMap | None = None
    csi: JsonMap | None = None
    empty_dir: JsonMap | None = None
    ephemeral: JsonMap | None = None
    persistent_volume_claim: JsonMap | None = None
    projected: JsonMap | None = None
    secret: JsonMap | None = None
    read_only: Boolean = False


class Instance(Part):
    image: Image | None = None
    """Default: `defaults.image`."""
    command: Words = Field(default_factory=list)
    args: Words = Field(default_factory=list)
    ports: dict[PortName, Port] = Field(default_factory=dict)
    """By name. With any, the group gets a Service."""
    resources: JsonMap = Field(default_factory=dict)
    probes: Probes = Probes()
    volumes: dict[MountPath, Volume] = Field(default_factory=dict)
    """By their path in the container."""
    pod_spec: JsonMap = Field(default_factory=dict)
    """Laid over the pod's spec. The container has the component's name."""


class Autoscale(Part):
    min: Annotated[int, integer(1)] = 1
    max: Annotated[int, integer(1)]
    cpu: Annotated[int, integer(1)] = 80
    """The target use, in percent of the requested CPU."""

    @classmethod
    def expand(cls, data: Json) -> Json:
        if isinstance(data, dict) and isinstance(data.get("max"), Unknown):
            return data | {"max": 2**30 + data["max"].isdigit()}  # above any minimum
        return data

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min ({self.min}) may not exceed max ({self.max})")
        return self


class Allocation(Choice):
    size: Count | None = None
    """Interchangeable instances."""
    autoscale: Autoscale | None = None
    ordinals: Count | None = None
    """Instances with the stable indexes 0, 1, 2, ..."""
    logical_ids: Annotated[list[Label], AfterValidator(_distinct)] | None = Field(
        None, alias="logicalIDs"
    )
    """Instances with these stable names."""


class Group(Part):
    instance: Instance = Instance()
    flavor: ComposedFlavor = ComposedFlavor()
    allocation: Allocation

    @model_validator(mode="after")
    def _claims_have_owners(self) -> Self:
        claimed = any(volume.claim for volume in self.instance.volumes.values())
        if claimed and self.allocation.chosen in ("size", "autoscale"):
            raise ValueError(
                "a volume with a claim needs stable identities: ordinals or logicalIDs"
            )
        return self


class HookJob(Part):
    command: Words = Field(default_factory=list)
    args: Words = Field(default_factory=list)
    image: Image | None = None
    """Default: the group's image, or else `defaults.image`."""
    flavor: ComposedFlavor | None = None
    """Default: the group's flavor."""

    @model_validator(mode="after")
    def _does_something_else(self) -> Self:
        if not (self.command or self.args or self.image):
            raise ValueError("a hook needs a command, args or an image of its own")
        return self


class Hooks(Part):
    before_update: HookJob | None = None
    after_update: HookJob | None = None
    before_delete: HookJob | None = None
