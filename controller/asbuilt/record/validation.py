"""Checks stored JSON against the record's dataclasses, and makes values of it.

pydantic's `TypeAdapter` would derive the same schema, but loading it takes a tenth of a `diff`.
"""

from dataclasses import MISSING, Field, fields
from enum import Enum
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

from pydantic_core import CoreSchema, SchemaValidator, core_schema

_PLAIN: dict[object, CoreSchema] = {
    Any: core_schema.any_schema(),
    bool: core_schema.bool_schema(),
    float: core_schema.float_schema(),
    int: core_schema.int_schema(),
    str: core_schema.str_schema(),
}


def validator(kind: type) -> SchemaValidator:
    return SchemaValidator(_schema(kind))


def _schema(kind: Any) -> CoreSchema:
    origin, inner = get_origin(kind), [each for each in get_args(kind) if each is not NoneType]
    if origin is UnionType:
        choices = core_schema.union_schema(list(map(_schema, inner)))
        return core_schema.nullable_schema(choices) if NoneType in get_args(kind) else choices
    if origin is dict:
        return core_schema.dict_schema(*map(_schema, inner))
    if origin is tuple:
        return core_schema.tuple_schema([_schema(inner[0])], variadic_item_index=0)
    if kind in _PLAIN:
        return _PLAIN[kind]
    if issubclass(kind, Enum):
        return core_schema.enum_schema(kind, list(kind))
    if hasattr(kind, "_make"):  # a named tuple
        items = core_schema.tuple_schema(list(map(_schema, kind.__annotations__.values())))
        return core_schema.no_info_after_validator_function(kind._make, items)
    # A field that is ignored here would be lost at the next write.
    given = core_schema.dataclass_args_schema(
        kind.__name__, list(map(_field, fields(kind))), extra_behavior="forbid"
    )
    return core_schema.dataclass_schema(kind, given, list(kind.__match_args__), slots=True)


def _field(field: Field[Any]) -> core_schema.DataclassField:
    schema = _schema(field.type)
    if field.default is not MISSING:
        schema = core_schema.with_default_schema(schema, default=field.default)
    elif field.default_factory is not MISSING:
        schema = core_schema.with_default_schema(schema, default_factory=field.default_factory)
    return core_schema.dataclass_field(field.name, schema)
