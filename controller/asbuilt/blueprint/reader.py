"""Reads blueprint.yaml with its inputs, and reports every problem in it at once."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from pydantic import ValidationError

from asbuilt.blueprint import inputs, pod_fields, rules
from asbuilt.blueprint.expressions import Expander, Filling, Reference, Template, fill
from asbuilt.blueprint.groups import Flavor
from asbuilt.blueprint.hints import Problems
from asbuilt.blueprint.inputs import Given, Resolved
from asbuilt.blueprint.lookalikes import lookalikes
from asbuilt.blueprint.model import Blueprint, Component, Input
from asbuilt.blueprint.strict import Part, StackResource, complaints
from asbuilt.blueprint.values import kind_of
from asbuilt.core import fieldpath, limits
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json, StackId, dig
from asbuilt.core.yaml import Document, Location, load_one

P = TypeVar("P", bound=Part)
_MOST_WARNINGS = 100


@dataclass(frozen=True, slots=True)
class Filled:
    component: Component
    flavors: Mapping[str, Flavor]


@dataclass(frozen=True)
class CheckedBlueprint:
    """Ordinary inputs are in place. In `model`, placeholders stand for the other references."""

    model: Blueprint
    document: Document
    inputs: Mapping[str, Resolved]
    needs: Mapping[str, tuple[str, ...]]  # the enabled components, each after those it needs
    references: Mapping[str, tuple[Reference, ...]]  # by component
    tree: Json
    warnings: tuple[Notice, ...] = ()

    def is_sensitive(self, reference: Reference) -> bool:
        return rules.is_sensitive(self.tree, reference)

    def filled(self, name: str, filling: Callable[[Reference], Filling]) -> Filled:
        if not self.references[name]:
            return Filled(self.model.components[name], self.model.flavors)
        used = rules.flavors_used(self.tree["components"][name])
        return Filled(
            self._part(Component, "components", name, filling),
            {flavor: self._part(Flavor, "flavors", flavor, filling) for flavor in used},
        )

    def _part(
        self, model: type[P], section: str, name: str, filling: Callable[[Reference], Filling]
    ) -> P:
        try:
            return model.model_validate(fill(self.tree[section][name], filling, self.document))
        except ValidationError as error:
            raise InputError(_problems(error, self.document, (section, name))) from None


def read_map(data: bytes, file: str, problems: Problems) -> Document:
    """A file in one of asbuilt's own formats, where a repeated key is always a mistake."""
    document = load_one(data, file, located=True)
    if not isinstance(document.value, dict | None):
        message = f"expected a map of `key: value` lines, not {kind_of(document.value)}"
        raise InputError(Problem(message, document.origin))
    document.value = document.value or {}
    if "sops" in document.value:
        message = "this file has a sops key, but only an input file that sops wrote is decrypted"
        raise InputError(Problem(message, document.place(("sops",), key=True)))
    for location, origin in document.duplicates:
        problems.add(f"{fieldpath.show(location)} is given twice; remove one", origin)
    return document


def read_blueprint(
    document: Document,
    stack: StackId,
    given: Iterable[Given],
    find: Callable[[str, Origin], object],
    problems: Problems,
) -> CheckedBlueprint:
    """`find` raises InputError unless a path that the blueprint names can be read."""
    _check_size(document.value, document)
    resolved = _inputs(document, stack, given, problems)
    expander = Expander(document, stack, resolved, problems)
    tree = {
        key: value if key == "inputs" else expander.expand(value, (key,))
        for key, value in document.value.items()
    }
    _check_size(tree, document)
    check = rules.Rules(tree, document, problems)
    failed = expander.failed | {
        t.location for t in expander.templates if not check.check_template(t)
    }
    check.check_images()
    warnings = [*pod_fields.check(tree, document, problems), *lookalikes(document)]
    templates = _by_component(tree, expander.templates)
    needs = check.needs(templates)
    for location, path in rules.paths_named(tree):
        with problems.gathering():
            if not _within(location, failed):
                find(path, document.place(location))

    def placeholder(reference: Reference) -> Filling:
        if reference.component or not (found := resolved[reference.name]):
            return Filling("unknown", unknown=True)
        return Filling(_blank(found.value), fingerprint="unknown")

    declared = StackResource(
        rules.section(tree, "components"),
        rules.section(tree, "flavors"),
        rules.section(tree, "galleries"),
    )
    with problems.gathering():
        try:
            model = Blueprint.model_validate(fill(tree, placeholder, document), context=declared)
        except ValidationError as error:
            raise InputError(_problems(error, document, (), failed)) from None
    problems.check()
    references = {
        name: tuple(sorted({p for t in found for p in t.parts if isinstance(p, Reference)}))
        for name, found in templates.items()
    }
    values = {name: value for name, value in resolved.items() if value}
    return CheckedBlueprint(
        model, document, values, needs, references, tree, tuple(warnings[:_MOST_WARNINGS])
    )


def _check_size(tree: Json, document: Document) -> None:
    if len(rules.section(tree, "components")) > limits.COMPONENTS:
        message = f"more than the limit of {limits.COMPONENTS:,} components; split the blueprint"
        raise InputError(Problem(message, document.place(("components",), key=True)))


def _inputs(
    document: Document, stack: StackId, given: Iterable[Given], problems: Problems
) -> dict[str, Resolved | None]:
    declared: dict[str, Input | None] = {}
    defaults = []
    expander = Expander(document, stack, None, problems)
    for name, written in rules.section(document.value, "inputs").items():
        declared[name] = None
        with suppress(ValidationError):  # reported with the rest of the blueprint
            declared[name] = Input.model_validate(written)
            location = ("inputs", name, "default")
            default = expander.expand(dig(written, "default"), location)
            if default is not None:
                defaults.append(Given(name, default, document.place(location), document.origin))
            if location in expander.failed:
                declared[name] = None
    places = {name: document.place(("inputs", name), key=True) for name in declared}
    return inputs.resolve(declared, places, [*defaults, *given], problems)


def _by_component(tree: Json, templates: list[Template]) -> dict[str, list[Template]]:
    """Each component's own templates, and those of the flavors that it uses."""
    under: dict[Location, list[Template]] = defaultdict(list)
    for template in templates:
        under[template.location[:2]].append(template)
    return {
        name: under["components", name]
        + [each for flavor in rules.flavors_used(component) for each in under["flavors", flavor]]
        for name, component in rules.section(tree, "components").items()
    }


def _blank(value: Json) -> Json:
    """The shape of a sensitive value, so that no complaint about it can quote it."""
    if isinstance(value, dict):
        return {key: _blank(item) for key, item in value.items()}
    return [_blank(item) for item in value] if isinstance(value, list) else "hidden"


def _problems(
    error: ValidationError,
    document: Document,
    prefix: Location,
    failed: Collection[Location] = (),
) -> list[Problem]:
    """Leaves out what only follows from an expression that has been reported."""
    found = []
    around = {location[:length] for location in failed for length in range(len(location))}
    for inner, at_key, message in complaints(error):
        location = (*prefix, *inner)
        if not _within(location, failed) and (at_key or location not in around):
            subject = f"{fieldpath.show(location)}: " if location else ""
            written = fieldpath.get(document.value, location)
            if "not a string" in message and re.search(r".\$\{\{|\}\}.", str(written)):
                message += "; ${{ }} keeps its type only with no text around it"
            found.append(Problem(subject + message, document.place(location, key=at_key)))
    return found


def _within(location: Location, others: Collection[Location]) -> bool:
    return any(location[:length] in others for length in range(1, len(location) + 1))
