"""A path that the base lacks may have been moved there. Then the base shows nothing that runs."""

import posixpath
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from asbuilt.core.errors import Notice
from asbuilt.plan.model import Plan
from asbuilt.plan.unknowns import with_unknown


def left_for(path: str, changed: Sequence[str], is_deleted: Callable[[str], bool]) -> str:
    """A file that the change deletes elsewhere, and that may now be in the new `path`."""

    def alike() -> Iterator[str]:
        if path in changed:  # a file, whose name is what a move changes
            return (e for e in changed if posixpath.splitext(e)[1] == posixpath.splitext(path)[1])
        names = {posixpath.basename(each) for each in changed if each.startswith(f"{path}/")}
        return (each for each in changed if posixpath.basename(each) in names)

    return next((e for e in alike() if not f"{e}/".startswith(f"{path}/") and is_deleted(e)), "")


def in_doubt(plans: Sequence[Plan], blank: Plan, path: str, left: str) -> list[Plan]:
    """The path's own plan comes first. `blank` stands in if it has none."""
    own = next((each for each in plans if not each.deployer), replace(blank, foreign=True))
    message = (
        f"{path} is new, and this change deletes {left}. If that is a move, what shows as new may "
        "run already, and what the change drops is not shown; move the files in a change of its own"
    )
    doubted = with_unknown(own, None, "its path may have moved", Notice("base-unknown", message))
    return [doubted, *(each for each in plans if each is not own)]
