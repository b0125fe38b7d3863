"""The folders of a tree, as a set's generator wants them."""

import os

from asbuilt.git.mirror import Mirror


def folders_in(mirror: Mirror, tree: str) -> list[str]:
    """Of a commit or a tree. A link or a submodule is no folder."""
    listing = mirror.read("ls-tree", "-r", "-d", "-z", "--end-of-options", tree).output
    entries = (each.partition("\t") for each in os.fsdecode(listing).split("\0"))
    return [path for about, _, path in entries if " tree " in about]
