"""The file of `diff --out`, which `apply --plan` holds a fresh plan against."""

from dataclasses import dataclass

import orjson

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json, StackId
from asbuilt.plan.model import Action, Fate, Plan
from asbuilt.report.document import document

_FORMAT = "asbuilt.dev/saved-plan"
_VERSION = 2
_AGAIN = "save it again with `asbuilt diff --out`"
_EFFECTS = {Fate.RESTARTED: "restart", Fate.REMOVED: "remove instances of"}


@dataclass(frozen=True, slots=True)
class SavedPlan:
    file: str
    cluster: str
    stack: StackId
    steps: dict[str, str]  # a digest of the values in each step, by its description
    version: int = _VERSION  # whose rules a fresh plan is compared by


def save(plan: Plan) -> bytes:
    """JSON. Its `plan` is what `-o json` prints, so it holds no secret value either."""
    if plan.access.limited:
        raise InputError(f"a plan made with --{plan.access} is an estimate, and cannot be saved")
    if plan.foreign:
        raise InputError(
            "this plan says what another tool would do, so it cannot be saved for `apply`; "
            "leave out `--out`, or `--base` and `--expand`"
        )
    content = {"plan": document(plan), "steps": _steps(plan, _VERSION)}
    saved = {"format": _FORMAT, "version": _VERSION, "checksum": digest(content), **content}
    return orjson.dumps(saved, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)


def load(data: bytes, file: str) -> SavedPlan:
    def refuse(message: str) -> InputError:
        return InputError(Problem(message, Origin(file)))

    try:
        saved = orjson.loads(data)
    except orjson.JSONDecodeError:
        raise refuse(f"this is not a saved plan, or it is damaged; {_AGAIN}") from None
    if not isinstance(saved, dict) or saved.get("format") != _FORMAT:
        raise refuse("this is not a saved plan; make one with `asbuilt diff --out`")
    if isinstance(version := saved.get("version"), int) and version > _VERSION:
        raise refuse(f"a newer asbuilt saved this plan (format {version}); upgrade, or {_AGAIN}")
    try:
        plan, steps = saved["plan"], saved["steps"]
        whole = saved["checksum"] == digest({"plan": plan, "steps": steps})
        if whole and version in (1, _VERSION):
            stack = StackId(plan["namespace"], plan["stack"])
            return SavedPlan(file, plan["cluster"], stack, dict(steps), saved["version"])
    except (KeyError, TypeError, ValueError):
        pass
    raise refuse(f"this saved plan is damaged or was edited; {_AGAIN}")


def outdated(saved: SavedPlan, fresh: Plan) -> list[str]:
    """The steps that no longer hold. Raises InputError for another stack's or cluster's plan."""
    for what, then, now, option in (
        ("stack", saved.stack, fresh.stack, "--stack and -n"),
        ("cluster", saved.cluster, fresh.cluster, "--kubeconfig and --context"),
    ):
        if then != now:
            message = f"this plan is for the {what} {then}, not {now}; check {option}"
            raise InputError(Problem(message, Origin(saved.file)))
    steps = _steps(fresh, saved.version)
    return [
        *(f"new: {step}" for step in steps if step not in saved.steps),
        *(f"other values: {s}" for s, value in steps.items() if saved.steps.get(s, value) != value),
        *(f"no longer needed: {step}" for step in saved.steps if step not in steps),
    ]


def _steps(plan: Plan, version: int) -> dict[str, str]:
    """Pod churn, autoscaling and rollouts under way leave these alone."""
    # Version 1 knew only that a hook runs, and nothing of what it or a new Secret holds.
    blind = version == 1
    unseen = {change.ref for change in plan.hook_objects} if blind else set()
    changes = [(f"{c.action} {c.ref}", c) for c in plan.objects if c.ref not in unseen]
    changes += [(f"{c.action} the hook {c.ref}", c) for c in plan.hook_changes if not blind]
    steps: dict[str, Json] = {}
    for step, change in changes:
        if change.action is not Action.UPDATE or not change.fields:
            content = change.after if blind else change.sealed or change.after
            steps[step] = [change.ref, content if change.action is Action.CREATE else None]
        for field in change.fields:
            steps[f"{step} at {field.path}"] = [field.before, field.after, field.fingerprint]
    for workload in plan.workloads:
        if workload.effect in _EFFECTS and not workload.under_way:
            steps[f"{_EFFECTS[workload.effect]} {workload.ref}"] = None
    for hook in plan.hooks:
        step = f"run the {hook.moment} hook {hook.ref}"
        steps[step] = hook.reason if blind else [hook.reason, hook.content]
    return {step: digest(values) for step, values in steps.items()}
