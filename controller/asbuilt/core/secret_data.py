"""What a Secret holds, as bytes or as text."""

import base64

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Manifest, ObjectRef


def data_of(secret: Manifest) -> dict[str, bytes]:
    return {key: base64.b64decode(value) for key, value in (secret.get("data") or {}).items()}


def texts_of(secret: Manifest) -> dict[str, str]:
    holder = str(ObjectRef.of(secret))
    return {key: text_of(value, key, holder) for key, value in data_of(secret).items()}


def text_of(value: bytes, key: str, holder: str) -> str:
    """One value as text. The error names `key` and `holder`, and shows no byte of it."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        raise InputError(f"`{key}` in {holder} is not UTF-8 text") from None
