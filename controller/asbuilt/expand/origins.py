"""Finds where a deployer was written. Kustomize does not say."""

from collections import defaultdict
from collections.abc import Iterator

from asbuilt.core.errors import InputError, Origin
from asbuilt.core.objects import ObjectRef, dig
from asbuilt.core.yaml import Document, load_all
from asbuilt.expand.renders import Rendered
from asbuilt.expand.walk import Node, Walk
from asbuilt.render.source import read_file

_Documents = dict[tuple[str, str], list[Document]]  # by kind and name


class Origins:
    def __init__(self, walk: Walk) -> None:
        self._walk = walk
        self._read_by: dict[ObjectRef | None, _Documents] = {}

    def of(self, node: Node) -> Origin:
        """For one that was generated, where its generator was written."""
        for each in (node, *self._walk.ancestors(node.ref)):
            found = each.entry.found
            written = self._documents(each.entry.owner).get((found.ref.kind, found.ref.name), [])
            if written and found.origin not in (document.origin for document in written):
                return max(written, key=lambda document: _likeness(document, found.ref)).origin
            if found.origin.line:
                return found.origin
        return node.entry.found.origin

    def _documents(self, owner: ObjectRef | None) -> _Documents:
        if owner not in self._read_by:
            parent = self._walk.nodes.get(owner) if owner else None
            found: _Documents = self._read_by.setdefault(owner, defaultdict(list))
            for each in _documents_in((parent and parent.rendered) or self._walk.root):
                name = dig(each.value, "metadata", "name")
                found[str(dig(each.value, "kind")), str(name)].append(each)
        return self._read_by[owner]


def _likeness(document: Document, ref: ObjectRef) -> tuple[bool, int]:
    """The fullest document is taken for the object, and the others for patches of it."""
    spec, namespace = dig(document.value, "spec"), dig(document.value, "metadata", "namespace")
    return namespace in (None, ref.namespace), len(spec) if isinstance(spec, dict) else 0


def _documents_in(rendered: Rendered) -> Iterator[Document]:
    root, read = rendered.renderer.source.root, rendered.files
    listed = (file for folder in read.folders for file in (root / folder).glob("*.*"))
    for file in sorted({*listed, *(root / name for name in read.files)}):
        name = str(file.relative_to(root))
        if file.suffix in (".yaml", ".yml", ".json") and not file.is_symlink():
            try:
                yield from load_all(read_file(file, name), name)
            except InputError:  # a chart's template, or a file that was looked for in vain
                continue
