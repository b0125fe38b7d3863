"""The cluster in memory: Stacks, Secrets, records and live objects, and watches that lag."""

import base64
import itertools
from types import SimpleNamespace
from typing import NamedTuple

from asbuilt.api.stack import API_VERSION, APPROVE, APPROVED_BY
from asbuilt.core.objects import SECRET, STACK, STACK_SET, ObjectRef, StackId
from asbuilt.kube.errors import ApiError
from asbuilt.record.store import head_of, stack_of
from tests.simulation.edge import EDGE, require_edge

NAMESPACE = "shop"
WEBHOOK_SECRET = "webhook"


class Live(NamedTuple):
    uid: int
    lines: tuple
    owner: str  # the name of the stack that marks it, if one does
    by_hand: bool = False  # someone else set its value


class Cluster:
    """The state. Objects and Stacks go by their names, since there is one namespace."""

    def __init__(self, world):
        self._world, self.versions = world, itertools.count(1)
        self.stacks, self.secrets, self.records, self.live = {}, {}, {}, {}
        self.history = [{}]  # all the Stacks, after each write to one
        self.sick = set()  # objects that are not ready
        self.crashes = False  # whether some values from Git make a workload crash
        self.failing_hooks = set()
        self.changed_at = {}

    def create_stack(self, name, spec, marks=None):
        uid = next(self.versions)
        metadata = (marks or {}) | {
            "name": name,
            "namespace": NAMESPACE,
            "uid": f"uid-{uid}",
            "generation": 1,
        }
        metadata["creationTimestamp"] = f"{uid:06}"
        self._put(name, {"apiVersion": API_VERSION, "metadata": metadata, "spec": spec})

    def patch_stack(self, name, patch):
        old = self.stacks[name]
        new = merged(old, patch)
        if new["spec"] != old["spec"]:
            new = merged(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        going = "deletionTimestamp" in new["metadata"] and not new["metadata"].get("finalizers")
        self._put(name, None if going else new)

    def delete_stack(self, name):
        generation = self.stacks[name]["metadata"]["generation"] + 1
        self.patch_stack(name, {"metadata": {"deletionTimestamp": "now", "generation": generation}})

    @property
    def unready(self):
        if not self.crashes:
            return self.sick
        workloads = ((n, each) for n, each in self.live.items() if n.startswith("web"))
        return self.sick | {n for n, each in workloads if sum(each.lines) % 2 and not each.by_hand}

    def put_live(self, ref, live):
        _put(self.live, ref.name, live)
        self.changed(ref)

    def put_record(self, stack, record):
        _put(self.records, stack.name, record)
        self.changed(head_of(stack))

    def changed(self, ref):
        self.changed_at[ref] = self._world.now
        self._world.object_changed((self, ref))

    def _put(self, name, stack):
        if stack:
            stack = merged(stack, {"metadata": {"resourceVersion": str(next(self.versions))}})
        _put(self.stacks, name, stack)
        self.history.append(dict(self.stacks))


def stack_id(name):
    return StackId(NAMESPACE, name)


def _put(mapping, key, value):
    if value is None:
        mapping.pop(key, None)
    else:
        mapping[key] = value


def merged(old, patch):
    """A JSON merge patch, which leaves `old` as it is."""
    new = dict(old)
    for key, value in patch.items():
        _put(new, key, merged(old.get(key, {}), value) if isinstance(value, dict) else value)
    return new


class Client:
    """The requests that the jobs make, as the controller or as a Stack's account."""

    discovery = SimpleNamespace(forget=lambda: None)

    def __init__(self, world, account="", guard=lambda: None):
        self.world, self.account, self.guard = world, account, guard
        self._cluster = world.cluster
        self.reached = world.edge if account == EDGE else world.cluster

    def guarded(self, guard):
        return Client(self.world, self.account, guard)

    def recalling(self, recall):
        return self

    def get(self, ref):
        self.world.require("api", self.account)
        if ref.type == STACK:
            return self._cluster.stacks.get(ref.name)
        if ref.type == SECRET and (record := self.reached.records.get(stack_of(ref).name)):
            return {"metadata": {"resourceVersion": record.version}}
        return None  # of any other object, the jobs only ask whether it may be read

    def items(self, kind, namespace, labels):
        self.world.require("api")
        return list(self._cluster.secrets.values())

    def apply(self, secret):
        with self.world.write("api", self.guard):
            self._cluster.secrets[ref := ObjectRef.of(secret)] = secret
            self.world.wrote(f"the review of #{ref.name.rpartition('.')[2]} is stored")

    def create(self, stack):
        with self.world.write("api", self.guard):
            if (name := stack["metadata"]["name"]) in self._cluster.stacks:
                raise ApiError(409, b"it exists already")
            self.world.checks.start_afresh(name)
            self._cluster.create_stack(name, stack["spec"], stack["metadata"])
            self.world.wrote(f"the set makes the Stack {name}")

    def update(self, stack):
        with self.world.write("api", self.guard):
            metadata = stack["metadata"]
            old = self._unchanged(name := metadata["name"], metadata["resourceVersion"])
            spec = dict.fromkeys(old["spec"]) | stack["spec"]
            self._cluster.patch_stack(name, {"metadata": metadata, "spec": spec})
            self.world.wrote(f"the set changes the Stack {name}")

    def _unchanged(self, name, version):
        stack = self._cluster.stacks.get(name)
        if not stack or stack["metadata"]["resourceVersion"] != version:
            raise ApiError(409, b"the object has been modified")
        return stack

    def delete(self, ref, uid="", resource_version=""):
        with self.world.write("api", self.guard):
            if ref.type == STACK:
                self._unchanged(ref.name, resource_version)
                self.world.checks.stack_removed(ref.name)
                self._cluster.delete_stack(ref.name)
                return
            self._cluster.secrets.pop(ref, None)
            self.world.wrote(f"the review of #{ref.name.rpartition('.')[2]} is let go")

    def request(self, method, path, body):
        assert path.endswith("/events")

    def patch(self, ref, patch, subresource=""):
        with self.world.write("api", self.guard):
            if ref.type == STACK_SET:
                owner = self.world.set
                owner.patch(patch if subresource else _as_merge_patch(owner.manifest, patch))
                self.world.checks.set_status_written()
                return
            if (stack := self._cluster.stacks.get(ref.name)) is None:
                raise ApiError(404, b"not found")
            if isinstance(patch, list):
                patch = _as_merge_patch(stack, patch)
            for key in {"uid", "resourceVersion"} & patch["metadata"].keys():
                if patch["metadata"][key] != stack["metadata"][key]:
                    raise ApiError(409, b"the object has been modified")
            self._cluster.patch_stack(ref.name, patch)
            if digest := patch["metadata"].get("annotations", {}).get(APPROVE):
                by = patch["metadata"]["annotations"][APPROVED_BY]
                self.world.approvers.annotated(ref.name, digest, by)
            if subresource and "notified" in patch["status"]:
                self.world.wrote(f"{ref.name} has notified {patch['status']['notified']}")
            elif subresource:
                self.world.checks.status_written(ref.name)
                self.world.chat.status_written(stack, self._cluster.stacks[ref.name])
            else:
                self.world.wrote(f"{ref.name} gets {patch['metadata']}")


def _as_merge_patch(stack, operations):
    """For a JSON patch that tests and removes annotations."""
    annotations, removed = stack["metadata"].get("annotations", {}), {}
    for each in operations:
        key = each["path"].removeprefix("/metadata/annotations/").replace("~1", "/")
        if key not in annotations or annotations[key] != each.get("value", annotations[key]):
            raise ApiError(422, b"the test failed")
        removed[key] = None
    return {"metadata": {"annotations": removed}}


class Access:
    def __init__(self, world):
        self._world = world

    def cluster(self, target):
        if target.kubeconfig:
            require_edge(self._world)
        return Client(self._world, target.kubeconfig or target.account)

    def facts(self, target):
        raise AssertionError("no render here asks")

    def check_exists(self, target):
        self._world.require("api")

    def secret(self, target, name):
        data = {"password": name, "webhookSecret": WEBHOOK_SECRET, "url": f"chat://{name}"}
        return {
            "data": {key: base64.b64encode(each.encode()).decode() for key, each in data.items()}
        }


class Watches:
    def __init__(self, world):
        self._world, self._interests = world, {}

    def follow(self, listener, refs, wake, *, since, with_status=(), existing=()):
        where = self._world.cluster_of
        refs = {(where(stack.name if stack else ""), r) for stack in refs for r in refs[stack]}
        before, _ = self._interests.get(listener, ((), None))
        self._interests[listener] = refs, wake
        if any(cluster.changed_at.get(ref, 0) >= since for cluster, ref in refs.difference(before)):
            wake()

    def forget(self, listener):
        self._interests.pop(listener, None)

    def feed(self, stack, known, wake):
        raise AssertionError("no apply here waits on a watch")

    def blind(self, listener):
        return False

    def tell(self, ref):
        for refs, wake in list(self._interests.values()):
            if ref in refs:
                wake()
