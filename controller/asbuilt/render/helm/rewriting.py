"""A chart in memory, and copies of it in which some functions are ours."""

import hashlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json
from asbuilt.render.helm import calls, stand_ins
from asbuilt.render.helm.charts import Files, packed

_IN_A_CHART = "(?:charts/[^/]+/)*"
_ARCHIVE = re.compile(rf"{_IN_A_CHART}charts/[^/_.][^/]*\.tgz")
_TEMPLATE = re.compile(rf"{_IN_A_CHART}templates/.*")
_DEFINITION = re.compile(rf"{_IN_A_CHART}crds/.*")
_NEVER_RUN = re.compile(rf"{_IN_A_CHART}(?:crds/.*|values\.schema\.json|README\.md)")
_DEEPEST = 10
_STAND_INS = "templates/_asbuilt.tpl"
# Helm renders the deepest file first, and all files share one `.Release`.
_RENDERED_FIRST = f"templates/{'z/' * 40}asbuilt.yaml"


@dataclass(frozen=True, slots=True)
class Chart:
    files: Files = field(repr=False)
    packaged: Mapping[str, "Chart"]  # the subcharts among `files` that are archives

    @classmethod
    def of(cls, files: Files, unpack: Callable[[bytes], Files], depth: int = 0) -> Self:
        archives = filter(_ARCHIVE.fullmatch, files) if depth < _DEEPEST else ()
        return cls(files, {n: cls.of(unpack(files[n]), unpack, depth + 1) for n in archives})

    @property
    def digest(self) -> str:
        return digest(sorted((name, hashlib.sha256(data).hexdigest()) for name, data in self.all()))

    @property
    def has_definitions(self) -> bool:
        return any(_DEFINITION.fullmatch(name) for name, _ in self.all())

    def all(self) -> Iterator[tuple[str, bytes]]:
        """Each file, by its name in the archive that holds it."""
        for name, data in self.files.items():
            yield from self.packaged[name].all() if name in self.packaged else [(name, data)]

    def texts(self) -> Iterator[str]:
        """The templates, and any other file that the chart could pass to `tpl`."""
        for name, data in self.all():
            if b"{{" in data and not _NEVER_RUN.fullmatch(name):
                yield data.decode("latin-1")

    def rewritten(self, bodies: Mapping[str, str], revision: int, *, everywhere: bool) -> Files:
        """Outside `templates/` only with `everywhere`: such a file may be for another program."""

        def rewrite(name: str, data: bytes) -> bytes:
            chosen = not _NEVER_RUN.fullmatch(name) if everywhere else _TEMPLATE.fullmatch(name)
            if not chosen or b"{{" not in data:
                return data
            return calls.redirected(data.decode("latin-1"), bodies).encode("latin-1")

        files = self._mapped(rewrite)
        if bodies:
            files[_STAND_INS] = stand_ins.definitions(bodies).encode()
        if revision > 1:
            files[_RENDERED_FIRST] = b'{{ $_ := set .Release "Revision" %d }}' % revision
        return files

    def without_templates(self) -> Files:
        return self._mapped(lambda name, data: b"" if _TEMPLATE.fullmatch(name) else data)

    def _mapped(self, change: Callable[[str, bytes], bytes]) -> Files:
        files = {}
        for name, data in self.files.items():
            if inner := self.packaged.get(name):
                changed = inner._mapped(change)
                files[name] = data if changed == inner.files else packed(changed)
            else:
                files[name] = change(name, data)
        return files


def rewritten_values(values: Json, functions: Collection[str]) -> Json:
    if isinstance(values, dict):
        return {key: rewritten_values(each, functions) for key, each in values.items()}
    if isinstance(values, list):
        return [rewritten_values(each, functions) for each in values]
    templated = isinstance(values, str) and "{{" in values
    return calls.redirected(values, functions) if templated else values


def texts_in(values: Json) -> Iterator[str]:
    if isinstance(values, dict | list):
        for each in values.values() if isinstance(values, dict) else values:
            yield from texts_in(each)
    elif isinstance(values, str) and "{{" in values:
        yield values
