"""Reads `--set` as Helm does, for where the result is needed as values."""

import re

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json

_STEP = re.compile(r"((?:\\.|[^.\[\\=,])+)((?:\[[0-9]{1,4}\])*)(?:\.(?!$)|$)", re.DOTALL)
_ITEM = re.compile(r"(?:\\.|[^,\\])*", re.DOTALL)
_WORDS = {"true": True, "false": False, "null": None}
_PAIR = re.compile(r"((?:\\.|[^=,\\])+)=(\{(?:\\.|[^}\\])*\}|(?:\\.|[^,\\])*)(?:,|$)", re.DOTALL)


def assign(values: dict[str, Json], argument: str, *, typed: bool = True) -> None:
    """Adds one `--set a.b=1,c={x,y}`. No error repeats it, since a value may be sensitive."""
    at = 0
    while at < len(argument):
        found = _PAIR.match(argument, at)
        if not found or not (steps := steps_of(found[1])):
            raise InputError(r"--set takes KEY=VALUE, or several with commas; \, is a comma")
        put(values, steps, _value(found[2], typed=typed))
        at = found.end()


def set_value(text: str) -> Json:
    """What Flux makes of the text for a `targetPath`. Quotes keep it text."""
    quoted = text[:1] in ("'", '"') and text.endswith(text[0])
    return _value(text.strip("'\"") if quoted else text, typed=not quoted)


def _value(text: str, *, typed: bool) -> Json:
    listed = text.startswith("{") and text.endswith("}")
    rest, items = text[1:-1] if listed else text, []
    while item := _ITEM.match(rest):
        word = re.sub(r"(?s)\\(.)", r"\1", item[0])
        items.append(_typed(word) if typed else word)
        if not rest[item.end() :].startswith(","):
            break
        rest = rest[item.end() + 1 :]
    if not listed and (len(items) > 1 or text.startswith("{")):
        raise InputError("Helm takes a comma or a brace in it for syntax; set `literal: true`")
    return items if listed else items[0]


def _typed(word: str) -> Json:
    if word == "0" or re.fullmatch(r"(?:[-+][0-9]|[1-9])[0-9]{0,17}", word):
        return int(word)
    return _WORDS.get(word.lower(), word)


def steps_of(path: str) -> list[str | int]:
    """The keys and indexes before the equals sign; none if it cannot be read."""
    steps: list[str | int] = []
    at = 0
    while at < len(path):
        if not (found := _STEP.match(path, at)) or len(steps) > 30:
            return []
        steps += [re.sub(r"\\(.)", r"\1", found[1]), *map(int, re.findall("[0-9]+", found[2]))]
        at = found.end()
    return steps


def put(holder: Json, steps: list[str | int], value: Json) -> None:
    step, *rest = steps
    if isinstance(step, int):
        holder += [None] * (step + 1 - len(holder))
    if not rest:
        holder[step] = value
        return
    shape = list if isinstance(rest[0], int) else dict
    if (holder[step] if isinstance(step, int) else holder.get(step)) is None:
        holder[step] = shape()
    if not isinstance(holder[step], shape):
        raise InputError(f"the path of a value leads through {step}, which is no {shape.__name__}")
    put(holder[step], rest, value)
