"""Finds where an object was written. Kustomize does not say."""

from asbuilt.core.errors import InputError, Origin
from asbuilt.core.objects import dig
from asbuilt.core.yaml import load_all
from asbuilt.expand.model import Found
from asbuilt.expand.renders import Rendered
from asbuilt.render.source import read_file


def written_at(found: Found, parent: Rendered) -> Origin:
    """The fullest document of its kind and name among the files that its parent has read. The
    others are patches."""
    if found.origin.line:
        return found.origin
    ref, candidates = found.ref, []
    for name in sorted(parent.files.files) + _listed(parent):
        if not name.endswith((".yaml", ".yml", ".json")):
            continue
        try:
            data = read_file(parent.renderer.source.root / name, name)
            named = ref.kind.encode() in data and ref.name.encode() in data
            documents = load_all(data, name) if named else []
        except InputError:
            continue
        for document in documents:
            value = document.value
            if (dig(value, "kind"), dig(value, "metadata", "name")) == (ref.kind, ref.name):
                spec = value["spec"] if isinstance(value.get("spec"), dict) else {}
                placed = dig(value, "metadata", "namespace") in (None, ref.namespace)
                candidates.append((placed, len(spec), document.origin))
    return max(candidates)[2] if candidates else found.origin


def _listed(parent: Rendered) -> list[str]:
    root = parent.renderer.source.root
    files = (file for folder in parent.files.folders for file in (root / folder).glob("*.*"))
    return sorted(str(file.relative_to(root)) for file in files if not file.is_symlink())
