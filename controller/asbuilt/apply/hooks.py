"""Runs hooks, each at most once to its end, however often an apply is killed.

A round is stored before its first hook starts, and a hook's object carries the round's token.
So a later apply finds a finished hook either in the record or, failing that, in the cluster.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from asbuilt.apply import writes
from asbuilt.apply.model import Event, Phase
from asbuilt.apply.session import Session
from asbuilt.core import fieldpath, marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.fieldpath import FieldPath, Match
from asbuilt.core.hooks import Hook, Moment
from asbuilt.core.objects import JOB, POD, Manifest, ObjectRef, annotations, dig
from asbuilt.core.readiness import READY, Readiness, State, condition, readiness
from asbuilt.instances.model import failed_container
from asbuilt.instances.read import Reader
from asbuilt.plan import hook_order, hook_state
from asbuilt.plan import hooks as planning
from asbuilt.plan.hook_order import Turn
from asbuilt.plan.removals import is_ours, kept_because
from asbuilt.plan.work import Farewell

_CONTAINERS = {JOB: ("spec", "template", "spec", "containers"), POD: ("spec", "containers")}
_LOG_LINES = 20
_LOG_BYTES = 4000


def run(
    session: Session,
    component: str,
    occasion: str,
    turn: Turn,
    env: Mapping[str, str] | None = None,
) -> None:
    journal = session.journal
    begun = journal.state(component).rounds[occasion]
    if not turn.is_in(begun.done):
        journal.add_hook_object(turn.hook.ref, component)
        journal.save()
        changed = any(each.startswith(f"{turn.name} ") for each in begun.done)
        token = f"{begun.token}.{turn.label}"
        _run_one(session, component, turn.hook, token, env or {}, changed=changed)
        note_done(session, component, occasion, turn)
        journal.save()


def note_done(session: Session, component: str, occasion: str, turn: Turn) -> None:
    begun = session.journal.state(component).rounds[occasion]
    others = (each for each in begun.done if not f"{each} ".startswith(f"{turn.name} "))
    session.journal.set_round(component, occasion, replace(begun, done=(*others, turn.receipt)))


def clean_up(session: Session, component: str, occasion: str, turns: Iterable[Turn]) -> None:
    """Not after each hook, since a later one may use its service account or ConfigMap."""
    for turn in turns:
        if turn.hook.delete_on_success:
            token = session.journal.state(component).rounds[occasion].token
            remove(session, component, turn.hook.ref, f"{token}.{turn.label}/")


def bid_farewell(session: Session, farewell: Farewell, moment: Moment) -> None:
    name, occasion = farewell.component, farewell.occasion
    if not planning.begun_round(session.journal.record, farewell):
        session.journal.begin_round(name, occasion, farewell.target)
    env = {
        "ASBUILT_REASON": str(farewell.reason),
        "ASBUILT_INSTANCES": ",".join(each.id for each in farewell.instances),
    }
    turns = hook_order.at(farewell.hooks, moment)
    for turn in turns:
        # The record's copy of one that holds state has other random values than the object.
        if hook_state.lasts(turn.hook) and session.cluster.get(turn.hook.ref):
            note_done(session, name, occasion, turn)
        else:
            run(session, name, occasion, turn, env)
    clean_up(session, name, occasion, turns)


def remove(session: Session, component: str, ref: ObjectRef, run: str = "") -> None:
    """With `run`, only that run's object: a later moment may have made one of the same name."""
    entry, live = session.journal.entry(ref), session.cluster.get(ref)
    ours = live is not None and is_ours(session.stack, live)
    if ours and not annotations(live).get(marks.HOOK_RUN, "").startswith(run):
        return
    made_by_hook = marks.HOOK_RUN in annotations(live) or (entry and entry.hook)
    if live and ours and made_by_hook and not kept_because(live):
        _delete(session, component, live)
    if entry and entry.hook:
        session.journal.forget(ref)


def _run_one(
    session: Session,
    component: str,
    hook: Hook,
    token: str,
    env: Mapping[str, str],
    *,
    changed: bool,
) -> None:
    """`changed`: this round has run an earlier version of it to the end."""
    ref, body = hook.ref, _told(planning.body(hook, session.stack), env)
    stamp = f"{token}/{planning.stamp(hook, session.planned.record.key)}"
    body = fieldpath.put(body, ("metadata", "annotations", marks.HOOK_RUN), stamp)
    # The finished Job is the proof that it ran, so it must not expire by itself.
    body = fieldpath.drop(body, ("spec", "ttlSecondsAfterFinished"))

    live = writes.patiently(session, body, lambda: session.cluster.get(ref))
    if blocked := planning.obstacle(hook, live, session.stack):
        raise AsbuiltError(blocked)
    if live and kept_because(live) and not hook.runs_once:  # a Job runs only if it is new
        live = writes.patiently(session, body, lambda: session.cluster.apply(body).body)
    elif live is None or not _serves(live, stamp if changed else f"{token}/", stamp):
        if live:
            _delete(session, component, live)
        live = writes.patiently(session, body, lambda: writes.create(session, body))
        started = Event(component, Phase.WORKING, f"started the hook {ref}")
        session.options.on_event(replace(started, hook=ref if hook.runs_once else None))
    assert live is not None
    if stuck := session.wait(component, {ref: live}, _finished).get(ref):
        failed = stuck.state is State.FAILED
        how = "failed" if failed else f"timed out after {session.options.timeout:g}s"
        message = f"the hook {ref} {how}: {stuck.message}{_evidence(session, live)}"
        if failed and hook.delete_on_failure:
            remove(session, component, ref)
        raise AsbuiltError(
            f"{message}\n  the next apply {'runs it again' if failed else 'waits for it'}"
        )


def _serves(live: Manifest, finished: str, stamp: str) -> bool:
    """Whether this is the very run that we want, from an apply that did not see its end."""
    found = annotations(live).get(marks.HOOK_RUN, "")
    state = _finished(ObjectRef.of(live), live).state
    if state is State.READY:
        return found.startswith(finished)
    return (
        state is State.PROGRESSING
        and found == stamp
        and "deletionTimestamp" not in live["metadata"]
    )


def _finished(ref: ObjectRef, live: Manifest | None) -> Readiness:
    if live is None:
        return Readiness(State.FAILED, "someone deleted it")
    verdict = readiness(live) if ref.type in (JOB, POD) else READY
    if ref.type == POD and verdict.ready and dig(live, "status", "phase") != "Succeeded":
        return Readiness(State.PROGRESSING, "it has not finished")
    if ref.type == JOB and verdict.ready and condition(live, "Complete").get("status") != "True":
        return Readiness(State.PROGRESSING, "it is suspended")
    return verdict


def _delete(session: Session, component: str, live: Manifest) -> None:
    ref = ObjectRef.of(live)
    # A finished Job has no pod to wait for; a running one must stop before it is run again.
    running = _finished(ref, live).state is State.PROGRESSING
    propagation = writes.propagation(ref) if running else "Background"
    answer = session.cluster.delete(ref, uid=live["metadata"]["uid"], propagation=propagation)
    if answer and answer.get("kind") != "Status":
        session.require_gone(component, {ref: answer})


def _told(body: Manifest, env: Mapping[str, str]) -> Manifest:
    containers = _CONTAINERS.get(ObjectRef.of(body).type)
    if containers is None:
        return body
    for at, _ in enumerate(dig(body, *containers) or ()):
        for name, value in env.items():
            path: FieldPath = (*containers, at, "env", Match("name", name))
            body = fieldpath.put(body, path, {"name": name, "value": value})
    return body


def _evidence(session: Session, live: Manifest) -> str:
    """The state of its last pod, and the end of the failed container's log if it can be read."""
    pods = Reader(session.cluster).of([live])[ObjectRef.of(live)]
    if not pods or ObjectRef.of(live).type not in _CONTAINERS:
        return ""
    pod = max(pods, key=lambda each: each.created)
    text = f"\n  pod {pod.pod}: {pod.trouble or pod.state}"
    containers = dig(live, *_CONTAINERS[ObjectRef.of(live).type])
    try:
        name = failed_container(session.cluster.get(pod.ref) or {}) or containers[0]["name"]
        log = session.cluster.request(
            "GET",
            session.cluster.path(pod.ref, subresource="log"),
            query={"tailLines": str(_LOG_LINES), "container": name},
            accept="*/*",
            timeout=10,
        ).body
    except AsbuiltError:
        return f"{text}\n  its log cannot be read; try `kubectl logs -n {pod.namespace} {pod.pod}`"
    # Cleaned before it is cut, so that no half of a secret gets through.
    lines = session.clean(str(log))[-_LOG_BYTES:].splitlines()
    return text + "".join(f"\n  | {line}" for line in lines)
