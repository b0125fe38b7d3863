"""After the merge: each stack's outcome goes into the comment, and then its steps can go.

An outcome is stored first and posted later, so that a forge that is down loses none.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from asbuilt.api.stack import ApplyMode
from asbuilt.core.objects import StackId
from asbuilt.forge.model import Forge, PullRequest
from asbuilt.instances.metrics import Step
from asbuilt.report.markdown import marker
from asbuilt.report.outcome import Outcome, Stage, with_outcome
from asbuilt.review.store import Entry, PullKey
from asbuilt.server.comments import ask, resolve_doubt
from asbuilt.server.shared import Shared
from asbuilt.server.tracked import Tracked


def note_outcome(shared: Shared, pulls: Sequence[PullKey], outcome: Outcome, *, done: bool) -> None:
    """`done` says that the stack has nothing more to do with these pull requests."""
    for key in pulls:
        with shared.shown.lock(key):
            review = shared.shown.get(key)
            entry = review.entries.get(outcome.stack, Entry())
            if (entry.outcome, entry.done) != (outcome, done):
                noted = replace(entry, outcome=outcome, done=done)
                shared.shown.put(replace(review, entries={**review.entries, outcome.stack: noted}))
                shared.pull_queue.add(key)


class Aftermath:
    def __init__(self, shared: Shared, key: PullKey) -> None:
        self._shared, self._key = shared, key
        self._posted: dict[StackId, Outcome] = {}
        self._closed = False  # the forge has confirmed it

    def reopen(self) -> None:
        self._closed = False

    def close(self, *, reachable: bool) -> None:
        """For a pull request that is no longer listed as open."""
        shared, key = self._shared, self._key
        self._keep(lambda stack, _: stack in shared.stacks)
        if self._closed or not (reachable and (entries := shared.shown.get(key).entries)):
            return
        pull = ask(shared, key, lambda forge: forge.pull_request(key.number))
        if pull.merge_commit:
            for stack, entry in entries.items():
                if (tracked := shared.stacks.get(stack)) and not entry.outcome:
                    self._hand_over(pull, tracked)
        elif not pull.open:
            self._keep(lambda _, entry: entry.outcome is not None)
        self._closed = not pull.open

    def post(self) -> None:
        shared, key, cluster = self._shared, self._key, self._shared.settings.cluster_name
        entries = shared.shown.get(key).entries
        outcomes = {stack: each.outcome for stack, each in entries.items() if each.outcome}
        due = {stack: each for stack, each in outcomes.items() if self._posted.get(stack) != each}

        def edit(forge: Forge) -> None:
            found = forge.find_comment(key.number, marker(cluster))
            body = found.body if found else ""
            for outcome in due.values():
                body = with_outcome(body, outcome, cluster, forge.comment_limit)
            forge.put_comment(key.number, marker(cluster), body)

        if due:
            with shared.metrics.step(Step.COMMENT, *due):
                with shared.shown.lock(key):
                    resolve_doubt(shared, key)  # while the comment is still as it was offered
                ask(shared, key, edit)
        self._posted = outcomes
        self._keep(lambda stack, entry: not (entry.done and outcomes.get(stack) == entry.outcome))

    def _hand_over(self, pull: PullRequest, tracked: Tracked) -> None:
        """A stack reports on a merge when it applies it. Here is said why one will not."""
        shared, stack = self._shared, tracked.declared
        if isinstance(spec := stack.parsed, str):
            return
        never = spec.apply is ApplyMode.NEVER
        if never or spec.suspend or spec.pin:
            paused = f"is {'suspended' if spec.suspend else 'pinned'} until `asbuilt resume`"
            why = f"the Stack {'has `apply: never`' if never else paused}"
            outcome = Outcome(stack.id, Stage.SKIPPED, pull.merge_commit, (why,))
            note_outcome(shared, [self._key], outcome, done=never)
            return
        source, applied = shared.sources.of(stack.id), tracked.applied_revision
        if source and applied and source.mirror.is_ancestor(pull.merge_commit, applied):
            shared.stir(tracked)  # it passed that commit before the forge called it a merge

    def _keep(self, wanted: Callable[[StackId, Entry], bool]) -> None:
        shown = self._shared.shown
        with shown.lock(self._key):
            review = shown.get(self._key)
            kept = {stack: each for stack, each in review.entries.items() if wanted(stack, each)}
            shown.put(replace(review, entries=kept))
