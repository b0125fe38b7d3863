"""The clock, the choice of what happens next, and the faults that a request can meet."""

import contextlib
import heapq
import itertools
import math
import random
from collections import Counter

from asbuilt.core.errors import AsbuiltError
from asbuilt.forge.model import ForgeUnavailableError
from asbuilt.git.errors import RemoteError
from asbuilt.kube.errors import ApiError
from tests.simulation.approvers import Approvers
from tests.simulation.chat import Chat
from tests.simulation.checks import Checks, Violation
from tests.simulation.cluster import Cluster
from tests.simulation.edge import is_far
from tests.simulation.forge import Forge
from tests.simulation.git import Remote
from tests.simulation.process import Process

_STEP_SECONDS = 0.001
_DEEPEST = 3  # jobs that are under way at once
_ERRORS = {
    "api": lambda: ApiError(503, b"the server is currently unable to handle the request"),
    "forge": lambda: ForgeUnavailableError("the forge answered 502"),
    "git": lambda: RemoteError("cannot fetch: the server hung up"),
}


class Killed(BaseException):
    """Unwinds the jobs of a process that has died."""


class InjectedError(Exception):
    """Stands for a bug."""


class World:
    def __init__(self, seed, files):
        self.random, self.now = random.Random(seed), 1000.0
        self.git, self.cluster, self.forge = Remote(files), Cluster(self), Forge(self)
        self.edge, self.has_edge = Cluster(self), seed % 3 == 2
        self.chat, self.approvers = Chat(self), Approvers(self)
        self.checks, self.set = Checks(self), None
        self.process, self.cache, self.first_stacks = None, {}, {}
        self.steps, self.counts, self.writes = [], Counter(), 0
        self.down = set()  # the API, the forge, Git, one Stack's account, or the second cluster
        self.next_fault = {}  # for one of the first three: after how many requests, and what
        self.losing_signals = False
        self.interrupt = None  # makes something happen in the middle of a job
        self._timers, self._order, self._depth = [], itertools.count(), 0

    def cluster_of(self, stack):
        return self.edge if is_far(stack) else self.cluster

    def log(self, text):
        self.steps.append((self.now, self._depth, text))

    def count(self, what):
        self.counts[what] += 1

    def wrote(self, text):
        self.writes += 1
        self.log(text)

    def after(self, seconds, action):
        heapq.heappush(self._timers, (self.now + seconds, next(self._order), action))

    # Running.

    def step(self, until=math.inf):
        """Does one thing, or lets time pass. False if there is nothing to do before `until`."""
        self.now += _STEP_SECONDS
        while self._timers and self._timers[0][0] <= self.now:
            heapq.heappop(self._timers)[2]()
        process = self.process
        soonest = self._timers[0][0] if self._timers else math.inf
        if process and not process.stopped:
            signals = ["stacks"] * (process.shown < len(self.cluster.history) - 1)
            if choices := process.queues.runnable() + signals + ["objects"] * bool(process.signals):
                self._do(process, self.random.choice(choices))
                return True
            soonest = min(soonest, min(process.queues.due.values(), default=math.inf))
        elif not self._depth:
            self._lead()
            return True
        if soonest > until or soonest == math.inf:
            return False
        self.now = soonest
        return True

    def run_for(self, seconds):
        until = self.now + seconds
        for _ in range(20_000):
            if self.now > until or not self.step(until):
                self.now = max(self.now, until)
                return
        raise Violation("the controller runs in circles")

    def pause(self, likelihood=0.04):
        """Within a job: other jobs and events may come in between."""
        process = self.process
        if self.interrupt and self._depth < _DEEPEST and self.random.random() < likelihood:
            until = self.now + self.random.choice((0.2, 1, 15))
            for _ in range(self.random.choice((1, 3, 10, 30))):
                if self.random.random() < 0.1:
                    self.interrupt()
                elif not self.step(until):
                    self.interrupt()
                    break
        if process.killed:
            raise Killed

    def _do(self, process, choice):
        if choice == "stacks":
            process.show_stacks(process.shown + 1)
        elif choice == "objects":
            signals, process.signals = process.signals, set()
            for each in sorted(signals, key=lambda each: (each[0] is self.edge, each[1])):
                process.watches.tell(each)
        else:
            self.log(f"job: {choice}")
            self.count("jobs")
            self._depth += 1
            with contextlib.suppress(Killed):
                process.queues.run(choice)
            self._depth -= 1

    def _lead(self):
        try:
            self.process = Process(self, self.cache)
            self.log("a controller starts to lead")
        except AsbuiltError:
            self.now += 2

    # Requests.

    def require(self, system, account=""):
        if self.process and self.process.killed and self._depth:
            raise Killed
        if system in self.down or account in self.down:
            self.log(f"{account or system} does not answer")
            raise _ERRORS[system]()

    def call(self, system, account=""):
        self.pause()
        self.require(system, account)
        if fault := self._fault(system):
            raise fault

    @contextlib.contextmanager
    def write(self, system, guard=lambda: None, *, account="", pause=True, likelihood=0.04):
        """A write that fails may have happened all the same."""
        if pause:
            self.pause(likelihood)
        self.require(system, account)
        guard()
        fault = self._fault(system)
        if fault and self.random.random() < 0.5:
            raise fault
        yield
        if fault:
            raise fault

    def _fault(self, system):
        if system not in self.next_fault:
            return None
        spared, kind = self.next_fault.pop(system)
        if spared:
            self.next_fault[system] = spared - 1, kind
            return None
        self.log(f"a request to {system} meets {kind}")
        self.count("single errors")
        if kind == "a crash":
            self.process.killed = self.process.stopped = True
            self.count("restarts")
            return Killed()
        return InjectedError() if kind == "a bug" else _ERRORS[system]()

    def unexpected(self, error):
        if not isinstance(error, InjectedError):
            raise Violation(f"an unexpected {error!r}") from error

    def object_changed(self, ref):
        if self.losing_signals:
            self.checks.signal_lost()
        elif self.process:
            self.process.signals.add(ref)

    def webhook(self):
        if self.process and not self.process.stopped:
            self.process.webhook()
