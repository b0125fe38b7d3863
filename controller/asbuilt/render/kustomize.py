"""Builds a kustomization with the real program, after checking all that it would read."""

import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.yaml import load_all
from asbuilt.render import programs
from asbuilt.render.draft import Raw
from asbuilt.render.kustomize_survey import Survey
from asbuilt.render.manifests import objects_in
from asbuilt.render.options import RenderOptions
from asbuilt.render.source import Tree


def build(
    tree: Tree, folder: Path, options: RenderOptions, origin: Origin | None, warnings: list[Notice]
) -> tuple[Raw, ...]:
    survey = Survey(tree.beyond_folder() if options.allowed_hosts is None else tree, options)
    top = Origin(tree.name(survey.kustomization(folder, origin)))
    survey.problems.check()
    flags = _load_flags(survey, options)
    hosts = options.allowed_hosts if survey.remote or options.allowed_hosts is None else ()
    with tempfile.TemporaryDirectory(prefix="asbuilt-") as home:
        env = programs.environment(Path(home), hosts)
        try:
            output = programs.run([*_program(top), *flags, str(folder)], env, Path(home))
        except programs.ProgramError as error:
            complaint = programs.cleaned(error.complaint, survey.secret_values())
            complaint = complaint.replace(f"{tree.root}/", "")
            raise InputError(Problem(f"kustomize: {complaint}", top)) from None
        except InputError as error:
            raise InputError(Problem(p.message, top) for p in error.problems) from None
    documents = [replace(item, origin=top) for item in load_all(output, f"{top} (as built)")]
    tree.charge(folder, len(output))
    return tuple(objects_in(documents, warnings))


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
