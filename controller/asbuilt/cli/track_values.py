"""What `track` makes of inputs and of Helm's options. Lists of files replace, and keys add."""

import copy
import sys
from pathlib import Path
from typing import Annotated

import typer

from asbuilt.cli.render import input_texts
from asbuilt.cli.values import helm_values
from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json, Manifest

_WHERE = "in the repository, from --path; with a leading slash, from its root."
TrackedInputFiles = Annotated[
    list[Path] | None, typer.Option("--input-file", "-i", metavar="FILE", help=f"Inputs, {_WHERE}")
]
TrackedValuesFiles = Annotated[
    list[Path] | None,
    typer.Option("--values", "-f", metavar="FILE", help=f"A chart's values, {_WHERE}"),
]
_LEAST_WITH_EXPONENT = 1_000_000


def input_fields(kept: Manifest, files: list[Path] | None, values: list[str] | None) -> Manifest:
    texts = input_texts(files, values)
    fields: Manifest = {"inputFiles": [each.as_posix() for each in files]} if files else {}
    return fields | ({"inputs": (kept.get("inputs") or {}) | texts} if texts else {})


def helm_field(
    kept: Manifest,
    files: list[Path] | None,
    values: list[str] | None,
    strings: list[str] | None,
    release_name: str | None,
) -> Manifest:
    from asbuilt.render.helm.assignments import assign

    if not (given := helm_values(files, values, strings, release_name)):
        return {}
    helm = copy.deepcopy(kept.get("helm") or {})
    helm |= {"valuesFiles": [Path(each).as_posix() for each in given.files]} if files else {}
    helm |= {"releaseName": release_name} if release_name else {}
    for typed, arguments in ((True, values), (False, strings)):
        for argument in arguments or ():
            alone: Manifest = {}
            assign(alone, argument, typed=typed)
            if helm.get("valuesFiles") and "]=" in argument.replace("].", "]="):
                raise InputError(
                    "a Stack's values replace a file's whole list, so --set cannot change one item "
                    "of it; give the list as KEY={a,b}, or edit the file"
                )
            if _has_large_number(alone):
                print(
                    "warning: Helm reads a Stack's numbers as it does a file's, so a chart may "
                    "print 1000000 as 1e+06; --set-string keeps the digits",
                    file=sys.stderr,
                )
            assign(helm.setdefault("values", {}), argument, typed=typed)
    return {"helm": helm}


def _has_large_number(value: Json) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_large_number, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and abs(value) >= _LEAST_WITH_EXPONENT
