"""Orders of jobs that cannot be brought about from outside."""

from asbuilt.server.reconcile.tasks import PlanTask
from asbuilt.server.repositories.polling import Polling
from tests.simulation.cluster import stack_id
from tests.simulation.events import FOLDERS, Events
from tests.simulation.forge import Pull
from tests.simulation.git import MAIN

NAME = next(iter(FOLDERS))


def state_of(world):
    return world.process.controller.states.get(stack_id(NAME))


def push(world, pull, path):
    files = {**world.git.files(pull.head), path: (99, 0)}
    pull.head = world.git.pull_refs[pull.ref] = world.git.commit(files, pull.head)
    world.git.branches["pull-1"] = pull.head


def commented_pull(world):
    """One that has been told that it affects no stack."""
    world.run_for(5)
    world.forge.pulls[1] = pull = Pull(1, world.git.head, MAIN)
    push(world, pull, "docs/readme")
    world.webhook()
    world.run_for(5)
    assert pull.said
    return pull


def test_a_first_fetch_that_ends_before_the_job_that_asked_for_it_is_not_missed(world, monkeypatch):
    real, fetches = Polling.poll, []

    def poll(self, *arguments):
        real(self, *arguments)
        queues = world.process.queues
        fetches.extend(label for label in queues.runnable() if label.startswith("fetch"))
        queues.run(fetches[-1])

    monkeypatch.setattr(Polling, "poll", poll)
    Events(world).create_stack(NAME)
    world.run_for(1)
    assert fetches
    assert state_of(world).status["conditions"]


def test_a_sync_that_arrives_during_a_plan_gets_a_new_render(world):
    events = Events(world)
    events.create_stack(NAME)
    world.run_for(5)
    world.process.controller.request_replan(stack_id(NAME))
    while not isinstance(state_of(world).task, PlanTask):
        assert world.step(world.now + 5)
    rendered = state_of(world).rendering.renderer
    events.sync()
    world.process.show_stacks(len(world.cluster.history) - 1)
    while not state_of(world).status.get("lastSync"):
        assert world.step(world.now + 5)
    assert state_of(world).rendering.renderer is not rendered


def test_the_gate_holds_though_the_first_apply_never_reached_the_status(world):
    events = Events(world)
    events.create_stack(NAME)
    world.cluster.patch_stack(NAME, {"spec": {"review": "guard"}})
    pull = commented_pull(world)
    world.process.stop()
    world.cluster.patch_stack(NAME, {"status": {"appliedRevision": None}})
    push(world, pull, f"{NAME}/conf-unseen")
    events.merge(pull)
    world.run_for(30)
    assert state_of(world).verdict.reason == "Held"


def test_a_hold_outlasts_a_reset_to_one_of_the_merges_own_commits(world):
    events = Events(world)
    events.create_stack(NAME)
    world.cluster.patch_stack(NAME, {"spec": {"review": "guard"}})
    pull = commented_pull(world)
    push(world, pull, f"{NAME}/conf-unseen")
    unseen = pull.head
    push(world, pull, "docs/more")
    pull.merge_commit, pull.open, pull.said_before_merge = pull.head, False, len(pull.said)
    events.land(MAIN, pull.head, "fast-forward #1", pull)
    world.run_for(30)
    assert state_of(world).verdict.reason == "Held"

    events.land(MAIN, unseen, "reset")
    events.sync()
    world.run_for(30)
    assert (state_of(world).looked_at[0], state_of(world).verdict.reason) == (unseen, "Held")


def test_a_held_stack_that_passed_a_merge_by_a_pin_comes_to_rest(world):
    events = Events(world)
    events.create_stack(NAME)
    pull = commented_pull(world)
    events.edit(NAME, {"pin": world.git.head, "review": "none"})
    push(world, pull, f"{NAME}/conf-new")
    world.webhook()
    world.run_for(5)
    events.merge(pull)
    world.run_for(30)
    events.edit(NAME, {"pin": world.git.head})
    world.run_for(30)
    files = {**world.git.files(world.git.head), f"{NAME}/conf-later": (1, 0)}
    events.land(MAIN, world.git.commit(files, world.git.head), "push")
    events.sync()
    world.run_for(30)
    events.edit(NAME, {"pin": None, "apply": "manual"})
    world.run_for(30)

    jobs = world.counts["jobs"]
    world.run_for(30)
    assert state_of(world).verdict.reason == "Held"
    assert world.counts["jobs"] - jobs < 20
