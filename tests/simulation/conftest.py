import pytest

from tests.simulation.events import FILES
from tests.simulation.process import stand_ins
from tests.simulation.world import World


@pytest.fixture
def world():
    made = World(0, FILES)
    with stand_ins(made.forge):
        yield made
