"""`ignoreDifferences`, as field paths of each object."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError
from asbuilt.core.fieldpath import MISSING, FieldPath, Match
from asbuilt.core.objects import Json, Manifest, ObjectRef, dig
from asbuilt.core.yaml import load_one
from asbuilt.expand.argocd.spec import IgnoredDifference, parsed

_SETTING = "resource.customizations.ignoreDifferences."
_STRING = r'"(?:[^"\\]|\\.)*"'
_JQ_STEP = re.compile(
    rf"\s*(?:\|\s*)?(?:\.(?P<name>[A-Za-z_]\w*)|\.(?P<quoted>{_STRING})"
    rf"|\.?\[(?P<index>{_STRING}|[0-9]{{1,9}}|)\]"
    rf"|select\(\s*\.(?P<key>\w+)\s*(?P<test>[=!]=)\s*(?P<value>{_STRING})\s*\))\??\s*"
)


def of_settings(config_map: Manifest | None) -> list[IgnoredDifference]:
    """The rules that `argocd-cm` sets for all Applications."""
    rules = []
    for key, text in (dig(config_map, "data") or {}).items():
        if key.startswith(_SETTING):
            group, _, kind = key.removeprefix(_SETTING).rpartition("_")
            which = {"group": "*", "kind": "*"} if kind == "all" else {"group": group, "kind": kind}
            fields = load_one(text.encode(), f"argocd-cm's {key}").value
            rules.append(parsed(IgnoredDifference, (fields or {}) | which, "argocd-cm", key))
    return rules


def unreadable(rules: Sequence[IgnoredDifference]) -> list[str]:
    """The jq expressions that are more than a path with `[]` and `select(.key == "text")`."""
    return [each for rule in rules for each in rule.jq_path_expressions if _steps(each) is None]


def paths_in(
    manifest: Manifest,
    ref: ObjectRef,
    rules: Sequence[IgnoredDifference],
    live: Callable[[], Manifest | None],
) -> tuple[FieldPath, ...]:
    found: list[FieldPath] = []
    for rule in rules:
        fits = fnmatchcase(ref.group, rule.group) and fnmatchcase(ref.kind, rule.kind)
        if not (fits and rule.name in ("", ref.name) and rule.namespace in ("", ref.namespace)):
            continue
        found += (_pointed(manifest, each) for each in rule.json_pointers)
        for expression in rule.jq_path_expressions:
            found += _selected(manifest, _steps(expression) or [], ())
        if rule.managed_fields_managers:
            for entry in dig(live(), "metadata", "managedFields") or ():
                if entry.get("manager") in rule.managed_fields_managers:
                    found += _owned(entry.get("fieldsV1") or {}, ())
    return tuple(dict.fromkeys(path for path in found if path and path[0] != "status"))


def _pointed(value: Json, pointer: str) -> FieldPath:
    if not pointer.startswith("/"):
        return ()  # Argo CD logs it, and goes on
    path: FieldPath = ()
    for step in pointer.split("/")[1:]:
        holder = fieldpath.get(value, path)
        if isinstance(holder, list) and re.fullmatch("[0-9]{1,9}", step):
            path = (*path, _item(holder, int(step)))
        else:
            path = (*path, step.replace("~1", "/").replace("~0", "~"))
    return path


def _item(items: list[Json], index: int) -> int | Match:
    """Plans name a list's item by its name, where it has one."""
    name = dig(items[index], "name") if index < len(items) else None
    return Match("name", name) if isinstance(name, str) else index


def _steps(expression: str) -> list[re.Match[str]] | None:
    steps, position = [], 0
    while step := _JQ_STEP.match(expression, position):
        steps.append(step)
        position = step.end()
    return steps if steps and position == len(expression) else None


def _selected(value: Json, steps: Sequence[re.Match[str]], path: FieldPath) -> Iterator[FieldPath]:
    if not steps:
        yield path
        return
    step, rest = steps[0], steps[1:]
    if step["key"]:
        if (dig(value, step["key"]) == _text(step["value"])) == (step["test"] == "=="):
            yield from _selected(value, rest, path)
        return
    written = step["quoted"] or step["index"] or ""
    keys: Sequence[str | int]
    if step["name"] or written.startswith('"'):
        keys = [step["name"] or _text(written)]
    elif isinstance(value, list):
        keys = [int(written)] if written else range(len(value))
    else:
        keys = list(value) if isinstance(value, dict) and not written else []
    for key in keys:
        segment = _item(value, key) if isinstance(key, int) else key
        inner = fieldpath.get(value, (key,))
        yield from _selected(None if inner is MISSING else inner, rest, (*path, segment))


def _text(quoted: str) -> str:
    try:
        return str(json.loads(quoted))
    except ValueError:
        raise InputError(f"cannot read {quoted} in a jq expression") from None


def _owned(fields: Json, path: FieldPath) -> Iterator[FieldPath]:
    """The leaves of a manager's entry in `managedFields`."""
    if not fields:
        yield path
    for key, inner in fields.items():
        if key.startswith("f:"):
            yield from _owned(inner, (*path, key[2:]))
        elif key.startswith("k:"):
            name, value = next(iter(json.loads(key[2:]).items()))
            yield from _owned(inner, (*path, Match(name, str(value))))
