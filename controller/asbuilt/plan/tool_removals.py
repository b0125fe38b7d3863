"""What another tool does to the objects that have left Git. It is less careful than asbuilt."""

from collections.abc import Collection, Iterator, Sequence

from asbuilt.core.errors import Notice
from asbuilt.core.objects import CRD, JOB, NAMESPACE, POD, WORKLOADS, Manifest, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import changes, notices, tool_marks
from asbuilt.plan.deployer import Rules
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.model import Action
from asbuilt.plan.objects import Removal
from asbuilt.record.model import ALL_CONTENT, Entry


def plan_removals(
    cluster: Cluster,
    rules: Rules,
    deployer: ObjectRef | None,
    entries: Sequence[Entry],
    kept_uids: Collection[str],
    secrecy: changes.Secrecy,
    *,
    deployer_goes: bool,
    live: LiveObjects | None = None,
) -> list[Removal]:
    objects = live or LiveObjects(cluster)
    objects.read((entry.ref, "") for entry in entries)

    def one(entry: Entry) -> Removal:
        found = objects[entry.ref]
        if not found or found["metadata"]["uid"] in kept_uids:
            return Removal(entry)
        if tool_marks.belongs_elsewhere(rules, deployer, found):
            return Removal(entry)
        why = tool_marks.kept_because(rules, found, deployer_goes=deployer_goes)
        action = Action.ORPHAN if why else Action.DELETE
        change = changes.describe_removal(entry, found, action, why, secrecy)
        return Removal(entry, found, change, () if why else tuple(_warnings(entry, found)))

    going = {entry.ref: one(entry) for entry in sorted(entries, key=lambda entry: entry.ref)}
    for removal in list(going.values()):
        if removal.action is Action.DELETE and removal.entry.ref.type == NAMESPACE:
            for found in _running_in(cluster, removal.entry.ref.name):
                ref = ObjectRef.of(found)
                if ref not in going or going[ref].action is not Action.DELETE:
                    entry = Entry(ref, removal.entry.component, hidden=ALL_CONTENT)
                    note = "its Namespace is deleted"
                    change = changes.describe_removal(entry, found, Action.DELETE, note, secrecy)
                    going[ref] = Removal(entry, found, change)
    return list(going.values())


def _warnings(entry: Entry, live: Manifest) -> Iterator[Notice]:
    yield from notices.deleted(live, entry)
    if entry.ref.type in (NAMESPACE, CRD):
        what = "all that is in it" if entry.ref.type == NAMESPACE else "all objects of its kind"
        yield Notice("cascade", f"deleting {entry.ref} also deletes {what}, with their pods")


def _running_in(cluster: Cluster, namespace: str) -> Iterator[Manifest]:
    for kind in (*sorted(WORKLOADS), JOB, POD):
        try:
            found = list(cluster.items(kind, namespace))
        except ApiError as error:
            if error.code != 403:
                raise
            continue  # the warning about the Namespace has to do
        yield from (e for e in found if kind != POD or not e["metadata"].get("ownerReferences"))
