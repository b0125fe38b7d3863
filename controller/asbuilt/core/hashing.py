"""Digests of JSON values. They are stored in clusters, so their form never changes."""

import hashlib
import hmac
import os

import orjson

from asbuilt.core.objects import Json

# In place of a stack's key, to tell secrets apart within one process.
PROCESS_KEY = os.urandom(32)


def canonical(value: Json) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS, default=list)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()[:32]


def keyed_digest(key: bytes, value: Json) -> str:
    """For anything that covers a secret: without the key, a guess cannot be checked."""
    return hmac.digest(key, canonical(value), "sha256").hex()[:32]
