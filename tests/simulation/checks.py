"""What must hold after each step. It is judged from the world, not the controller's state."""

import re
from collections import defaultdict

from asbuilt.api.stack import APPROVE
from asbuilt.plan.model import Action
from tests.simulation.edge import EDGE, is_far
from tests.simulation.gate import Gate
from tests.simulation.planning import BROKEN, HOOK, objects_in, steps_of
from tests.simulation.rollbacks import Rollbacks
from tests.simulation.windows import is_closed

RESYNC_SECONDS = 620


class Violation(BaseException):
    """No handler in the controller catches it."""


def condition(stack, kind):
    conditions = stack.get("status", {}).get("conditions", ())
    return next((each for each in conditions if each["type"] == kind), {})


def applies(stack):
    return stack["spec"].get("apply") != "never" and "deletionTimestamp" not in stack["metadata"]


def says_applied(stack):
    current = stack.get("status", {}).get("observedGeneration") == stack["metadata"]["generation"]
    ready = condition(stack, "Ready")
    return current and ready.get("status") == "True" and ready["reason"] in ("Applied", "Drifted")


class Checks:
    def __init__(self, world):
        self._world, self._git, self._cluster = world, world.git, world.cluster
        self._gate, self._rollbacks = Gate(world), Rollbacks(world)
        self._plans = defaultdict(list)
        self._approvals = defaultdict(dict)  # by stack and digest: the steps
        self._used = set()  # the approvals that an apply has seen through
        self._reached = defaultdict(dict)  # by stack and object: the lines that it last gave it
        self._hook_owed = set()
        self._signal_lost_at = 0.0

    def planned(self, plan):
        self._plans[plan.stack.name].append(plan)

    def approved(self, name, digest):
        plan = next(each for each in reversed(self._plans[name]) if each.digest == digest)
        self._approvals[name][digest] = steps_of(plan)
        self._used.discard((name, digest))

    def start_afresh(self, name):
        self._gate.start_afresh(name)

    def signal_lost(self):
        self._world.count("lost signals")
        self._signal_lost_at = self._world.now

    def apply_began(self, planned, basis):
        plan, name = planned.plan, planned.plan.stack.name
        self._world.log(f"{name} applies {plan.revision[:7]}: {sorted(map(str, steps_of(plan)))}")
        if planned.deferred:
            self._world.count("deferrals")
        if basis.folder is None:
            return
        stack = self._cluster.history[basis.edit].get(name) or self._cluster.stacks[name]
        if fault := self._rollbacks.apply_began(stack, planned, basis, self._approved(name, basis)):
            raise Violation(f"{name} {fault}")
        if fault := self._gate.fault(stack, planned, basis, self._approved(name, basis)):
            raise Violation(f"an unreviewed change passed the gate of {name}: {fault}")
        if is_closed(stack, self._world.now) and not plan.empty:
            self._check_window(name, stack, plan, basis)
        for each, lines in objects_in(basis.folder).items():
            if each in basis.live and basis.live[each].lines == lines:
                self._reached[name][each] = lines
        if HOOK not in basis.folder:
            self._hook_owed.discard(name)

    def apply_ended(self, planned, basis):
        name = planned.plan.stack.name
        self._world.count("applies")
        self._used.update((name, digest) for digest in self._approvals[name])
        if basis.folder is not None:
            self._gate.finished(planned, basis)

    def hook_ran(self, name, *, failed):
        self._world.wrote(f"the hook of {name} {'fails' if failed else 'succeeds'}")
        if failed:
            self._world.count("failed hooks")
        (self._hook_owed.add if failed else self._hook_owed.discard)(name)

    def object_written(self, planned, basis, name, action):
        stack = planned.plan.stack.name
        self._world.wrote(f"{stack} has {action.past} {name}")
        self._world.count(f"objects {action.past}")
        if action is Action.CREATE:
            self._rollbacks.created(stack, name)
        if action is Action.DELETE:
            self._check_delete(stack, basis, name)
        elif action is not Action.ORPHAN:
            self._reached[stack][name] = basis.folder[name]

    def status_written(self, name):
        stack = self._cluster.stacks[name]
        ready, revision = condition(stack, "Ready"), stack["status"].get("appliedRevision", "")
        self._world.wrote(f"{name} is {ready['reason']} at {revision[:7]}: {ready['message']}")
        if fault := self._rollbacks.status_written(name, stack, ready):
            raise Violation(f"{name} {fault}")
        if ready["reason"] == "Held":
            self._world.count("holds")
        if ready["reason"] == "WindowClosed":
            self._world.count("delays")
        if ready["reason"] == "Observing":
            self._gate.start_afresh(name)
        if says_applied(stack) and (untrue := self._why_not_applied(name, stack, revision)):
            raise Violation(f"{name} says that it is ready, but {untrue}")

    def at_rest(self):
        """The controller has had the time to notice all that it was told."""
        mirrors = [each for each in self._world.process.mirrors if not each.closed]
        told = self._world.now > self._signal_lost_at + RESYNC_SECONDS
        for name, stack in self._cluster.stacks.items():
            self._check_clusters(name, stack)
            rolled_back = told and condition(stack, "Ready").get("reason") == "RolledBack"
            heals = stack["spec"].get("drift") != "report"
            if rolled_back and heals and (untrue := self.why_not_live(name, stack)):
                raise Violation(f"{name} says that it is rolled back, but {untrue}")
            if not (says_applied(stack) and applies(stack)):
                continue
            spec, revision = stack["spec"], stack["status"]["appliedRevision"]
            credential = spec["source"]["secretRef"]["name"]
            seen = next(each.seen for each in mirrors if each.name.startswith(f"{credential}/"))
            if revision != (due := spec.get("pin") or self._git.landings[seen].head):
                raise Violation(f"{name} stays ready at {revision[:7]}, and not at {due[:7]}")
            if told and (untrue := self.why_not_live(name, stack)):
                raise Violation(f"{name} stays ready, but {untrue}")

    def why_not_live(self, name, stack):
        folder = self._git.folder(
            stack["status"]["appliedRevision"], stack["spec"]["source"]["path"]
        )
        cluster = self._world.cluster_of(name)
        reported = condition(stack, "Ready")["reason"] == "Drifted"
        for each, lines in objects_in(folder).items():
            live = cluster.live.get(each)
            if live and each in cluster.unready:
                return f"{each} is not ready"
            by_hand = live is None or live.by_hand
            if not (reported and by_hand) and (
                not live or (live.lines, live.owner) != (lines, name)
            ):
                return f"{each} is {live}, and Git has {lines}"
        return ""

    def _check_window(self, name, stack, plan, basis):
        status = self._cluster.stacks.get(name, stack).get("status", {})
        if plan.only_drift:
            self._world.count("repairs in a closed window")
        elif not (
            stack["spec"].get("pin")
            or self._standing_approvals(name, basis)
            or status.get("appliedRevision") == plan.revision  # a delete that was deferred
        ):
            raise Violation(f"a change of {name} passed its closed window")

    def _check_clusters(self, name, stack):
        if is_far(name) and EDGE in self._world.down and says_applied(stack):
            raise Violation(f"{name} stays ready, though its cluster is away")
        awaited = re.findall(r"Stack shop/(\w+)", str(condition(stack, "DeletesDeferred")))
        if not is_far(name) and any(map(is_far, awaited)):
            raise Violation(f"a delete of {name} waits for a Stack of another cluster")

    def _why_not_applied(self, name, stack, revision):
        objects = self._world.cluster_of(name).live
        folder = self._git.folder(revision, stack["spec"]["source"]["path"])
        if BROKEN in folder:
            return "that commit does not render"
        if name in self._hook_owed and HOOK in folder:
            return "its hook has failed"
        for each, lines in objects_in(folder).items():
            live = objects.get(each)
            if lines not in (self._reached[name].get(each), live and live.lines):
                return f"it has never given {each} the lines {lines}"
        left = [n for n, live in objects.items() if live.owner == name and n not in folder]
        if left and not condition(stack, "DeletesDeferred"):
            return f"it still has {left}, and does not say so"
        return ""

    def _check_delete(self, deleter, basis, name):
        """Git and the Stacks may have moved since the controller last heard of them.

        So a delete is right if, in any state that they have had since, no Stack wanted the object.
        """
        if any(
            e.name == name and e.action is Action.DELETE for e in self._approved(deleter, basis)
        ):
            return
        for landing in self._git.landings[basis.landing :]:
            for stacks in self._cluster.history[basis.edit :]:
                wanting = [n for n, s in stacks.items() if self._wants(s, landing, deleter, name)]
                if self._is_going_back(deleter, basis):  # it still wants the head's objects
                    wanting = [n for n in wanting if n != deleter]
                if not wanting:
                    return
        raise Violation(f"{deleter} deleted {name}, which Git still wants for {wanting[0]}")

    def _is_going_back(self, name, basis):
        stack = self._cluster.stacks.get(name)
        if not (stack and "onFailure" in stack["spec"]):
            return False
        good = stack["status"].get("appliedRevision")
        return good and self._git.folder(good, stack["spec"]["source"]["path"]) == basis.folder

    def _wants(self, stack, landing, deleter, name):
        """A pinned Stack will want the head's objects too, though its own rollback deletes them."""
        pin, own = stack["spec"].get("pin"), stack["metadata"]["name"] == deleter
        commits = [pin] if pin and own else filter(None, (pin, landing.head))
        path = f"{stack['spec']['source']['path']}/{name}"
        beside = is_far(stack["metadata"]["name"]) == is_far(deleter)
        return beside and applies(stack) and any(path in self._git.files(each) for each in commits)

    def _approved(self, name, basis):
        return {step for steps in self._standing_approvals(name, basis) for step in steps}

    def _standing_approvals(self, name, basis):
        """An approval lasts until an apply has ended, and the annotation has been taken off."""
        stacks = (each[name] for each in self._cluster.history[basis.edit :] if name in each)
        noted = {each["metadata"].get("annotations", {}).get(APPROVE) for each in stacks}
        return [
            steps
            for digest, steps in self._approvals[name].items()
            if digest in noted or (name, digest) not in self._used
        ]
