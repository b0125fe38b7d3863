"""One sequence of events, which its seed decides."""

import contextlib
import logging
import traceback
from collections import Counter
from typing import NamedTuple

from tests.simulation.approvers import APPROVERS
from tests.simulation.chat import NOTIFY
from tests.simulation.checks import Violation
from tests.simulation.edge import EDGE, FAR_STACKS
from tests.simulation.ending import end
from tests.simulation.events import FILES, FOLDERS, Events
from tests.simulation.process import stand_ins
from tests.simulation.rollbacks import has_rollbacks
from tests.simulation.set_events import SetEvents
from tests.simulation.windows import WINDOWS, has_windows
from tests.simulation.world import World

_EVENTS = 12
_REST_SECONDS = 12


class Result(NamedTuple):
    seed: int
    failure: str
    counts: Counter
    steps: list

    def story(self, *, jobs=False):
        """With `jobs`, also those that wrote nothing."""
        lines = []
        for step, after in zip(self.steps, [*self.steps[1:], (0, 0, "")], strict=True):
            time, depth, text = step
            if jobs or not text.startswith("job: ") or after[1] > depth:
                lines.append(f"{time - 1000:9.3f}  {'    ' * depth}{text}")
        verdict = f"seed {self.seed}: {self.failure or 'all is well'}"
        return "\n".join(
            [*lines, "", verdict, f"Replay it: make simulate ARGS='--seed {self.seed}'"]
        )


def has_set(seed):
    return seed >= 300 and seed % 6 == 0


def has_approvers(seed):
    return seed >= 300 and seed % 6 == 3


def simulate(seed):
    world, failure = World(seed, FILES), ""
    try:
        with stand_ins(world.forge), _listening_for_errors(world):
            if has_set(seed):
                _play_with_a_set(world)
            elif has_approvers(seed):
                _play_with_stacks(world, {"approvers": APPROVERS, "notify": NOTIFY})
            elif has_rollbacks(seed):
                world.cluster.crashes = world.edge.crashes = True
                _play_with_stacks(world, {"onFailure": "rollback"})
            else:
                _play_with_stacks(world, {"windows": WINDOWS} if has_windows(seed) else {})
    except Violation as violation:
        cause = traceback.format_exception(violation.__cause__) if violation.__cause__ else ()
        failure = "\n".join([str(violation), *cause])
    return Result(seed, failure, world.counts, world.steps)


def summarize(seed):
    """Without the steps, which a replay gives again."""
    return simulate(seed)._replace(steps=[])


def _play_with_a_set(world):
    events = SetEvents(world)
    events.begin()
    _play(world, events)
    events.end()


def _play_with_stacks(world, spec):
    events = Events(world)
    events.common_spec = spec
    for name in (*FOLDERS, *FAR_STACKS * world.has_edge):
        events.create_stack(name)
    world.first_stacks = dict(world.cluster.stacks)
    _play(world, events)
    end(world, events)


def _play(world, events):
    random = world.random
    if random.random() < 0.9:
        world.run_for(1)
    world.interrupt = events.happen
    for _ in range(_EVENTS):
        events.happen()
        if (pace := random.random()) < 0.5:
            for _ in range(random.choice((0, 1, 3, 8, 20))):
                world.step(world.now + 1)
        elif pace < 0.8:
            world.run_for(random.choice((0.5, 2, 5)))
        else:
            _rest(world)


def _rest(world):
    """If nothing happens for a while, what each Stack says must be up to date."""
    interrupt, world.interrupt = world.interrupt, None
    world.run_for(_REST_SECONDS)
    calm, writes = not (world.down - {EDGE} or world.next_fault), world.writes
    before = len(world.steps)
    world.run_for(3)
    if calm and world.writes == writes and not any("EVENT" in s[2] for s in world.steps[before:]):
        world.checks.at_rest()
    world.interrupt = interrupt


@contextlib.contextmanager
def _listening_for_errors(world):
    """The controller logs an exception that nobody foresaw, and goes on."""

    class Handler(logging.Handler):
        def emit(self, record):
            if record.exc_info:
                world.unexpected(record.exc_info[1])

    logger, handler = logging.getLogger("asbuilt"), Handler()
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.ERROR)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
