"""A kustomization's `helmCharts`. Kustomize would fetch from any host and follow any link, so we
render each chart as it would, and hand it the result as a file."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from asbuilt.blueprint.model import EXACT_VERSION, RELEASE_NAME
from asbuilt.blueprint.strict import Part, complaints
from asbuilt.blueprint.values import Boolean, JsonMap, Label, Text, matching
from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.hooks import HELM_HOOK
from asbuilt.core.objects import Json, annotations
from asbuilt.core.yaml import Document, dump, load_one
from asbuilt.core.yaml_scalars import unspelled
from asbuilt.render.context import Context
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.helm.charts import Files, Gatherer
from asbuilt.render.helm.component import HelmComponent, values_in
from asbuilt.render.helm.template import Flags, Template, in_crds
from asbuilt.render.kustomize_survey import FROM_HELM, ChartList, key_of

_ReleaseName = Annotated[
    Text, matching(RELEASE_NAME, "use up to 53 lower-case letters, digits, - and .")
]


class _Entry(Part):
    name: Text
    version: Text = ""
    repo: Text = ""
    release_name: _ReleaseName | None = None
    name_template: _ReleaseName | None = None
    namespace: Label | None = None
    values_file: Text = ""
    values_inline: JsonMap = Field(default_factory=dict)
    values_merge: Literal["merge", "override", "replace"] = "override"
    additional_values_files: list[Text] = Field(default_factory=list)
    include_crds: Boolean = Field(default=False, alias="includeCRDs")
    skip_hooks: Boolean = False
    skip_tests: Boolean = False
    api_versions: list[Text] = Field(default_factory=list)
    kube_version: Text = ""
    debug: Boolean = False
    devel: Boolean = False

    @classmethod
    def expand(cls, data: Json) -> Json:
        """Kustomize matches field names without regard to case."""
        known = {str(field.alias).casefold(): field.alias for field in cls.model_fields.values()}
        if not isinstance(data, dict):
            return data
        return {known.get(key.casefold(), key): value for key, value in data.items()}


@dataclass(frozen=True, slots=True)
class InflatedChart:
    kustomization: Path  # the file that lists it
    file: Path  # where Kustomize finds its objects
    draft: Draft
    entry: _Entry

    def text(self, objects: Sequence[Raw]) -> bytes:
        kept = (
            fieldpath.put(raw.manifest, FROM_HELM, "true")
            for raw in objects
            if self.entry.include_crds or not in_crds(raw)
            if not (self.entry.skip_hooks and HELM_HOOK in annotations(raw.manifest))
        )
        return "---\n".join(map(dump, kept)).encode()


def inflate(
    context: Context, listed: ChartList, index: int, namespace: str, flags: Flags | None
) -> InflatedChart:
    """`namespace` is that of the nearest kustomization that has one."""
    location = (key_of(listed.document.value, "helmcharts") or "", index)

    def place(*inner: str | int) -> Origin:
        return listed.document.place((*location, *inner))

    try:
        entry = _Entry.model_validate(listed.document.value[location[0]][index])
    except ValidationError as error:
        raise InputError(
            Problem(f"helmCharts: {text}", place(*at)) for at, _, text in complaints(error)
        ) from None
    context = replace(context, options=replace(context.options, lookup=None))
    warnings: list[Notice] = []
    gatherer = Gatherer(context, None, warnings)
    files, label = _chart(context, gatherer, listed, entry, place("name"), warnings)
    values = _values(context, listed.folder, entry, files, place, warnings)
    name = entry.name_template or entry.release_name or "release-name"
    namespace = entry.namespace or namespace or "default"
    flags = flags or Flags()
    flags = replace(flags, kube_version=flags.kube_version or entry.kube_version)
    template = Template(context, label, place(), name, namespace, flags)
    empty = Draft(name, place(), namespace, Rendering(()))
    chart = HelmComponent(template, gatherer, files, values, warnings)
    draft = chart.add_to(empty, lambda *_: 1, apis=frozenset(entry.api_versions))
    return InflatedChart(listed.file, listed.folder / f".asbuilt-chart-{index}.yaml", draft, entry)


def with_resources(kustomization: Document, files: Sequence[Path]) -> bytes:
    """The kustomization with these files in place of its charts."""
    fields = dict(kustomization.value)
    for name in ("helmcharts", "helmglobals"):
        fields.pop(key_of(fields, name), None)
    key = key_of(fields, "resources") or "resources"
    listed = fields.get(key) or []
    if isinstance(listed, list):  # or Kustomize will say what is wrong
        fields[key] = [*listed, *(file.name for file in files)]
    return dump(fields).encode()


def _chart(
    context: Context,
    gatherer: Gatherer,
    listed: ChartList,
    entry: _Entry,
    origin: Origin,
    warnings: list[Notice],
) -> tuple[Files, str]:
    """A copy in the chart home comes before the repository."""
    tree, fields = context.tree, listed.document.value
    settings = fields.get(key_of(fields, "helmglobals"))
    home = isinstance(settings, dict) and settings.get(key_of(settings, "charthome"))
    pinned = f"{entry.name}-{entry.version}/" if entry.version and entry.repo else ""
    written = f"{home or 'charts'}/{pinned}{entry.name}"
    if not entry.repo or tree.resolve(listed.folder, written, origin).is_dir():
        path = tree.find(listed.folder, written, origin)
        return gatherer.local(path, origin), tree.name(path)
    if not entry.repo.startswith(("http://", "https://", "oci://")):
        raise InputError(Problem("give an https://, http:// or oci:// address as repo", origin))
    if not re.fullmatch(EXACT_VERSION, entry.version):
        message = f"{origin}: {entry.name} has no exact version, so it can change with no commit"
        warnings.append(Notice("unpinned-chart", message))
    version = entry.version or (">0.0.0-0" if entry.devel else "*")
    return gatherer.remote(entry.repo, entry.name, version, origin), pinned.strip("/") or entry.name


def _values(
    context: Context,
    folder: Path,
    entry: _Entry,
    chart: Files,
    place: Callable[..., Origin],
    warnings: list[Notice],
) -> list[Json]:
    def read(written: str, origin: Origin) -> list[Json]:
        if "://" in written:
            raise InputError(Problem("values are not read from a URL; commit the file", origin))
        path = context.tree.find(folder, written, origin)
        name = context.tree.name(path)
        return values_in(context.opened(context.tree.read(path, origin), name), name, warnings)

    inline = unspelled(entry.values_inline)
    values: list[Json] = []
    if inline and entry.values_merge == "replace":
        values = [inline]
    elif entry.values_file:
        values = read(entry.values_file, place("valuesFile"))
    elif inline:
        values = [load_one(chart.get("values.yaml", b""), f"{entry.name}/values.yaml").value]
    if inline and entry.values_merge != "replace":
        file = (values and values[0]) or {}
        values = [_over(file, inline) if entry.values_merge == "override" else _over(inline, file)]
    for index, written in enumerate(entry.additional_values_files):
        values += read(written, place("additionalValuesFiles", index))
    return values


def _over(weak: Json, strong: Json) -> Json:
    """Kustomize's merge. A null takes the key out of the file, so the chart's default returns."""
    if not isinstance(strong, dict):
        return strong
    weak = weak if isinstance(weak, dict) else {}
    merged = weak | {key: _over(weak.get(key), value) for key, value in strong.items()}
    return {key: value for key, value in merged.items() if strong.get(key, True) is not None}
