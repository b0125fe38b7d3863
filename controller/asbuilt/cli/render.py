"""`validate`, `render` and `schema`: the commands that need no cluster."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.expand import Flags, expansion_of, note_elsewhere, tally
from asbuilt.cli.options import (
    Base,
    BlueprintPath,
    Destination,
    Expand,
    InputFiles,
    InputValues,
    Mirrors,
    Repositories,
    StackName,
    TargetNamespace,
    cache_folder,
    mirror_pairs,
)
from asbuilt.cli.values import ReleaseName, SetStrings, SetValues, ValuesFiles, helm_values
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import SECRET, Manifest, ObjectRef, StackId
from asbuilt.report.escape import visible

if TYPE_CHECKING:
    from asbuilt.core.facts import ClusterFacts
    from asbuilt.core.fieldpath import FieldPath
    from asbuilt.expand.stacks import Expansion
    from asbuilt.render.desired import Desired
    from asbuilt.render.options import HelmValues
    from asbuilt.render.renderer import Renderer, RenderOptions

OfflineNamespace = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="The stack's namespace. Default: `default`."
    ),
]


def validate(
    path: BlueprintPath,
    stack: StackName = None,
    namespace: OfflineNamespace = None,
    input_files: InputFiles = None,
    input_values: InputValues = None,
    expand: Expand = False,
    base: Base = None,
    mirror: Mirrors = None,
    repository: Repositories = None,
    destination: Destination = "",
    values_files: ValuesFiles = None,
    set_values: SetValues = None,
    set_strings: SetStrings = None,
    release_name: ReleaseName = None,
    target_namespace: TargetNamespace = "",
) -> None:
    """Check a blueprint and all that it renders. Needs no cluster."""
    flags = Flags(expand, base, repository, destination)
    helm = helm_values(values_files, set_values, set_strings, release_name)
    renderer = _offline(
        path, stack, namespace, input_files, input_values, mirror, helm, flags, target_namespace
    )
    if expand:
        expansion = expansion_of(renderer, flags, None)
        objects = sum(len(desired.objects) for _, desired in _followed(expansion))
        summary = f"{tally(expansion, 'rendered')}; {objects:,} object{'s' * (objects != 1)}"
    else:
        desired = _rendered(renderer, path)
        counts = [(len(desired.components), "component"), (len(desired.objects), "object")]
        summary = ", ".join(f"{n} {word}{'s' * (n != 1)}" for n, word in counts)
    print(f"{visible(str(path))} is valid: {summary}")


def render(
    path: BlueprintPath,
    stack: StackName = None,
    namespace: OfflineNamespace = None,
    input_files: InputFiles = None,
    input_values: InputValues = None,
    show_secrets: Annotated[
        bool, typer.Option("--show-secrets", help="Print the values of Secrets too.")
    ] = False,
    expand: Expand = False,
    base: Base = None,
    mirror: Mirrors = None,
    repository: Repositories = None,
    destination: Destination = "",
    values_files: ValuesFiles = None,
    set_values: SetValues = None,
    set_strings: SetStrings = None,
    release_name: ReleaseName = None,
    target_namespace: TargetNamespace = "",
) -> None:
    """Print the objects and hooks as YAML. Needs no cluster."""
    flags = Flags(expand, base, repository, destination)
    helm = helm_values(values_files, set_values, set_strings, release_name)
    renderer = _offline(
        path, stack, namespace, input_files, input_values, mirror, helm, flags, target_namespace
    )
    if not expand:
        _print(_rendered(renderer, path), "", show_secrets)
        return
    for deployer, desired in _followed(expansion_of(renderer, flags, None)):
        _print(desired, f"# deployer: {visible(str(deployer))}\n" if deployer else "", show_secrets)


def _print(desired: "Desired", heading: str, show_secrets: bool) -> None:
    from asbuilt.core import fieldpath
    from asbuilt.core.yaml import dump

    parts = []
    for component in desired.components:
        entries = [
            (item.manifest, item.sensitive, "known after apply", map(fieldpath.show, item.unknown))
            for item in component.objects
        ]
        entries += [
            (hook.manifest, hook.sensitive, "hook", map(str, hook.moments))
            for hook in component.hooks
        ]
        for manifest, sensitive, label, words in entries:
            shown = manifest if show_secrets else _hidden(manifest, sensitive)
            note = f"# {label}: {visible(listed)}\n" if (listed := ", ".join(words)) else ""
            parts.append(f"---\n{heading}# component: {component.name}\n{note}{dump(shown)}")
    sys.stdout.buffer.write("".join(parts).encode())


def blueprint_schema() -> None:
    """The JSON Schema of blueprint.yaml, for editors."""
    import json

    from asbuilt.blueprint.schema import json_schema

    print(json.dumps(json_schema(), indent=2))


def open_renderer(
    path: Path,
    name: str | None,
    namespace: str,
    input_files: list[Path] | None,
    input_values: list[str] | None,
    facts: "Callable[[], ClusterFacts] | None" = None,
    options: "RenderOptions | None" = None,
    helm: "HelmValues | None" = None,
) -> "tuple[StackId, Renderer]":
    """What every command with a PATH makes of its arguments."""
    from asbuilt.render.identity import DNS_LABEL
    from asbuilt.render.options import HelmValues
    from asbuilt.render.parse_cache import ParseCache
    from asbuilt.render.renderer import Inputs, Renderer, Source

    source = Source.locate(path)
    stack, texts = stack_id(path, name, namespace), input_texts(input_files, input_values)
    if options and options.target_namespace and not DNS_LABEL.fullmatch(options.target_namespace):
        raise InputError(
            "--target-namespace takes up to 63 lower-case letters, digits and inner dashes, "
            f"which {options.target_namespace!r} is not"
        )
    inputs = Inputs(input_files or (), texts=texts, helm=helm or HelmValues())
    try:
        cache = ParseCache(cache_folder() / "parsed", source.root / source.path)
    except RuntimeError:  # a user without a home
        cache = None
    return stack, Renderer(source, stack, inputs, facts, options, cache=cache)


def stack_id(path: Path, name: str | None, namespace: str) -> StackId:
    from asbuilt.render.identity import DNS_LABEL

    stack = StackId(namespace, _default_name(path) if name is None else name)
    for option, value in (("--stack", stack.name), ("--namespace", stack.namespace)):
        if not DNS_LABEL.fullmatch(value):
            raise InputError(
                f"{option} takes up to 63 lower-case letters, digits and inner dashes, "
                f"which {value!r} is not"
            )
    return stack


def input_texts(input_files: list[Path] | None, input_values: list[str] | None) -> dict[str, str]:
    if any("=" in str(file) and not os.path.lexists(file) for file in input_files or ()):
        # It is not repeated, since the value may be sensitive.
        raise InputError("-i takes a file; a single value is given as --input KEY=VALUE")
    texts = {}
    for number, pair in enumerate(input_values or (), start=1):
        key, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"--input takes KEY=VALUE, and number {number} has no =")
        texts[key.strip()] = text
    return texts


def _default_name(path: Path) -> str:
    import unicodedata

    from asbuilt.render.loaders import MARKERS

    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link's own name counts, not its target's)
    if path.name in MARKERS:
        path = path.parent
    # `comment` takes a path of the repository, which need not be on the disk.
    is_folder = path.is_dir() if path.exists() else path.suffix not in (".yaml", ".yml", ".json")
    name = unicodedata.normalize("NFKD", path.name if is_folder else path.stem).lower()
    name = "".join(letter for letter in name if not unicodedata.combining(letter))
    if valid := re.sub("[^a-z0-9]+", "-", name)[:63].strip("-"):
        return valid
    raise InputError(f"no stack name can be made of {path.name!r}; give one with --stack")


def _offline(
    path: Path,
    name: str | None,
    namespace: str | None,
    input_files: list[Path] | None,
    input_values: list[str] | None,
    mirrors: list[str] | None,
    helm: "HelmValues",
    flags: Flags,
    target_namespace: str,
) -> "Renderer":
    from asbuilt.render.options import RenderOptions

    flags.check()
    options = RenderOptions(mirrors=mirror_pairs(mirrors), target_namespace=target_namespace)
    namespace = namespace or "default"
    return open_renderer(path, name, namespace, input_files, input_values, None, options, helm)[1]


def _rendered(renderer: "Renderer", path: Path) -> "Desired":
    desired = _warned(renderer.render({}, None))
    if not any(component.objects or component.hooks for component in desired.components):
        raise InputError(f"{path} renders no objects; check the path, and what is enabled")
    return desired


def _followed(expansion: "Expansion") -> "Iterator[tuple[ObjectRef | None, Desired]]":
    """Raises at the end for those that cannot be followed."""
    for stack in expansion.stacks:
        if stack.head:
            yield stack.deployer, _warned(stack.head.render({}, None))
    note_elsewhere(expansion, lambda line: print(line, file=sys.stderr))
    if problems := [each for stack in expansion.stacks for each in stack.problems]:
        raise InputError([Problem(f"{tally(expansion, 'rendered')}:"), *problems])


def _warned(desired: "Desired") -> "Desired":
    for notice in desired.warnings:
        print(f"warning: {visible(notice.message)} [{notice.code}]", file=sys.stderr)
    return desired


def _hidden(manifest: Manifest, sensitive: "tuple[FieldPath, ...]") -> Manifest:
    from asbuilt.core import fieldpath
    from asbuilt.render.secrets import HIDDEN

    if (manifest["apiVersion"], manifest["kind"]) == ("v1", SECRET.name):
        sensitive = (*sensitive, *(("data", key) for key in manifest.get("data", ())))
    for path in sensitive:
        if fieldpath.get(manifest, path) is not fieldpath.MISSING:
            manifest = fieldpath.put(manifest, path, HIDDEN)
    return manifest
