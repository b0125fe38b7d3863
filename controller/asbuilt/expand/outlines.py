"""Which kinds a deployer's objects can be of, told from the text of its files without a render."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from asbuilt.core.hashing import canonical
from asbuilt.core.objects import CONFIG_MAP, SECRET, Json, Kind
from asbuilt.render.kustomize_survey import Survey
from asbuilt.render.options import RenderOptions
from asbuilt.render.source import Tree

# A kind that is not spelt out: a variable, an escape, a ciphertext, a patch of it, or UTF-16.
_INDIRECT = [
    re.compile(rf"""{key}["']?\s*:\s*[^\n,]{{0,200}}(\$|\\|ENC\[)|/{key}\b""".encode())
    for key in ("kind", "apiVersion")
] + [re.compile(rb"\0")]


@dataclass(frozen=True, slots=True)
class Outline:
    text: bytes = field(default=b"", repr=False)

    def may_hold(self, kind: Kind) -> bool:
        """It errs towards yes: a mere mention of the kind and its group counts."""
        if (
            kind in (CONFIG_MAP, SECRET)
            and f"{kind.name}generator".lower().encode() in self.text.lower()
        ):
            return True
        if kind.group.encode() not in self.text:
            return False
        return bool(re.search(rb"\b%s\b" % re.escape(kind.name.encode()), self.text))


def of(texts: Iterable[bytes], options: Json = None) -> Outline | None:
    """`options` are the deployer's own, such as its patches. None if only a render tells."""
    text = b"\n".join((*texts, canonical(options).replace(b"\\n", b"\n")))
    return None if any(each.search(text) for each in _INDIRECT) else Outline(text)


def kustomize_files(
    tree: Tree, folder: Path, written: Mapping[Path, bytes]
) -> dict[Path, bytes] | None:
    """All that a build reads. None if it has remote bases, charts or plugins to add more."""
    survey = Survey(tree, RenderOptions(), written)
    survey.kustomization(folder, None)
    survey.problems.check()
    if survey.blind_spot or survey.chart_lists:
        return None
    return {path: survey.read(path) for path in survey.files}
