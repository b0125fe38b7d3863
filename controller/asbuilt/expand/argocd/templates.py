"""Fills in an ApplicationSet's templates, in either dialect. Each string stands on its own."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from asbuilt.core import limits
from asbuilt.core.errors import InputError, Origin
from asbuilt.core.objects import Json
from asbuilt.expand.argocd import go_templates

Parameters = dict[str, Json]

_MOST_STRINGS = 200_000


@dataclass(frozen=True, slots=True)
class Templates:
    go: bool
    strict: bool  # `missingkey=error`
    origin: Origin

    def fill(self, pairs: Sequence[tuple[Json, Parameters]]) -> list[Json]:
        """Each value with its parameters put into its strings and keys."""
        jobs: list[go_templates.Job] = []
        for value, parameters in pairs:
            jobs += ((text, parameters) for text in _strings(value) if "{{" in text)
            if len(jobs) > _MOST_STRINGS:
                raise InputError(f"it fills in more than {_MOST_STRINGS:,} strings; split the set")
        if self.go:
            texts = iter(go_templates.run(jobs, strict=self.strict, origin=self.origin))
        else:
            texts = (_replaced(*job) for job in jobs)
        size = 0

        def filled(text: str) -> str:
            nonlocal size
            text = next(texts) if "{{" in text else text
            if (size := size + len(text)) > limits.FILE_BYTES:
                limit = limits.FILE_BYTES // limits.MIB
                raise InputError(f"its templates expand past the limit of {limit} MiB")
            return text

        return [_mapped(value, filled) for value, _ in pairs]


def normalized(name: str) -> str:
    return re.sub("[^-a-z0-9.]", "-", name.lower())[:253].strip("-.")


def flattened(value: Json, prefix: str = "") -> dict[str, str]:
    """With dotted keys, and each value as Go prints it."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        flat = (flattened(item, f"{prefix}{key}.") for key, item in items)
        return {key: text for each in flat for key, text in each.items()}
    return {prefix.removesuffix("."): _printed(value)}


def _printed(value: Json) -> str:
    if value is None or isinstance(value, bool):
        return {None: "<nil>", True: "true", False: "false"}[value]
    if isinstance(value, str) or value == 0 or 1e-4 <= abs(value) < 1e6:
        return str(value)
    # Every number is a float there, and 1000000 comes out as 1e+06.
    return next(
        text for digits in range(17) if float(text := f"{value:.{digits}e}") == float(value)
    )


def _replaced(text: str, parameters: Mapping[str, Json]) -> str:
    """The older dialect. A key that is not there stays as it is written."""
    *pieces, tail = text.split("}}")
    for index, piece in enumerate(pieces):
        before, opened, tag = piece.partition("{{")
        value = parameters.get(tag.strip()) if opened else None
        pieces[index] = before + value if isinstance(value, str) else piece + "}}"
    return "".join([*pieces, tail])


def _strings(value: Json) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield key
            yield from _strings(item)
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def _mapped(value: Json, change: Callable[[str], str]) -> Json:
    """Visits the strings in the order of `_strings`."""
    if isinstance(value, dict):
        return {change(key): _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
