"""The base of the blueprint's models, and pydantic's complaints in a user's words."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import (
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic_core import InitErrorDetails, PydanticCustomError

from asbuilt.blueprint.hints import did_you_mean, near_or_all
from asbuilt.blueprint.union import Model, Union
from asbuilt.blueprint.values import kind_of
from asbuilt.core.objects import Json
from asbuilt.core.yaml import Location

_SHAPES = {"dict_type": "a map", "model_type": "a map", "list_type": "a list, such as [a, b]"}
_ABOUT_THE_KEY = "key"


@dataclass(slots=True)
class StackResource:
    """The names that a blueprint declares, so that one pass can check references to them."""

    components: Mapping[str, Json]
    flavors: Mapping[str, Json]
    galleries: Mapping[str, Json]
    hints_left: int = 200  # each is a search, and only the first problems are shown

    def hint(self, word: str, choices: Iterable[str], otherwise: str = "there are none") -> str:
        self.hints_left -= 1
        return near_or_all(word, choices, otherwise) if self.hints_left > 0 else ""

    @staticmethod
    def of(info: ValidationInfo) -> "StackResource | None":
        return info.context if isinstance(info.context, StackResource) else None


class Part(Model):
    """A key with nothing after it counts as absent, and no problem hides another."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    @classmethod
    def expand(cls, data: Json) -> Json:
        """Turns a shorthand into the full form."""
        return data

    @model_validator(mode="wrap")
    @classmethod
    def _explained(
        cls, data: Json, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        data = cls.expand(data)
        if not isinstance(data, dict):
            return handler(data)
        known = [field.alias or name for name, field in cls.model_fields.items()]
        hint = (StackResource.of(info) or StackResource({}, {}, {})).hint
        unknown = {key: hint(key, known) for key in data if key not in known}
        given = {key: data[key] for key in known if data.get(key) is not None}
        errors = [_error(_ABOUT_THE_KEY, (key,), f"unknown key{unknown[key]}") for key in unknown]
        misspelt = {name for name in known if f"; did you mean {name}?" in unknown.values()}
        if issubclass(cls, Union):
            members = [key for key in cls.choices() if key in given]
            complaint = cls.complaint(members)
            if complaint and (members or misspelt.isdisjoint(cls.choices())):
                errors.append(_error(_ABOUT_THE_KEY, (), complaint))
        try:
            model = handler(given)
        except ValidationError as error:
            for found in error.errors():
                kind, location = found["type"], found["loc"]
                if kind == "missing" and location[0] not in misspelt:
                    errors.append(_error(_ABOUT_THE_KEY, (), cls.missing(str(location[0]))))
                elif kind not in ("missing", "union"):
                    errors.append(_error(kind, location, _message(found)))
        if errors:
            raise ValidationError.from_exception_data(cls.__name__, errors)
        return model

    @classmethod
    def missing(cls, key: str) -> str:
        kind = next(f.annotation for name, f in cls.model_fields.items() if key in (name, f.alias))
        if isinstance(kind, type) and issubclass(kind, Union):
            return f"{key} is missing; it takes exactly one of {', '.join(kind.choices())}"
        return f"{key} is missing; add it"


class Choice(Part, Union):
    pass


def complaints(error: ValidationError) -> Iterator[tuple[Location, bool, str]]:
    """Where each problem lies, whether in the key rather than its value, and what it is."""
    for found in error.errors():
        location = tuple(step for step in found["loc"] if step != "[key]")
        at_key = found["type"] == _ABOUT_THE_KEY or len(location) < len(found["loc"])
        yield location, at_key, _message(found)


def _message(found: Any) -> str:
    context = found.get("ctx", {})
    if "text" in context:
        return str(context["text"])
    if found["type"] in _SHAPES:
        return f"expected {_SHAPES[found['type']]}, not {kind_of(found['input'])}"
    if found["type"] == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        hint = did_you_mean(found["input"], choices) if isinstance(found["input"], str) else ""
        if len(choices) == 1:
            return f"expected {choices[0]}"
        return f"expected one of {', '.join(choices)}{hint}"
    if found["type"] == "too_short":
        return "expected at least one item"
    return str(context.get("error", found["msg"]))


def _error(kind: Any, location: Location, text: str) -> InitErrorDetails:
    error = PydanticCustomError(kind, "{text}", {"text": text})
    return InitErrorDetails(type=error, loc=location, input=None)
