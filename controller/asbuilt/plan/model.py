"""The Plan: one immutable value behind every view and the apply. It holds no secret value."""

import re
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import Notice, Origin, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.hooks import Moment, Reason
from asbuilt.core.objects import CONFIG_MAP, SECRET, STACK, Json, Manifest, ObjectRef, StackId

# What stands in for a value that a plan cannot or must not show.
UNKNOWN = "(known after apply)"
GENERATED = "(generated)"
HIDDEN = "(sensitive)"
HIDDEN_BEFORE = "(sensitive, before)"
HIDDEN_AFTER = "(sensitive, after)"

# The notes of an orphan that goes on to another owner.
TAKEN_OVER = "another stack takes it over"
MAY_MOVE = "it moves to another deployer, and is deleted if this one acts first"

_CONTENT_HASH = re.compile(rf"-([0-9a-z]{{10}}|{re.escape(UNKNOWN)})$")


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    ADOPT = "adopt"
    REPLACE = "replace"
    DELETE = "delete"
    ORPHAN = "orphan"

    @property
    def past(self) -> str:
        return f"{self}{'d' if self.endswith('e') else 'ed'}"


class Fate(StrEnum):
    KEPT = "kept"
    RESTARTED = "restarted"
    REMOVED = "removed"
    CANDIDATE = "candidate"
    STALE = "stale"
    UNKNOWN = "unknown"


class Change(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    DELETED = "deleted"
    UNCHANGED = "unchanged"


@dataclass(frozen=True, slots=True)
class FieldChange:
    path: str
    before: Json  # None where the field is absent
    after: Json
    drift: bool = False  # the cluster moved here, not the blueprint
    manager: str = ""  # the field manager that caused the drift
    fingerprint: str = ""  # a keyed digest of a hidden `after`, where the stack has a key


@dataclass(frozen=True, slots=True)
class ObjectChange:
    component: str
    api_version: str
    ref: ObjectRef  # a name made from content that is not known yet ends in UNKNOWN
    action: Action
    fields: tuple[FieldChange, ...] = ()  # empty for create, delete and orphan
    # The two sides of the diff, without server bookkeeping. Drift is already repaired in
    # `before`, so they differ only in what the change causes.
    before: Manifest | None = None
    after: Manifest | None = None
    drift: bool = False  # the whole action only repairs drift, such as a deletion by hand
    note: str = ""  # why it is replaced or orphaned, or why the server has not checked it
    origin: Origin | None = None
    # For a create: `after` with keyed digests for its hidden values, where the stack has a key.
    sealed: Manifest | None = None


@dataclass(frozen=True, slots=True)
class InstanceFate:
    uid: str
    pod: str
    id: str
    fate: Fate


@dataclass(frozen=True, slots=True)
class WorkloadChange:
    component: str
    ref: ObjectRef
    size_before: int | None  # None where it is not known
    size_after: int | None
    # Field paths and blueprint terms, or phrases, which have a space: "ConfigMap app changes".
    because: tuple[str, ...] = ()
    instances: tuple[InstanceFate, ...] = ()
    # What the change does to this workload's pods, whichever and however many run just now:
    # RESTARTED for a rollout or replacement, REMOVED for a delete or a lower fixed size.
    effect: Fate = Fate.KEPT
    strategy: str = ""  # how it restarts: RollingUpdate, Recreate, OnDelete or Replace
    under_way: bool = False  # the restarts come from a rollout that has already begun
    drift: bool = False  # the effect comes from drift repair alone
    autoscaled: bool = False
    pods_seen: bool = True  # if not, `instances` is empty and only `effect` and the sizes tell

    @property
    def unfollowed(self) -> bool:
        """It deploys other objects, and which those are is not known."""
        unknown = self.effect is Fate.UNKNOWN and self.size_before is None
        return unknown and self.pods_seen and not self.instances


@dataclass(frozen=True, slots=True)
class HookRun:
    component: str
    ref: ObjectRef
    moment: Moment
    reason: Reason | None = None
    instances: tuple[str, ...] = ()  # ids of those that go
    wave: int | None = None  # for Argo CD's `Sync`: it runs among the objects of this wave
    content: str = ""  # a digest of what it runs; empty for a hook of the deployed revision


@dataclass(frozen=True, slots=True)
class ComponentChange:
    name: str
    change: Change
    needs: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Plan:
    cluster: str
    stack: StackId
    revision: str
    components: tuple[ComponentChange, ...] = ()
    objects: tuple[ObjectChange, ...] = ()
    workloads: tuple[WorkloadChange, ...] = ()
    rollouts: tuple[WorkloadChange, ...] = ()  # under way, in workloads the plan leaves alone
    hooks: tuple[HookRun, ...] = ()
    warnings: tuple[Notice, ...] = ()
    errors: tuple[Problem, ...] = ()  # rejected objects and conflicts: nothing may be applied
    recorded: int = 0  # how many objects the stack has now
    first: bool = False  # the stack has never been applied
    # How hooks differ from the deployed revision's, whether or not they run now.
    hook_changes: tuple[ObjectChange, ...] = ()
    foreign: bool = False  # it says what another tool would do, so asbuilt cannot apply it
    deployer: ObjectRef | None = None  # the object of Flux or Argo CD that deploys the stack
    waits: str = ""  # when all this happens, if not at the merge
    withheld: str = ""  # why the tool deploys nothing, though Git has changed
    access: AccessLevel = AccessLevel.FULL  # with any other, it can never be applied
    unread: tuple[ObjectRef, ...] = ()  # could not be read, so the base stands in for them

    @property
    def empty(self) -> bool:
        changes = self.objects or self.hooks or self.hook_changes or self.errors
        return not (changes or self.unknown or self.withheld)

    @property
    def unknown(self) -> bool:
        """Whether something may restart of which not even the instances are known."""
        unseen = (each.effect for each in self.workloads if not each.pods_seen)
        return Fate.UNKNOWN in unseen or any(each.unfollowed for each in self.workloads)

    @property
    def only_drift(self) -> bool:
        """Whether all that the plan does is to undo what others did."""
        repairs = (
            each.drift or (each.fields and all(field.drift for field in each.fields))
            for each in self.objects
        )
        # A repair that scales down runs `beforeDelete`. Any other hook is owed to a change.
        owed = self.hook_changes or any(hook.reason is None for hook in self.hooks)
        return bool(self.objects) and all(repairs) and not owed

    @property
    def hook_objects(self) -> tuple[ObjectChange, ...]:
        """Those of `objects` that are written as hooks, such as a chart's `pre-install` Secret."""
        refs = {hook.ref for hook in self.hooks if hook.reason is None}
        going = (Action.DELETE, Action.ORPHAN)
        return tuple(c for c in self.objects if c.ref in refs and c.action not in going)

    @property
    def actions(self) -> Counter[Action]:
        return Counter(change.action for change in self.objects)

    @property
    def fates(self) -> Counter[Fate]:
        return Counter(each.fate for workload in self.workloads for each in workload.instances)

    @property
    def mass_delete(self) -> bool:
        """Configuration that gives way to the same under a new content hash is not counted."""
        changes = {action: Counter[tuple[str, ObjectRef]]() for action in Action}
        for each in self.objects:
            stem = (
                _CONTENT_HASH.sub("", each.ref.name)
                if each.ref.type in (CONFIG_MAP, SECRET)
                else each.ref.name
            )
            changes[each.action][each.component, each.ref._replace(name=stem)] += 1
        deletes = (changes[Action.DELETE] - changes[Action.CREATE]).total()
        return deletes >= 3 and deletes * 2 > self.recorded

    @property
    def digest(self) -> str:
        """Names what the plan does. Pod churn and autoscaling leave it alone."""
        objects = [
            (each.ref, each.action,
             each.sealed or each.after if each.action is Action.CREATE else None,
             [(field.path, field.after, field.fingerprint) for field in each.fields])
            for each in (*self.objects, *self.hook_changes)
        ]  # fmt: skip
        # A changed Stack is unknown to `diff` and not to the controller, and their digests agree.
        stacks = {each.ref for each in self.objects if each.ref.group == STACK.group}
        workloads = [(each.ref, each.effect) for each in self.workloads if each.ref not in stacks]
        hooks = [(each.ref, each.moment, each.reason) for each in self.hooks]
        contents = [each.content for each in self.hooks if each.content]
        return digest([self.stack, objects, workloads, hooks, *contents])[:16]
