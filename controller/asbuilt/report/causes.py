"""Why a workload's instances go, with the values that the plan has for it."""

import re
from collections.abc import Iterator, Mapping

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError
from asbuilt.core.fieldpath import FieldPath, Match
from asbuilt.core.objects import CONFIG_MAP, Json, ObjectRef, dig
from asbuilt.plan.model import Action, ObjectChange, WorkloadChange
from asbuilt.report import images
from asbuilt.report.diff import brief
from asbuilt.report.model import Cause, Message, Name, Value

_WIDTH = 60
_POD = ("spec", "template", "spec")
_ABOUT_AN_OBJECT = re.compile(r"([A-Z][A-Za-z]+) (\S+) (changes.*|is .*)")


def explain(
    reason: str, workload: WorkloadChange, changes: Mapping[ObjectRef, ObjectChange]
) -> Cause:
    if about := _ABOUT_AN_OBJECT.fullmatch(reason):
        words = (about[1], " ", Name(about[2]), " ", Message(about[3]))
        ref = ObjectRef(*CONFIG_MAP, workload.ref.namespace, about[2])
        source = changes.get(ref) if about[1] == CONFIG_MAP.name else None
        return Cause(words, words, tuple(_keys(source)) if source else ())
    if not (path := _parsed(reason)):
        return Cause((Message(reason),), (Message(reason),))
    change = changes.get(workload.ref)
    values = _values(_in_manifest(path, workload.component), change) if change else ()
    return Cause((Name(reason),), (Name(_shortened(path, change)),), values)


def _parsed(reason: str) -> FieldPath:
    try:
        return fieldpath.parse(reason)
    except InputError:  # it is a phrase
        return ()


def _in_manifest(path: FieldPath, component: str) -> FieldPath:
    """Where a group's term is in its workload. Not all of them have one place."""
    container = (*_POD, "containers", Match("name", component))
    match path:
        case ("instance", "image" | "command" | "args" | "resources" as name):
            return (*container, name)
        case ("instance", "podSpec", name):
            return (*_POD, name)
        case ("flavor", "env", str(name)):
            return (*container, "env", Match("name", name))
    return path


def _values(path: FieldPath, change: ObjectChange) -> tuple[Value, ...]:
    """Nothing if the pods differ from a template that this plan leaves as it is."""
    at = fieldpath.show(path)
    values = []
    for field in change.fields:
        rest = field.path.removeprefix(at)
        if field.path.startswith(at) and rest[:1] in ("", ".", "["):
            key = "" if rest == ".value" else rest.removeprefix(".")
            old, new = field.before, field.after
            if path[-1] == "image" and isinstance(old, str) and isinstance(new, str):
                values.append(Value(key, *images.split(old, new)[1:]))
            else:
                values.append(_value(key, _bare(old), _bare(new)))
    return tuple(values)


def _bare(value: Json) -> Json:
    """A variable without its name, which the cause has already."""
    is_variable = isinstance(value, dict) and value.keys() == {"name", "value"}
    return value["value"] if is_variable else value


def _keys(config: ObjectChange) -> Iterator[Value]:
    for field in config.fields if config.action is not Action.CREATE else ():
        match _parsed(field.path):
            case ("data", str(key)):
                yield _value(key, field.before, field.after)


def _value(key: str, old: Json, new: Json) -> Value:
    """Both sides are left to the diff where one line of each would not tell them apart."""
    if any(isinstance(each, str) and "\n" in each for each in (old, new)):
        return Value(key, None, None)
    strings = all(each is None or (isinstance(each, str) and each.strip()) for each in (old, new))
    before, after = (
        None if each is None else each if strings and len(each) <= _WIDTH else brief(each, _WIDTH)
        for each in (old, new)
    )
    return Value(key, None, None) if before == after else Value(key, before, after)


def _shortened(path: FieldPath, change: ObjectChange | None) -> str:
    """From the pod down, or from its container if it has only one."""
    if path[:2] == _POD[:2] and len(path) > 3:
        path = path[3:]
        containers = dig(change.after, *_POD, "containers") if change else None
        if path[0] == "containers" and len(path) > 2 and len(containers or ()) == 1:
            path = path[2:]
    match path:
        case (*start, "env", Match(value=name)) | (*start, "env", Match(value=name), "value"):
            path = (*start, "env", name)
    return fieldpath.show(path)
