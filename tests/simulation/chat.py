"""A receiver of notifications in memory, which checks that no event is told twice."""

from collections import Counter

from asbuilt.api.notifications import Event
from asbuilt.notify.model import Answer, Delivery
from tests.simulation.checks import Violation, condition

NOTIFY = [{"secretRef": {"name": "chat"}, "events": [str(each) for each in Event]}]


class Chat:
    def __init__(self, world):
        self._world = world
        self.messages, self.down = [], False

    def check(self, url):
        return Answer(Delivery.DONE)

    def send(self, url, message):
        if self.down:
            return Answer(Delivery.FAILED, "cannot be reached")
        self.messages.append(message)
        self._world.count("notifications")
        self._world.wrote(f"{url} is told that {message.title}")
        if self.messages.count(message) > self._stored()[message[:2]]:
            raise Violation(f"one message was sent twice: {message.title}")
        return Answer(Delivery.DONE)

    def status_written(self, old, new):
        """A hold, or a change that is applied, has one message from its beginning."""
        if not new["spec"].get("notify"):
            return
        known, name = {each["number"] for each in _messages(old)}, new["metadata"]["name"]
        added = [each["event"] for each in _messages(new) if each["number"] not in known]
        digest, before = _held_with(new), _held_with(old)
        if "held" in added and digest and digest == before and self._no_write_failed():
            raise Violation(f"{name} tells twice that it is held")
        if digest and not any(digest in each["body"] for each in _messages(new)):
            raise Violation(f"{name} is held, and has not told so")
        if "applied" in added and _applied(old) == _applied(new) and self._no_write_failed():
            raise Violation(f"{name} tells twice that a change is applied")

    def _no_write_failed(self):
        """Otherwise one status can stand for several decisions."""
        return not (self._world.counts["outages"] or self._world.counts["single errors"])

    def _stored(self):
        found = {
            (stack["metadata"]["uid"], each["number"]): (each["title"], each["body"])
            for stacks in self._world.cluster.history
            for stack in stacks.values()
            for each in _messages(stack)
        }
        return Counter(found.values())


def _messages(stack):
    return stack.get("status", {}).get("notifications", {}).get("messages", ())


def _held_with(stack):
    held = condition(stack, "Ready").get("reason") == "Held"
    return held and stack["status"].get("pending", {}).get("digest")


def _applied(stack):
    return [stack.get("status", {}).get(key) for key in ("appliedRevision", "appliedSettings")]
