"""The specs of Flux's objects. A field that is not named here makes its deployer unknown."""

from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import Json, Kind
from asbuilt.expand.model import Found

SOURCES = "source.toolkit.fluxcd.io"
KUSTOMIZATION = Kind("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = Kind("helm.toolkit.fluxcd.io", "HelmRelease")
ARTIFACT_GENERATOR = Kind("source.extensions.fluxcd.io", "ArtifactGenerator")


class Spec(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", frozen=True, strict=True)
    # Fields that change when or whether Flux succeeds, and never what it deploys.
    passed_over: ClassVar[str] = ""

    @model_validator(mode="before")
    @classmethod
    def _relevant(cls, data: Json) -> Json:
        if not isinstance(data, dict):
            return data
        passed = cls.passed_over.split()
        return {key: item for key, item in data.items() if item is not None and key not in passed}

    @classmethod
    def of(cls, found: Found) -> Self:
        try:
            return cls.model_validate(found.manifest.get("spec") or {})
        except ValidationError as error:
            raise InputError(
                Problem(f"{found.ref}: {_complaint(each)}", found.origin) for each in error.errors()
            ) from None

    def plain(self) -> dict[str, Json]:
        return self.model_dump(by_alias=True, exclude_defaults=True)


def _complaint(error: Any) -> str:
    place = fieldpath.show(("spec", *error["loc"]))
    if error["type"] == "extra_forbidden":
        return f"{place} is not supported; docs/flux.md lists what is"
    return f"{place} is missing" if error["type"] == "missing" else f"{place}: {error['msg']}"


class Named(Spec):
    name: str


class Reference(Spec):
    passed_over = "apiVersion"
    kind: str
    name: str
    namespace: str = ""


class Metadata(Spec):
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class Image(Spec):
    name: str
    new_name: str = ""
    new_tag: str = ""
    digest: str = ""


class Patch(Spec):
    patch: str
    target: dict[str, str] | None = None


class Edits(Spec):
    patches: list[Patch] = []
    images: list[Image] = []


class VariableSource(Spec):
    kind: Literal["ConfigMap", "Secret"]
    name: str
    optional: bool = False


class PostBuild(Spec):
    substitute: dict[str, str] = {}
    substitute_from: list[VariableSource] = []
    substitute_strategy: Literal["WithVariables", "Always"] = "WithVariables"


class Decryption(Spec):
    passed_over = "secretRef serviceAccountName"
    provider: Literal["sops"]


class Selector(Spec):
    passed_over = "version"
    group: str = ""
    kind: str = ""
    name: str = ""
    namespace: str = ""


class IgnoreRule(Spec):
    paths: list[str]
    target: Selector = Selector()


class Kustomization(Edits):
    passed_over = (
        "interval retryInterval timeout wait dependsOn healthChecks healthCheckExprs "
        "serviceAccountName validation"
    )
    source_ref: Reference
    path: str = ""
    prune: bool = False
    force: bool = False
    suspend: bool = False
    deletion_policy: Literal["MirrorPrune", "Delete", "WaitForTermination", "Orphan"] = (
        "MirrorPrune"
    )
    kube_config: Json = None
    target_namespace: str = ""
    name_prefix: str = ""
    name_suffix: str = ""
    components: list[str] = []
    ignore_missing_components: bool = False
    build_metadata: list[str] = []
    common_metadata: Metadata = Metadata()
    decryption: Decryption | None = None
    post_build: PostBuild | None = None
    ignore: list[IgnoreRule] = []


class ValuesSource(VariableSource):
    values_key: str = "values.yaml"
    target_path: str = ""
    literal: bool = False


class HelmChart(Spec):
    passed_over = "interval verify suspend"
    chart: str
    version: str = "*"
    source_ref: Reference
    reconcile_strategy: Literal["ChartVersion", "Revision"] = "ChartVersion"
    values_files: list[str] = []
    ignore_missing_values_files: bool = False


class ChartTemplate(Spec):
    passed_over = "metadata"
    spec: HelmChart


class PostRenderer(Spec):
    kustomize: Edits = Edits()


class Action(Spec):
    """An install or an upgrade."""

    passed_over = (
        "timeout strategy remediation disableWait disableWaitForJobs disableTakeOwnership "
        "disableOpenAPIValidation disableSchemaValidation cleanupOnFail replace force"
    )
    crds: Literal["Skip", "Create", "CreateReplace"] = "Create"
    skip_crds: bool = Field(default=False, alias="skipCRDs")
    create_namespace: bool = False
    disable_hooks: bool = False
    preserve_values: bool = False
    server_side_apply: bool | Literal["enabled", "disabled", "auto"] = "auto"


class HelmRelease(Spec):
    passed_over = (
        "interval timeout dependsOn maxHistory serviceAccountName persistentClient test rollback "
        "uninstall driftDetection waitStrategy healthCheckExprs"
    )
    chart: ChartTemplate | None = None
    chart_ref: Reference | None = None
    suspend: bool = False
    kube_config: Json = None
    release_name: str = ""
    target_namespace: str = ""
    storage_namespace: str = ""
    install: Action = Action()
    upgrade: Action = Action()
    values: dict[str, Json] = {}
    values_from: list[ValuesSource] = []
    post_renderers: list[PostRenderer] = []
    post_render_strategy: Literal["combined", "separate", "nohooks"] | None = None
    common_metadata: Metadata = Metadata()


class Remote(Spec):
    passed_over = (
        "interval timeout provider verify serviceAccountName proxySecretRef certSecretRef "
        "insecure passCredentials accessFrom gitImplementation type"
    )
    url: str
    secret_ref: Named | None = None
    suspend: bool = False


class GitReference(Spec):
    commit: str = ""
    name: str = ""
    semver: str = ""
    tag: str = ""
    branch: str = "master"


class GitRepository(Remote):
    ref: GitReference = GitReference()
    ignore: str | None = None
    sparse_checkout: list[str] = []
    recurse_submodules: bool = False  # a path in a submodule that is not there is refused


class OciReference(Spec):
    digest: str = ""
    semver: str = ""
    semver_filter: str = ""
    tag: str = "latest"


class LayerSelector(Spec):
    media_type: str = ""
    operation: Literal["extract", "copy"] = "extract"


class OciRepository(Remote):
    ref: OciReference = OciReference()
    layer_selector: LayerSelector = LayerSelector()
    ignore: str | None = None


class Copy(Spec):
    source: str = Field(alias="from", pattern="^@[^/]+/")
    to: str = Field(pattern="^@artifact/")
    exclude: list[str] = []
    strategy: Literal["Overwrite", "Merge", "Extract"] = "Overwrite"


class Aliased(Reference):
    alias: str


class Output(Spec):
    passed_over = "originRevision"
    name: str
    revision: str = ""
    copies: list[Copy] = Field(alias="copy")


class ArtifactGenerator(Spec):
    passed_over = "commonMetadata"
    sources: list[Aliased]
    artifacts: list[Output]
    path_pattern: str = Field(default="", pattern="^(@[^/]+/|$)")
