"""Choosing among the fleet's stacks, and laying them out by app and environment. Pure."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from asbuilt.web.summary import Summary

_APP_LABELS = ("app", "app.kubernetes.io/name")
_ENVIRONMENT_LABELS = ("env", "environment")
_MOST_COLUMNS = 12
OTHER = "(own namespace)"
# A change travels from left to right. Names that start otherwise come between test and staging.
_STAGES = {"dev": 0, "test": 1, "qa": 1, "stag": 3, "pre": 4, "prod": 5, OTHER: 6}


class Filters(NamedTuple):
    """The fields are those of the page's query."""

    q: str = ""
    namespace: str = ""
    state: str = ""

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        return cls(*(query.get(name, "") for name in cls._fields))

    def search(self, stacks: Iterable[Summary]) -> list[Summary]:
        """All but `state`, so that each state can show its count."""
        words = self.q.casefold().split()
        within = (each for each in stacks if self.namespace in ("", each.line.stack.namespace))
        return [each for each in within if not words or _matches(each, words)]


def _matches(stack: Summary, words: Sequence[str]) -> bool:
    line, labels = stack.line, {f"{key}={value}".casefold() for key, value in stack.labels.items()}
    said = (str(line.stack), line.reason, line.message, line.revision, line.cluster, stack.target)
    text = " ".join(
        (*said, *(stack.images or ()), *stack.labels.values(), *stack.failing)
    ).casefold()
    return all(word in labels if "=" in word else word in text for word in words)


class Grid(NamedTuple):
    environments: list[str]
    apps: dict[str, dict[str, list[Summary]]]  # in the order of the fleet
    left_out: int  # stacks in environments that have no column

    def differs(self, app: str) -> bool:
        """Whether its environments are known to have different images."""
        cells = ([each.images for each in cell] for cell in self.apps[app].values())
        known = (cell for cell in cells if None not in cell)
        return len({frozenset(one for each in cell for one in each or ()) for cell in known}) > 1


def grid(stacks: Sequence[Summary]) -> Grid:
    places = [(*_place(each), each) for each in stacks]
    counts = Counter(environment for _, environment, _ in places)
    copies = Counter(app for app, _, _ in places)
    # A namespace that one app has to itself is no environment, and would be a column of one cell.
    lone = {
        env for app, env, each in places if counts[env] == copies[app] == 1 and not _stated(each)
    }
    places = [(app, OTHER if env in lone else env, each) for app, env, each in places]
    counts = Counter(environment for _, environment, _ in places)
    largest = sorted(counts, key=lambda name: (-counts[name], name))[:_MOST_COLUMNS]
    apps: dict[str, dict[str, list[Summary]]] = {}
    for app, environment, stack in places:
        if environment in largest:
            apps.setdefault(app, {}).setdefault(environment, []).append(stack)
    shown = sum(counts[name] for name in largest)
    return Grid(sorted(largest, key=_stage), apps, len(stacks) - shown)


def _place(stack: Summary) -> tuple[str, str]:
    """Its app and its environment: by its labels, or else by its name and where it runs."""
    environment = _stated(stack) or stack.target
    name = stack.line.stack.name.removesuffix(f"-{environment}").removeprefix(f"{environment}-")
    return _label(stack, _APP_LABELS) or name, environment


def _stated(stack: Summary) -> str:
    return _label(stack, _ENVIRONMENT_LABELS) or stack.line.cluster


def _label(stack: Summary, keys: Iterable[str]) -> str:
    return next(filter(None, map(stack.labels.get, keys)), "")


def _stage(environment: str) -> tuple[int, str]:
    ranks = (rank for start, rank in _STAGES.items() if environment.startswith(start))
    return next(ranks, 2), environment
