"""The plan as JSON, for programs. Keys may be added; none changes its meaning within a version."""

from asbuilt.core.errors import Origin
from asbuilt.core.objects import Json, ObjectRef
from asbuilt.plan.model import Action, FieldChange, HookRun, ObjectChange, Plan, WorkloadChange
from asbuilt.plan.risks.codes import risks
from asbuilt.report.access import limits

VERSION = 1


def document(plan: Plan) -> dict[str, Json]:
    return {
        "version": VERSION,
        "cluster": plan.cluster,
        "stack": plan.stack.name,
        "namespace": plan.stack.namespace,
        "revision": plan.revision,
        "digest": plan.digest,
        "components": [{"name": c.name, "change": c.change.value} for c in plan.components],
        "objects": [_object(change) for change in plan.objects],
        "workloads": [_workload(workload) for workload in plan.workloads],
        "rollouts": [_workload(workload) for workload in plan.rollouts],
        "hooks": [_hook(hook) for hook in plan.hooks],
        "hookChanges": [_object(change) for change in plan.hook_changes],
        "warnings": [{"code": each.code, "message": each.message} for each in plan.warnings],
        "risks": [{"code": each.code, "message": each.message} for each in risks(plan.warnings)],
        "errors": [{"message": each.message, **_origin(each.origin)} for each in plan.errors],
        **(_foreign(plan) if plan.foreign else {}),
        **(_limited(plan) if plan.access.limited else {}),
    }


def _limited(plan: Plan) -> dict[str, Json]:
    unread = [_names(ref) for ref in plan.unread]
    return {"access": plan.access.value, "limits": limits(plan), "unread": unread}


def _foreign(plan: Plan) -> dict[str, Json]:
    return {
        "deployer": plan.deployer and _names(plan.deployer),
        "unknown": plan.unknown,
        **({"waits": plan.withheld or plan.waits} if plan.withheld or plan.waits else {}),
    }


def _object(change: ObjectChange) -> Json:
    created = change.action is Action.CREATE and change.after
    return {
        "component": change.component,
        "apiVersion": change.api_version,
        **_names(change.ref),
        "action": change.action.value,
        "fields": [_field(field) for field in change.fields],
        "drift": change.drift,
        **({"note": change.note} if change.note else {}),
        **_origin(change.origin),
        **({"manifest": change.after} if created else {}),
    }


def _field(field: FieldChange) -> Json:
    return {
        "path": field.path,
        "before": field.before,
        "after": field.after,
        "drift": field.drift,
        **({"manager": field.manager} if field.manager else {}),
    }


def _workload(workload: WorkloadChange) -> Json:
    return {
        "component": workload.component,
        **_names(workload.ref),
        "size": {"before": workload.size_before, "after": workload.size_after},
        "because": list(workload.because),
        "instances": [
            {"uid": each.uid, "pod": each.pod, "id": each.id, "fate": each.fate.value}
            for each in workload.instances
        ],
        "effect": workload.effect.value,
        "strategy": workload.strategy,
        "underWay": workload.under_way,
        "drift": workload.drift,
        "autoscaled": workload.autoscaled,
        **({} if workload.pods_seen else {"podsSeen": False}),
    }


def _hook(hook: HookRun) -> Json:
    return {
        "component": hook.component,
        **_names(hook.ref),
        "when": hook.moment.value,
        "reason": hook.reason.value if hook.reason else None,
        "instances": list(hook.instances),
        **({} if hook.wave is None else {"wave": hook.wave}),
    }


def _names(ref: ObjectRef) -> dict[str, str]:
    return {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}


def _origin(origin: Origin | None) -> dict[str, Json]:
    return {key: value for key, value in origin._asdict().items() if value} if origin else {}
