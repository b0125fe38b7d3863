"""`${{ name }}` in a set's template."""

import re
from collections.abc import Mapping

from asbuilt.blueprint.hints import near_or_all
from asbuilt.blueprint.values import kind_of, text_of
from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json

Variables = Mapping[str, Json]

_EXPRESSION = re.compile(r"\$\$\{\{|\$\{\{(?P<name>.*?)(?P<end>\}\}|\Z)", re.DOTALL)
_LONGEST = 1024 * 1024


def filled(value: Json, variables: Variables, where: str) -> Json:
    """A variable that stands alone in its string keeps its type. Values are never read again."""
    if isinstance(value, dict):
        if any("${{" in key for key in value):
            raise InputError(f"{where}: ${{{{ }}}} can stand in a value, but not in a key")
        return {key: filled(item, variables, f"{where}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [filled(item, variables, f"{where}[{index}]") for index, item in enumerate(value)]
    if not isinstance(value, str):
        return value
    if (found := _EXPRESSION.match(value)) and found["end"] and found[0] == value:
        return lookup(found["name"].strip(), variables, where)
    return filled_text(value, variables, where)


def filled_text(text: str, variables: Variables, where: str) -> str:
    added = 0

    def replacement(found: re.Match[str]) -> str:
        nonlocal added
        if found["name"] is None:
            return "${{"
        if not found["end"]:
            raise InputError(f"{where}: this ${{{{ is never closed; for a literal one write $${{{{")
        value = lookup(name := found["name"].strip(), variables, where)
        if (written := text_of(value)) is None:
            raise InputError(f"{where}: {name} is {kind_of(value)}, and text is needed here")
        if (added := added + len(written)) > _LONGEST:
            raise InputError(f"{where}: the value grows past the limit of {_LONGEST >> 20} MiB")
        return written

    return _EXPRESSION.sub(replacement, text)


def lookup(name: str, variables: Variables, where: str) -> Json:
    if name not in variables:
        raise InputError(f"{where}: there is no variable {name!r}{near_or_all(name, variables)}")
    return variables[name]
