"""`${{ }}`. Ordinary inputs are put in at once; outputs and sensitive inputs wait in templates."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from asbuilt.blueprint.hints import Problems, near_or_all
from asbuilt.blueprint.values import Passed, Sensitive, Unknown, kind_of, text_of
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, StackId
from asbuilt.core.yaml import Document, Location
from asbuilt.core.yaml_builder import TOO_DEEP

if TYPE_CHECKING:  # the models take long to load, and placeholders do without them
    from asbuilt.blueprint.inputs import Resolved

_EXPRESSION = re.compile(r"\$\$\{\{|\$\{\{(?P<inner>.*?)(?P<end>\}\}|\Z)", re.DOTALL)
_INPUT = re.compile(r"inputs\.([\w-]+)")
_OUTPUT = re.compile(r"components\.([\w-]+)\.outputs\.([\w-]+)")
_FORMS = "inputs.NAME, components.NAME.outputs.NAME, stack.name or stack.namespace"


class Reference(NamedTuple):
    component: str  # empty for an input
    name: str

    def __str__(self) -> str:
        owner = f"components.{self.component}.outputs" if self.component else "inputs"
        return f"{owner}.{self.name}"


@dataclass(frozen=True, slots=True)
class Template:
    parts: tuple[str | Reference, ...]
    location: Location


@dataclass(frozen=True, slots=True)
class Filling:
    value: Json = field(repr=False)
    unknown: bool = False  # `value` is a placeholder for an output
    fingerprint: str | None = None  # only for a sensitive value


class _ReportedError(Exception):
    """The input has a problem of its own."""


class Expander:
    def __init__(
        self,
        document: Document,
        stack: StackId,
        inputs: "Mapping[str, Resolved | None] | None",
        problems: Problems,
    ) -> None:
        self.templates: list[Template] = []
        self.failed: set[Location] = set()
        self._document = document
        self._constants = {"stack.name": stack.name, "stack.namespace": stack.namespace}
        self._inputs = inputs
        self._problems = problems
        self._values = self._characters = 0

    def expand(self, value: Json, location: Location) -> Json:
        self._count(value, location)
        if isinstance(value, dict):
            for key in value:
                if "${{" in key:
                    where = self._document.place((*location, key), key=True)
                    self._problems.add("${{ }} can stand in a value, but not in a key", where)
            return {key: self.expand(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.expand(item, (*location, index)) for index, item in enumerate(value)]
        if not isinstance(value, str) or "${{" not in value:
            return value
        try:
            return self._string(value, location)
        except ValueError as error:
            self._problems.add(str(error), self._document.place(location))
        except _ReportedError:
            pass
        self.failed.add(location)
        return Unknown("unknown")

    def _string(self, text: str, location: Location) -> Json:
        parts: list[str | Reference] = []
        position = 0
        for found in _EXPRESSION.finditer(text):
            parts.append(text[position : found.start()])
            position = found.end()
            if found["inner"] is None:
                parts.append("${{")
                continue
            if not found["end"]:
                raise ValueError("this ${{ is never closed; for a literal one write $${{")
            value = self._value(name := found["inner"].strip(), location)
            if not isinstance(value, Reference) and found[0] == text:
                return value
            parts.append(value if isinstance(value, Reference) else _within_text(value, name))
        parts = [part for part in (*parts, text[position:]) if part]
        if all(isinstance(part, str) for part in parts):
            return "".join(map(str, parts))
        self.templates.append(Template(tuple(parts), location))
        return self.templates[-1]

    def _value(self, name: str, location: Location) -> Json:
        if name in self._constants:
            return self._constants[name]
        if self._inputs is None:
            raise ValueError("a default can use only stack.name and stack.namespace")
        if found := _OUTPUT.fullmatch(name):
            return Reference(found[1], found[2])
        if not (found := _INPUT.fullmatch(name)):
            raise ValueError(f"${{{{ }}}} takes only {_FORMS}; for a literal one write $${{{{")
        if found[1] not in self._inputs:
            hint = near_or_all(found[1], self._inputs, "declare it under inputs")
            raise ValueError(f"there is no input {found[1]!r}{hint}")
        if not (resolved := self._inputs[found[1]]):
            raise _ReportedError
        for depth, part in _parts(resolved.value):
            self._count(part, location, depth)
        return Reference("", found[1]) if resolved.sensitive else resolved.value

    def _count(self, value: Json, location: Location, depth: int = 0) -> None:
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if len(location) + depth > limits.NESTING:
            message = TOO_DEEP
        elif self._values > limits.BLUEPRINT_VALUES:
            message = f"the blueprint expands past the limit of {limits.BLUEPRINT_VALUES:,} values"
        elif self._characters > limits.FILE_BYTES:
            message = f"the blueprint expands past the limit of {limits.FILE_BYTES >> 20} MiB"
        else:
            return
        raise InputError(Problem(message, self._document.place(location)))


def fill(value: Json, filling: Callable[[Reference], Filling], document: Document) -> Json:
    """`value` with its templates filled in, and marked where they are unknown or sensitive."""
    if isinstance(value, dict):
        return {key: fill(item, filling, document) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, filling, document) for item in value]
    if not isinstance(value, Template):
        return value
    found = [Filling(part) if isinstance(part, str) else filling(part) for part in value.parts]
    for_helm = value.location[2:4] == ("helm", "values")
    if len(found) == 1 and (mark := found[0].fingerprint) and not for_helm:
        return _marked(found[0].value, digest([[mark]]))
    if len(found) == 1 and not isinstance(found[0].value, str):
        return found[0].value
    try:
        pairs = zip(found, value.parts, strict=True)
        texts = [_within_text(each.value, str(part)) for each, part in pairs]
    except ValueError as error:
        raise InputError(Problem(str(error), document.place(value.location))) from None
    text = "".join(texts)
    if any(each.fingerprint for each in found) and not for_helm:
        pieces = zip(found, texts, strict=True)
        safe = [[each.fingerprint] if each.fingerprint else piece for each, piece in pieces]
        return Sensitive.of(text, digest(safe))
    return Unknown(text) if any(each.unknown for each in found) else Passed(text)


def _marked(value: Json, fingerprint: str) -> Json:
    if isinstance(value, dict):
        return {key: _marked(item, fingerprint) for key, item in value.items()}
    if isinstance(value, list):
        return [_marked(item, fingerprint) for item in value]
    text = text_of(value)
    return None if text is None else Sensitive.of(text, fingerprint)


def _within_text(value: Json, name: str) -> str:
    text = text_of(value)
    if text is None:
        raise ValueError(f"{name} is {kind_of(value)}, so it must stand alone in its string")
    return text


def _parts(value: Json) -> Iterator[tuple[int, Json]]:
    pending = [(0, value)]
    while pending:
        depth, part = pending.pop()
        yield depth, part
        if isinstance(part, dict | list):
            inner = [*part, *part.values()] if isinstance(part, dict) else part
            pending += ((depth + 1, item) for item in inner)
