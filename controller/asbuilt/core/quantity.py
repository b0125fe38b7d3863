"""Resource quantities, compared by value: `2Gi` is `2147483648`."""

import re
from collections.abc import Iterator
from fractions import Fraction

from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.objects import Json

_QUANTITY = re.compile(r"([+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,3})?)([numkMGTPE]|[KMGTPE]i)?")
_FACTORS: dict[str | None, Fraction] = {None: Fraction(1)}
_FACTORS |= {unit: Fraction(1000) ** n for n, unit in enumerate("num kMGTPE", start=-3)}
_FACTORS |= {f"{unit}i": Fraction(1024) ** n for n, unit in enumerate("KMGTPE", start=1)}
_HOLDERS = frozenset({"limits", "requests", "overhead", "sizeLimit", "divisor"})


def parse(value: Json) -> Fraction | None:
    """None if it is no quantity."""
    text = re.sub(r"(?<=[0-9])\.(?![0-9])", "", str(value).strip())  # `1.Gi` is one too
    found = _QUANTITY.fullmatch(text) if len(text) < 100 else None
    return Fraction(found[1]) * _FACTORS[found[2]] if found else None


def malformed(value: Json, path: FieldPath = ()) -> Iterator[FieldPath]:
    """The fields of an object that should hold a quantity, and do not."""
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from malformed(each, (*path, key))
    elif _HOLDERS.intersection(path[-2:]) and "metadata" not in path and parse(value) is None:
        yield path


def by_value(value: Json, is_quantity: bool = False) -> Json:
    """A pod template in which equal quantities compare equal."""
    if isinstance(value, dict):
        return {
            key: each if key == "metadata" else by_value(each, is_quantity or key in _HOLDERS)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [by_value(each) for each in value]
    if is_quantity and (found := _QUANTITY.fullmatch(str(value))):
        return Fraction(found[1]) * _FACTORS[found[2]]
    return value
