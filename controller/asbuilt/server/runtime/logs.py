"""Logs as one JSON object a line, or as text for a terminal."""

import logging
import sys
from datetime import UTC, datetime

import orjson

_STANDARD = {*vars(logging.makeLogRecord({})), "message"}


class _Formatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        level, message = record.levelname.lower(), record.getMessage()
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        if self._as_json:
            return _json({"time": time, "level": level, "message": message, **fields})
        pairs = (f"{key}={_json(value)}" for key, value in fields.items())
        return " ".join((time[11:19], level.ljust(7), message, *pairs))


def configure(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Formatter(as_json=as_json))
    # Below this level, libraries log requests, which can hold credentials.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("asbuilt").setLevel(level.upper())


def _json(value: object) -> str:
    try:
        return orjson.dumps(value, default=str).decode()
    except TypeError:  # a file name that is not UTF-8
        return orjson.dumps(ascii(value)).decode()
