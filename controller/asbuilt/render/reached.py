"""Keeps what a chart made of a sensitive value out of our own complaints about its objects."""

from collections.abc import Iterator
from contextlib import contextmanager

from asbuilt.core.errors import InputError, Notice, Problem
from asbuilt.core.objects import Json
from asbuilt.render.draft import Draft, Rendering
from asbuilt.render.secrets import HIDDEN

_SHORTEST = 4


@contextmanager
def hiding(draft: Draft, warnings: list[Notice]) -> Iterator[None]:
    """Cleans `warnings`, and an InputError from the block, of every key and value that the
    render with other sensitive values lacks."""

    def reached() -> list[str]:
        found = _texts(draft.main) - _texts(draft.masked) if draft.masked else set()
        forms = {form for text in found for form in (text, text.lower(), repr(text)[1:-1])}
        return sorted((form for form in forms if len(form) >= _SHORTEST), key=len, reverse=True)

    def clean(message: str, forms: list[str]) -> str:
        for form in forms:
            message = message.replace(form, HIDDEN)
        return message

    try:
        yield
    except InputError as error:
        forms = reached()
        cleaned = (Problem(clean(each.message, forms), each.origin) for each in error.problems)
        raise type(error)(cleaned) from None
    forms = reached() if warnings else []
    warnings[:] = [Notice(each.code, clean(each.message, forms)) for each in warnings]


def _texts(rendering: Rendering) -> set[str]:
    found: set[str] = set()
    pending: list[Json] = [raw.manifest for raw in rendering.objects]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, list):
            pending += value
        elif isinstance(value, str):
            found.add(value)
    return found
