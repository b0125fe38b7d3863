"""Helm's own options, for a chart that has no blueprint."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.core.errors import InputError

if TYPE_CHECKING:
    from asbuilt.render.options import GivenFile, HelmValues, Inputs

ValuesFiles = Annotated[
    list[Path] | None,
    typer.Option("--values", "-f", metavar="FILE", help="A chart's values; later files win."),
]
SetValues = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="As for Helm; beats -f.")
]
SetStrings = Annotated[
    list[str] | None,
    typer.Option("--set-string", metavar="KEY=VALUE", help="Like --set, but always text."),
]
ReleaseName = Annotated[
    str | None,
    typer.Option("--release-name", metavar="NAME", help="A chart's. Default: the stack's name."),
]


def helm_values(
    files: Sequence[Path] | None,
    values: Sequence[str] | None,
    strings: Sequence[str] | None,
    release_name: str | None,
) -> "HelmValues":
    from asbuilt.render.options import HelmValues

    if release_name is not None:
        from asbuilt.blueprint.model import RELEASE_NAME

        if not re.fullmatch(RELEASE_NAME, release_name):
            raise InputError(
                "--release-name takes up to 53 lower-case letters, digits, dashes and dots, "
                f"which {release_name!r} is not"
            )
    parameters = [f"--set={each}" for each in values or ()]
    parameters += [f"--set-string={each}" for each in strings or ()]
    # Helm splits -f at commas too.
    paths = [Path(part) for file in files or () for part in str(file).split(",")]
    return HelmValues(paths, {}, tuple(parameters), release_name or "")


def from_each_commit(inputs: "Inputs", root: Path) -> "Inputs":
    """Where two commits are compared, a given file that Git has is read from each of them."""
    from asbuilt.git.worktree import Worktree

    @functools.cache
    def tracked() -> frozenset[str]:
        return frozenset(Worktree(root).listed() if os.path.lexists(root / ".git") else ())

    def placed(file: "GivenFile") -> "GivenFile":
        if isinstance(file, str):
            return file
        path = Path(os.path.abspath(file))  # noqa: PTH100 (a link may be a pull request's)
        if not path.is_relative_to(root):
            return file
        name = path.relative_to(root)
        in_git = not tracked().isdisjoint(each.as_posix() for each in (name, *name.parents))
        # One that is not here may be in a commit that is not checked out.
        return f"/{name.as_posix()}" if in_git or not os.path.lexists(path) else file

    return inputs.with_files(lambda files: [placed(each) for each in files])
