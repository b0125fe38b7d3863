"""Gives each declared input its value. No message quotes one, since it may be sensitive."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from asbuilt.blueprint.hints import Problems, near_or_all
from asbuilt.blueprint.model import Input
from asbuilt.blueprint.values import kind_of
from asbuilt.core.errors import InputError, Origin
from asbuilt.core.objects import Json
from asbuilt.core.yaml import load_one
from asbuilt.core.yaml_scalars import Spelled

_TYPES: dict[str, tuple[str, tuple[type, ...]]] = {
    "string": ("a string", (str,)),
    "integer": ("an integer", (int,)),
    "number": ("a number", (int, float)),
    "boolean": ("true or false", (bool,)),
    "list": ("a list, such as [a, b]", (list,)),
    "map": ("a map, such as {a: b}", (dict,)),
}


@dataclass(frozen=True, slots=True)
class Given:
    name: str
    value: Json = field(repr=False)
    origin: Origin
    name_origin: Origin
    from_secret: bool = False
    encrypted: bool = False


@dataclass(frozen=True, slots=True)
class Resolved:
    value: Json = field(repr=False)
    sensitive: bool
    encrypted: bool = False  # so it comes from Git, and may differ between two commits


def resolve(
    declared: Mapping[str, Input | None],
    places: Mapping[str, Origin],
    given: Iterable[Given],
    problems: Problems,
) -> dict[str, Resolved | None]:
    """Later values win. None marks an input whose problem has been reported."""
    found: dict[str, Resolved | None] = {}
    for item in given:
        if item.name not in declared:
            hint = near_or_all(item.name, declared, "the blueprint declares none")
            problems.add(f"unknown input {item.name!r}{hint}", item.name_origin)
        elif declaration := declared[item.name]:
            try:
                value = _converted(item.value, declaration.type)
                sensitive = declaration.sensitive or item.from_secret or item.encrypted
                found[item.name] = Resolved(value, sensitive, item.encrypted)
            except ValueError as error:
                problems.add(f"the input {item.name} {error}", item.origin)
                found[item.name] = None
    for name, declaration in declared.items():
        if declaration and name not in found:
            problems.add(
                f"the input {name} has no default and no value; give it in an input file, "
                f"with --input {name}=..., or in the Stack",
                places[name],
            )
    return {name: found.get(name) for name in declared}


def _converted(value: Json, kind: str) -> Json:
    expected, types = _TYPES[kind]
    if value is None:
        raise ValueError(f"is empty; give {expected}, or remove the key to use the default")
    if isinstance(value, str):
        try:
            data = value.encode()
        except UnicodeEncodeError:
            raise ValueError("must be UTF-8 text") from None
        if kind != "string":
            try:
                value = load_one(data, "", located=True).value
            except InputError:
                raise ValueError(f"must be {expected}, and cannot be read as one") from None
    if isinstance(value, Spelled) and kind == "string":
        return value.text
    if kind == "string" and type(value) is int:
        return str(value)
    bare = value.value if isinstance(value, Spelled) else value
    if type(bare) not in types:
        # By now `1.10` or `yes` has lost its spelling, so guessing would change the value.
        hint = "; put it in quotes" * (kind == "string" and isinstance(bare, float | bool))
        raise ValueError(f"must be {expected}, not {kind_of(bare)}{hint}")
    return bare
