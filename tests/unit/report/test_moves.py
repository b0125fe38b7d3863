"""An object that another stack takes over is not said to be left unmanaged."""

import pytest

from asbuilt.plan.model import MAY_MOVE, TAKEN_OVER, Action
from asbuilt.report.section import Section
from asbuilt.report.view import report
from tests.support.plans import SHOP, change, config, plan


@pytest.mark.parametrize(
    ("note", "heading"),
    [
        (TAKEN_OVER, "Handed over to another stack"),
        (MAY_MOVE, "Handed over to another stack"),
        ("it holds data", "Left in the cluster, no longer managed"),
    ],
)
def test_an_orphan_is_listed_by_what_becomes_of_it(note, heading):
    orphan = change(config(), config(), Action.ORPHAN, note=note)
    assert list(report([Section(SHOP, plan(orphan))]).losses) == [heading]
