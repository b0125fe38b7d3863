"""Whether a comment approves a held plan. Pure functions of values."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from asbuilt.core.objects import StackId
from asbuilt.forge.model import UserComment
from asbuilt.report.escape import code

_START = re.compile(r"\s*asbuilt\s+approve\b")
_COMMAND = re.compile(r"\s*asbuilt +approve +([0-9a-f]{1,64})\s*")
NO_WRITE_ACCESS = "its author has no write access to this repository"


class Hold(NamedTuple):
    """A plan that the pull request was told is waiting."""

    stack: StackId
    digest: str
    since: float  # in seconds since the epoch
    approvers: Sequence[str]
    waiting: str  # the digest that the Stack waits with now; empty if it does not, or may not


class Refusal(NamedTuple):
    why: str


def is_command(comment: UserComment) -> bool:
    """Otherwise it is people talking, and gets no reply."""
    return bool(_START.match(comment.body))


def judge(comment: UserComment, holds: Sequence[Hold]) -> Hold | Refusal | None:
    """The hold that it approves if its author has write access, or None if that is not known."""
    if comment.edited:
        return Refusal("it has been edited; write a new comment")
    if not (command := _COMMAND.fullmatch(comment.body)):
        return Refusal("it must be `asbuilt approve DIGEST` and nothing else")
    hold = next((each for each in holds if command[1] in (each.digest, each.waiting)), None)
    if hold is None:
        current = ", ".join(
            f"{code(each.waiting)} for {code(str(each.stack))}" for each in holds if each.waiting
        )
        return Refusal(f"no plan with that digest waits here. What waits now is {current}")
    if hold.waiting != hold.digest:
        return None
    if comment.author.casefold() not in (e.removeprefix("@").casefold() for e in hold.approvers):
        return Refusal(f"its author is not among the `approvers` of {code(str(hold.stack))}")
    if comment.created < math.floor(hold.since):  # a forge counts in whole seconds
        return Refusal("it was written before the plan was held; write a new comment")
    return hold


def reply_marker(comment: UserComment, cluster: str) -> str:
    return f"<!-- asbuilt-reply {comment.id} {cluster.encode().hex()} -->"


def reply(comment: UserComment, refusal: Refusal, cluster: str) -> str:
    whose = f"The comment by {code(comment.author)} approves nothing on cluster {code(cluster)}"
    return f"{reply_marker(comment, cluster)}\n\n🚫 **Not approved.** {whose}: {refusal.why}.\n"
