"""What asbuilt reads of an ApplicationSet."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field

from asbuilt.blueprint.strict import Part
from asbuilt.blueprint.values import Boolean, JsonMap, Text
from asbuilt.expand.argocd.spec import Loose


class Requirement(Part):
    key: Text
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[Text] = Field(default_factory=list)

    def holds(self, labels: Mapping[str, str]) -> bool:
        if self.operator in ("In", "NotIn"):
            return (labels.get(self.key) in self.values) == (self.operator == "In")
        return (self.key in labels) == (self.operator == "Exists")


class Selector(Part):
    match_labels: dict[str, Text] = Field(default_factory=dict)
    match_expressions: list[Requirement] = Field(default_factory=list)

    @property
    def empty(self) -> bool:
        return not (self.match_labels or self.match_expressions)

    def selects(self, labels: Mapping[str, str]) -> bool:
        equal = self.match_labels.items() <= labels.items()
        return equal and all(each.holds(labels) for each in self.match_expressions)


class _Generator(Part):
    template: JsonMap = Field(default_factory=dict)


class List(_Generator):
    elements: list[JsonMap] = Field(default_factory=list)
    elements_yaml: str = ""


class Pattern(Part):
    path: Text
    exclude: Boolean = False


class Git(_Generator):
    repo_url: Text = Field(alias="repoURL")
    revision: Text = ""
    directories: list[Pattern] = Field(default_factory=list)
    files: list[Pattern] = Field(default_factory=list)
    path_param_prefix: Text = ""
    values: dict[str, Text] = Field(default_factory=dict)
    requeue_after_seconds: Any = None


class Clusters(_Generator):
    selector: Selector = Selector()
    flat_list: Boolean = False
    values: dict[str, Text] = Field(default_factory=dict)


class Matrix(_Generator):
    generators: list[JsonMap]


class Merge(Matrix):
    merge_keys: list[Text] = Field(min_length=1)


class SetPolicy(Loose):
    preserve_resources_on_deletion: Boolean = False
    applications_sync: Literal["sync", "create-only", "create-update", "create-delete"] = "sync"


class KeptFields(Loose):
    json_pointers: list[Text] = Field(default_factory=list)
    jq_path_expressions: list[Text] = Field(default_factory=list)


class ApplicationSet(Loose):
    generators: list[JsonMap]
    template: JsonMap
    template_patch: str = ""
    go_template: Boolean = False
    go_template_options: list[Text] = Field(default_factory=list)
    sync_policy: SetPolicy = SetPolicy()
    ignore_application_differences: list[KeptFields] = Field(default_factory=list)
