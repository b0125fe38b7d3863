"""Gives random charts to Helm in one namespace and to asbuilt in another, and compares.

Only the differences that docs/helm.md lists are let through, each where it is named below.
"""

import random
from collections import Counter

from asbuilt.apply.run import Apply, ApplyOptions
from asbuilt.cli.diff import renderer_for
from asbuilt.plan.planner import make_plan
from asbuilt.report.text import text
from tests.oracle import charts
from tests.oracle.meaning import DRAW, fields_in, meaning
from tests.support import audit, commands
from tests.support.objects import create_namespace, unique


class BesideHelm:
    def __init__(self, sandbox, folder, seed, *, lookup, chart=None):
        self.tally = Counter()
        self._sandbox, self._folder, self._seed, self._lookup = (
            sandbox,
            folder / "app",
            seed,
            lookup,
        )
        self._cluster = sandbox.control_plane.connect()
        self._rng = random.Random(seed)
        self._chart = chart or charts.initial(self._rng)
        self._theirs, self._ours = (create_namespace(self._cluster, unique(n)) for n in ("h", "a"))
        self._before = {self._theirs: {}, self._ours: {}}
        self._story = []

    def run(self, changes):
        self.step(self._chart, "install")
        for _ in range(changes):
            chart, edits = self._chart, []
            while chart == self._chart or self._rng.random() < 0.4:
                chart, edit = charts.edited(self._rng, chart)
                edits.append(edit)
            self.step(chart, ", ".join(edits))
            self.tally["changes"] += 1
        return self.tally

    def step(self, chart, words):
        self._chart = chart
        self._story.append(words)
        chart.write(self._folder)
        planned = self._plan()
        try:
            with audit.recording(self._sandbox.control_plane.audit_log) as requests:
                helm = ("helm", "upgrade", "--install", "app", self._folder, "-n", self._theirs)
                commands.run(*helm, "--kubeconfig", self._sandbox.kubeconfig, code=0)
                outcome = Apply(self._cluster, planned, ApplyOptions(timeout=120)).run()
            assert outcome.ok, outcome
            self._compare(planned.plan, requests)
            left = self._plan().plan
            assert left.empty, f"the next plan is not empty:\n{text(left)}"
        except Exception as error:
            features = sorted(chart.features), sorted(chart.sub_features)
            error.add_note(f"seed {self._seed}, lookup {self._lookup}, {features}: {self._story}")
            error.add_note(text(planned.plan))
            raise

    def _plan(self):
        arguments = self._folder, None, self._ours, None, None, self._lookup
        return make_plan(self._cluster, *renderer_for(self._cluster, *arguments))

    def _compare(self, plan, requests):
        namespaces = self._theirs, self._ours
        helms_jobs, our_jobs = (_jobs_started(requests, each) for each in namespaces)
        now = {each: fields_in(self._cluster, each) for each in namespaces}
        # Listed: the Job of an earlier run may be gone, or stay.
        theirs, ours = (meaning(_without_old_hooks(now[each], our_jobs)) for each in namespaces)
        assert ours == theirs, f"objects differ from Helm's: {_differences(ours, theirs)}"
        self.tally["fields compared"] += len(ours)

        hooks = [name for name in helms_jobs if _is_hook(name, now[self._theirs])]
        if plan.hooks or any(each.ref.kind != "Job" or each.after for each in plan.objects):
            assert [name for name in our_jobs if _is_hook(name, now[self._ours])] == hooks, "hooks"
            assert sorted(our_jobs) == sorted(helms_jobs), "Jobs"
            self.tally["hooks run"] += len(hooks)
        else:  # Listed: a change that reaches nothing runs no hook.
            assert not our_jobs
            self.tally["changes that reached nothing"] += 1
        self._check_what_stayed(plan, now)
        self._before = now

    def _check_what_stayed(self, plan, now):
        """Listed: we keep a random value that Helm draws again. Never the other way round."""
        theirs, ours = (self._before[each] for each in (self._theirs, self._ours))
        said = " ".join(each.message for each in plan.warnings if each.code == "regenerated")
        was, meant = meaning(ours), meaning(now[self._ours])
        for place in ours.keys() & now[self._ours].keys():
            kind, name, field = place
            old, new = ours[place], now[self._ours][place]
            if kind == "Job":
                continue
            if field == "sum":
                covered = [p for p in meant if p[:2] == ("Secret", name)]
                moved = any(ours.get(each) != now[self._ours][each] for each in covered)
                assert new != old or not moved, f"{place} stayed, and its Secret changed"
            if theirs.get(place) == now[self._theirs][place]:
                assert new == old, f"{place} changed, and Helm's did not"
            elif _draws(old) - _draws(new):
                assert f"/{name}:" in said, f"{place} was drawn anew without a word"
                self.tally["values drawn anew, and named"] += 1
            elif was[place] == meant[place] and field not in ("sum", "key", "ca"):
                assert new == old, f"{place} changed for no reason"
                self.tally["values kept that Helm drew again"] += 1


def _draws(text):
    return {text} if "-----BEGIN" in text else set() if "$2" in text else set(DRAW.findall(text))


def _jobs_started(requests, namespace):
    made = (each for each in requests if each.writes and each.code == 201)
    return [each.name for each in made if (each.resource, each.namespace) == ("jobs", namespace)]


def _is_hook(name, fields):
    return fields.get(("Job", name, "hook"), "deleted by its policy") != ""


def _without_old_hooks(fields, started):
    return {
        (kind, name, field): value
        for (kind, name, field), value in fields.items()
        if kind != "Job" or name in started or not _is_hook(name, fields)
    }


def _differences(ours, theirs):
    places = (place for place in sorted({*ours, *theirs}) if ours.get(place) != theirs.get(place))
    return [f"{place}: {ours.get(place)!r}, not {theirs.get(place)!r}" for place in places]
