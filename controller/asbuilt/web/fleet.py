"""Every stack that the user can find, and what may be missing from that."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import condition_in
from asbuilt.core import marks
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import CRD, SECRET, STACK, STACK_SET, Kind, ObjectRef, StackId, labels
from asbuilt.kube.copies import Selection
from asbuilt.kube.watched import WatchedCluster, is_forbidden
from asbuilt.record import store
from asbuilt.web.contents import marked
from asbuilt.web.summary import Standing, Summary, summary_of
from asbuilt.web.viewer import Viewer

_ORDER = {each: at for at, each in enumerate(Standing)}
_SET_TROUBLE = frozenset(each for each in ReadyReason if each.is_trouble)


@dataclass(frozen=True, slots=True)
class Gap:
    """A listing that was refused."""

    what: str
    where: str  # the namespace; empty for all of them
    instead: str = ""  # the one that could be listed

    @property
    def place(self) -> tuple[str, str]:
        return self.where, self.instead


@dataclass(frozen=True, slots=True)
class SetTrouble:
    id: StackId
    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Fleet:
    stacks: tuple[Summary, ...]  # trouble first
    gaps: tuple[Gap, ...]
    sets: tuple[SetTrouble, ...] = ()


def read_fleet(viewer: Viewer) -> Fleet:
    home, gaps = viewer.look(), list[Gap]()

    def listed(what: str, read: Callable[[str], Iterable[StackId]]) -> set[StackId]:
        """Who may not see all namespaces gets that of their context."""
        wanted = viewer.namespace
        for namespace in [wanted] if wanted else ["", home.default_namespace]:
            try:
                found = set(read(namespace))
            except AsbuiltError as error:
                if not is_forbidden(error):
                    raise
            else:
                gaps.extend([Gap(what, "", namespace)] * (namespace != wanted))
                return found
        gaps.append(Gap(what, namespace))
        return set()

    tracked = listed("Stacks", lambda it: _stacks(home, it)) if serves(home, STACK) else set()
    others = listed("Secrets", lambda it: _recorded(home, it))
    if gaps:  # a stack whose Stack and record are out of sight still marks its workloads
        others |= listed("workloads", lambda it: marked(home, it))
    every = (summary_of(viewer, home, each, tracked=each in tracked) for each in tracked | others)
    ordered = sorted(filter(None, every), key=lambda each: (_ORDER[each.standing], each.line.stack))
    return Fleet(tuple(ordered), tuple(gaps), _sets(home, viewer.namespace))


def serves(cluster: WatchedCluster, kind: Kind) -> bool:
    """Whether the CRD is there. One that comes later is noticed by whoever may watch for it."""
    if not cluster.discovery.resource(kind):
        name = f"metadata.name={kind.name.lower()}s.{kind.group}"
        try:
            if cluster.selected(Selection(CRD, fields=name)):
                cluster.discovery.forget()
        except AsbuiltError as error:
            if not is_forbidden(error):
                raise
    if served := bool(cluster.discovery.resource(kind)):
        cluster.copies.revive(kind)
    return served


def _stacks(cluster: WatchedCluster, namespace: str) -> list[StackId]:
    found = (each["metadata"] for each in cluster.items(STACK, namespace))
    return [StackId(each["namespace"], each["name"]) for each in found]


def _recorded(cluster: WatchedCluster, namespace: str) -> list[StackId]:
    found = cluster.selected(Selection(SECRET, namespace, marks.INTERNAL))
    heads = (each for each in found if labels(each)[marks.INTERNAL] == "record")
    return [store.stack_of(ObjectRef.of(each)) for each in heads]


def _sets(cluster: WatchedCluster, namespace: str) -> tuple[SetTrouble, ...]:
    """A set that is held or failing shows in none of its Stacks."""
    try:
        found = list(cluster.items(STACK_SET, namespace)) if serves(cluster, STACK_SET) else []
    except AsbuiltError as error:
        if not is_forbidden(error):
            raise
        return ()
    said = ((ObjectRef.of(each), condition_in(each.get("status") or {}, "Ready")) for each in found)
    return tuple(
        SetTrouble(StackId(ref.namespace, ref.name), ready["reason"], ready.get("message", ""))
        for ref, ready in said
        if ready.get("reason") in _SET_TROUBLE
    )
