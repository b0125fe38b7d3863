"""Picks a Git tag by a range of versions. Flux and Argo CD read ranges with the same library."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from semantic_version import NpmSpec, Version

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.expand.scope import GitRef


def in_range(text: str, origin: Origin, prefix: str = "") -> GitRef:
    """Only tags that start with `prefix` count, by what follows it."""
    return GitRef(prefix + text, partial(_highest, _range(text, origin), prefix))


def _range(text: str, origin: Origin) -> NpmSpec:
    """The ranges are npm's, with commas, spaces after an operator, and a `v` allowed."""
    tidy = re.sub(r"(?<![\w.-])v(?=[0-9])", "", re.sub(r"([<>=~^])\s+", r"\1", text))
    try:
        return NpmSpec(" ".join(tidy.replace(",", " ").split()))
    except ValueError:
        message = f"the range {text!r} is not supported; write it with <, >, =, ~, ^, x and ||"
        raise InputError(Problem(message, origin)) from None


def _highest(allowed: NpmSpec, prefix: str, tags: list[str]) -> str | None:
    def versions() -> Iterator[tuple[Version, str]]:
        for tag in filter(lambda tag: tag.startswith(prefix), tags):
            with suppress(ValueError):
                yield Version(tag.removeprefix(prefix).removeprefix("v")), tag

    # Unlike npm, that library admits the pre-releases of any version once the range names one.
    early = re.search(r"[0-9]-\w", str(allowed)) is not None
    fitting = (
        (version, tag)
        for version, tag in versions()
        if version in allowed or (early and version.truncate() in allowed)
    )
    return max(fitting, default=(None, None))[1]
