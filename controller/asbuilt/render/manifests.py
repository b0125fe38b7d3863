"""Finds the manifests in files and folders."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from asbuilt.blueprint.hints import Problems, did_you_mean
from asbuilt.core import fieldpath, limits
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import CONFIG_MAP, JOB, NAMESPACE, POD, SECRET, SERVICE, WORKLOADS, Json
from asbuilt.core.yaml import Document, Location
from asbuilt.core.yaml_builder import TOO_MANY
from asbuilt.render.draft import Raw
from asbuilt.render.sops.files import NOT_DECRYPTED, Encrypted, Format
from asbuilt.render.sops.opener import Opener
from asbuilt.render.source import BLUEPRINTS, CHART, KUSTOMIZATIONS, Tree
from asbuilt.render.walk import walk

MOST_WARNINGS = 100
_SUFFIXES = (".yaml", ".yml", ".json")
_API_VERSION = re.compile(r"(?:[a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*")
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
# Miscased, these would escape the rules for them: a `secret` would be printed.
_COMMON_KINDS = {
    (f"{kind.group}/v1".lstrip("/"), kind.name.lower()): kind.name
    for kind in (CONFIG_MAP, NAMESPACE, POD, SECRET, SERVICE, JOB, *WORKLOADS)
}
# These read as YAML that is no manifest, and skipping them would delete the objects they stand for.
_UNREADABLE = (
    (
        re.compile(rb"\$ANSIBLE_VAULT;|-----BEGIN (PGP MESSAGE|AGE ENCRYPTED FILE)|\0GITCRYPT"),
        "encrypted, and asbuilt cannot decrypt it; use a sensitive input",
    ),
    (
        re.compile(rb"[\w./-]+\.(ya?ml|json)\Z"),
        "a symbolic link that Git wrote as text; set core.symlinks and check it out again",
    ),
)
_OTHER_TOOLS = {CHART: "helm", **dict.fromkeys(KUSTOMIZATIONS, "kustomize")}


def read_paths(
    tree: Tree,
    paths: Iterable[Path],
    warnings: list[Notice],
    blueprint: Path | None = None,
    opener: Opener | None = None,
) -> tuple[Raw, ...]:
    problems = Problems()
    found: list[Raw] = []
    for path, named in _files(tree, paths, blueprint).items():
        with problems.gathering():
            data = as_read = tree.read(path)
            for pattern, what in _UNREADABLE:
                if pattern.match(data[:4096]):
                    raise InputError(f"{tree.name(path)} is {what}")
            if opener and (named or not _is_encrypted_data(tree, path, data)):
                data = opener.open(data, tree.name(path))
            documents = tree.parse(path, data, on_disk=data is as_read)
            if not documents and (named or not data.strip()):  # as a failed export leaves it
                warnings.append(Notice("not-a-manifest", f"{tree.name(path)} is empty"))
            tree.charge(path, sum(document.size for document in documents))
            if named or any(_resembles_manifest(document.value) for document in documents):
                found += objects_in(documents, warnings)
            elif documents:
                message = f"{tree.name(path)} is skipped: it has no apiVersion and kind"
                warnings.append(Notice("not-a-manifest", message))
        if len(found) > limits.OBJECTS:
            raise limits.StackLimitError(Problem(TOO_MANY, found[limits.OBJECTS].origin))
    problems.check()
    return tuple(found)


def objects_in(documents: Iterable[Document], warnings: list[Notice]) -> list[Raw]:
    problems = Problems()
    found: list[Raw] = []
    for document in documents:
        for location, origin in document.duplicates:
            if location in (("kind",), ("metadata",)):
                problems.add(f"{location[0]} is given twice; is a --- missing above?", origin)
            elif len(warnings) < MOST_WARNINGS:
                warnings.append(given_twice(location, origin))
        for label, value in _items(document.value):
            if complaint := _complaint(value):
                problems.add(label + complaint, document.origin)
            else:
                found.append(Raw(value, document.origin))
    problems.check()
    return found


def given_twice(location: Location, origin: Origin) -> Notice:
    message = f"{origin}: {fieldpath.show(location)} is given twice; the last one wins"
    return Notice("duplicate-key", message)


def _files(tree: Tree, paths: Iterable[Path], blueprint: Path | None) -> dict[Path, bool]:
    """Each file once, and whether it was asked for by name."""
    files: dict[Path, bool] = {}
    for path in paths:
        if not path.is_dir():
            files[path] = True
            continue
        inside = [(name.rpartition("/")[2], file) for name, file in walk(tree, path, _is_skipped)]
        for name, file in inside:
            if name in _OTHER_TOOLS or (name in BLUEPRINTS and file != blueprint):
                way_out = f"point at {tree.name(file.parent)} itself"
                if name in _OTHER_TOOLS:
                    way_out += f", or make it a {_OTHER_TOOLS[name]} component in blueprint.yaml"
                if name in KUSTOMIZATIONS:
                    way_out += ". If Flux deploys the folder, add `--expand`"
                message = f"this folder cannot be read as plain manifests; {way_out}"
                raise InputError(Problem(message, Origin(tree.name(file))))
            if file != blueprint:
                files.setdefault(file, False)
    return files


def _is_encrypted_data(tree: Tree, path: Path, data: bytes) -> bool:
    """An encrypted file whose keys show that it is no manifest is skipped, and needs no key."""
    file = Encrypted.of(data, tree.name(path))
    if not file or file.format is Format.BINARY:
        return False
    return not any(_resembles_manifest(each.value) for each in tree.parse(path, data))


def _is_skipped(name: str, is_folder: bool) -> bool:
    hidden = name.rpartition("/")[2].startswith(".")
    return hidden or not (is_folder or name.lower().endswith(_SUFFIXES))


def _resembles_manifest(value: Json) -> bool:
    """Generous, because an object that is skipped by mistake would be deleted."""
    if isinstance(value, list):
        return any(isinstance(item, dict) and "apiVersion" in item for item in value)
    if not isinstance(value, dict):
        return isinstance(value, str) and "apiVersion:" in value
    keys = {key.strip().casefold() for key in value}
    head = len(keys & {"apiversion", "kind", "metadata"})
    return (
        head > 1
        or (head == 1 and not keys.isdisjoint({"spec", "data", "stringdata", "items"}))
        or str(value.get("kind", ""))[:1].isupper()
        or re.search(r"(^|/)v[0-9]", str(value.get("apiVersion", ""))) is not None
    )


def _items(value: Json) -> Iterator[tuple[str, Json]]:
    if not _is_list(value):
        yield "", value
        return
    inferred = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")}
    for index, item in enumerate(value.get("items") or ()):
        if isinstance(item, dict) and not item.get("kind") and inferred["kind"]:
            item = {"apiVersion": inferred["apiVersion"]} | item | {"kind": inferred["kind"]}
        yield f"items[{index}]: ", item


def _is_list(value: Json) -> bool:
    kind = value.get("kind") if isinstance(value, dict) else None
    return (
        isinstance(kind, str)
        and kind.endswith("List")
        and ("items" in value or kind == "List")
        and isinstance(value.get("items"), list | None)
    )


def _complaint(value: Json) -> str | None:
    if not isinstance(value, dict):
        return "a manifest is a map with apiVersion, kind and metadata; separate several by ---"
    if "sops" in value and value.get("kind") != "SopsSecret":  # its operator decrypts that one
        return f"this document {NOT_DECRYPTED}"
    if _is_list(value):
        return "a List cannot hold a List; move its items up"
    for key, pattern in (("kind", _KIND), ("apiVersion", _API_VERSION)):
        if not value.get(key):
            near = did_you_mean(key, value).removeprefix("; did you mean ").rstrip("?")
            misspelt = near and near != key
            return f"this manifest has no {key}; {f'is {near} misspelt?' if misspelt else 'add it'}"
        if not isinstance(value[key], str) or not pattern.fullmatch(value[key]):
            return f"{key} must be a name such as {'Deployment' if key == 'kind' else 'apps/v1'}"
    right = _COMMON_KINDS.get((value["apiVersion"], value["kind"].lower()), value["kind"])
    if value["kind"] != right:
        return f"there is no kind {value['kind']}; did you mean {right}?"
    if value["kind"] == "Blueprint" and value["apiVersion"].startswith("asbuilt.dev/"):
        return f"this is a blueprint; name the file {BLUEPRINTS[0]}"
    if value["apiVersion"].startswith("kustomize.config.k8s.io/"):
        return f"this is a kustomization; name the file {KUSTOMIZATIONS[0]}"
    if not isinstance(value.get("metadata"), dict):
        return f"this {value['kind']} has no metadata.name; add it"
    return None
