"""The sequences that CI runs, and proof that they find a fault when its fix is taken out."""

import os
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import pytest

from asbuilt.plan.model import Plan
from asbuilt.review import merges
from asbuilt.server.reconcile.neighbours import Neighbours
from asbuilt.stacks.claims import Answer, Answers, Ownership
from tests.simulation.sequence import simulate

SEQUENCES, BATCH = 300, 50


@pytest.mark.parametrize("first", range(0, SEQUENCES, BATCH))
def test_the_controller_keeps_its_promises(first):
    counts = Counter()
    for result in map(simulate, range(first, first + BATCH)):
        if result.failure:
            pytest.fail(result.story(), pytrace=False)
        counts += result.counts

    exercised = ("objects deleted", "objects adopted", "deferrals", "holds", "merges", "restarts")
    exercised += ("outages of the second cluster",)
    assert all(counts[each] >= 5 for each in exercised), counts


def test_a_seed_gives_the_same_steps_in_any_process():
    def replay(hash_seed):
        command = [sys.executable, "-m", "tests.simulation", "--seed", "11", "--jobs"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        return subprocess.check_output(command, env=environment, text=True).strip()

    assert replay("1") == replay("2") == simulate(11).story(jobs=True).strip()


def a_stack_without_a_plan_wants_nothing(patch):
    real = Answers._is_wanted

    def wanted(self, ref):
        found = real(self, ref)
        unplanned = found.answer is Answer.UNKNOWN and not self._claims.of(found.stack).rendering
        return Ownership(Answer.NO) if unplanned else found

    patch.setattr(Answers, "_is_wanted", wanted)


def a_stack_that_the_comment_left_out_counts_as_pushed_to(patch):
    real = merges._merged

    def merged(pull, review, place, span):
        found, entry = real(pull, review, place, span), review.entries.get(span.stack)
        return found if entry and entry.shown is not None else replace(found, shown=None)

    patch.setattr(merges, "_merged", merged)


def an_owed_hook_is_no_change(patch):
    real = Plan.only_drift.fget
    without_hooks = property(lambda plan: real(replace(plan, hooks=(), hook_changes=())))
    patch.setattr(Plan, "only_drift", without_hooks)


def an_object_is_known_by_its_name_alone(patch):
    patch.setattr(Neighbours, "share_cluster", lambda *_: Answer.YES)


@pytest.mark.parametrize(
    ("take_out_a_fix", "finding"),
    [
        (a_stack_without_a_plan_wants_nothing, "which Git still wants"),
        (a_stack_that_the_comment_left_out_counts_as_pushed_to, "was reviewed at another head"),
        (an_owed_hook_is_no_change, "says that it is ready, but its hook has failed"),
        (an_object_is_known_by_its_name_alone, "waits for a Stack of another cluster"),
    ],
)
def test_it_finds_a_fault_whose_fix_is_taken_out(take_out_a_fix, finding):
    with pytest.MonkeyPatch.context() as patch:
        take_out_a_fix(patch)
        results = map(simulate, range(SEQUENCES))
        found = next((each for each in results if finding in each.failure), None)

    assert found, "none of the sequences that CI runs finds it"
    assert f"--seed {found.seed}" in found.story()
    assert not simulate(found.seed).failure
