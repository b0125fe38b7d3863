"""What a component waits for after its writes: readiness, and its outputs."""

from collections.abc import Mapping, Sequence
from functools import partial

from asbuilt.apply.session import Session
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import (
    DEPLOYMENT,
    STATEFUL_SET,
    Json,
    Manifest,
    ObjectRef,
    dig,
    version_of,
)
from asbuilt.core.readiness import READY, Readiness, State, condition, readiness
from asbuilt.plan import health, outputs
from asbuilt.plan.work import ComponentWork, Step
from asbuilt.render.desired import Output

Stored = Mapping[ObjectRef, Manifest]  # our latest read or write of each object


def until_ready(session: Session, component: str, steps: Sequence[Step], stored: Stored) -> None:
    def judge(ref: ObjectRef, live: Manifest | None) -> Readiness:
        if live is None:
            verdict = _vanished(stored[ref], session.observer.last_seen.get(ref))
        else:
            verdict = health.judge(session.cluster, live)
        if verdict.ready and live and ref in respelt and _same_revision(stored[ref], live):
            return Readiness(State.PROGRESSING, "its controller has not seen the latest change")
        if verdict.state is State.FAILED and live and _failed_before(stored[ref], live):
            return Readiness(State.PROGRESSING, verdict.message)
        if verdict.state is State.FAILED and health.vanishes(stored[ref]):
            session.journal.update_entry(ref, desired="")  # or its absence would pass for success
        return verdict

    respelt = {s.ref for s in steps if not s.passive and _is_respelt(s.live, stored[s.ref])}
    known = {step.ref: stored[step.ref] for step in steps if not step.passive}
    session.require(component, known, judge)


def for_outputs(
    session: Session, work: ComponentWork, stored: Stored, *, awaited: bool
) -> dict[str, Json]:
    """Unless the component is `awaited`, only the values that pass at once."""
    name, values = work.desired.name, dict[str, Json]()
    steps = {step.ref: step for step in work.steps}
    recorded = session.journal.state(name).outputs

    def judge(output: Output, ref: ObjectRef, live: Manifest | None) -> Readiness:
        value = outputs.evaluate(output, live)
        if isinstance(value, outputs.Pending):
            reason = value.reason
        elif value != recorded.get(output.name) and _echo_is_old(output, steps[ref], stored, live):
            reason = "its operator has not reacted to the drift repair"
        else:
            values[output.name] = value
            return READY
        return Readiness(State.PROGRESSING, f"for the output {output.name}, {reason}")

    for output in work.desired.outputs:
        ref, live = output.source, stored.get(output.source)
        if live and work.changes:  # a hook, or another of its objects, may have moved the value
            live = session.cluster.get(ref, version_of(live)) or session.observer.last_seen.get(ref)
        if steps[ref].passive and output.name in recorded:
            values[output.name] = recorded[output.name]
        elif not awaited:
            judge(output, ref, live)
        elif live:
            session.require(name, {ref: live}, partial(judge, output))
        else:
            raise AsbuiltError(f"the output {output.name} has no source, since {ref} is gone")
    return values


def _vanished(stored: Manifest, last_seen: Manifest | None) -> Readiness:
    if not health.vanishes(stored):
        return Readiness(State.FAILED, "someone deleted it")
    same = dig(last_seen, "metadata", "uid") == stored["metadata"]["uid"]
    failure = condition(last_seen, "Failed") if last_seen and same else {}
    return Readiness(State.FAILED, failure.get("message", "")) if failure else READY


def _is_respelt(before: Manifest | None, stored: Manifest) -> bool:
    """A StatefulSet restarts when `1Gi` becomes `1073741824`, and gets no new generation."""
    if before is None or ObjectRef.of(stored).type != STATEFUL_SET:
        return False
    same = all(before["metadata"][key] == stored["metadata"][key] for key in ("uid", "generation"))
    return same and before["spec"]["template"] != stored["spec"]["template"]


def _same_revision(stored: Manifest, live: Manifest) -> bool:
    return bool(dig(live, "status", "updateRevision") == dig(stored, "status", "updateRevision"))


def _failed_before(stored: Manifest, live: Manifest) -> bool:
    """A Deployment's missed deadline can outlast, by a moment, the write that mends it."""
    return (
        ObjectRef.of(live).type == DEPLOYMENT
        and readiness(stored).state is not State.FAILED
        and condition(live, "Progressing") == condition(stored, "Progressing")
    )


def _echo_is_old(output: Output, step: Step, stored: Stored, live: Manifest | None) -> bool:
    """After a repair the hash is what it was, though the status may answer the hand edit."""
    return (
        bool(step.live and step.change and step.change.drift)
        and outputs.relies_on_echo(output, live)
        and dig(live, "status") == dig(stored[step.ref], "status")
    )
