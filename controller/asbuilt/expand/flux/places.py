"""The file and line of each object that Kustomize builds, from its own note of the file."""

import os
import re
from dataclasses import replace
from pathlib import Path

from asbuilt.core import fieldpath
from asbuilt.core.errors import Origin
from asbuilt.core.objects import annotations
from asbuilt.expand.flux.artifacts import Contents
from asbuilt.render.draft import Raw

NOTING = "originAnnotations"  # in `buildMetadata`

_NOTE = "config.kubernetes.io/origin"
_FILE = re.compile(r"(?m)^(?:path|configuredIn): (.+)")
_CONTENT = re.compile(r"(?m)^(?!---)[ \t]*[^#\s]")
_KIND = re.compile(r"""(?m)(?:^|[{,] *)["']?kind["']?: *["']?(\w+)""")
_NAME = re.compile(r"""(?m)^metadata:.*\n(?:[ #].*\n)*?  name: *(?:&\S+ +)?["']?([^\s"']+)""")


class Places:
    def __init__(self, contents: Contents, folder: Path, files: list[Path]) -> None:
        self._contents, self._folder, self._files = contents, folder, set(files)
        self._documents: dict[Path, list[tuple[int, list[str], str]]] = {}

    def placed(self, raw: Raw, otherwise: Origin, *, keep_note: bool) -> Raw:
        notes, manifest = annotations(raw.manifest), raw.manifest
        if _NOTE in notes and not keep_note:
            path = ("metadata", "annotations", _NOTE)
            manifest = fieldpath.drop(manifest, path if len(notes) > 1 else path[:-1])
        named = _FILE.search(str(notes.get(_NOTE, "")))
        file = named and Path(os.path.realpath(self._folder / named[1]))
        if not file or file not in self._files:  # from a remote base, or a generated kustomization
            return replace(raw, manifest=manifest, origin=otherwise)
        line = self._line(file, manifest["kind"], str(manifest["metadata"].get("name")))
        origin = Origin(self._contents.tree.name(file), line, min(line, 1))
        return replace(raw, manifest=manifest, origin=self._contents.placed(origin))

    def _line(self, file: Path, kind: str, name: str) -> int:
        """Found in the text, since parsing each file again would double the time of a build."""
        if file not in self._documents:
            text = self._contents.tree.read(file).decode(errors="replace")
            found, line = self._documents.setdefault(file, []), 1
            for part in re.split(r"(?m)^(?=---)", text):
                if start := _CONTENT.search(part):
                    first = line + part.count("\n", 0, start.start())
                    written = _NAME.search(part[:10_000])
                    found.append((first, _KIND.findall(part), written[1] if written else ""))
                line += part.count("\n")
        fitting = (each for each in self._documents[file] if kind in each[1] and each[2] in name)
        return max(fitting, key=lambda each: len(each[2]), default=(0, [], ""))[0]
