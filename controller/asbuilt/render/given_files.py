"""Reads a file of inputs or values that the command line or a Stack names."""

from pathlib import Path

from asbuilt.core.errors import Origin
from asbuilt.render.context import Context
from asbuilt.render.options import GivenFile
from asbuilt.render.source import read_file


def read_given(
    context: Context, folder: Path, file: GivenFile, what: str, field: str
) -> tuple[str, bytes]:
    """Its name and content. `what` and `field` say in an error which kind of file it is."""
    if isinstance(file, Path):
        return str(file), read_file(file, f"the {what} file {file}", pipe=True)
    tree = context.tree
    path = tree.find(tree.root if file.startswith("/") else folder, file.lstrip("/"), Origin(field))
    return tree.name(path), tree.read(path)
