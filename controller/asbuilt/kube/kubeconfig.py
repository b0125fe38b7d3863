"""Reads and merges kubeconfig files by kubectl's rules. No error quotes a value."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from asbuilt.core import fieldpath, limits
from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import load_all

_TEXT, _FLAG = "text", "true or false"
_EXEC = {
    **dict.fromkeys(("apiVersion", "command", "installHint", "interactiveMode"), _TEXT),
    "args": [_TEXT],
    "env": [{"name": _TEXT, "value": _TEXT}],
    "provideClusterInfo": _FLAG,
}
_CLUSTER = {
    **dict.fromkeys(("server", "tls-server-name", "proxy-url"), _TEXT),
    **dict.fromkeys(("certificate-authority", "certificate-authority-data"), _TEXT),
    **dict.fromkeys(("insecure-skip-tls-verify", "disable-compression"), _FLAG),
    "extensions": [{"name": _TEXT}],
}
_USER = {
    **dict.fromkeys(("token", "tokenFile", "username", "password", "as", "as-uid"), _TEXT),
    **dict.fromkeys(("client-certificate", "client-certificate-data"), _TEXT),
    **dict.fromkeys(("client-key", "client-key-data"), _TEXT),
    "as-groups": [_TEXT],
    "as-user-extra": {"*": [_TEXT]},
    "auth-provider": {"name": _TEXT, "config": {"*": _TEXT}},
    "exec": _EXEC,
}
_CONTEXT = dict.fromkeys(("cluster", "user", "namespace"), _TEXT)
_SECTIONS = {"cluster": _CLUSTER, "user": _USER, "context": _CONTEXT}
# The types of the fields that are read. `*` is any key; other fields are ignored, as by kubectl.
_SHAPE = {
    "current-context": _TEXT,
    **{f"{name}s": [{"name": _TEXT, name: shape}] for name, shape in _SECTIONS.items()},
}


def unusable(file: object, reason: str) -> InputError:
    return InputError(f"cannot use the kubeconfig {file}: {reason}")


@dataclass(frozen=True, slots=True)
class Entry:
    """A cluster, user or context, and the file that defines it."""

    section: str
    name: str
    file: Path
    fields: Mapping[str, Json] = field(repr=False)

    def get(self, *keys: str) -> Json:
        return dig(self.fields, *keys)

    def path(self, written: str) -> Path:
        """A relative path starts at the folder of the entry's own file."""
        return Path(os.path.normpath(self.file.absolute().parent / written))

    def error(self, reason: str) -> InputError:
        return unusable(self.file, f"the {self.section} {self.name!r} {reason}")


@dataclass(frozen=True, slots=True)
class Kubeconfig:
    current_context: str
    entries: Mapping[tuple[str, str], Entry]  # by section and name

    def names(self, section: str) -> list[str]:
        return [name for where, name in self.entries if where == section]


def locate(named: str | None) -> list[Path]:
    """The named file, or else those of $KUBECONFIG, or else the default. Some may not exist."""
    if named:
        return [Path(named).expanduser()]
    if listed := os.environ.get("KUBECONFIG"):
        return [Path(each) for each in dict.fromkeys(listed.split(os.pathsep)) if each]
    return [Path.home() / ".kube" / "config"]


def merge(files: Iterable[Path]) -> Kubeconfig:
    """The first file to set the current context wins, as does the first entry of a name, whole."""
    current = ""
    entries: dict[tuple[str, str], Entry] = {}
    for file in files:
        document = read(file)
        current = current or document.get("current-context") or ""
        entries |= {
            key: each for key, each in _entries(document, file).items() if key not in entries
        }
    return Kubeconfig(current, entries)


def read(file: Path) -> dict[str, Json]:
    """One file's content. A missing or empty file has none."""
    try:
        with file.open("rb") as stream:
            documents = load_all(stream.read(limits.FILE_BYTES + 1), str(file))
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise unusable(file, error.strerror or "it cannot be read") from None
    except InputError as error:
        first = error.problems[0]
        raise unusable(first.origin or file, first.message) from None
    document: dict[str, Json] = documents[0].value if documents else {}
    _check(document, _SHAPE, (), file)
    if (document.get("apiVersion") or "v1", document.get("kind") or "Config") != ("v1", "Config"):
        raise unusable(file, "its apiVersion and kind must be v1 and Config")
    return document


def _entries(document: Mapping[str, Json], file: Path) -> dict[tuple[str, str], Entry]:
    entries: dict[tuple[str, str], Entry] = {}
    for section in _SECTIONS:
        for item in document.get(f"{section}s") or ():
            entry = Entry(section, dig(item, "name") or "", file, dig(item, section) or {})
            if entries.setdefault((section, entry.name), entry) is not entry:
                raise entry.error("is defined twice; remove one")
    return entries


def _check(value: Json, shape: Json, path: fieldpath.FieldPath, file: Path) -> None:
    if value is None:
        return
    if isinstance(shape, dict) and isinstance(value, dict):
        for key, item in value.items():
            if inner := shape.get(key, shape.get("*")):
                _check(item, inner, path if "*" in shape else (*path, key), file)
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            _check(item, shape[0], (*path, index), file)
    elif shape not in (_TEXT, _FLAG) or not isinstance(value, str if shape == _TEXT else bool):
        wanted = {"dict": "a map", "list": "a list"}.get(type(shape).__name__, shape)
        place = fieldpath.show(path) if path else "the file"
        raise unusable(file, f"{place} must be {wanted}; check its quotes and indentation")
