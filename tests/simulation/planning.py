"""Stands in for the renderer and the planner's innermost functions, and gives real plans.

A file in a stack's folder is an object, with two lines: a value, and a shape that cannot change in
place. Those named `web…` are Deployments, and the others ConfigMaps. The file `hook` is a hook
that runs after each change, and with the file `broken` the folder does not render.
"""

from types import SimpleNamespace
from typing import NamedTuple

from asbuilt.core import marks
from asbuilt.core.errors import InputError, Notice, Problem
from asbuilt.core.hooks import Moment
from asbuilt.core.objects import CONFIG_MAP, DEPLOYMENT, JOB, ObjectRef
from asbuilt.plan.model import (
    Action,
    Fate,
    FieldChange,
    HookRun,
    ObjectChange,
    Plan,
    WorkloadChange,
)
from asbuilt.plan.work import Planned, Removal
from asbuilt.record.model import ComponentState, Record
from asbuilt.render.files_read import FilesRead
from tests.simulation.cluster import NAMESPACE, stack_id

HOOK, BROKEN, COMPONENT = "hook", "broken", "main"
_PATHS = ("spec.template", "spec.selector")


def ref_of(name):
    kind = JOB if name == HOOK else DEPLOYMENT if name.startswith("web") else CONFIG_MAP
    return ObjectRef(*kind, NAMESPACE, name)


def objects_in(folder):
    return {name: lines for name, lines in sorted(folder.items()) if name not in (HOOK, BROKEN)}


def lines_of(manifest):
    return manifest and (manifest["spec"]["template"], manifest["spec"]["selector"])


def manifest_of(name, lines, owner=""):
    ref, spec = ref_of(name), {"template": lines[0], "selector": lines[1]}
    metadata = {"name": name, "namespace": NAMESPACE}
    if owner:
        metadata["annotations"] = {marks.STACK: str(stack_id(owner))}
    version = f"{ref.group}/v1".lstrip("/")
    return {"apiVersion": version, "kind": ref.kind, "metadata": metadata, "spec": spec}


class Step(NamedTuple):
    """What a plan does to one object."""

    name: str
    action: Action
    values: frozenset  # each line that Git changes, with its new value

    def __str__(self):
        return " ".join([self.action, self.name, *(f"{k}={v}" for k, v in sorted(self.values))])


def steps_of(plan):
    """All but repairs."""
    found = set()
    for each in (*plan.objects, *plan.hook_changes):
        values = {(field.path, field.after) for field in each.fields if not field.drift}
        if each.action is Action.CREATE:
            values = zip(_PATHS, lines_of(each.after), strict=True)
        if not each.drift:
            found.add(Step(each.ref.name, each.action, frozenset(values)))
    return found


class Basis(NamedTuple):
    """What a plan was made from, which the apply and the checks need."""

    folder: dict | None  # None for a destroy
    live: dict
    landing: int  # the last that the controller had fetched
    edit: int  # the last write to a Stack that the controller had been shown


class Renderer:
    def __init__(self, source, stack, inputs, facts, options, earlier=None):
        self.source, self.files_read, self.veiled = source, None, options.veiled

    def render(self, git):
        path = self.source.path
        folder = git.folder(self.source.root.tree, path)
        if not folder:
            raise InputError(f"there is no {path}")
        if BROKEN in folder:
            raise InputError(f"{path}/{BROKEN}: this is not YAML")
        self.files_read = FilesRead(folders=frozenset([path]))
        return folder


def make_plan(client, stack, renderer, options):
    world = client.world
    world.call("api", client.account)
    folder = renderer.render(world.git)
    landing = renderer.source.root.mirror.seen or 0  # a pinned Stack needs no fetch
    planned = _plan(client, stack, folder, landing, options)
    if not renderer.veiled:
        world.checks.planned(planned.plan)
    world.pause()
    return planned


def plan_destroy(client, stack, options):
    world = client.world
    world.call("api", client.account)
    planned = _plan(client, stack, None, world.process.oldest_fetch, options)
    world.checks.planned(planned.plan)
    world.pause()
    return planned


def _plan(client, stack, folder, landing, options):
    world, cluster, wanted = client.world, client.reached, objects_in(folder or {})
    record = cluster.records.get(stack.name) or Record(stack, b"key")
    changes, errors, steps = [], [], []
    for name, lines in wanted.items():
        ref, live = ref_of(name), cluster.live.get(name)
        found = live and manifest_of(name, live.lines, live.owner)
        steps.append(SimpleNamespace(ref=ref, live=found))
        if live and _belongs_to_another(cluster, stack, ref, live, options):
            errors.append(Problem(f"{ref} belongs to the stack {stack_id(live.owner)}"))
        elif change := _change(stack, name, lines, live, record.entries.get(ref)):
            changes.append(change)
    leaving = (entry for ref, entry in sorted(record.entries.items()) if ref.name not in wanted)
    removals = [_removal(stack, each, cluster.live.get(each.ref.name), options) for each in leaving]
    changes += (each.change for each in removals if each.change)
    hooks, hook_changes = _hooks(folder or {}, record, changes)
    plan = Plan(
        options.cluster_name, stack, options.revision,
        objects=tuple(changes),
        workloads=tuple(_workloads(changes)),
        hooks=hooks,
        hook_changes=hook_changes,
        warnings=tuple(notice for each in removals for notice in each.notices),
        errors=tuple(errors),
        recorded=len(record.entries),
        first=not any(entry.uid for entry in record.entries.values()),
    )  # fmt: skip
    work = SimpleNamespace(
        desired=SimpleNamespace(name=COMPONENT, hooks=(), outputs=()),
        steps=steps,
        basis=Basis(folder, dict(cluster.live), landing, world.process.shown),
    )
    sick = (each.ref for each in steps if each.live and each.ref.name in cluster.unready)
    unready = tuple(f"{ref}: 0 of 1 are ready" for ref in sick)
    return Planned(plan, record, {COMPONENT: work}, tuple(removals), unready=unready)


def _belongs_to_another(cluster, stack, ref, live, options):
    if live.owner in ("", stack.name):
        return False
    if options.is_removed(stack_id(live.owner)) or options.dropped_elsewhere(ref):
        return False
    theirs = cluster.records.get(live.owner)
    return not theirs or (ref in theirs.entries and not theirs.entries[ref].dropped)


def _change(stack, name, lines, live, entry):
    ref, after = ref_of(name), manifest_of(name, lines)
    last = lines_of(entry and entry.manifest) or (None, None)
    if live is None:
        version = after["apiVersion"]
        return ObjectChange(
            COMPONENT, version, ref, Action.CREATE, after=after, drift=last == lines
        )
    fields = tuple(
        FieldChange(path, was, now, drift=live.by_hand and asked == now)
        for path, was, now, asked in zip(_PATHS, live.lines, lines, last, strict=True)
        if was != now
    )
    if not fields and live.owner == stack.name:
        return None
    action = Action.REPLACE if live.lines[1] != lines[1] else Action.UPDATE
    return ObjectChange(
        COMPONENT, after["apiVersion"], ref, action if fields else Action.ADOPT, fields,
        manifest_of(name, live.lines), after, drift=bool(fields) and all(f.drift for f in fields),
    )  # fmt: skip


def _removal(stack, entry, live, options):
    if live is None or live.owner != stack.name:
        return Removal(entry)
    ref, found = entry.ref, manifest_of(entry.ref.name, live.lines)
    if options.wanted_elsewhere(ref):
        action, after = Action.ORPHAN, found
    elif doubt := options.deferred_because(ref):
        return Removal(entry, found, notices=(Notice("delete-deferred", doubt),))
    else:
        action, after = Action.DELETE, None
    change = ObjectChange(COMPONENT, found["apiVersion"], ref, action, before=found, after=after)
    return Removal(entry, found, change)


def _workloads(changes):
    effects = dict.fromkeys((Action.UPDATE, Action.REPLACE), Fate.RESTARTED)
    effects[Action.DELETE] = Fate.REMOVED
    for each in changes:
        if each.ref.type == DEPLOYMENT and (effect := effects.get(each.action)):
            size = int(effect is Fate.RESTARTED)
            yield WorkloadChange(COMPONENT, each.ref, 1, size, effect=effect, drift=each.drift)


def _hooks(folder, record, changes):
    """The runs, and how the hook itself changes."""
    if HOOK not in folder:
        return (), ()
    state = record.components.get(COMPONENT) or ComponentState(COMPONENT)
    ref, was, now = ref_of(HOOK), state.outputs.get(HOOK), folder[HOOK]
    after, own = manifest_of(HOOK, now), ()
    if was is None:
        own = (ObjectChange(COMPONENT, "batch/v1", ref, Action.CREATE, after=after),)
    elif was != now:
        fields, before = (FieldChange(_PATHS[0], was[0], now[0]),), manifest_of(HOOK, was)
        own = (ObjectChange(COMPONENT, "batch/v1", ref, Action.UPDATE, fields, before, after),)
    changed = any(not (each.drift or each.action is Action.ADOPT) for each in changes)
    run = HookRun(COMPONENT, ref, Moment.AFTER_UPDATE, content=str(now))
    return (run,) * bool(own or changed or state.rounds), own
