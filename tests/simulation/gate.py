"""The gate of docs/review.md, judged in another way than the controller's.

The controller compares a plan with the reviews that it has stored. This traces each step to the
push or merge that changed its file, and asks what the forge had been told by then.
"""

import contextlib
from itertools import product

from asbuilt.git.mirror import MergeConflictError
from asbuilt.plan.model import Action
from tests.simulation.planning import HOOK, ref_of, steps_of

_COVERED_BY = {
    Action.UPDATE: (Action.UPDATE, Action.REPLACE),
    Action.ADOPT: (Action.ADOPT, Action.UPDATE, Action.REPLACE),
    Action.ORPHAN: (Action.ORPHAN, Action.DELETE),
}


class Gate:
    def __init__(self, world):
        self._world, self._git = world, world.git
        self._passed = {}  # by Stack and object: a step that was allowed, and is not done yet
        self._settled = {}  # by Stack and object: the last landing that was applied to it
        self._began = {}  # by Stack: the last landing before it was deployed, or only observed

    def fault(self, stack, planned, basis, approved):
        """Why this apply should have been held, if it should."""
        spec, name, plan = stack["spec"], planned.plan.stack.name, planned.plan
        landing = self._landing(plan, basis)
        deferred = steps_of(planned.with_deletes.plan) if planned.with_deletes else set()
        for step in sorted(steps_of(plan) | deferred, key=str):
            cause = self._cause(f"{spec['source']['path']}/{step.name}", landing)
            if _is_among(step, [approved], exactly=True) or (
                self._passed.get((name, step.name)) == (cause, step.action)
            ):
                why = ""
            elif step in steps_of(plan):
                why = self._objection(stack, planned, step, cause)
            elif self._objection(stack, planned.with_deletes, step, cause):
                continue  # it is not due yet
            else:
                why = ""
            if why:
                return f"{step}, {why}"
            self._passed[name, step.name] = cause, step.action
        return ""

    def finished(self, planned, basis):
        name, landing = planned.plan.stack.name, self._landing(planned.plan, basis)
        spared = {ref.name for ref in planned.spared}
        self._began.setdefault(name, landing)
        for each in {*basis.folder, *basis.live} - spared:
            self._settled[name, each] = max(landing, self._settled.get((name, each), 0))
            self._passed.pop((name, each), None)

    def start_afresh(self, name):
        """A Stack that is new, or that only observed, has no merges to answer for."""
        self._began.pop(name, None)

    def _objection(self, stack, planned, step, cause):
        plan, dropped = planned.plan, planned.dropped
        spec, name = stack["spec"], plan.stack.name
        mode, pull = spec.get("review", "guard"), self._git.landings[cause].pull
        past = cause <= max(self._settled.get((name, step.name), 0), self._began.get(name, cause))
        record = self._world.cluster_of(name).records.get(name)
        never_left = record and record.revision == plan.revision  # as after a reset in an apply
        if (past or never_left) and self._is_restored(stack, plan):
            return ""
        if spec.get("apply") == "manual":
            return "under `apply: manual`"
        shown = self._shown(stack, plan, pull)
        if step.action is Action.ORPHAN and ref_of(step.name) in dropped:
            return ""  # in place of a deferred delete; the other Stack's gate judges the move
        if mode == "none" or _is_among(step, shown, exactly=True):
            return ""
        if mode == "strict":
            return "which no comment showed"
        # Reopened, merged and rewritten between two polls, it cannot be told from a push.
        hidden = pull and pull.reopened and not self._git.has(plan.revision, pull.merge_commit)
        if not (past or hidden or spec.get("pin")) and pull and pull.said_before_merge:
            if (pull.head, pull.base) not in ((each.head, each.base) for each in _last(pull)):
                return f"though #{pull.number} was reviewed at another head or base"
            if _disrupts(step) and not _is_among(step, shown):
                return f"which the comment on #{pull.number} did not show"
            return ""
        if _is_among(step, shown):
            return ""
        deletes = plan.actions[Action.DELETE]
        if step.action is Action.DELETE and deletes >= 3 and deletes * 2 > plan.recorded:
            return "with most of the stack, and no comment"
        if step.action is Action.REPLACE or (plan.first and step.action is Action.UPDATE):
            return "with no comment" * (step.name != HOOK)
        return ""

    def _is_restored(self, stack, plan):
        """Neither Git nor the Stack has changed, so the plan brings back what was applied."""
        record = self._world.cluster_of(plan.stack.name).records.get(plan.stack.name)
        path, manual = stack["spec"]["source"]["path"], stack["spec"].get("apply") == "manual"
        if manual or not (record and record.revision):
            return False
        return self._git.folder(record.revision, path) == self._git.folder(plan.revision, path)

    def _landing(self, plan, basis):
        """The last time that the branch came to this revision, as far as the controller knew."""
        found = [at for at, each in enumerate(self._git.landings) if each.head == plan.revision]
        return max((at for at in found if at <= basis.landing), default=found[0])

    def _cause(self, path, landing):
        """The last landing that changed the file."""
        versions = [self._git.files(each.head).get(path) for each in self._git.landings]
        return next((at for at in range(landing, 0, -1) if versions[at] != versions[at - 1]), 0)

    def _shown(self, stack, plan, cause):
        """The steps of each pull request that the Stack's status has yet to pass."""
        applied = stack.get("status", {}).get("appliedRevision")
        passed = self._git.commits[applied].ancestors if applied else frozenset()
        return [
            set().union(*(each.shown.get(stack["metadata"]["name"], ()) for each in _last(pull)))
            for pull in self._world.forge.pulls.values()
            if pull is cause
            or (pull.merge_commit not in passed and self._has_landed(pull, plan, passed))
        ]

    def _has_landed(self, pull, plan, passed):
        """One whose changes were pushed by hand counts too: its comment did show them."""
        if any(each.pull is pull for each in self._git.landings):
            return True
        heads = {pull.head, *(each.head for each in pull.said[-2:])}
        commits = self._git.commits[plan.revision].ancestors - passed | {plan.revision}
        for commit, head in product(commits, heads):
            with contextlib.suppress(MergeConflictError):
                if self._git.merged(commit, head) == self._git.files(commit):
                    return True
        return False


def _last(pull):
    """The last word before the merge, and any that was on its way by then."""
    return pull.said[max(pull.said_before_merge - 1, 0) if pull.merge_commit else -2 :]


def _disrupts(step):
    restarts = step.action is Action.UPDATE and step.name.startswith("web")
    return restarts or (step.action in (Action.REPLACE, Action.DELETE) and step.name != HOOK)


def _is_among(step, shown, *, exactly=False):
    """Where two pull requests changed one line, any value passes."""
    actions = _COVERED_BY.get(step.action, (step.action,))
    alike = [e for steps in shown for e in steps if e.name == step.name and e.action in actions]
    if not (alike and exactly):
        return bool(alike)
    values = [value for each in alike for value in each.values]
    paths = [path for path, _ in values]
    return all(each in values or paths.count(each[0]) > 1 for each in step.values)
