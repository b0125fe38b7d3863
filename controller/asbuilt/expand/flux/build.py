"""Builds a folder as kustomize-controller does: the spec goes into the folder's kustomization."""

import os
from dataclasses import replace
from pathlib import Path

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import dump, load_one
from asbuilt.expand import outlines
from asbuilt.expand.flux import encrypted, specs
from asbuilt.expand.flux.artifacts import Contents
from asbuilt.expand.flux.places import NOTING, Places
from asbuilt.render.context import Context
from asbuilt.render.draft import Raw
from asbuilt.render.kustomize import Kustomization
from asbuilt.render.source import KUSTOMIZATIONS
from asbuilt.render.walk import walk

Objects = tuple[Raw, ...]


def built(
    context: Context,
    contents: Contents,
    spec: specs.Kustomization,
    origin: Origin,
    warnings: list[Notice],
) -> Objects:
    """With `spec.decryption`, it takes a context from `encrypted.decrypting`."""
    try:
        return _built(replace(context, tree=contents.tree), contents, spec, origin, warnings)
    except InputError as error:
        raise InputError(
            Problem(each.message, each.origin and contents.placed(each.origin))
            for each in error.problems
        ) from None


def texts_read(contents: Contents, spec: specs.Kustomization, origin: Origin) -> list[bytes] | None:
    """Of all the files that a build would read. None if only the build tells."""
    folder = contents.find(spec.path, origin)
    file = _kustomization_in(contents, folder)
    edited = dump(_edited(contents, folder, file, spec, origin)).encode()
    written = {file or folder / KUSTOMIZATIONS[0]: edited}
    files = outlines.kustomize_files(contents.tree, folder, written)
    if files and all(contents.holds(contents.tree.name(path)) for path in files):
        return list(files.values())
    return None


def with_edits(kustomization: dict[str, Json], edits: specs.Edits) -> dict[str, Json]:
    images = [dict(each) for each in kustomization.get("images") or ()]
    for image in edits.images:
        entry = next((each for each in images if each.get("name") == image.name), None)
        if entry is None:
            images.append(entry := {})
        if image.new_tag or image.digest:  # the two are replaced as one
            entry.pop("newTag", None)
            entry.pop("digest", None)
        entry |= image.plain()
    patches = [*(kustomization.get("patches") or ()), *(each.plain() for each in edits.patches)]
    return kustomization | _given(images=images, patches=patches)


def _built(
    context: Context,
    contents: Contents,
    spec: specs.Kustomization,
    origin: Origin,
    warnings: list[Notice],
) -> Objects:
    tree, folder = contents.tree, contents.find(spec.path, origin)
    if not folder.is_dir():
        raise InputError(Problem(f"its path, {spec.path}, is no folder", origin))
    file = _kustomization_in(contents, folder)
    edited = _edited(contents, folder, file, spec, origin)
    asked = edited.get("buildMetadata") or []
    edited["buildMetadata"] = list(dict.fromkeys([*asked, NOTING]))
    written = {file or folder / KUSTOMIZATIONS[0]: dump(edited).encode()}
    try:
        kustomization = Kustomization(context, folder, origin, written)
    except InputError as error:
        if file:  # if the fault is the file's own, this raises it with its true line
            Kustomization(context, folder, origin)
        ours = list(map(tree.name, written))
        raise InputError(
            replace(each, origin=origin) if each.origin and each.origin.file in ours else each
            for each in error.problems
        ) from None
    read = [path for path in kustomization.files if path not in written]
    for name in map(tree.name, read):
        if not contents.holds(name):
            message = f"it needs {name}, which Flux leaves out of the source; see .sourceignore"
            raise InputError(Problem(message, origin))
    for path in () if spec.decryption else read:
        if encrypted.is_secret(tree.read(path)):
            message = "Flux refuses a Secret that is still encrypted; set spec.decryption"
            raise InputError(Problem(message, Origin(tree.name(path))))
    places = Places(contents, folder, read)
    top = contents.placed(Origin(tree.name(file))) if file else origin
    made = (
        places.placed(raw, top, keep_note=NOTING in asked)
        for raw in kustomization.objects(warnings)
    )
    return tuple(encrypted.with_values_opened(raw, context.opener) for raw in made)


def _edited(
    contents: Contents, folder: Path, file: Path | None, spec: specs.Kustomization, origin: Origin
) -> dict[str, Json]:
    tree = contents.tree
    if file is None:
        own = {"resources": _resources(contents, folder)}
    else:
        own = load_one(tree.read(file), tree.name(file)).value or {}
        if not isinstance(own, dict):
            raise InputError(Problem("a kustomization is a map of keys", Origin(tree.name(file))))
        if not own.get("resources"):  # how Flux gets round "kustomization.yaml is empty"
            own = own | {"buildMetadata": [NOTING]}
    return with_edits(own, spec) | _given(
        namespace=spec.target_namespace,
        namePrefix=spec.name_prefix,
        nameSuffix=spec.name_suffix,
        buildMetadata=spec.build_metadata,
        components=[*(own.get("components") or ()), *_components(contents, folder, spec, origin)],
    )


def _kustomization_in(contents: Contents, folder: Path) -> Path | None:
    file = contents.tree.first(folder, KUSTOMIZATIONS)
    return file if file and contents.holds(contents.tree.name(file)) else None


def _resources(contents: Contents, folder: Path) -> list[str]:
    """Every YAML file, but for a folder with a kustomization of its own, which is one entry."""
    tree, bases = contents.tree, []

    def skip(name: str, is_folder: bool) -> bool:
        if not is_folder:
            return not (
                name.endswith((".yaml", ".yml")) and contents.holds(tree.name(folder / name))
            )
        if is_base := bool(_kustomization_in(contents, tree.find(folder, name))):
            bases.append(name)
        return is_base

    files = [name for name, _ in walk(tree, folder, skip)]
    return [f"./{name}" for name in sorted([*files, *bases], key=lambda name: name.split("/"))]


def _components(
    contents: Contents, folder: Path, spec: specs.Kustomization, origin: Origin
) -> list[str]:
    for path in spec.components:
        if path.startswith(("/", "git@", "github.com")) or "://" in path:
            raise InputError(Problem(f"the component {path} must be local and relative", origin))
    return [
        path
        for path in spec.components
        if not spec.ignore_missing_components
        or os.path.lexists(contents.tree.resolve(folder, path, origin))
    ]


def _given(**fields: Json) -> dict[str, Json]:
    return {key: value for key, value in fields.items() if value}
