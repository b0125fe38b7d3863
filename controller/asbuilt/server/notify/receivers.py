"""The URLs in a Secret of `spec.notify`."""

import re

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Manifest
from asbuilt.core.secret_data import data_of, text_of

MOST_URLS = 10
_BETWEEN = re.compile(r"[,\s]+(?=[a-z0-9]+://)", re.IGNORECASE)


def urls_in(secret: Manifest, name: str) -> list[str]:
    """One a line, or with spaces or commas between them."""
    holder = f"Secret {name}"
    text = text_of(data_of(secret).get("url", b""), "url", holder).removeprefix("\ufeff")
    lines = (line for each in text.splitlines() if (line := each.strip(" \t,")))
    urls = [url for line in lines if not line.startswith("#") for url in _BETWEEN.split(line)]
    if not urls:
        raise InputError(f"{holder} has no Apprise URL under the key `url`; put one there")
    if len(urls) > MOST_URLS:
        raise InputError(f"{holder} has {len(urls):,} URLs, and the limit is {MOST_URLS}")
    return urls
