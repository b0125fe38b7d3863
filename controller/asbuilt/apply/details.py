"""What the record keeps of an apply for `history` and `why`. Pure, and bounded in size.

Every value comes from the plan, which holds no secret.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import datetime

from asbuilt.core import marks, podspec
from asbuilt.core.objects import WORKLOADS, Json, Manifest
from asbuilt.plan.model import Action, FieldChange, ObjectChange, Plan
from asbuilt.record.model import (
    TEMPLATE_PATH,
    ApplyDetails,
    Attribution,
    Edit,
    TemplateDetails,
    Touched,
    Undone,
)

_MOST_OBJECTS = 20
_MOST_FIELDS = 10
_WIDTH = 160


def of_apply(plan: Plan, by: Attribution, began: float, *, waited: bool) -> ApplyDetails:
    """Workloads come first, since `why` looks for them."""
    changes = sorted(plan.objects, key=lambda each: each.ref.type not in WORKLOADS)
    objects = tuple(Touched(str(each.action), each.ref) for each in changes[:_MOST_OBJECTS])
    undone = [found for each in changes for found in _undone(each)][:_MOST_OBJECTS]
    return ApplyDetails(by, began, waited, objects, len(changes) - len(objects), tuple(undone))


def of_template(
    plan: Plan,
    change: ObjectChange | None,
    live: Manifest,
    by: Attribution,
    pull_requests: tuple[int, ...],
    now: float,
    clean: Callable[[str], str],
) -> TemplateDetails:
    """`clean` hides the values of the stack's Secrets, should Git repeat one in a template."""
    # Pods are stamped by the server's clock, and so is our own last write.
    entries = live["metadata"].get("managedFields") or ()
    stamps = [e["time"] for e in entries if e.get("manager") == marks.MANAGER and "time" in e]
    now = datetime.fromisoformat(max(stamps)).timestamp() if change and stamps else now
    fields = [f for f in (change.fields if change else ()) if f.path.startswith(TEMPLATE_PATH)]
    if change and change.action is Action.CREATE:
        return TemplateDetails(by, now, "created", pull_requests)
    if not fields:
        return TemplateDetails(by, now, "found", pull_requests)
    # Our own hashes only stand for the changes beside them.
    hashes = (marks.INSTANCE_HASH, marks.CONFIG_HASH)
    edits = [each for each in fields if not any(name in each.path for name in hashes)]
    if any(marks.CONFIG_HASH in each.path for each in fields):
        edits += _configuration(plan.objects, live)
    edits = edits or [FieldChange(each.path, None, None) for each in fields]
    kept = tuple(_edit(each, clean) for each in edits[:_MOST_FIELDS])
    return TemplateDetails(by, now, "changed", pull_requests, kept, len(edits) - len(kept))


def _undone(change: ObjectChange) -> Iterator[Undone]:
    if change.drift and change.action is Action.CREATE:
        yield Undone(change.ref, deleted=True)
    drifted = [each for each in change.fields if each.drift]
    drifted.sort(key=lambda each: not each.path.startswith(TEMPLATE_PATH))
    for manager in dict.fromkeys(each.manager for each in drifted):
        paths = [each.path for each in drifted if each.manager == manager]
        yield Undone(change.ref, manager, tuple(paths[:_MOST_FIELDS]))


def _configuration(changes: Iterable[ObjectChange], workload: Manifest) -> Iterator[FieldChange]:
    namespace = workload["metadata"]["namespace"]
    read = {
        (r.kind, namespace, r.name) for r in podspec.reads(workload["spec"]["template"]["spec"])
    }
    for change in changes:
        if (change.ref.type, change.ref.namespace, change.ref.name) in read:
            name = f"{change.ref.kind} {change.ref.name}"
            content = [each for each in change.fields if not each.path.startswith("metadata")]
            yield from (replace(each, path=f"{name}: {each.path}") for each in content)
            yield from [FieldChange(name, None, None)] * (not change.fields)


def _edit(change: FieldChange, clean: Callable[[str], str]) -> Edit:
    before, after = _short(change.before, clean), _short(change.after, clean)
    return Edit(change.path) if before == after else Edit(change.path, before, after)


def _short(value: Json, clean: Callable[[str], str]) -> str | None:
    if isinstance(value, dict) and value.keys() == {"name", "value"}:  # its path has the name
        value = value["value"]
    if value is None:
        return None
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    text = clean(text)
    return text if len(text) <= _WIDTH else text[: _WIDTH - 1] + "…"
