"""The Stacks that a set wants, and what is wrong with those that it cannot make."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from pydantic import ValidationError

from asbuilt.api.resource import StackResource
from asbuilt.api.stack import API_VERSION, StackSpec
from asbuilt.api.stack_set import MADE_FOR, MOST_STACKS, SET, StackSetSpec
from asbuilt.blueprint.values import text_of
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.merging import patched
from asbuilt.core.objects import STACK, Manifest, StackId, dig
from asbuilt.forge.model import PullRequest
from asbuilt.stacks.sets import generators
from asbuilt.stacks.sets.generators import Item
from asbuilt.stacks.sets.previews import as_preview
from asbuilt.stacks.sets.variables import filled, filled_text, lookup

_DNS_LABEL = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?)?", re.ASCII)
STEERED = ("suspend", "pin")


@dataclass(frozen=True, slots=True)
class Member:
    id: StackId
    item: Item
    manifest: Manifest  # the Stack, with only the fields that the set writes
    spec: StackSpec

    @property
    def resource(self) -> StackResource:
        """As if it had just been made, which is enough to plan it."""
        return StackResource.proposed(self.manifest)


@dataclass(frozen=True, slots=True)
class Wanted:
    members: Mapping[str, Member] = field(default_factory=dict)  # by name
    problems: tuple[Problem, ...] = ()  # a folder's has the folder as its origin

    @property
    def complete(self) -> bool:
        """If not, a Stack that is no member may still be wanted: a bad folder may be its own."""
        return not self.problems


def wanted_by(
    owner: StackId,
    spec: StackSetSpec,
    folders: Iterable[str] = (),
    pulls: Iterable[PullRequest] = (),
) -> Wanted:
    """`folders` are all those of the tree, and `pulls` those that are to have a preview."""
    try:
        items = _items(spec, folders, pulls)
    except InputError as error:
        return Wanted({}, error.problems)
    named: dict[str, list[Member]] = defaultdict(list)
    failed: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        try:
            member = _member(owner, spec, item)
            named[member.id.name].append(member)
        except InputError as error:
            for problem in error.problems:
                failed[problem.message].append(item)
    problems = [_problem(message, concerned) for message, concerned in failed.items()]
    for name, (first, *others) in named.items():
        message = (
            f"it gives the name {name}, and so does {first.item.made_for}; "
            "rename one, or put another variable in template.metadata.name"
        )
        problems += [_problem(message, [other.item]) for other in others]
    return Wanted({name: same[0] for name, same in named.items() if not same[1:]}, (*problems,))


def _items(spec: StackSetSpec, folders: Iterable[str], pulls: Iterable[PullRequest]) -> list[Item]:
    if spec.generate.pull_requests:
        return generators.of_pulls(pulls)
    if not spec.generate.folders:
        return generators.of_list(spec.generate.entries or ())
    items = generators.of_folders(spec.generate.folders, folders)
    if len(items) > MOST_STACKS:
        raise InputError(
            f"{len(items):,} folders match, and the limit of a set is {MOST_STACKS:,}; "
            "narrow the pattern"
        )
    return items


def _problem(message: str, items: list[Item]) -> Problem:
    """A fault of the template is told once, and not for each folder."""
    first, more = items[0], f" (and for {len(items) - 1} more)" * (len(items) > 1)
    return Problem(message + more, Origin(first.folder or first.made_for))


def _member(owner: StackId, spec: StackSetSpec, item: Item) -> Member:
    metadata = _metadata(owner, spec, item)
    written = filled(spec.template.spec, item.variables, "template.spec")
    for index, override in enumerate(spec.overrides):
        if _holds(override.when, item, spec, f"overrides[{index}].when"):
            where = f"overrides[{index}].spec"
            written = _overridden(written, filled(override.spec, item.variables, where))
    if steered := next((key for key in STEERED if key in written), None):
        raise InputError(f"a set leaves each Stack's spec.{steered} alone; remove it from the set")
    if "preview" in written:
        raise InputError("spec.preview is for a set of pullRequests to write; remove it")
    if item.pull:
        written = as_preview(written, metadata["name"], item.pull)
    manifest = {"apiVersion": API_VERSION, "kind": STACK.name, "metadata": metadata}
    name = StackId(owner.namespace, metadata["name"])
    return Member(name, item, manifest | {"spec": written}, checked(written))


def _holds(when: Manifest, item: Item, spec: StackSetSpec, where: str) -> bool:
    for name, expected in when.items():
        if name not in item.variables and any(name in each for each in spec.generate.entries or ()):
            return False  # another entry has it, so it is not misspelt
        value = lookup(name, item.variables, where)
        if (text_of(value) or value) != (text_of(expected) or expected):
            return False
    return True


def _overridden(written: Manifest, override: Manifest) -> Manifest:
    """Of a choice only one member may be set, so the override's replaces the template's."""
    for choice in (("source", "ref"), ("forge",)):
        if dig(override, *choice) is not None:
            without: Manifest = {choice[-1]: None}
            written = patched(written, {choice[0]: without} if choice[1:] else without)
    result: Manifest = patched(written, override)
    return result


def _metadata(owner: StackId, spec: StackSetSpec, item: Item) -> Manifest:
    template = spec.template.metadata

    def marks(kind: str, given: Mapping[str, str]) -> dict[str, str]:
        where = f"template.metadata.{kind}"
        if own := next((key for key in given if key.startswith(f"{STACK.group}/")), None):
            raise InputError(f"{where}: {own} is for asbuilt to set; remove it")
        return {k: filled_text(text, item.variables, f"{where}.{k}") for k, text in given.items()}

    name = filled_text(template.name, item.variables, "template.metadata.name")
    if not _DNS_LABEL.fullmatch(name):
        raise InputError(
            f"the Stack's name would be {name[:100]!r}, which is no DNS label; use at most 63 "
            "lower-case letters, digits and dashes, with no dash at either end"
        )
    labels = marks("labels", template.labels)
    for key, value in labels.items():
        if not _LABEL_VALUE.fullmatch(value):
            raise InputError(
                f"the label {key} would be {value[:100]!r}; use at most 63 letters, digits, "
                "dashes, dots and underscores, or make it an annotation"
            )
    return {
        "name": name,
        "namespace": owner.namespace,
        "labels": labels | {SET: owner.name},
        "annotations": marks("annotations", template.annotations) | {MADE_FOR: item.made_for},
    }


def checked(written: Manifest) -> StackSpec:
    try:
        return StackSpec.model_validate(written)
    except ValidationError as error:
        raise InputError(
            Problem(f"{'.'.join(map(str, ('spec', *each['loc'])))}: {_complaint(each['msg'])}")
            for each in error.errors()
        ) from None


def _complaint(message: str) -> str:
    return "a Stack has no such field" if message.startswith("Extra inputs") else message
