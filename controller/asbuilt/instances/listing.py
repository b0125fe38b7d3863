"""One stack's instances, read once or followed, for the command line."""

import time
from collections.abc import Generator, Mapping
from typing import NamedTuple

from asbuilt.core.errors import InputError
from asbuilt.core.objects import SECRET, ObjectRef, StackId
from asbuilt.instances.fleet import Fleet
from asbuilt.instances.members import Member, Roster, claims_of
from asbuilt.instances.read import Reader
from asbuilt.instances.usage import Usage, read_usage
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.kube.watch import Watch
from asbuilt.record import store
from asbuilt.record.model import Record

_REFRESH_SECONDS = 0.25
# For a stack that is never applied: its objects, with their components.
Observed = Mapping[ObjectRef, str] | None


class Listing(NamedTuple):
    members: list[Member]
    usage: Mapping[str, Usage]
    caveat: str = ""  # why it may be incomplete, or behind
    namespaces: tuple[str, ...] = ()  # those that were read; "" is all of them


def load_record(cluster: Cluster, stack: StackId, observed: Observed = None) -> Record:
    if observed is not None:
        return Record(stack)
    if (record := store.load(cluster, stack)) is None:
        raise InputError(f"the stack {stack} has been destroyed")
    return record


def read_listing(
    cluster: Cluster, record: Record, *, usage: bool = True, observed: Observed = None
) -> Listing:
    """The instances that have not finished."""
    roster, reader = Roster(claims_of(record.stack, record, observed)), Reader(cluster)
    namespaces, caveats = tuple(sorted(roster.namespaces - {""})), []
    if "" in roster.namespaces:  # a cluster-scoped resource can own pods anywhere
        try:
            reader.in_namespace("")
            namespaces = ("",)
        except ApiError as error:
            if error.code != 403:
                raise
            caveats.append("you may not list the pods of all namespaces")
    pods = (pod for name in namespaces for pod in reader.in_namespace(name) if not pod.finished)
    members = sorted(roster.members(pods, reader.lookup), key=_order)
    caveats += [f"you may not read {ref}, which owns pods" for ref in sorted(reader.unfollowed)]
    return Listing(
        members,
        read_usage(cluster, [member.instance for member in members]) if usage else {},
        f"an operator's instances may be missing: {'; '.join(caveats)}" if caveats else "",
        namespaces,
    )


def follow_listing(
    cluster: Cluster, stack: StackId, observed: Observed = None
) -> Generator[Listing, None, None]:
    """The current listing, a few times a second, from watches. It ends only with an error."""
    head = store.head_of(stack)
    versions = Watch(
        cluster,
        SECRET,
        lambda secret: str(secret["metadata"]["resourceVersion"]),
        namespace=head.namespace,
        fields=f"metadata.name={head.name}",
    ).start()
    fleet = Fleet(cluster, namespaces=())
    watched: tuple[str, ...] = ()
    try:
        while True:  # once for each version of the record
            version = versions.get(head)
            record = load_record(cluster, stack, observed)
            first = read_listing(cluster, record, observed=observed)
            yield first
            if first.namespaces != watched:
                fleet.stop()
                fleet = Fleet(cluster, namespaces=first.namespaces).start()
                watched = first.namespaces
            fleet.track(stack, record, observed)
            caught_up = False
            known = version or record.version or None
            while not versions.synced.is_set() or versions.get(head) == known:
                time.sleep(_REFRESH_SECONDS)
                error = fleet.error or versions.error
                caveat = f"this may be behind: {error}" if error else first.caveat
                if caught_up := caught_up or fleet.settled:
                    usage = fleet.usage if fleet.measured else first.usage
                    yield Listing(sorted(fleet.members(), key=_order), usage, caveat, watched)
                else:
                    yield first._replace(caveat=caveat)
    finally:
        fleet.stop()
        versions.stop()


def _order(member: Member) -> tuple[object, ...]:
    return member.place.component, member.place.workload, member.instance.order
