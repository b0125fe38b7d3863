"""A source's Kustomize options, as the edits that `kustomize edit` makes of them."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.objects import Json, Manifest
from asbuilt.core.yaml import dump, load_one
from asbuilt.expand import outlines
from asbuilt.expand.argocd import spec
from asbuilt.expand.argocd.helm_source import kube_version
from asbuilt.render.context import Context
from asbuilt.render.helm.template import Flags
from asbuilt.render.kustomize import Kustomization
from asbuilt.render.kustomize_survey import key_of
from asbuilt.render.source import KUSTOMIZATIONS, Tree

Substitute = Callable[[str], str]

_IMAGE = re.compile(
    r"(?:(?P<key>[^=]+)=)?(?P<name>(?:[^/@]*/)*[^:@]*)(?::(?P<newTag>[^@]*))?(?:@(?P<digest>.*))?",
    re.DOTALL,
)
_KEEP = "*"


def kustomization(
    context: Context, folder: Path, options: spec.Kustomize, substitute: Substitute
) -> Kustomization:
    written = _written(context.tree, folder, options, substitute)
    helm = Flags(kube_version(context, options.kube_version), tuple(options.api_versions))
    return Kustomization(context, folder, None, written, helm)


def texts(tree: Tree, folder: Path, options: spec.Kustomize) -> list[bytes] | None:
    """Of all the files that a build would read. None if only the build tells."""
    files = outlines.kustomize_files(tree, folder, _written(tree, folder, options, str))
    return list(files.values()) if files else None


def _written(
    tree: Tree, folder: Path, options: spec.Kustomize, substitute: Substitute
) -> dict[Path, bytes]:
    written = {}
    if file := tree.first(folder, KUSTOMIZATIONS):
        if options.ignore_missing_components:
            there = [each for each in options.components if tree.resolve(folder, each).exists()]
            options = options.model_copy(update={"components": there})
        before = load_one(tree.read(file), tree.name(file)).value or {}
        try:
            after = edited(before, options, substitute)
        except (TypeError, ValueError, AttributeError, KeyError):
            message = "the Application's options do not fit this file; does `kustomize build` work?"
            raise InputError(Problem(message, Origin(tree.name(file)))) from None
        if after != before:
            written[file] = dump(after).encode()
    return written


def edited(kustomization: Manifest, options: spec.Kustomize, substitute: Substitute) -> Manifest:
    result = dict(kustomization)

    def old(field: str, default: Json) -> Json:
        return result.get(key_of(result, field.casefold()) or field) or default

    def put(field: str, value: Json) -> None:
        if value:
            result[key_of(result, field.casefold()) or field] = value

    put("namePrefix", options.name_prefix)
    put("nameSuffix", options.name_suffix)
    put("namespace", options.namespace)
    if options.images:
        put("images", _images(old("images", []), [*map(substitute, options.images)]))
    if options.replicas:
        given = [each.model_dump() for each in options.replicas]
        put("replicas", list({each["name"]: each for each in old("replicas", []) + given}.values()))
    labels = {key: substitute(value) for key, value in options.common_labels.items()}
    if labels and options.label_without_selector:
        put("labels", _labels(old("labels", []), labels, options))
    elif labels and options.label_include_templates:
        raise InputError("labelIncludeTemplates needs labelWithoutSelector")
    elif labels:
        put("commonLabels", _added(old("commonLabels", {}), labels, options.force_common_labels))
    notes = options.common_annotations
    if options.common_annotations_envsubst:
        notes = {key: substitute(value) for key, value in notes.items()}
    forced = options.force_common_annotations
    put("commonAnnotations", _added(old("commonAnnotations", {}), notes, forced))
    put("patches", old("patches", []) + options.patches)
    present = old("components", [])
    put("components", present + [each for each in options.components if each not in present])
    return result


def _images(entries: list[Manifest], overrides: list[str]) -> list[Manifest]:
    """An override takes the place of the whole entry, but for the parts that it gives as `*`."""
    old = {each.get("name", ""): each for each in reversed(entries)}
    new = {}
    for text in overrides:
        parts = _IMAGE.fullmatch(text)
        if not parts or parts["name"] == text:
            raise InputError(f"the image {text!r} changes nothing; write NAME:TAG or NAME=OTHER")
        name = parts["key"] or parts["name"]
        fields = {"newName": parts["key"] and parts["name"]}
        fields |= {key: parts[key] for key in ("newTag", "digest")}
        kept = {k: old.get(name, {}).get(k) if v == _KEEP else v for k, v in fields.items()}
        new[name] = {"name": name} | {key: value for key, value in kept.items() if value}
    return [entry for _, entry in sorted((old | new).items())]


def _labels(entries: list[Manifest], labels: Mapping[str, str], options: spec.Kustomize) -> Json:
    wanted = (False, options.label_include_templates)
    for index, each in enumerate(entries):
        if (bool(each.get("includeSelectors")), bool(each.get("includeTemplates"))) == wanted:
            pairs = _added(each.get("pairs") or {}, labels, options.force_common_labels)
            return [*entries[:index], each | {"pairs": pairs}, *entries[index + 1 :]]
    return [*entries, {"pairs": labels, "includeTemplates": options.label_include_templates}]


def _added(present: Mapping[str, str], more: Mapping[str, str], forced: bool) -> dict[str, str]:
    if not forced and (both := present.keys() & more.keys()):
        raise InputError(
            f"the kustomization already sets {min(both)}; "
            "set forceCommonLabels or forceCommonAnnotations"
        )
    return {**present, **more}
