"""A report's words as Markdown."""

import re
from collections.abc import Iterable, Sequence

from asbuilt.report import impact
from asbuilt.report.escape import code, prose
from asbuilt.report.model import Message, Name, Note, Stack, Subject, Words

_MOST_NAMED = 3


def words(pieces: Words) -> str:
    return "".join(
        code(each) if isinstance(each, Name) else prose(each) if isinstance(each, Message) else each
        for each in pieces
    )


def some(items: Sequence[str], most: int = _MOST_NAMED) -> str:
    more = len(items) - most
    return ", ".join(items[:most]) + (f" and {more:,} more" if more > 0 else "")


def stacks(found: Iterable[Stack]) -> str:
    each = list(dict.fromkeys(found))
    if len(each) > _MOST_NAMED:
        return impact.plural(len(each), "stack")
    return ", ".join(words(stack.words) for stack in each)


def subject(one: Subject, *, several: bool) -> str:
    return words(one.words) + (f" in {words(one.stack.words)}" if several else "")


def subjects(found: Sequence[Subject], *, several: bool) -> str:
    """Such as "Deployment `web` in 12 stacks", or "40 Deployments"."""
    distinct = list(dict.fromkeys(words(each.words) for each in found))
    names = ", ".join(distinct) if len(distinct) <= _MOST_NAMED else counted(found)
    return f"{names} in {stacks(each.stack for each in found)}" if several else names


def counted(found: Sequence[Subject]) -> str:
    """Plain text, so only a kind that is one word is named."""
    kinds = {each.kind for each in found}
    regular = len(kinds) == 1 and re.fullmatch("[A-Za-z]+[^\\Wsxy_]", found[0].kind, re.ASCII)
    return impact.plural(len(found), found[0].kind if regular else "object")


def note(one: Note) -> str:
    where = f"{stacks(one.stacks)}: " if one.stacks else ""
    return where + words(one.words) + (f" ({code(one.code)})" if one.code else "")
