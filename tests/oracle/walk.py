"""Plans random changes, applies them, and lets Kubernetes say whether the plan was true."""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import asdict
from difflib import unified_diff
from pprint import pformat

from asbuilt.apply.model import Phase
from asbuilt.apply.run import Apply, ApplyOptions
from asbuilt.core import marks
from asbuilt.core.objects import CONFIG_MAP, JOB, SECRET, WORKLOADS, ObjectRef, StackId
from asbuilt.kube.errors import ApiError
from asbuilt.plan.model import UNKNOWN, Action, Fate
from asbuilt.plan.planner import PlanOptions, make_plan
from asbuilt.render.renderer import Renderer, Source
from asbuilt.report.text import text
from tests.oracle import edits, limited, rules
from tests.oracle import world as worlds
from tests.oracle.rest import at_rest
from tests.support import audit
from tests.support.objects import create_namespace, unique
from tests.support.waiting import eventually

_GOING = (Fate.RESTARTED, Fate.REMOVED)


class Walk:
    def __init__(self, sandbox, folder, seed):
        self.tally = Counter()
        self._sandbox, self._seed = sandbox, seed
        self._folder, self._base = folder / "head", folder / "base"
        self._folder.mkdir()
        self._base.mkdir()
        self._cluster = sandbox.control_plane.connect()
        self._rng = random.Random(seed)
        self._stack = StackId(create_namespace(self._cluster, unique("walk")), "walk")
        self._worlds = [edits.initial(self._rng)]
        self._unready = {}  # pod -> component
        self._limited = limited.LimitedPlanner(self._cluster, self._stack)
        rules.install_policy(self._cluster)

    def run(self, changes):
        self._change(self._worlds[0], ["first apply"])
        self.tally.clear()
        while self.tally["changes"] < changes:
            story = [self._disturb()]
            if len(self._worlds) > 1 and self._rng.random() < 0.2:
                world, story = self._worlds[-2], [*story, "revert"]
            else:
                world = self._worlds[-1]
                for _ in range(self._rng.choice((1, 2, 2, 3))):
                    world, edit = edits.edited(self._rng, world)
                    story.append(edit)
            self._change(world, story)
        return self.tally

    def _change(self, world, story):
        worlds.write(world, self._folder, self._stack.namespace)
        before, configuration = self._rest(), self._configuration()
        claims = self._claims
        planned = self._plan()
        plan, estimates = planned.plan, None
        try:
            full = self._plan(full=True).plan
            assert full == plan or plan.first, f"--full disagrees: {_differences(plan, full)}"
            if plan.errors:
                self._check_refusals(plan, world)
            elif _is_unchecked(plan) and worlds.breaking(world, world["rules"]):
                self.tally["left out: refused pods that the plan called unchecked"] += 1
                return
            elif self._is_dormant_trouble(plan, world):
                return
            else:
                moved = world["source"] != self._worlds[-1]["source"] or plan.first
                assert moved or Fate.UNKNOWN not in plan.fates, "unknown, and no output moves"
                if not plan.first:
                    worlds.write(self._worlds[-1], self._base, self._stack.namespace)
                    estimates = self._limited.plan(self._base, self._folder)
                size = limited.sizes_in(self._cluster, self._stack.namespace)
                stalled = worlds.stalls(self._worlds[-1])
                self._worlds += [world] * (not plan.first)
                with audit.recording(self._sandbox.control_plane.audit_log) as requests:
                    outcome = self._apply(planned)
                after = self._rest()
                self._check_fates(plan, before, after, configuration)
                self._check_writes(plan, requests, outcome, moved)
                self._check_hooks(plan, requests, moved)
                self._check_claims(plan, claims)
                if estimates:
                    self._check_fates(estimates.read_only, before, after, configuration)
                    self._check_claims(estimates.read_only, claims)
                    limited.check_objects(estimates.read_only, plan)
                    limited.check_unknowns(estimates.read_only, plan)
                if estimates and estimates.offline:
                    limited.check_objects(estimates.offline, plan)
                    self._check_offline(estimates.offline, before, configuration, size, stalled)
        except Exception as error:
            error.add_note(
                f"seed {self._seed}, change {self.tally['changes'] + 1}, in {self._stack}: {story}"
            )
            error.add_note(f"{text(plan)}\n{estimates or ''}")
            raise
        self.tally["changes"] += 1

    def _check_refusals(self, plan, world):
        """A refusal that the plan misses shows in the apply, whose pods then never come."""
        for error in plan.errors:
            assert "would refuse its pods" in error.message, error
            name = error.message.partition(":")[0].rpartition("/")[2]
            template = worlds.workload(world, name)["spec"]["template"]
            assert rules.really_refused(self._cluster, world["rules"], template), "a false alarm"
        self.tally["changes refused for their pods"] += 1

    def _is_dormant_trouble(self, plan, world):
        """Whether the rules refuse a template that starts no pod now. A hand edit might."""
        starting = {
            each.ref.name
            for each in plan.workloads
            if each.effect is Fate.RESTARTED or (each.size_after or 0) > (each.size_before or 0)
        }
        if starting & worlds.breaking(world, world["rules"]):
            return False
        return any(worlds.breaking(each, world["rules"]) for each in (*self._worlds, world))

    def _plan(self, *, full=False):
        renderer = Renderer(Source(self._folder, "."), self._stack)
        return make_plan(self._cluster, self._stack, renderer, PlanOptions("oracle", full=full))

    def _apply(self, planned):
        def on_event(event):
            if event.phase is Phase.WAITING and "picked pods" not in event.message:
                self._heal(event.component)

        # Nothing can wait for pods that never get ready, whichever revision left them.
        images = (pod["spec"]["containers"][0]["image"] for pod in self._pods.values())
        self._stalled = worlds.stalls(self._worlds[-1])
        wait = not self._stalled and not any(image.endswith(worlds.STUCK) for image in images)
        options = ApplyOptions(wait=wait, timeout=90, on_event=on_event)
        outcome = Apply(self._cluster, planned, options).run()
        self._heal("plain")
        self._heal("web")
        assert outcome.ok, outcome
        assert not (wait and outcome.deferred), outcome
        return outcome

    def _check_fates(self, plan, before, after, configuration):
        gone, now = before.keys() - after.keys(), self._configuration()
        fates = {}
        for workload in (*plan.workloads, *plan.rollouts):
            own = {each.uid: each.fate for each in workload.instances}
            fates |= own
            if workload in plan.workloads:
                access = f"{plan.access}: " * plan.access.limited
                self.tally.update(f"{access}{fate}" for fate in own.values())
            live = self._cluster.get(workload.ref)
            if live and workload.size_after is not None and "replicas" in live["spec"]:
                assert live["spec"]["replicas"] == workload.size_after
        for uid, pod in before.items():
            name, fate = pod["metadata"]["name"], fates.get(uid, Fate.KEPT)
            if uid in gone:
                assert fate not in (Fate.KEPT, Fate.STALE), f"{name} went, announced as {fate}"
            elif fate is Fate.RESTARTED and name.partition("-")[0] in self._stalled:
                self.tally["restarts that wait on an unready pod"] += not plan.access.limited
            else:
                assert fate not in _GOING, f"{name} stayed, announced as {fate}"
                outdated = _read_at_start(pod, configuration) != _read_at_start(pod, now)
                assert not outdated or fate is not Fate.KEPT, f"{name} is stale, unannounced"
                if fate is Fate.STALE and not outdated:
                    assert self._is_held_back(pod), f"{name} was called stale, and is not"

    def _check_offline(self, plan, before, configuration, size, stalled):
        now = self._configuration()
        self.tally["changes also planned offline"] += 1

        def is_outdated(pod):
            """It assumes that the base runs, which a pod of an older template does not."""
            changed = _read_at_start(pod, configuration) != _read_at_start(pod, now)
            return changed and not self._is_held_back(pod)

        self.tally += limited.check_offline(
            plan,
            before,
            self._pods,
            (size, limited.sizes_in(self._cluster, self._stack.namespace)),
            stalled=stalled | self._stalled,
            outdated=is_outdated,
        )

    def _check_hooks(self, plan, requests, outputs_move):
        ran = Counter(
            each.name
            for each in requests
            if (each.resource, each.namespace, each.code) == ("jobs", self._stack.namespace, 201)
            if each.writes
        )
        listed = Counter(hook.ref.name for hook in plan.hooks)
        assert ran <= listed, "a hook ran unannounced"
        assert ran == listed or outputs_move, "an announced hook did not run"
        names = {"web-before-update": "beforeUpdate", "web-after-update": "afterUpdate"}
        for name in ran.keys() - {"web-before-delete"}:
            job = self._cluster.get(ObjectRef(*JOB, self._stack.namespace, name))
            command = job["spec"]["template"]["spec"]["containers"][0]["command"]
            assert command == [self._worlds[-1]["hooks"][names.get(name, "PreSync")]]
        self.tally["hooks run"] += ran.total()

    def _check_claims(self, plan, before):
        lost = {name for name, uid in before.items() if self._claims.get(name) != uid}
        said = " ".join(each.message for each in plan.warnings if each.code == "data-loss")
        named = before.keys() & said.replace(",", " ").split()
        assert lost <= named, f"{lost - named} went, and no warning named them"
        assert lost == named, f"{named - lost} stayed, announced as lost"
        if plan.access.limited:
            return
        self.tally["claims lost, as announced"] += len(lost)
        for change in plan.objects:
            if change.action is Action.REPLACE and change.ref.name == "db":
                self.tally["replacements of a StatefulSet with claims"] += 1

    def _check_writes(self, plan, requests, outcome, outputs_move):
        written = {
            (each.resource, each.name)
            for each in requests
            if each.writes and each.code < 300 and each.namespace == self._stack.namespace
            if each.resource not in ("pods", "jobs")
            if not each.name.startswith(marks.INTERNAL_PREFIX)
            if (each.verb, each.resource) != ("patch", "persistentvolumeclaims")  # to keep them
        }
        after = self._plan().plan
        later = after.objects
        assert (after.hooks, after.errors) == ((), ()), "the next plan is not empty"
        assert all(each.action is Action.DELETE for each in later), "the next plan is not empty"
        assert {str(each.ref) for each in later} <= {
            " ".join(t.split()[:2]) for t in outcome.deferred
        }
        deferred = {
            each.ref
            for each in plan.objects
            if any(t.startswith(f"{each.ref} stays") for t in outcome.deferred)
        }
        listed = {
            (self._cluster.resource(each.ref.type).plural, each.ref.name)
            for each in plan.objects
            if each.ref not in deferred and each.ref.type != JOB
        }
        assert written <= listed
        unsure = {each.ref.name for each in plan.objects if UNKNOWN in str(each.fields)}
        assert {name for _, name in listed - written} <= (unsure if outputs_move else set())
        self.tally["objects written"] += len(written)

    def _disturb(self):
        """What people and autoscalers do to a cluster between two commits."""
        rng, cluster, world = self._rng, self._cluster, self._worlds[-1]
        # Chosen from the seed and the world alone, so that a seed tells one story.
        what = rng.choice(
            ("nothing",) * 5 + ("unready",) * 3 + ("env", "restart", "scale", "config", "delete")
        )
        name, number = rng.choice(("api", "db", "agent", "web", "web")), rng.randrange(60)
        found = [
            w for kind in sorted(WORKLOADS) for w in cluster.items(kind, self._stack.namespace)
        ]
        workload = next((each for each in found if each["metadata"]["name"] == name), None)
        if what == "config":
            ref = ObjectRef(*CONFIG_MAP, self._stack.namespace, "settings")
            cluster.patch(ref, {"data": {"abd"[number % 3]: "by hand"}}, manager="kubectl-edit")
        if workload is None:
            return what
        ref = ObjectRef.of(workload)
        pods = sorted(
            n for pod in self._pods.values() if (n := pod["metadata"]["name"]).startswith(name)
        )
        if what == "unready" and pods and not worlds.stalls(world):
            pod = pods[number % len(pods)]
            if not any(
                p["spec"]["containers"][0]["image"].endswith(worlds.STUCK)
                for p in self._pods.values()
            ):
                self._unready[pod] = "web" if name == "web" else "plain"
                self._sandbox.node.tell(ref.namespace, pod, "unready")
        elif what == "env":
            env = [
                *workload["spec"]["template"]["spec"]["containers"][0].get("env", ()),
                {"name": "DEBUG", "value": "1"},
            ]
            patch = [{"op": "add", "path": "/spec/template/spec/containers/0/env", "value": env}]
            cluster.patch(ref, patch, manager="kubectl-set")
        elif what == "restart":
            stamp = {"annotations": {"kubectl.kubernetes.io/restartedAt": f"at {number}"}}
            cluster.patch(
                ref, {"spec": {"template": {"metadata": stamp}}}, manager="kubectl-rollout"
            )
        elif what == "scale" and name != "agent":
            cluster.patch(
                ref, {"spec": {"replicas": 1 + number % 5}}, subresource="scale", manager="kubectl"
            )
        elif what == "delete":
            cluster.delete(ref)
        return f"{what} {name}"

    def _heal(self, component):
        for pod in [pod for pod, owner in list(self._unready.items()) if owner == component]:
            del self._unready[pod]
            with suppress(ApiError):  # it may have gone already
                self._sandbox.node.tell(self._stack.namespace, pod, "run")

    def _rest(self):
        pods, claims = eventually(lambda: at_rest(self._cluster, self._stack.namespace))
        self._claims = {each["metadata"]["name"]: each["metadata"]["uid"] for each in claims}
        self._pods = {pod["metadata"]["uid"]: pod for pod in pods}
        return self._pods

    def _configuration(self):
        objects = (
            o
            for kind in (CONFIG_MAP, SECRET)
            for o in self._cluster.items(kind, self._stack.namespace)
        )
        return {each["metadata"]["name"]: each.get("data", {}) for each in objects}

    def _is_held_back(self, pod):
        """Whether its workload's own status says that some pods run an older template."""
        name = pod["metadata"]["name"].partition("-")[0]
        kind = next(each for each in WORKLOADS if each.name == worlds.PLAIN[name])
        status = self._cluster.get(ObjectRef(*kind, self._stack.namespace, name))["status"]
        updated = status.get("updatedReplicas") or status.get("updatedNumberScheduled") or 0
        return updated < (status.get("replicas") or status["currentNumberScheduled"])


def _is_unchecked(plan):
    return any(each.code == "pods-unchecked" for each in plan.warnings)


def _differences(*plans):
    lines = (pformat(asdict(plan)).splitlines() for plan in plans)
    return "\n".join(unified_diff(*lines, n=2))


def _read_at_start(pod, configuration):
    container, settings = pod["spec"]["containers"][0], configuration.get("settings", {})
    values = [settings.get("a") for each in container.get("env", ()) if each["name"] == "A"]
    values += [settings.get("b") for m in container["volumeMounts"] if m.get("subPath") == "b"]
    for source in container.get("envFrom", ()):
        values.append(configuration.get(next(iter(source.values()))["name"]))
    return values
