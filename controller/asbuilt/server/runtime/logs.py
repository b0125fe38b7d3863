"""Logs as one JSON object a line, or as text for a terminal."""

import json
import logging
import sys
from datetime import UTC, datetime
from functools import partial
from typing import Any

from pythonjsonlogger.json import JsonFormatter

from asbuilt.report.escape import visible

_compact = partial(json.dumps, separators=(",", ":"))


class _Json(JsonFormatter):
    def __init__(self) -> None:
        super().__init__(
            "{asctime}{levelname}{message}",
            style="{",
            rename_fields={"asctime": "time", "levelname": "level", "exc_info": "traceback"},
            json_serializer=_compact,
            json_default=str,  # the default would spell out every field of a dataclass
            json_ensure_ascii=True,  # terminals act on some characters that JSON would let pass
        )

    def formatTime(self, record: logging.LogRecord, datefmt: str | None = None) -> str:  # noqa: N802
        return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")

    def process_log_record(self, log_data: dict[str, Any]) -> dict[str, Any]:
        return log_data | {"level": log_data["level"].lower()}


class _Text(_Json):
    def serialize_log_record(self, log_data: dict[str, Any]) -> str:
        time, level, message = map(log_data.pop, ("time", "level", "message"))
        pairs = (
            f"{key}={_compact(value, default=str, ensure_ascii=False)}"
            for key, value in log_data.items()
        )
        return visible(" ".join((time[11:19], level.ljust(7), message, *pairs)))


def configure(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_Json() if as_json else _Text())
    # Below this level, libraries log requests, which can hold credentials.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("asbuilt").setLevel(level.upper())
