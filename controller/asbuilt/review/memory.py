"""What the API server has told the plans of open pull requests, where it need not be asked again.

A merge makes every open pull request plan its stacks anew. They all read the same objects, and each
repeats its own dry runs. Every plan is still made in full, and Secrets are always read afresh.
"""

import hashlib
import threading
from collections.abc import Callable, Hashable, Iterable
from weakref import WeakValueDictionary

import orjson
from cachetools import TTLCache

from asbuilt.core.objects import (
    CONFIG_MAP,
    CRON_JOB,
    HPA,
    JOB,
    SECRET,
    SERVICE,
    SERVICE_ACCOUNT,
    WORKLOADS,
    Json,
    Kind,
    StackId,
    dig,
)
from asbuilt.kube.cluster import Call, Recall, Reply

LONGEST_SECONDS = 3600.0  # for which a dry run or a plan is taken over
_READ_SECONDS = 60.0
_MOST_BYTES = 16 << 20  # of reads, and again of dry runs
# Kubernetes' own admission takes no rules from these.
_NO_RULES = WORKLOADS | {CONFIG_MAP, SECRET, SERVICE, SERVICE_ACCOUNT, JOB, CRON_JOB, HPA}


class PlanMemory:
    """Thread-safe. Forgetting costs only requests."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._lock = threading.Lock()
        self._reads = TTLCache[Hashable, bytes](_MOST_BYTES, _READ_SECONDS, clock, len)
        self._dry_runs = TTLCache[Hashable, bytes](_MOST_BYTES, LONGEST_SECONDS, clock, len)
        self._asking = WeakValueDictionary[Hashable, threading.Lock]()
        # Each is part of the keys, so that an answer which was on its way is forgotten too.
        self._changes: dict[StackId, object] = {}
        self._rules: dict[str, object] = {}  # by the namespace of Stacks

    def stack_changed(self, stack: StackId) -> None:
        """Call before the pull requests hear of it."""
        self._changes.pop(stack, None)

    def rules_changed(self, namespace: str = "") -> None:
        """For whatever could change the answer to a dry run. No namespace means all Stacks."""
        if namespace:
            self._rules.pop(namespace, None)
        else:
            self._rules.clear()

    def rules_of(self, stack: StackId) -> object:
        """The same object until `rules_changed`."""
        return self._rules.setdefault(stack.namespace, object())

    def written(self, kinds: Iterable[Kind]) -> None:
        if not _NO_RULES.issuperset(kinds):
            self.rules_changed()

    def sweep(self) -> None:
        with self._lock:
            self._changes.clear()
            self._reads.expire()
            self._dry_runs.expire()

    def for_plan(self, stack: StackId, account: Hashable, head: str, base: str) -> Recall:
        """For one plan. `base` is empty for the first of a head, which reads all for itself."""
        changes = self._changes.setdefault(stack, object())
        rules = self.rules_of(stack)
        read: set[tuple[str, str]] = set()  # the versions of the objects that this plan is about

        def recall(call: Call, ask: Callable[[], Reply]) -> Reply:
            if "/secrets" in call.url:
                return ask()
            if call.method == "GET":
                key = changes, account, base, call
                reply = self._read(key, ask) if base else ask()
                read.update(map(_version, dig(reply.body, "items") or [reply.body]))
                return reply
            # Another Service may have taken the port or the address that this one asks for.
            if "dryRun=All" not in call.url or "/services/" in call.url:
                return ask()
            question = hashlib.sha256(orjson.dumps(list(call))).digest()
            return self._dry_run((rules, stack, account, head, question), read, ask)

        return recall

    def _read(self, key: Hashable, ask: Callable[[], Reply]) -> Reply:
        with self._lock:
            asking = self._asking.setdefault(key, threading.Lock())
        with asking:  # pull requests are planned side by side
            return self._get(self._reads, key) or self._put(self._reads, key, ask())

    def _dry_run(
        self, key: Hashable, read: set[tuple[str, str]], ask: Callable[[], Reply]
    ) -> Reply:
        """Its answer names the version of the object that it was made on. A new one has none."""
        if (known := self._get(self._dry_runs, key)) and _version(known.body) in read:
            return known
        reply = ask()
        return self._put(self._dry_runs, key, reply) if all(_version(reply.body)) else reply

    def _get(self, cache: TTLCache[Hashable, bytes], key: Hashable) -> Reply | None:
        with self._lock:
            if (text := cache.get(key)) is None:
                return None
        body, warnings = orjson.loads(text)  # a copy, since callers change what they get
        return Reply(body, tuple(warnings))

    def _put(self, cache: TTLCache[Hashable, bytes], key: Hashable, reply: Reply) -> Reply:
        if len(text := orjson.dumps(list(reply))) <= _MOST_BYTES:
            with self._lock:
                cache[key] = text
        return reply


def _version(live: Json) -> tuple[str, str]:
    return dig(live, "metadata", "uid") or "", dig(live, "metadata", "resourceVersion") or ""
