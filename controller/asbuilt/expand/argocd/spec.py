"""What asbuilt reads of an Application. A source's unknown key is refused: it may be an option
that changes what is deployed."""

from typing import Any, TypeVar

from pydantic import ConfigDict, Field, ValidationError

from asbuilt.blueprint.strict import Part, complaints
from asbuilt.blueprint.values import Boolean, JsonMap, Text
from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import Json

GROUP = "argoproj.io"
IN_CLUSTER = "in-cluster"
IN_CLUSTER_SERVER = "https://kubernetes.default.svc"
FINALIZER = "resources-finalizer.argocd.argoproj.io"

_P = TypeVar("_P", bound=Part)


def parsed(model: type[_P], value: Json, *at: str | int) -> _P:
    """`at` is the field path of `value`, for the messages."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        found = [(fieldpath.show((*at, *place)), text) for place, _, text in complaints(error)]
        raise InputError(Problem(f"{where}: {text}") for where, text in found) from None


class Loose(Part):
    """Its other keys have no say in what is deployed."""

    model_config = ConfigDict(extra="ignore")

    @classmethod
    def expand(cls, data: Json) -> Json:
        known = {field.alias for field in cls.model_fields.values()}
        return {k: v for k, v in data.items() if k in known} if isinstance(data, dict) else data


class Parameter(Part):
    name: Text
    value: Text = ""
    force_string: Boolean = False


class FileParameter(Part):
    name: Text
    path: Text


class Helm(Part):
    release_name: Text = ""
    namespace: Text = ""
    value_files: list[Text] = Field(default_factory=list)
    ignore_missing_value_files: Boolean = False
    values: str = ""
    values_object: JsonMap | None = None
    parameters: list[Parameter] = Field(default_factory=list)
    file_parameters: list[FileParameter] = Field(default_factory=list)
    kube_version: Text = ""
    api_versions: list[Text] = Field(default_factory=list)
    skip_crds: Boolean = False
    skip_schema_validation: Boolean = False
    skip_tests: Boolean = False  # test hooks never run
    pass_credentials: Boolean = False
    version: Text = ""


class Replicas(Part):
    name: Text
    count: int


class Kustomize(Part):
    name_prefix: Text = ""
    name_suffix: Text = ""
    namespace: Text = ""
    images: list[Text] = Field(default_factory=list)
    replicas: list[Replicas] = Field(default_factory=list)
    common_labels: dict[str, Text] = Field(default_factory=dict)
    force_common_labels: Boolean = False
    label_without_selector: Boolean = False
    label_include_templates: Boolean = False
    common_annotations: dict[str, Text] = Field(default_factory=dict)
    force_common_annotations: Boolean = False
    common_annotations_envsubst: Boolean = False
    patches: list[JsonMap] = Field(default_factory=list)
    components: list[Text] = Field(default_factory=list)
    ignore_missing_components: Boolean = False
    kube_version: Text = ""
    api_versions: list[Text] = Field(default_factory=list)
    version: Text = ""


class Directory(Part):
    recurse: Boolean = False
    include: Text = ""
    exclude: Text = ""
    disable_extension_filter: Boolean = False
    jsonnet: Any = None  # matters only to a Jsonnet file, which is refused


class Source(Part):
    repo_url: Text = Field(alias="repoURL")
    target_revision: Text = ""
    path: Text = ""
    chart: Text = ""
    ref: Text = ""
    name: Text = ""
    tag_prefix: Text = ""
    helm: Helm | None = None
    kustomize: Kustomize | None = None
    directory: Directory | None = None
    plugin: Any = None


class Destination(Loose):
    server: Text = ""
    name: Text = ""
    namespace: Text = ""


class Automated(Loose):
    enabled: Boolean = True
    prune: Boolean = False
    allow_empty: Boolean = False


class SyncPolicy(Loose):
    automated: Automated | None = None
    sync_options: list[Text] = Field(default_factory=list)


class IgnoredDifference(Loose):
    group: Text = ""
    kind: Text
    name: Text = ""
    namespace: Text = ""
    json_pointers: list[Text] = Field(default_factory=list)
    jq_path_expressions: list[Text] = Field(default_factory=list)
    managed_fields_managers: list[Text] = Field(default_factory=list)


class Application(Loose):
    project: Text = ""
    destination: Destination
    # Parsed one by one later, so that an Application for another cluster cannot fail.
    source: Any = None
    sources: list[Any] = Field(default_factory=list)
    source_hydrator: Any = None
    sync_policy: SyncPolicy = SyncPolicy()
    ignore_differences: list[IgnoredDifference] = Field(default_factory=list)
