"""Turns of events that few random sequences take, played by script."""

from asbuilt.forge.model import State
from asbuilt.server.reconcile.background import Background
from asbuilt.server.reconcile.status import StatusWriter
from asbuilt.server.reconcile.tasks import ApplyTask
from tests.simulation.checks import condition
from tests.simulation.cluster import stack_id
from tests.simulation.events import FILES, Events
from tests.simulation.forge import Pull
from tests.simulation.git import MAIN
from tests.simulation.planning import ref_of
from tests.simulation.set_events import SetEvents
from tests.simulation.windows import WINDOWS

CRASHING, WORKING = (1, 0), (2, 0)
WITHOUT_C = {"c/conf-c": None, "c/web4": None}


def start(world, *names, **spec):
    people = Events(world)
    for name in names:
        people.create_stack(name)
        people.edit(name, {"review": None, "drift": None, **spec})
    world.run_for(5)
    return people


def edited(world, parent, edits):
    """None removes a file."""
    return {path: lines for path, lines in (world.git.files(parent) | edits).items() if lines}


def push(world, edits, *, rewriting=False, wait=20):
    head = world.git.head
    parent = world.git.commits[head].parents[0] if rewriting else head
    world.git.move(MAIN, world.git.commit(edited(world, head, edits), parent), None)
    world.webhook()
    world.run_for(wait)


def add_to(world, pull, edits):
    pull.head = world.git.commit(edited(world, pull.head, edits), pull.head)
    world.git.pull_refs[pull.ref] = world.git.branches["pull-1"] = pull.head


def reviewed(world, edits):
    world.forge.pulls[1] = pull = Pull(1, world.git.head, MAIN)
    add_to(world, pull, edits)
    world.webhook()
    world.run_for(5)
    assert pull.said
    return pull


def lead_without_a_cache(world):
    world.process.stop()
    world.cache = {}


def ready(world, name):
    return condition(world.cluster.stacks[name], "Ready")


def with_a_set(world):
    people = SetEvents(world)
    people.begin()
    world.run_for(5)
    return people


def test_a_stack_that_was_to_go_and_stays_is_still_gated(world):
    people = with_a_set(world)
    pull = reviewed(world, WITHOUT_C)
    people.edit("c", {"suspend": True})
    add_to(world, pull, {**{path: FILES[path] for path in WITHOUT_C}, "c/conf-unseen": WORKING})
    people.merge(pull)
    world.run_for(40)
    people.edit("c", {"suspend": None})
    world.run_for(40)

    assert "reviewed at another head" in ready(world, "c")["message"]
    people.approve("c")
    world.run_for(20)
    assert world.forge.merge_statuses[pull.merge_commit].state is State.SUCCESS


def test_a_removal_that_is_rewritten_and_undone_gets_its_outcome(world):
    people = with_a_set(world)
    pull = reviewed(world, WITHOUT_C)
    people.merge(pull)
    push(world, {"c/conf-new": WORKING}, rewriting=True, wait=400)
    people.approve("c")
    world.run_for(700)

    assert "the Stack is still wanted" in pull.comment
    assert world.forge.merge_statuses[pull.merge_commit].state is State.SUCCESS


def test_a_failed_commit_is_not_tried_again_when_the_good_one_is_lost(world):
    world.cluster.crashes = True
    start(world, "c", onFailure="rollback")
    push(world, {"c/conf-c": WORKING})
    push(world, {"c/conf-c": (4, 0), "c/broken": WORKING}, rewriting=True)
    push(world, {"c/broken": None, "c/web4": CRASHING})
    assert ready(world, "c")["reason"] == "RolledBack"

    lead_without_a_cache(world)
    push(world, {"docs/readme": WORKING})
    assert "no longer in the repository" in ready(world, "c")["message"]
    assert world.cluster.live["web4"].lines == FILES["c/web4"]

    push(world, {"c/web4": WORKING})
    assert ready(world, "c")["reason"] == "Applied"


def test_a_rollback_is_held_if_someone_else_made_what_the_change_was_to_create(world):
    world.cluster.crashes = True
    start(world, "c", onFailure="rollback")
    push(world, {"c/web9": CRASHING}, wait=0)
    while not isinstance(world.process.controller.states.get(stack_id("c")).task, ApplyTask):
        assert world.step(world.now + 5)
    theirs = world.cluster.live["web4"]._replace(owner="")
    world.cluster.put_live(ref_of("web9"), theirs)
    world.run_for(60)

    assert ready(world, "c")["reason"] == "Held"
    assert "web9" in world.cluster.live


def test_a_merge_that_was_rolled_back_is_settled_when_its_stack_stops_applying(world):
    world.cluster.crashes = True
    people = start(world, "c", onFailure="rollback")
    pull = reviewed(world, {"c/web4": CRASHING})
    people.merge(pull)
    world.run_for(60)
    assert "Failed and rolled back" in pull.comment

    people.edit("c", {"apply": "never"})
    world.run_for(5)
    assert "it was rolled back, and the Stack now has" in pull.comment


def test_an_apply_does_not_begin_if_its_window_closes_while_a_request_hangs(world, monkeypatch):
    start(world, "c", windows=WINDOWS)
    write = StatusWriter.write

    def hanging(self, state, repository):
        if isinstance(state.task, ApplyTask) and not state.closed:
            world.now += 60
        return write(self, state, repository)

    monkeypatch.setattr(StatusWriter, "write", hanging)
    push(world, {"c/web4": WORKING}, wait=120)

    assert ready(world, "c")["reason"] == "WindowClosed"
    assert world.cluster.live["web4"].lines == FILES["c/web4"]


def test_a_reset_is_gated_though_the_apply_before_it_never_reached_the_status(world):
    people = start(world, "c")
    people.edit("c", {"review": "strict"})
    before, pull = world.git.head, reviewed(world, {"c/web4": WORKING})
    people.merge(pull)
    while world.cluster.live["web4"].lines != WORKING:
        assert world.step(world.now + 30)
    lead_without_a_cache(world)
    people.land(MAIN, before, "reset")
    world.run_for(700)

    assert ready(world, "c")["reason"] == "Held"


def test_a_reopened_pull_request_is_known_by_its_changes_though_they_were_built_upon(world):
    people = start(world, "c")
    pull = reviewed(world, {"c/web4": WORKING})
    pull.open = False
    push(world, {"docs/readme": WORKING})
    world.process.stop()
    pull.merge_commit, pull.said_before_merge = pull.head, len(pull.said)
    for lines in (WORKING, (4, 0)):  # a copy of its merge, and then a push
        files = edited(world, world.git.head, {"c/web4": lines})
        people.land(MAIN, world.git.commit(files, world.git.head), "push")
    world.run_for(60)

    assert "**Applied**" in pull.comment


def test_a_sync_fetches_the_fix_for_an_apply_that_hangs(world, monkeypatch):
    people = start(world, "c")
    monkeypatch.setattr(Background, "start", lambda *_, **__: None)  # so its task never ends
    push(world, {"c/web4": CRASHING})
    world.git.move(MAIN, world.git.commit(FILES, world.git.head), None)

    people.sync()
    world.run_for(5)

    fetched = world.process.controller.repositories.of(stack_id("c")).fetched
    assert fetched.refs.branches[MAIN] == world.git.head
