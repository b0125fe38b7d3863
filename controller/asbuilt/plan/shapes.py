"""Values of the wrong type, which the server would refuse, for a plan that may not ask it. Pure.

The types are those of Kubernetes' own client. Fields that it does not know pass, since the cluster
may be newer.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.objects import CRD, Json, version_of
from asbuilt.kube.field_types import fields_of
from asbuilt.render.desired import Desired, DesiredObject, Outputs, Renderable, Revisions

# The client calls a quantity text too, so a number passes for that.
_SINGLE = "a single value", lambda value: not isinstance(value, dict | list)
_SCALARS: dict[str, tuple[str, Callable[[Json], bool]]] = {
    "int": ("a whole number", lambda value: type(value) in (int, float) and value % 1 == 0),
    "bool": ("true or false", lambda value: isinstance(value, bool)),
    **dict.fromkeys(("str", "bytes", "float", "datetime"), _SINGLE),
}
# The server reads a blank item of a list as one with no fields, which these cannot be.
_NEVER_BLANK = ("V1Container", "V1EnvVar", "V1ServicePort", "V1Volume")


@dataclass(frozen=True, slots=True)
class WellTyped:
    source: Renderable

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        desired = self.source.render(outputs, key, revisions)
        if found := [each for item in desired.objects for each in _problems(item)]:
            raise InputError(found)
        return desired


def _problems(item: DesiredObject) -> Iterator[Problem]:
    if not item.ref.built_in or item.ref.type == CRD:
        return
    model = version_of(item.manifest).capitalize() + item.ref.kind
    for path, wanted in _mismatches(item.manifest, model, ()):
        # A placeholder is text, whatever it stands for. Its path may name a list's item by key.
        if not any(each[-1:] == path[-1:] for each in (*item.unknown, *item.sensitive)):
            yield Problem(f"{item.ref}: {fieldpath.show(path)} must be {wanted}", item.origin)


def _mismatches(value: Json, name: str, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if value in (None, [], {}):  # some tools drop these before the server sees them
        return
    if name in _SCALARS:
        wanted, fits = _SCALARS[name]
        if not fits(value):
            yield path, wanted
    elif name.startswith("List["):
        if not isinstance(value, list):
            yield path, "a list"
            return
        inner = name[len("List[") : -1]
        for index, each in enumerate(value):
            if each in (None, []) and inner in _NEVER_BLANK:
                yield (*path, index), "a mapping"
            yield from _mismatches(each, inner, (*path, index))
    elif (is_map := name.startswith("Dict[")) or fields_of(name):
        if not isinstance(value, dict):
            yield path, "a mapping"
            return
        for key, each in value.items():
            inner = name[len("Dict[str, ") : -1] if is_map else fields_of(name).get(key, "object")
            yield from _mismatches(each, inner, (*path, key))
