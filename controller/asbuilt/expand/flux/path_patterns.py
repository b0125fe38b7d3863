"""An ArtifactGenerator's `pathPattern`, which makes its artifacts once for each matching folder."""

import re
from collections.abc import Iterator, Mapping

import re2

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.expand.flux import specs
from asbuilt.expand.flux.artifacts import Contents
from asbuilt.render.walk import walk

_CAPTURE = re.compile(r"\{([A-Za-z_]\w*)\}", re.ASCII)
_LABEL = re.compile(r"[a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?")


def may_name(template: str, name: str) -> bool:
    return bool(re2.fullmatch(_expression(template), name))


def outputs(spec: specs.ArtifactGenerator, source: Contents, origin: Origin) -> list[specs.Output]:
    """One wrong folder stalls the whole generator."""
    made: dict[str, specs.Output] = {}
    for folder, captures in _matches(spec.path_pattern.partition("/")[2], source):
        lowered = {key: text.lower() for key, text in captures.items()}
        if not all(map(_LABEL.fullmatch, lowered.values())):
            message = (
                f"pathPattern matches {folder}, and Flux cannot make a label of that; rename it"
            )
            raise InputError(Problem(message, origin))
        for output in spec.artifacts:
            copies = [
                each.model_copy(
                    update={
                        key: _filled(getattr(each, key), captures, origin)
                        for key in ("source", "to")
                    }
                )
                for each in output.copies
            ]
            if (name := _filled(output.name, lowered, origin)) in made:
                raise InputError(Problem(f"pathPattern gives two artifacts named {name}", origin))
            made[name] = output.model_copy(update={"name": name, "copies": copies})
    return list(made.values())


def _matches(pattern: str, source: Contents) -> Iterator[tuple[str, dict[str, str]]]:
    tree, depth = source.tree, pattern.count("/") + 1
    fixed = pattern.partition("{")[0].rpartition("/")[0]
    if not (start := tree.resolve(tree.root, fixed)).is_dir():
        return
    names = (f"{fixed}/{name}".lstrip("/") for name, _ in walk(tree, start, lambda *_: False))
    # An artifact has only the folders in which it has a file.
    held = (name.split("/") for name in names if name.count("/") >= depth and source.holds(name))
    for folder in sorted({"/".join(parts[:depth]) for parts in held}):
        if found := re2.fullmatch(_expression(pattern), folder):
            yield folder, dict(zip(_CAPTURE.findall(pattern), found.groups(), strict=True))


def _expression(template: str) -> str:
    return "([^/]+)".join(map(re2.escape, _CAPTURE.split(template)[::2]))


def _filled(template: str, captures: Mapping[str, str], origin: Origin) -> str:
    for name in set(_CAPTURE.findall(template)) - captures.keys():
        raise InputError(Problem(f"{template} has {{{name}}}, which pathPattern lacks", origin))
    return _CAPTURE.sub(lambda found: captures[found[1]], template)
