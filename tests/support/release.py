"""The last release, taken from this repository's own history."""

import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support import commands

COMMIT = "4cc0902b62de30d333a0e599bec36ef41af5298e"
_REPOSITORY = Path(__file__).parents[2]


@dataclass(frozen=True)
class Release:
    """Its code and samples, which run with today's interpreter and libraries."""

    root: Path

    @property
    def env(self):
        """With this, `commands.ASBUILT` is the release."""
        return {"PYTHONPATH": self.root / "controller"}

    @property
    def samples(self):
        return self.root / "config" / "samples"

    def __call__(self, *arguments, env=None, **options):
        return commands.run(*commands.ASBUILT, *arguments, env=self.env | (env or {}), **options)

    def python(self, program, **options):
        return commands.run(sys.executable, "-c", program, env=self.env, **options)


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """`release("apply", path, "--yes", code=0)` runs the released command line."""
    git = ("git", "-c", "safe.directory=*", "-C", _REPOSITORY)
    if commands.run(*git, "cat-file", "-e", f"{COMMIT}^{{commit}}").code:
        pytest.skip(f"this clone lacks the released commit {COMMIT}; run `git fetch --unshallow`")
    root = tmp_path_factory.mktemp("release")
    commands.run(*git, "archive", "-o", root / "tree.tar", COMMIT, "controller", "config", code=0)
    commands.run("tar", "-xf", "tree.tar", cwd=root, code=0)
    found = Release(root)
    imported = found.python("import asbuilt; print(asbuilt.__file__)", code=0).out.strip()
    assert Path(imported).is_relative_to(root), f"{imported} hides the release"
    return found
