"""YAML diffs that follow the object's structure: each change under its parent keys.

Only what differs is walked and printed, so a small change in a huge object is quick.
"""

import json
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from asbuilt.core import yaml
from asbuilt.core.fieldpath import MISSING
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import Json
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.report.matching import runs

_TEXT_CONTEXT = 3
_LIST_CONTEXT = 1
_INLINE_WIDTH = 60
_FIRST_KEYS = {"apiVersion": 0, "kind": 1, "name": 2, "metadata": 3}


class Line(NamedTuple):
    sign: str  # "+", "-" or " "
    text: str


def object_diff(change: ObjectChange, whole_object_lines: int) -> list[Line]:
    """What the change causes. An object that comes or goes is cut short after so many lines."""
    if change.action in (Action.CREATE, Action.DELETE):
        sign, whole = (
            ("+", change.after) if change.action is Action.CREATE else ("-", change.before)
        )
        lines = list(islice(_signed(sign, _block(whole or {}, "")), whole_object_lines + 1))
        if len(lines) > whole_object_lines:
            lines[-1] = Line(" ", "… (`asbuilt diff -o yaml` has the rest)" if sign == "+" else "…")
        return lines
    lines = list(_maps(change.before, change.after, "")) if change.before and change.after else []
    return lines or [
        Line(sign, f"{field.path}: {brief(value)}")
        for field in change.fields
        for sign, value in (("-", field.before), ("+", field.after))
        if value is not None and not field.drift
    ]


def brief(value: Json, width: int = 120) -> str:
    """A value on one short line."""
    text = json.dumps(value, ensure_ascii=False) if _nested(value) else _scalar(value)
    return text if len(text) <= width else text[: width - 1] + "…"


def _maps(before: Json, after: Json, indent: str, item: bool = False) -> Iterator[Line]:
    keys = _ordered(before.keys() | after.keys())
    pairs = [(before.get(key, MISSING), after.get(key, MISSING)) for key in keys]
    changed = [not _same(*pair) for pair in pairs]
    leaves = {i for i, pair in enumerate(pairs) if changed[i] and not _descends(*pair)}
    unnamed = item and "name" not in after and len(keys) <= 6  # only its fields tell which it is
    for index, (key, (old, new)) in enumerate(zip(keys, pairs, strict=True)):
        label = f"{indent}{_scalar(key)}:"
        if index in leaves:
            for sign, value in (("-", old), ("+", new)):
                if value is not MISSING:
                    yield from _signed(sign, _entry(label, value, indent))
        elif changed[index] and isinstance(new, str):
            yield from _texts(label, old, new, indent + "  ")
        elif changed[index]:
            yield Line(" ", label)
            is_map = isinstance(new, dict)
            yield from _maps(old, new, indent + "  ") if is_map else _lists(old, new, indent)
        elif (item and key == "name") or unnamed or leaves & {index - 1, index + 1}:
            yield Line(" ", f"{label} {_folded(new)}")


def _lists(before: list[Json], after: list[Json], indent: str) -> Iterator[Line]:
    pairs: list[tuple[Json, Json]] = []
    for run in runs([*map(_identity, before)], [*map(_identity, after)]):
        old, new = [before[i] for i in run.old], [after[j] for j in run.new]
        unnamed_maps = all(isinstance(each, dict) and "name" not in each for each in old + new)
        if run.same or (len(old) == len(new) and unnamed_maps):
            pairs += zip(old, new, strict=True)
        else:
            pairs += [(each, MISSING) for each in old] + [(MISSING, each) for each in new]
    moved = {index for index, (old, new) in enumerate(pairs) if old is MISSING or new is MISSING}
    near = {index + step for index in moved for step in range(-_LIST_CONTEXT, _LIST_CONTEXT + 1)}
    for index, (old, new) in enumerate(pairs):
        if index in moved:
            sign, value = ("+", new) if old is MISSING else ("-", old)
            yield from _signed(sign, _block([value], indent))
        elif not _same(old, new):
            yield from _dashed(list(_maps(old, new, indent + "  ", item=True)), indent)
        elif index in near:
            yield Line(" ", f"{indent}- {_folded(new)}")


def _dashed(lines: list[Line], indent: str) -> Iterator[Line]:
    """Puts a list item's dash on the first line of each side."""
    kept = next((index for index, line in enumerate(lines) if line.sign != "-"), 0)
    for index, line in enumerate(lines):
        first = index == 0 or (index == kept and line.sign == "+")
        yield Line(line.sign, f"{indent}- {line.text[len(indent) + 2 :]}") if first else line


def _texts(label: str, before: str, after: str, indent: str) -> Iterator[Line]:
    (old_style, old), (new_style, new) = _literal(before), _literal(after)
    if old_style == new_style:
        yield Line(" ", f"{label} {new_style}")
    else:
        yield from (Line("-", f"{label} {old_style}"), Line("+", f"{label} {new_style}"))
    for run in runs(old, new):
        if not run.same:
            yield from _signed("-", (indent + old[i] for i in run.old))
            yield from _signed("+", (indent + new[j] for j in run.new))
            continue
        same = [old[i] for i in run.old]
        head = _TEXT_CONTEXT if run.old.start or run.new.start else 0
        tail = _TEXT_CONTEXT if run.old.stop < len(old) or run.new.stop < len(new) else 0
        if (hidden := len(same) - head - tail) > 1:
            same = [*same[:head], f"… {hidden:,} unchanged lines", *same[len(same) - tail :]]
        yield from _signed(" ", (indent + line for line in same))


def _block(value: Json, indent: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key in _ordered(value):
            yield from _entry(f"{indent}{_scalar(key)}:", value[key], indent)
        return
    for item in value:
        if _nested(item) and item:
            lines = _block(item, indent + "  ")
            yield f"{indent}- {next(lines)[len(indent) + 2 :]}"
            yield from lines
        else:
            yield from _entry(f"{indent}-", item, indent)


def _entry(label: str, value: Json, indent: str) -> Iterator[str]:
    if _nested(value) and value:
        yield label
        yield from _block(value, indent + "  " if isinstance(value, dict) else indent)
    elif _multiline(value):
        style, lines = _literal(value)
        yield f"{label} {style}"
        yield from (f"{indent}  {line}" for line in lines)
    else:
        yield f"{label} {_folded(value, whole=True)}"


def _folded(value: Json, whole: bool = False) -> str:
    """An unchanged neighbour, on one line."""
    if isinstance(value, dict):
        name = value.get("name")
        if isinstance(name, str):
            return f"{{name: {_scalar(name)}{', …' if len(value) > 1 else ''}}}"
        return "{…}" if value else "{}"
    if isinstance(value, list):
        short = len(value) <= 8 and not any(map(_nested, value))
        text = ", ".join(map(_scalar, value)) if short else "…"
        return f"[{text if len(text) <= _INLINE_WIDTH else '…'}]"
    if _multiline(value):
        return "| …"
    return _scalar(value) if whole else brief(value)


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: Json) -> str:
    text = yaml.dump([value])[2:].rstrip("\n")
    return json.dumps(value, ensure_ascii=False) if "\n" in text else text


def _literal(text: str) -> tuple[str, list[str]]:
    style = "|+" if text.endswith("\n\n") else "|" if text.endswith("\n") else "|-"
    return style, text.removesuffix("\n").split("\n")


def _identity(item: Json) -> str:
    if isinstance(item, dict) and isinstance(item.get("name"), str):
        return f"name={item['name']}"
    return canonical(item).decode()


def _signed(sign: str, lines: Iterable[str]) -> Iterator[Line]:
    return (Line(sign, line) for line in lines)


def _ordered(keys: Iterable[str]) -> list[str]:
    return sorted(keys, key=lambda key: (_FIRST_KEYS.get(key, len(_FIRST_KEYS)), key))


def _same(old: Json, new: Json) -> bool:
    # In Python 1 equals True, at any depth.
    return bool(old == new) and canonical(old) == canonical(new)


def _descends(old: Json, new: Json) -> bool:
    if isinstance(old, str) and isinstance(new, str):
        return _multiline(old) and _multiline(new)
    return _nested(old) and type(old) is type(new) and bool(old and new)


def _nested(value: Json) -> bool:
    return isinstance(value, dict | list)


def _multiline(value: Json) -> bool:
    return isinstance(value, str) and "\n" in value
