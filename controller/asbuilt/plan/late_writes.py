"""Objects that a stopped apply created after the stack had given them up.

A Lease cannot call back a request: a process that is frozen just before it sends one sends it when
it wakes. An update names the object's UID and then fails, but a create has nothing to name.
"""

from collections.abc import Iterator
from dataclasses import replace

from asbuilt.core import marks
from asbuilt.core.objects import Manifest
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import ownership, removals
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.intent import MARK
from asbuilt.plan.work import Planned
from asbuilt.record.model import ALL_CONTENT, Entry, Record, with_all_components


def possible(planned: Planned) -> Iterator[Entry]:
    """The entries whose object an earlier apply may have been about to create."""
    for step in planned.steps:
        if step.live is None and not step.passive and step.ref in planned.record.entries:
            yield planned.record.entries[step.ref]
    for removal in planned.removals:
        spared = removal.live and not removal.change  # its entry stays
        if not (spared or removal.left_by or (removal.live and removal.entry.uid)):
            yield removal.entry


def recovered(cluster: Cluster, record: Record) -> Record:
    """The record, with a dropped entry for each unconfirmed object that has come to exist."""
    refs = sorted(record.unconfirmed.keys() - record.entries.keys())
    live = LiveObjects(cluster)
    live.read((ref, "") for ref in refs)
    # The right to a kind often goes with its last object, and that must not fail later plans.
    late = {
        ref: Entry(ref, record.unconfirmed[ref].component, hidden=ALL_CONTENT, dropped=True)
        for ref in refs
        if ref not in live.forbidden and _is_our_write(record, live[ref])
    }
    return with_all_components(replace(record, entries=record.entries | late))


def _is_our_write(record: Record, live: Manifest | None) -> bool:
    """A copy that someone has put back carries the mark too, but under their own name."""
    if live is None or not removals.is_ours(record.stack, live):
        return False
    return ownership.manager_of(live, MARK) == marks.MANAGER
