"""One leader: the real controller, with queues that run a job only when they are told to."""

import contextlib
import math
from concurrent.futures import Future
from unittest import mock

from asbuilt.api.resource import StackResource
from asbuilt.git.clone import Clone
from asbuilt.kube.lease import LeaseLostError
from asbuilt.report import markdown
from asbuilt.server.controller import Adapters, Controller
from asbuilt.server.pulls import plan as pull_plan
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.runtime.leader import Term
from asbuilt.server.runtime.settings import Settings
from asbuilt.stacks import planner
from tests.simulation import planning
from tests.simulation.applying import Run
from tests.simulation.cluster import WEBHOOK_SECRET, Access, Client, Watches, stack_id
from tests.simulation.edge import Locator
from tests.simulation.git import Mirror

_SETTINGS = Settings("test", "asbuilt", cache=None)
_RETRY_SECONDS, _SWEEP_SECONDS = 5.0, 300.0


class Queues:
    """As the real ones: one job for a key at a time, and the earliest of several times holds."""

    def __init__(self, world):
        self._world = world
        self.ready, self.running, self.due, self._jobs = set(), set(), {}, {}

    def create(self, name, job, lane, workers, patience):
        def add(key, after=0.0, *, urgent=True):
            label = f"{name} {_label(key)}"
            self._jobs[label] = job, key
            self._add(label, after)

        return _Queue(add)

    def runnable(self):
        for label in [label for label, at in self.due.items() if at <= self._world.now]:
            del self.due[label]
            self.ready.add(label)
        return sorted(self.ready - self.running)

    def run(self, label):
        job, key = self._jobs[label]
        self.ready.remove(label)
        self.running.add(label)
        if label.startswith("set "):
            self._world.checks.set_job_began()
        try:
            if (again := job(key)) is not None:
                self._add(label, again)
        except Exception as error:
            self._world.unexpected(error)
            self._add(label, _RETRY_SECONDS)
        finally:
            self.running.remove(label)

    def _add(self, label, after):
        if after <= 0:
            self.ready.add(label)
        else:
            self.due[label] = min(self.due.get(label, math.inf), self._world.now + after)


class _Queue:
    def __init__(self, add):
        self.add = add

    def step_aside(self, key, after):
        pass


def _label(key):
    if isinstance(key, Repository):
        return key.clone.mirror.name
    return key.name if hasattr(key, "name") else f"#{key.number}"


class _Unmeasured:
    """For the metrics, and the pods behind them."""

    def __getattr__(self, name):
        return lambda *_, **__: _NOTHING


_NOTHING = contextlib.nullcontext()


class Process:
    def __init__(self, world, cache):
        """`cache` has the commits of each credential's mirror."""
        self._world, self.cache, self.mirrors = world, cache, []
        self.queues, self.watches = Queues(world), Watches(world)
        self.shown, self.signals = 0, set()  # how far its watch of Stacks is; changed objects
        self.stopped = self.deposed = self.killed = False
        self.locator = Locator(world)
        access, term = Access(world), Term("leader", "", self._check)
        adapters = Adapters(
            Client(world).guarded(term.check), access, self.locator,
            planner.StackPlanner(access, "test", ()), Run, self._open, self.watches,
            _Unmeasured(), _Unmeasured(), self.queues, self._clock, self._clock, world.chat,
        )  # fmt: skip
        self.controller = Controller(_SETTINGS, term, adapters)
        self.show_stacks(len(world.cluster.history) - 1)
        if world.set:
            world.set.show(self)
        self.controller.load()
        world.after(_SWEEP_SECONDS, self._sweep)

    @property
    def oldest_fetch(self):
        seen = [each.seen for each in self.mirrors if not (each.closed or each.seen is None)]
        return min(seen, default=len(self._world.git.landings) - 1)

    def show_stacks(self, upto):
        old, new = (self._world.cluster.history[at] for at in (self.shown, upto))
        self.shown = upto
        for name in sorted(old.keys() | new.keys()):
            if old.get(name) is not (stack := new.get(name)):
                self.controller.stack_changed(stack_id(name), stack and StackResource.of(stack))

    def webhook(self):
        self.controller.webhook({"X-Gitlab-Token": WEBHOOK_SECRET}, b"deploy")

    def stop(self):
        self.stopped = True
        self.controller.stop()

    def _sweep(self):
        if not self.stopped:
            self.controller.sweep()
            self._world.after(_SWEEP_SECONDS, self._sweep)

    def _clock(self):
        return self._world.now

    def _check(self):
        if self.deposed:
            raise LeaseLostError("another replica leads")

    def _open(self, key, spec, secret):
        credential = spec.source.secret_ref.name
        name = f"{credential}/{len(self.mirrors)}"
        mirror = Mirror(self._world, name, self.cache.setdefault(credential, set()))
        self.mirrors.append(mirror)
        return Repository(spec.source.url, Clone(mirror, mirror), self._world.forge, self._clock)


class _InThisThread(contextlib.nullcontext):
    def __init__(self, *_):
        super().__init__(self)

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


@contextlib.contextmanager
def stand_ins(forge):
    """What `Adapters` does not reach."""
    real_comment = markdown.comment

    def comment(sections, *arguments):
        forge.sections[body := real_comment(sections, *arguments)] = sections
        return body

    inner = {name: getattr(planning, name) for name in ("make_plan", "plan_destroy", "Renderer")}
    with (
        mock.patch.multiple(planner, **inner),
        mock.patch.object(markdown, "comment", comment),
        mock.patch.object(pull_plan, "ThreadPoolExecutor", _InThisThread),
    ):
        yield
