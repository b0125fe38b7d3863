"""Sequences whose Stacks have a window, which closes soon after their first apply."""

WINDOWS = [{"deny": {"schedule": "17 * * * *", "duration": "10m"}}]
_CLOSES, _OPENS, _SLACK = 17 * 60, 27 * 60, 5  # an apply begins a moment after it was decided


def has_windows(seed):
    return seed >= 300 and seed % 6 == 1


def is_closed(stack, now):
    return "windows" in stack["spec"] and _CLOSES + _SLACK <= now % 3600 < _OPENS
