"""The lesser things that a plan has to say, a sentence each."""

from collections.abc import Iterator

from asbuilt.core.objects import ObjectRef
from asbuilt.plan.model import Action, Fate, Plan
from asbuilt.plan.risks.codes import RANKS
from asbuilt.report import impact
from asbuilt.report.diff import brief
from asbuilt.report.model import Message, Name, Note, Words

_MOST_PODS = 100


def by_heading(plan: Plan) -> dict[str, Iterator[Note]]:
    warnings = (each for each in plan.warnings if each.code not in RANKS)
    return {
        "Warnings": (Note((Message(each.message),), each.code) for each in warnings),
        "Hooks that will run": _hooks(plan),
        "Rollouts already under way": _rollouts(plan),
        impact.drift_heading(plan): _drift(plan),
    }


def names(pods: list[str]) -> Words:
    """With spaces between them, as kubectl takes them."""
    more = len(pods) - _MOST_PODS
    words = [piece for pod in pods[:_MOST_PODS] for piece in (" ", Name(pod))][1:]
    return (*words, *[f" and {more:,} more"] * (more > 0))


def _named(ref: ObjectRef, plan: Plan) -> Words:
    return Message(ref.kind), " ", Name(impact.name(ref, plan.stack.namespace))


def _hooks(plan: Plan) -> Iterator[Note]:
    pods = {(w.component, each.id): each.pod for w in plan.workloads for each in w.instances}
    for hook in plan.hooks:
        words = (*_named(hook.ref, plan), f": {impact.hook_moment(hook)} of ", Name(hook.component))
        going = [pods.get((hook.component, each), each) for each in hook.instances]
        yield Note((*words, ", for ", *names(going)) if going else words)


def _rollouts(plan: Plan) -> Iterator[Note]:
    """The restarts that go on whether or not the plan is applied."""
    for each in (*plan.rollouts, *(each for each in plan.workloads if each.under_way)):
        going = [one.pod for one in each.instances if one.fate is Fate.RESTARTED]
        yield Note((*_named(each.ref, plan), *((" is replacing ", *names(going)) if going else ())))


def _drift(plan: Plan) -> Iterator[Note]:
    for change in impact.drifted(plan):
        name = _named(change.ref, plan)
        fields = [field for field in change.fields if field.drift]
        if change.drift and (change.action is not Action.UPDATE or not fields):
            yield Note((*name, f" {impact.drift_note(change)}"))
        for field in fields:
            now, then = (
                "absent" if each is None else Name(brief(each))
                for each in (field.before, field.after)
            )
            by = (", changed by ", Name(field.manager)) if field.manager else ()
            yield Note((*name, ": ", Name(field.path), " ", now, " → ", then, *by))
