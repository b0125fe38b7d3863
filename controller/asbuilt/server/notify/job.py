"""The job that sends one Stack's messages. It alone writes `status.notified`.

A message is marked as sent before it is sent, and unmarked only if the receiver surely does not
have it. So no restart sends it twice.
"""

import functools
import logging
from collections.abc import Callable
from dataclasses import dataclass, field

from asbuilt.api.notifications import Event, Notification, Notifications
from asbuilt.api.reasons import ConditionType, ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import SECRET, Manifest, ObjectRef, StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.notify.model import Answer, Delivery, Message, Sender
from asbuilt.server.notify.receivers import urls_in
from asbuilt.server.reconcile.state import StackState, StackStates
from asbuilt.server.reconcile.verdict import listed
from asbuilt.server.runtime.backoff import Backoff
from asbuilt.server.runtime.conditions import condition
from asbuilt.server.runtime.queue import Clock, Queue, Queues
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.stacks.definition import home_of
from asbuilt.stacks.failures import is_terminal
from asbuilt.stacks.planner import Access

KEPT_SECONDS = 6 * 3600  # an older message would mislead
_LONGEST_PAUSE_SECONDS = 60.0
_WORKERS, _PATIENCE_SECONDS = 4, 30.0  # each send is a process
_TONES = {Event.APPLIED: "success", Event.HELD: "warning", Event.DRIFTED: "warning"}
log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Progress:
    uid: str
    sent: dict[str, list[int]]  # by Secret: for each URL, the number of the last message
    unwritten: bool = False  # after a write that failed, the status may say otherwise
    answers: dict[str, Answer] = field(default_factory=dict, repr=False)  # each URL's last
    retries: Backoff = field(default_factory=lambda: Backoff(1))
    condition: Manifest | None = None  # the only field that another thread reads


class NotifyJob:
    """`request_look(stack)` has the Stack's job write the status."""

    def __init__(
        self,
        states: StackStates,
        cluster: Cluster,
        access: Access,
        watches: AllWatches,
        sender: Sender,
        queues: Queues,
        request_look: Callable[[StackId], None],
        clock: Clock,
        time_of_day: Clock,
    ) -> None:
        self._states, self._cluster, self._access, self._watches = states, cluster, access, watches
        self._sender, self._request_look = sender, request_look
        self._clock, self._time_of_day = clock, time_of_day
        self._progress: dict[StackId, _Progress] = {}
        self._queue: Queue[StackId] = queues.create(
            "notify", self.run, lambda key: key.namespace, _WORKERS, _PATIENCE_SECONDS
        )

    def state_changed(self, old: StackState | None, new: StackState | None) -> None:
        if (state := new or old) and _concern(old) != _concern(new):
            self._queue.add(state.stack.id)

    def condition(self, stack: StackId) -> Manifest | None:
        """None until its receivers have been checked."""
        progress = self._progress.get(stack)
        return progress.condition if progress else None

    def run(self, key: StackId) -> float | None:
        state = self._states.get(key)
        if state is None or not state.stack.receivers:
            self._watches.forget((key, "notify"))
            if state is None:
                self._progress.pop(key, None)
            return None
        stack, progress = state.stack, self._progress.get(key)
        if progress is None or progress.uid != stack.uid:
            written = stack.status.get("notified") or []
            sent = {each["secret"]: list(each["numbers"]) for each in written}
            progress = self._progress[key] = _Progress(stack.uid, sent)
        self._watches.follow(
            (key, "notify"),
            {None: {ObjectRef(*SECRET, key.namespace, name) for name in stack.receivers}},
            functools.partial(self._queue.add, key),
            since=self._clock(),
        )
        # Only what the status has is sent: a new leader would find any other event again.
        stored = Notifications.model_validate(state.status.get("notifications") or {}).messages
        fresh = [each for each in stored if self._time_of_day() < each.time + KEPT_SECONDS]
        problems = [
            each for name in stack.receivers for each in self._serve(stack, progress, name, fresh)
        ]
        if (told := _condition(problems)) != progress.condition:
            progress.condition = told
            self._request_look(key)
        if all(each.delivery is Delivery.UNKNOWN for each in problems):
            progress.retries = progress.retries.reset()
            return None
        progress.retries = progress.retries.failed(self._clock(), _LONGEST_PAUSE_SECONDS)
        return progress.retries.until - self._clock()

    def _serve(
        self, stack: StackResource, progress: _Progress, name: str, messages: list[Notification]
    ) -> list[Answer]:
        """Sends what one Secret's URLs are owed, and gives what is wrong with them."""
        problems = []
        try:
            urls = urls_in(self._access.secret(home_of(stack), name), name)
            known = progress.sent.get(name) or [0]
            progress.sent[name] = (known + [max(known)] * len(urls))[: len(urls)]
            for at, url in enumerate(urls):
                if (answer := self._sender.check(url)).delivery is Delivery.DONE:
                    answer = self._send(stack, progress, (name, at), url, messages)
                if answer.delivery is not Delivery.DONE:
                    which = f"URL {at + 1} in Secret {name}"
                    problems.append(answer._replace(why=f"{which} {answer.why}"))
            if progress.unwritten:
                self._write(stack, progress)
        except AsbuiltError as error:
            delivery = Delivery.REFUSED if is_terminal(error) else Delivery.FAILED
            problems.append(Answer(delivery, str(error)))
        return problems

    def _send(
        self,
        stack: StackResource,
        progress: _Progress,
        place: tuple[str, int],
        url: str,
        messages: list[Notification],
    ) -> Answer:
        """In their order, and up to the first that fails."""
        name, at = place
        numbers = progress.sent[name]
        for each in messages:
            if name not in each.to or each.number <= (last := numbers[at]):
                continue
            numbers[at] = each.number
            try:
                self._write(stack, progress)
            except Exception:
                numbers[at] = last
                raise
            message = Message(each.title, each.body, _TONES.get(each.event, "failure"))
            answer = progress.answers[url] = self._sender.send(url, message)
            if answer.delivery in (Delivery.FAILED, Delivery.REFUSED):
                numbers[at] = last
                self._write(stack, progress)
                break
            about = {"stack": str(stack.id), "event": str(each.event), "secret": name}
            log.info("sent a notification", extra=about)
        return progress.answers.get(url, Answer(Delivery.DONE))

    def _write(self, stack: StackResource, progress: _Progress) -> None:
        notified = [{"secret": k, "numbers": list(v)} for k, v in sorted(progress.sent.items())]
        progress.unwritten = True
        patch = {"metadata": {"uid": stack.uid}, "status": {"notified": notified}}
        self._cluster.patch(stack.ref, patch, subresource="status")
        progress.unwritten = False


def _concern(state: StackState | None) -> object:
    if state is None or not state.stack.receivers:
        return None
    messages = (state.status.get("notifications") or {}).get("messages")
    return state.stack.edition, state.sync.token, messages


def _condition(problems: list[Answer]) -> Manifest:
    if not problems:
        return condition(ConditionType.NOTIFYING, True, "Accepted", "events are sent")
    wrong = any(each.delivery is Delivery.REFUSED for each in problems)
    reason = ReadyReason.INVALID_SETTINGS if wrong else "ReceiverUnavailable"
    message = listed(list(dict.fromkeys(each.why for each in problems)))
    return condition(ConditionType.NOTIFYING, False, reason, message)
