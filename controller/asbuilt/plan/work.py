"""What the apply needs beside the Plan. These values hold secrets, and never leave the process."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import Notice
from asbuilt.core.hooks import Hook, Reason
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.deployer import Rules
from asbuilt.plan.hook_order import HookKey, Turn
from asbuilt.plan.model import InstanceFate, ObjectChange, Plan
from asbuilt.plan.objects import Removal, Step
from asbuilt.record.model import ChartState, Record, RecordedHook
from asbuilt.render.desired import DesiredComponent, Outputs, Renderable

__all__ = ["ChangeHooks", "ComponentWork", "Farewell", "PlanOptions", "Planned", "Removal", "Step"]


@dataclass(frozen=True, slots=True)
class PlanOptions:
    cluster_name: str = ""
    revision: str = ""
    full: bool = False  # ask the server about every object, whatever the record says
    # For a render with veiled secrets: the deployed revision, veiled too. What is equal in both
    # stays as it is live.
    baseline: Renderable | None = None
    # What the controller knows of other stacks, for objects that move between them.
    wanted_elsewhere: Callable[[ObjectRef], bool] = lambda _: False
    dropped_elsewhere: Callable[[ObjectRef], bool] = lambda _: False
    deferred_because: Callable[[ObjectRef], str] = lambda _: ""  # why a delete has to wait
    # For a stack that another tool deploys. `baseline` then takes the place of the record.
    rules: Rules | None = None
    deployer: ObjectRef | None = None
    expanded: bool = False  # the objects that deploy others get plans of their own
    untrusted: bool = False  # for a pull request, which may name objects just to see them
    merged: bool = False  # asks only what the tool has yet to do, so nothing is done over again
    access: AccessLevel = AccessLevel.FULL  # with any other, `baseline` is the base; None if new
    is_removed: Callable[[StackId], bool] = lambda _: False  # so all that it marks is free
    existing_namespace: str = ""  # one that need not be asked about


@dataclass(frozen=True, slots=True)
class ChangeHooks:
    """The hooks around one change of a component, those that have already run included."""

    substance: str
    due: bool = False
    creating: bool = False
    resumed: bool = False
    changed: bool = False  # whether the component has any hooks or not
    turns: tuple[Turn, ...] = ()  # in their order; none unless they are due
    contents: Mapping[HookKey, str] = field(default_factory=dict)  # digests that may be shown
    changes: tuple[ObjectChange, ...] = ()
    recorded: tuple[RecordedHook, ...] | None = None  # for `ComponentState.hooks`
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, slots=True)
class Farewell:
    """The deployed revision's hooks for instances, or a whole component, that go."""

    component: str
    reason: Reason
    hooks: tuple[Hook, ...]
    instances: tuple[InstanceFate, ...]
    with_deletes: bool  # it runs before the deletes; otherwise before the component's writes

    @property
    def occasion(self) -> str:
        """A destroy that follows an interrupted removal is the same farewell."""
        reason = Reason.REMOVED if self.reason is Reason.DESTROY else self.reason
        return f"{reason}/{'deletes' if self.with_deletes else 'writes'}"

    @property
    def target(self) -> tuple[str, ...]:
        return tuple(sorted(each.uid for each in self.instances))


@dataclass(frozen=True, slots=True)
class ChartWork:
    """What the record says of a chart as its apply goes on."""

    begun: ChartState  # before the first write
    written: ChartState  # once its objects are written
    done: ChartState  # once its hooks have run too
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True, slots=True)
class ComponentWork:
    desired: DesiredComponent
    steps: tuple[Step, ...]
    given: Outputs = field(repr=False)  # the outputs that it was rendered with
    hooks: ChangeHooks
    chart: ChartWork | None = None

    @property
    def changes(self) -> bool:
        return self.hooks.due or any(step.change or step.error for step in self.steps)


@dataclass(frozen=True, slots=True)
class Planned:
    plan: Plan
    record: Record
    components: Mapping[str, ComponentWork] = field(default_factory=dict)
    removals: tuple[Removal, ...] = ()
    farewells: tuple[Farewell, ...] = ()
    unready: tuple[str, ...] = ()  # what is not ready now, and why
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    # Plans one component again, once the values that were unknown are known. None for a destroy.
    revise: Callable[[Cluster, Record, str, Outputs], ComponentWork] | None = None
    leaving: frozenset[str] = frozenset()  # the components that go

    @property
    def steps(self) -> list[Step]:
        return [step for work in self.components.values() for step in work.steps]

    @property
    def destroys(self) -> bool:
        return self.revise is None
