"""A stack in a folder, and the checks that hold every plan to its word."""

import json
import re
import shutil

from asbuilt.apply.run import Apply, ApplyOptions
from asbuilt.cli.diff import renderer_for
from asbuilt.core import fieldpath, marks
from asbuilt.core.live import substance
from asbuilt.core.objects import ObjectRef, StackId, annotations, version_of
from asbuilt.core.quantity import by_value
from asbuilt.plan import model
from asbuilt.plan.model import Action, Fate
from asbuilt.plan.planner import PlanOptions, make_plan
from tests.support.objects import live_pods
from tests.support.waiting import eventually

_TOKEN_VOLUME = re.compile(r"kube-api-access-\w{5}")
_ENDING = (Action.REPLACE, Action.DELETE)
_WITHHELD = (model.UNKNOWN, model.GENERATED, model.HIDDEN, model.HIDDEN_AFTER)


class Stack:
    """Plans and applies as `user`, which is the administrator unless a test sets another."""

    def __init__(self, cluster, audit, namespace, folder):
        self.cluster = self.user = cluster
        self.namespace, self.folder = namespace, folder
        self.id = StackId(namespace, folder.name)
        self.arguments = (folder, "-n", namespace)
        self._audit = audit

    def write(self, *manifests, **component):
        """A file for each manifest. With settings for the component, a blueprint as well."""
        files = {f"{m['kind']}-{m['metadata']['name']}.yaml".lower(): m for m in manifests}
        if component:
            files = {f"objects/{name}": each for name, each in files.items()}
            files |= blueprint({"main": {"manifests": {"paths": ["objects"]}, **component}})
        self.write_files(files)

    def write_files(self, files):
        shutil.rmtree(self.folder, ignore_errors=True)
        for name, content in files.items():
            (file := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))

    def planned(self, **options):
        self.user.discovery.forget()
        _, renderer = renderer_for(self.user, self.folder, None, self.namespace, None, None, False)
        return make_plan(self.user, self.id, renderer, PlanOptions(**options))

    def plan(self, *manifests, **component):
        if manifests:
            self.write(*manifests, **component)
        return self.planned().plan

    def run(self, planned, **options):
        return Apply(self.user, planned, ApplyOptions(**{"timeout": 60} | options)).run()

    def apply(self, *manifests, **component):
        """Plans and applies, and checks that just what the plan showed has happened."""
        if manifests:
            self.write(*manifests, **component)
        planned = self.planned()
        plan = planned.plan
        assert not plan.errors
        if not plan.first:
            assert self.planned(full=True).plan.digest == plan.digest
        before, pods = [self._read(each) for each in plan.objects], self.pods()
        with self._audit() as requests:
            outcome = self.run(planned)
        assert outcome.ok, outcome
        listed = {each.ref.name for each in (*plan.objects, *plan.hooks)}
        written = {each.name for each in requests if each.writes and each.code < 300}
        if any(each.ref.kind == "StatefulSet" and each.action in _ENDING for each in plan.objects):
            listed |= {each.name for each in requests if _patches_claim(each)}  # to keep them
        assert not {n for n in written - listed if n and not n.startswith(marks.INTERNAL_PREFIX)}
        self.cluster.discovery.forget()
        for change, old in zip(plan.objects, before, strict=True):
            _check(change, old, self._read(change))
        if not plan.fates.keys() & {Fate.CANDIDATE, Fate.UNKNOWN}:
            # The garbage collector may take a moment over the pods of a Job that was deleted.
            eventually(lambda: self.pods().keys().isdisjoint(going(plan)))
            gone = pods.keys() - self.pods().keys()
            assert sorted(map(pods.get, gone)) == sorted(map(pods.get, going(plan)))
        for full in (False, True):
            after = self.planned(full=full).plan
            assert after.empty, (fields(after), actions(after), after.errors)
        return plan

    def ref(self, manifest):
        ref = ObjectRef.of(manifest)
        if not self.cluster.discovery.resource(ref.type):
            self.cluster.discovery.forget()
        if self.cluster.resource(ref.type).namespaced and not ref.namespace:
            return ref._replace(namespace=self.namespace)
        return ref

    def live(self, manifest, path=""):
        """The live object, or its value at a field path; None where there is none."""
        found = self.cluster.get(self.ref(manifest), version_of(manifest))
        value = fieldpath.get(found, fieldpath.parse(path)) if path else found
        return None if value is fieldpath.MISSING else value

    def pods(self):
        pods = live_pods(self.cluster, self.namespace).values()
        return {each["metadata"]["uid"]: each["metadata"]["name"] for each in pods}

    def put(self, manifest, manager="someone-else"):
        """Another party's server-side apply."""
        body = fieldpath.put(manifest, ("metadata", "namespace"), self.ref(manifest).namespace)
        return self.cluster.apply(body, manager=manager).body

    def edit(self, manifest, patch, manager="kubectl-edit", **options):
        """A hand edit, or with another manager a controller's."""
        return self.cluster.patch(self.ref(manifest), patch, manager=manager, **options).body

    def delete(self, manifest):
        self.cluster.delete(self.ref(manifest))
        eventually(lambda: self.live(manifest) is None)

    def _read(self, change):
        version = change.api_version.rpartition("/")[2]
        served = self.cluster.discovery.resource(change.ref.type, version)
        return self.cluster.get(change.ref, version) if served else None


def blueprint(components, **more):
    head = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Blueprint"}
    return {"blueprint.yaml": head | more | {"components": components}}


def chart(**templates):
    files = {f"templates/{name}.yaml": text for name, text in templates.items()}
    return files | {"Chart.yaml": {"apiVersion": "v2", "name": "app", "version": "1.0.0"}}


def actions(plan):
    return {f"{each.ref.kind}/{each.ref.name}": each.action.value for each in plan.objects}


def fields(plan):
    return {f.path: (f.before, f.after) for change in plan.objects for f in change.fields}


def drift(plan):
    return {f.path: f.manager for change in plan.objects for f in change.fields if f.drift}


def warnings(plan):
    return {each.code: each.message for each in plan.warnings}


def going(plan):
    instances = (each for workload in plan.workloads for each in workload.instances)
    return {each.uid for each in instances if each.fate in (Fate.RESTARTED, Fate.REMOVED)}


def _patches_claim(request):
    return (request.verb, request.resource) == ("patch", "persistentvolumeclaims")


def _check(change, old, new):
    if change.action is Action.DELETE or (new is None and "ttlSecondsAfter" in str(change.after)):
        assert new is None
        return
    assert (marks.STACK in annotations(new)) == (change.action is not Action.ORPHAN)
    if old and change.action is not Action.CREATE:
        same = old["metadata"]["uid"] == new["metadata"]["uid"]
        assert same == (change.action is not Action.REPLACE)
    if change.after is None:
        return
    text = json.dumps(substance(fieldpath.drop(new, ("metadata", "annotations", marks.STACK))))
    if change.action is Action.REPLACE:  # names that are new, and that no plan could know
        text = text.replace(new["metadata"]["uid"], old["metadata"]["uid"])
        for token_volume in _TOKEN_VOLUME.findall(str(old))[:1]:
            text = _TOKEN_VOLUME.sub(token_volume, text)
    shown, real = by_value(change.after), by_value(json.loads(text))
    # A creation shows what Git says, to which the control plane adds. So it does to a new Pod.
    new_pod = change.action is Action.REPLACE and change.ref.kind == "Pod"
    for path in fieldpath.differences(shown, real):
        said, found = fieldpath.get(shown, path), fieldpath.get(real, path)
        unsaid = said is fieldpath.MISSING or not said or isinstance(said, list)
        added = unsaid and (new_pod or change.action is Action.CREATE)
        drawn = isinstance(said, list) and model.GENERATED in said
        withheld = (drawn or said in _WITHHELD) and found is not fieldpath.MISSING
        assert added or withheld, f"{change.ref} {fieldpath.show(path)}: {said!r}, not {found!r}"
