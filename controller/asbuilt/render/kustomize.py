"""Builds a kustomization with the real program, after checking all that it would read."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from asbuilt.blueprint.hints import Problems
from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json, annotations
from asbuilt.core.yaml import dump, load_all, load_one
from asbuilt.render import programs
from asbuilt.render.combined import combined
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.kustomize_stage import stage, staged
from asbuilt.render.kustomize_survey import FROM_HELM, Survey
from asbuilt.render.manifests import objects_in
from asbuilt.render.options import RenderOptions

if TYPE_CHECKING:
    from asbuilt.render.helm.template import Flags


class Kustomization:
    def __init__(
        self,
        context: Context,
        folder: Path,
        origin: Origin | None,
        written: Mapping[Path, bytes] | None = None,
        helm: "Flags | None" = None,
    ) -> None:
        """`written` is laid over the repository's files, by their real paths. `helm` is for
        the charts in it."""
        tree, options = context.tree, context.options
        self._context, self._folder, self._written = context, folder, dict(written or {})
        self._view = tree.beyond_folder() if options.allowed_hosts is None else tree
        self._survey = Survey(self._view, options, self._written, context.opener)
        self._top = Origin(tree.name(self._survey.kustomization(folder, origin)))
        self._survey.problems.check()
        self._flags = _load_flags(self._survey, options)
        self.files = self._survey.files
        self._read = tree.files_read().files
        self._helm = helm
        self._part: Draft | None = None
        for base, urls in self._survey.mirrored.items():
            file = self._survey.kustomizations[base]
            fields = load_one(self._survey.read(file), tree.name(file)).value
            self._written[file] = dump(_replaced(fields, urls)).encode()

    def objects(self, warnings: list[Notice]) -> tuple[Raw, ...]:
        """For a tool whose Kustomize has no Helm."""
        for listed in self._survey.chart_lists.values():
            message = "helmCharts is not inflated here; deploy the chart as a release of its own"
            raise InputError(Problem(message, listed.origin))
        return self._built({}, warnings)

    def add_to(self, draft: Draft, revisions: Revisions) -> Draft:
        """`draft` with the objects. They are built once, so random values stay as they are."""
        if self._part is None:
            warnings: list[Notice] = []
            part = Draft(draft.name, self._top, draft.namespace, Rendering(()))
            if self._survey.chart_lists:
                part = self._with_charts(part, warnings)
            else:
                part = replace(part, main=Rendering(self._built({}, warnings)))
            self._part = replace(part, warnings=(*part.warnings, *warnings))
        return combined(draft, [self._part], revisions)

    def _with_charts(self, empty: Draft, warnings: list[Notice]) -> Draft:
        # Imported here: pydantic takes longer to load than a small kustomization to build.
        from asbuilt.render.kustomize_charts import inflate, with_resources

        context, problems = replace(self._context, tree=self._view), Problems()
        charts, edited = [], {}
        for listed in self._survey.chart_lists.values():
            namespace = self._survey.namespace_of(listed)
            for index in range(listed.size):
                with problems.gathering(listed.origin):
                    charts.append(inflate(context, listed, index, namespace, self._helm))
            own = [chart.file for chart in charts if chart.kustomization == listed.file]
            document = load_one(self._survey.read(listed.file), listed.origin.file)
            edited[listed.file] = with_resources(document, own)
        problems.check()

        def through(parts: Sequence[tuple[Raw, ...]]) -> tuple[Raw, ...]:
            texts = {
                chart.file: chart.text(each) for chart, each in zip(charts, parts, strict=True)
            }
            return tuple(map(_unmarked, self._built(edited | texts, warnings)))

        return combined(empty, [chart.draft for chart in charts], lambda *_: 1, through)

    def _built(self, more: Mapping[Path, bytes], warnings: list[Notice]) -> tuple[Raw, ...]:
        tree, options, top = self._context.tree, self._context.options, self._top
        online = self._survey.remote or options.allowed_hosts is None
        with (
            tempfile.TemporaryDirectory(prefix="asbuilt-") as temporary,
            programs.folder_in_memory() as private,
        ):
            home = Path(temporary).resolve()
            folder = self._folder
            copy = (private if self._context.has_plaintext else home) / "files"
            if written := {**self._survey.opened, **self._written, **more}:
                stage(copy, tree, self._read, written)
                folder = staged(copy, folder)
            env = programs.environment(home, options.allowed_hosts if online else ())
            try:
                output = programs.run([*_program(top), *self._flags, str(folder)], env, home)
            except programs.ProgramError as error:
                complaint = programs.cleaned(error.complaint, self._survey.secret_values())
                complaint = complaint.replace(str(copy), "").replace(f"{tree.root}/", "")
                raise InputError(Problem(f"kustomize: {complaint}", top)) from None
            except InputError as error:
                raise InputError(Problem(p.message, top) for p in error.problems) from None
        documents = [replace(item, origin=top) for item in load_all(output, f"{top} (as built)")]
        tree.charge(self._folder, len(output))
        return tuple(objects_in(documents, warnings))


def _replaced(value: Json, texts: Mapping[str, str]) -> Json:
    if isinstance(value, dict):
        return {key: _replaced(item, texts) for key, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, texts) for item in value]
    return texts.get(value, value) if isinstance(value, str) else value


def _unmarked(raw: Raw) -> Raw:
    """Only a Kustomize that heeds the mark takes it off."""
    if FROM_HELM[-1] not in annotations(raw.manifest):
        return raw
    alone = len(annotations(raw.manifest)) == 1
    return replace(raw, manifest=fieldpath.drop(raw.manifest, FROM_HELM[: -1 if alone else None]))


def _load_flags(survey: Survey, options: RenderOptions) -> list[str]:
    """Kustomize reads no file outside a kustomization's folder, or else any file at all. The
    second is safe only where the survey has seen every path."""
    if survey.outer_file is None:
        return []
    if survey.blind_spot and options.allowed_hosts is not None:
        message = (
            "the controller reads no file outside the kustomization's folder where there is "
            f"{survey.blind_spot}; give the file a kustomization of its own, and make that a base"
        )
        raise InputError(Problem(message, survey.outer_file))
    return ["--load-restrictor=LoadRestrictionsNone"]


def _program(origin: Origin) -> list[str]:
    if path := shutil.which("kustomize"):
        return [path, "build"]
    if path := shutil.which("kubectl"):
        return [path, "kustomize"]
    message = "this needs kustomize or kubectl, and neither is on PATH; install one of them"
    raise InputError(Problem(message, origin))
