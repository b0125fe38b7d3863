"""What is sent, and what came of it."""

from enum import StrEnum
from typing import NamedTuple, Protocol


class Message(NamedTuple):
    title: str
    body: str
    tone: str  # Apprise's: info, success, warning or failure


class Delivery(StrEnum):
    DONE = "done"
    REFUSED = "refused"  # the URL is wrong, or may not be used
    FAILED = "failed"  # the receiver does not have the message
    UNKNOWN = "unknown"  # it may have it


class Answer(NamedTuple):
    delivery: Delivery
    why: str = ""  # goes on from "The URL", and quotes no part of it that could be secret


class Sender(Protocol):
    def check(self, url: str) -> Answer:
        """Whether the URL may be used. Connects to nothing."""

    def send(self, url: str, message: Message) -> Answer: ...
