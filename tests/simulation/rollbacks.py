"""Sequences with `onFailure: rollback`, in which some values make a workload crash."""

from asbuilt.api.stack import RETRY
from asbuilt.plan.model import Action


def has_rollbacks(seed):
    return seed >= 300 and seed % 6 in (4, 5)


class Rollbacks:
    """Each method gives what is wrong, if anything."""

    def __init__(self, world):
        self._world, self._git, self._cluster = world, world.git, world.cluster
        self._created = {}  # by Stack: the objects that it has created
        self._failed = {}  # by Stack: the last rollback in its status, and the edit that failed
        self._tried_at = {}  # by Stack: the edit that its last apply knew of

    def created(self, stack, name):
        self._created.setdefault(stack, set()).add(name)

    def status_written(self, name, stack, ready):
        if not (rollback := stack["status"].get("rollback")):
            return ""
        if ready["reason"] == "RolledBack":
            self._world.count("rollbacks")
        known, edit = self._failed.get(name, ({}, 0))
        same = all(known.get(key) == rollback[key] for key in ("failedRevision", "settings"))
        self._failed[name] = rollback, edit if same else self._tried_at.get(name, 0)
        if stack["status"]["appliedRevision"] == rollback["failedRevision"]:
            return "says that it is at the commit that failed"
        return "is ready, though it is rolled back" * (ready["status"] == "True")

    def apply_began(self, stack, planned, basis, approved):
        plan, name = planned.plan, planned.plan.stack.name
        if plan.revision != stack.get("status", {}).get("appliedRevision"):
            self._tried_at[name] = basis.edit
        if name not in self._failed:
            return ""
        rollback, edit = self._failed[name]
        if stack["spec"].get("pin") or self._has_news(stack, rollback, edit):
            del self._failed[name]
            return ""
        if plan.revision != rollback["revision"]:
            return "tries the failed commit again"
        passed = {(each.name, each.action) for each in approved}
        for each in () if rollback["done"] else plan.objects:
            own = each.ref.name in self._created.get(name, ()) or each.ref in planned.dropped
            risky = each.action is Action.REPLACE or (each.action is Action.DELETE and not own)
            if risky and (each.ref.name, each.action) not in passed:
                return f"would {each.action} {each.ref.name} in a rollback"
        return ""

    def _has_news(self, stack, rollback, edit):
        """Whether the branch or the Stack has changed in a way that ends the rollback."""
        name, path, git = stack["metadata"]["name"], stack["spec"]["source"]["path"], self._git
        failed = rollback["failedRevision"]
        heads = [each.head for each in git.landings]
        later = heads[heads.index(failed) :]
        if any(git.folder(each, path) != git.folder(failed, path) for each in later):
            return True
        if any(failed not in {each, *git.commits[each].ancestors} for each in later):
            return True  # a new mirror may lack it
        versions = (each.get(name) for each in self._cluster.history[edit:])
        return len({each and _grounds(each) for each in versions}) > 1


def _grounds(stack):
    spec, retry = stack["spec"], stack["metadata"].get("annotations", {}).get(RETRY)
    return stack["metadata"]["uid"], spec.get("pin"), spec.get("apply") == "never", retry
