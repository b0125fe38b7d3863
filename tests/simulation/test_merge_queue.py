"""The statuses that GitHub's merge queue waits for."""

import pytest

from asbuilt.core.errors import TemporaryError
from asbuilt.forge.model import State
from asbuilt.stacks.planner import StackPlanner
from tests.simulation.events import FILES, Events
from tests.simulation.forge import Pull
from tests.simulation.git import MAIN, UNTRACKED
from tests.simulation.planning import BROKEN
from tests.simulation.process import stand_ins
from tests.simulation.world import World


@pytest.fixture
def world():
    made = World(0, FILES)
    with stand_ins(made.forge):
        Events(made).create_stack("a")
        made.run_for(5)
        yield made


def change(world, parent, path):
    return world.git.commit({**world.git.files(parent), path: (99, 0)}, parent)


def propose(world, path):
    pull = world.forge.pulls[1] = Pull(1, change(world, world.git.head, path), MAIN)
    world.git.pull_refs[pull.ref] = pull.head
    world.webhook()
    world.run_for(5)
    return pull


def enqueue(world, path, ahead=None, base=MAIN):
    """The state of the new tip's status."""
    start = change(world, world.git.head, ahead) if ahead else world.git.head
    tip = world.git.branches[f"gh-readonly-queue/{base}/pr-1-{start}"] = change(world, start, path)
    world.webhook()
    world.run_for(2)
    return status.state if (status := world.forge.statuses.get(tip)) else None


def test_a_tip_is_planned_with_all_that_is_ahead_of_it(world):
    pull = propose(world, "a/conf-new")
    comment, review = pull.comment, world.process.controller.reviews.all()
    assert enqueue(world, "a/conf-new") is State.SUCCESS
    assert enqueue(world, "a/conf-new", ahead=f"a/{BROKEN}") is State.FAILURE
    assert world.forge.statuses[pull.head].state is State.SUCCESS
    assert (pull.comment, world.process.controller.reviews.all()) == (comment, review)


def test_a_tip_is_pending_until_it_can_be_planned(world, monkeypatch):
    def unavailable(*_):
        raise TemporaryError("the cluster answers 503")

    propose(world, "a/conf-new")
    with monkeypatch.context() as patch:
        patch.setattr(StackPlanner, "prepare", unavailable)
        assert enqueue(world, "a/conf-new") is State.PENDING
    world.run_for(15)
    assert [each.state for each in world.forge.statuses.values()] == [State.SUCCESS] * 2


def test_a_tip_that_affects_no_stack_passes_but_only_into_a_branch_that_is_followed(world):
    propose(world, "docs/readme")
    assert enqueue(world, "docs/readme") is State.SUCCESS
    assert enqueue(world, "docs/readme", base=UNTRACKED) is None
