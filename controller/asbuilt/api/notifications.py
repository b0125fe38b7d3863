"""`spec.notify`'s events, and what a Stack's status keeps so that each is sent once."""

from enum import StrEnum

from pydantic import Field

from asbuilt.blueprint.union import Model


class Event(StrEnum):
    HELD = "held"
    FAILED = "failed"
    ROLLED_BACK = "rolled-back"
    APPLIED = "applied"
    DRIFTED = "drifted"


DEFAULT_EVENTS = (Event.HELD, Event.FAILED, Event.ROLLED_BACK)


class Change(Model):
    revision: str
    impact: str
    link: str


class Noted(Model):
    event: Event
    revision: str
    generation: int
    about: str = Field(description="Tells it from another such event, as a plan's digest does.")


class Notification(Model):
    number: int
    time: int = Field(description="In seconds since the epoch.")
    event: Event
    title: str
    body: str
    to: list[str] = Field(description="The Secrets that asked for this event.")


class Notifications(Model):
    change: Change | None = Field(default=None, description="The one that is being applied.")
    noted: list[Noted] = Field(default_factory=list, description="Events that still last.")
    messages: list[Notification] = Field(default_factory=list, description="The newest.")


class Notified(Model):
    secret: str
    numbers: list[int] = Field(description="For each of its URLs, the last message sent there.")
