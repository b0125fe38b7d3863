"""What is shown of a Stack that a change removes. Pure."""

from dataclasses import replace

from asbuilt.api.stack import ApplyMode, StackSpec
from asbuilt.core.errors import Notice
from asbuilt.plan.model import Action, Fate, Plan

_CODE = "stack-removed"
_MOST_PODS = 20


def kept_because(spec: StackSpec) -> str:
    """Why deleting the Stack leaves its objects. Empty if they are destroyed."""
    if spec.deletion_policy != "destroy":
        return "the Stack has `deletionPolicy: orphan`"
    if spec.apply is ApplyMode.NEVER:
        return "the Stack has `apply: never`"
    return "the Stack is suspended" if spec.suspend else ""


def shown(destroy: Plan, kept: str) -> Plan:
    """`destroy` is the plan of its destroy, and `kept` says why that does not happen."""
    said = f"Stack {destroy.stack} is removed"
    left = {each.ref for each in destroy.objects if each.action is Action.DELETE}
    if not kept:
        said += ", and its objects are destroyed" if left else ""
        return replace(destroy, warnings=(Notice(_CODE, said), *destroy.warnings))
    objects = tuple(
        replace(each, action=Action.ORPHAN, after=each.before, note=kept)
        if each.ref in left
        else each
        for each in destroy.objects
    )
    said += f", and its objects stay, since {kept}" if left else ""
    instances = (each for workload in destroy.workloads for each in workload.instances)
    if pods := sorted(each.pod for each in instances if each.fate is Fate.REMOVED):
        more = f" and {len(pods) - _MOST_PODS:,} more" * (len(pods) > _MOST_PODS)
        said += f". These pods keep running: {', '.join(pods[:_MOST_PODS])}{more}"
    return replace(
        destroy,
        components=(),
        objects=objects,
        workloads=(),
        hooks=(),
        errors=(),
        warnings=(Notice(_CODE, said),),
    )
