"""Which files a chart of this checkout is rendered from, told without rendering it."""

import re

from asbuilt.render.files_read import FilesRead
from asbuilt.render.source import Tree
from asbuilt.render.walk import walk

# A dependency in another folder, or a template that may give a deployer or its source.
_NEEDS_A_RENDER = re.compile(rb"file://|toolkit\.fluxcd\.io/v|argoproj\.io/v")


def of(tree: Tree, chart: str, *others: str) -> FilesRead | None:
    """For `Recipe.files`. The paths are from the repository's root, and need not exist."""
    paths = [tree.resolve(tree.root, each) for each in (chart, *others)]
    if not paths[0].is_dir():
        return None
    files = [file for _, file in walk(tree, paths[0], lambda *_: False)]
    for file in (*files, *filter(lambda path: path.is_file(), paths)):
        if file.suffix == ".tgz" or _NEEDS_A_RENDER.search(tree.read(file, pointers=True)):
            return None
    return tree.files_read()
