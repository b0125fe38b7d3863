"""Whether a Stack's windows let a change through. Pure functions of the time."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from asbuilt.api.stack import Period, Window
from asbuilt.core.durations import seconds
from asbuilt.core.errors import InputError

_MOST_STEPS = 400  # overlapping windows can keep a Stack closed for ever


class Closure(NamedTuple):
    why: str
    seconds: float  # until it may open


class _Schedule(NamedTuple):
    denies: bool
    cron: str
    seconds: float
    zone: ZoneInfo

    def start_for(self, at: float) -> float | None:
        """The earliest start of a period that has not ended at this time."""
        # The duration is elapsed time, so it is taken off before the clock of the zone comes in.
        after = datetime.fromtimestamp(at - self.seconds, UTC).astimezone(self.zone)
        # In an hour that the clocks repeat, the schedule may name a start that has passed.
        starts = (each.timestamp() for each in CronSim(self.cron, after))
        return next((start for start in starts if start + self.seconds > at), None)


def problem(windows: Sequence[Window] | None) -> str:
    """What is wrong with the first that cannot be read, or ""."""
    try:
        _read(windows or ())
    except InputError as error:
        return f"{error}; until it is mended, it counts as closed"
    return ""


def closure(windows: Sequence[Window] | None, now: float) -> Closure | None:
    """None if a change may be applied at `now`, in seconds since the epoch."""
    if wrong := problem(windows):
        return Closure(wrong, float("inf"))
    schedules, at = _read(windows or ()), now
    for _ in range(_MOST_STEPS):
        if (later := _closed_until(schedules, at)) is None:
            if at == now:
                return None
            when = datetime.fromtimestamp(at, schedules[0].zone)
            return Closure(f"its window is closed until {when:%a %F %H:%M %Z}", at - now)
        if later == float("inf"):
            break
        at = later
    return Closure("its windows are closed, and no opening is in sight", at - now)


def _closed_until(schedules: Sequence[_Schedule], at: float) -> float | None:
    """A time before which nothing opens; None if it is open at `at`."""
    ends, allowed = [], []
    for each in schedules:
        start = each.start_for(at)
        if not each.denies:
            allowed.append(float("inf") if start is None else start)
        elif start is not None and start <= at:
            ends.append(start + each.seconds)
    if allowed and min(allowed) > at:
        ends.append(min(allowed))
    return max(ends, default=None)


def _read(windows: Sequence[Window]) -> list[_Schedule]:
    return [
        _schedule(period, f"spec.windows[{index}]", denies=period is window.deny)
        for index, window in enumerate(windows)
        for period in filter(None, (window.deny, window.allow))
    ]


def _schedule(period: Period, place: str, *, denies: bool) -> _Schedule:
    name = period.time_zone or "UTC"
    try:
        zone = ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        message = f"{place} has the unknown time zone {name!r}; give one such as Europe/Berlin"
        raise InputError(message) from None
    try:
        if len(period.schedule.split()) != 5:  # with a sixth, the first would count seconds
            raise CronSimError("wrong number of fields")
        CronSim(period.schedule, datetime(2000, 1, 1, tzinfo=zone))
    except CronSimError as error:
        raise InputError(
            f"{place} has the schedule {period.schedule!r}, which cannot be read "
            f"({str(error).lower()}); write minute, hour, day, month and weekday, as in "
            "'0 16 * * fri'"
        ) from None
    if (length := seconds(period.duration)) > 366 * 86400:
        raise InputError(f"{place} lasts over a year; use `asbuilt suspend` for that")
    return _Schedule(denies, period.schedule, length, zone)
