"""A program that was written against the release still imports and calls what it did."""

import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import pytest

from asbuilt.moved import MOVED
from tests.support.commands import run
from tests.support.released_names import breaks, describe

RELEASED = defaultdict(dict)
for line in Path(__file__).with_name("released_names.txt").read_text().splitlines():
    path, _, parameters = line.partition(" ")
    RELEASED[path.partition(":")[0]][path] = parameters


@pytest.mark.parametrize("module", RELEASED)
def test_released_names_keep_their_paths_and_parameters(module):
    now = {}
    for path in RELEASED[module]:
        if "." not in path.partition(":")[2]:
            now |= describe(path)
    broken = [
        f"{path}{was} is now {now.get(path, 'gone') or 'not callable'}"
        for path, was in RELEASED[module].items()
        if path not in now or breaks(was, now[path])
    ]
    assert broken == []


@pytest.mark.parametrize(
    ("released", "now", "broken"),
    [
        ("(a, b=...)", "(a, b=..., c=..., *, d=...)", False),
        ("(a, *, b)", "(a=..., b=...)", False),
        ("(*a, **b)", "(*c, **d)", False),
        ("", "(a)", False),
        ("(a)", "", True),
        ("(a)", "(b)", True),
        ("(a, b)", "(b, a)", True),
        ("(a, b)", "(a, *, b)", True),
        ("(a, b=...)", "(a, c=..., b=...)", True),
        ("(a=...)", "(a)", True),
        ("(a)", "(a, *, b)", True),
        ("(*a)", "()", True),
    ],
)
def test_which_changes_of_parameters_break_a_caller(released, now, broken):
    assert breaks(released, now) is broken


@pytest.mark.parametrize("old", MOVED)
def test_an_old_path_gives_all_the_names_of_the_new(old):
    module, new = import_module(f"asbuilt.{old}"), import_module(f"asbuilt.{MOVED[old]['*']}")
    names = {name: getattr(module, name) for name in module.__all__}
    own = [
        name for name in names.keys() - MOVED[old] if f"{module.__name__}.{name}" not in sys.modules
    ]
    assert own
    assert all(names[name] is getattr(new, name) for name in own)
    assert not hasattr(module, "never_there")


def test_every_form_of_import_works_and_nothing_loads_until_it_is_used():
    program = """
import sys
import asbuilt.server.crd
from asbuilt.server import steering
assert not {"pydantic", "asbuilt.api", "asbuilt.client"} & set(sys.modules)
from asbuilt.server.declared import Declared
from asbuilt.server.stack import *
from asbuilt.render.helm import charts
print(steering.find.__module__, Declared.__name__, StackSpec.__name__, charts.__name__)
print(asbuilt.server.crd.definition()["kind"])
"""
    assert run(sys.executable, "-c", program, code=0).out.split() == [
        "asbuilt.client.steering",
        "StackResource",
        "StackSpec",
        "asbuilt.render.helm.charts",
        "CustomResourceDefinition",
    ]


def test_a_module_that_never_was_is_still_missing():
    with pytest.raises(ModuleNotFoundError):
        import_module("asbuilt.server.never_there")
