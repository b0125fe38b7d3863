import pytest

from asbuilt.core import marks
from asbuilt.core.errors import InputError
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.instances.members import Member, Place
from asbuilt.instances.model import Instance
from asbuilt.instances.restart import Name, choose
from asbuilt.instances.table import age

LONG = "a-name-so-long-that-the-server-cuts-it-short-before-the-da"


def instance(name, owner=None, status=None, **metadata):
    if owner:
        api, kind, owner_name = owner.split()
        reference = {"apiVersion": api, "kind": kind, "name": owner_name, "uid": owner}
        metadata["ownerReferences"] = [reference | {"controller": True}]
    metadata |= {"name": name, "namespace": "shop", "uid": f"uid-{name}"}
    return Instance.of({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "status": status})


@pytest.mark.parametrize(
    ("name", "owner", "metadata", "id_", "index"),
    [
        ("web-6d4f-x7k2p", "apps/v1 ReplicaSet web-6d4f", {}, "x7k2p", 55_779_938),
        ("web-6d4f-24567", "apps/v1 ReplicaSet web-6d4f", {}, "24567", 3_552_560),
        (f"{LONG}x7k2p", f"apps/v1 ReplicaSet {LONG}sh-6d4f", {}, "x7k2p", 55_779_938),
        ("agent-24567", "apps/v1 DaemonSet agent", {}, "24567", 3_552_560),
        ("load-3-bbbbb", "batch/v1 Job load", {}, "bbbbb", 19_003_656),
        ("db-0", "apps/v1 StatefulSet db", {"generateName": "db-"}, "0", 0),
        ("db-2-12345", "apps/v1 StatefulSet db-2", {"generateName": "db-2-"}, "12345", 12345),
        ("db-a-0", "apps/v1 StatefulSet db-a", {"labels": {marks.LOGICAL_ID: "a"}}, "a", None),
        ("db-7-0", "apps/v1 StatefulSet db-7", {"labels": {marks.LOGICAL_ID: "7"}}, "7", None),
        ("pg-2", "example.com/v1 Cluster pg", {}, "2", 2),
        ("pg-24567", "example.com/v1 Cluster pg", {"generateName": "pg-"}, "24567", 3_552_560),
        ("debug", None, {}, "debug", None),
    ],
)
def test_id_and_index(name, owner, metadata, id_, index):
    found = instance(name, owner, **metadata)
    assert (found.id, found.index) == (id_, index)


def container(**state):
    return [{"name": "main", "restartCount": 2, "state": state}]


RESTARTED = {"name": "main", "lastState": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}
FAILED = {"exitCode": 3}
KILLED = [{"name": "sidecar", "state": {"terminated": {"exitCode": 137}}}]


@pytest.mark.parametrize(
    ("status", "trouble"),
    [
        ({}, "Pending"),
        ({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}, ""),
        ({"phase": "Running", "containerStatuses": container(running={})}, "NotReady"),
        (
            {"phase": "Running", "containerStatuses": [RESTARTED]},
            "NotReady: main last exited with 137 (OOMKilled)",
        ),
        ({"phase": "Running", "containerStatuses": [RESTARTED | {"ready": True}]}, "NotReady"),
        ({"phase": "Failed", "reason": "Evicted", "message": "no disk"}, "Evicted: no disk"),
        ({"conditions": [{"type": "PodScheduled", "status": "False"}]}, "Unschedulable"),
        (
            {
                "initContainerStatuses": container(waiting={"reason": "CrashLoopBackOff"}),
                "containerStatuses": container(waiting={"reason": "PodInitializing"}),
            },
            "CrashLoopBackOff",
        ),
        (
            {"containerStatuses": container(terminated={"exitCode": 1, "message": "token=s3cret"})},
            "Error: main exited with 1",
        ),
        (
            {"initContainerStatuses": KILLED, "containerStatuses": container(terminated=FAILED)},
            "Error: main exited with 3",
        ),
        (
            {"initContainerStatuses": KILLED + container(terminated=FAILED)},
            "Error: main exited with 3",
        ),
    ],
)
def test_trouble(status, trouble):
    assert instance("p", status=status).trouble == trouble


def members(*pods):
    return [
        Member(
            instance(f"{workload}-{suffix}", f"apps/v1 {kind} {workload}"),
            Place(
                StackId("shop", "shop"), "web", ObjectRef("", kind, "", workload), "", None, True
            ),
        )
        for kind, workload, suffix in map(str.split, pods)
    ]


def test_digits_are_an_id_or_an_index_only_as_told():
    # 000r7 is 979 in base 36, so its index is the other one's id.
    pods = members("DaemonSet agent 000r7", "DaemonSet agent 00980")
    assert choose(pods, "web", Name("index", 980)).id == "000r7"
    assert choose(pods, "web", Name("id", "00980")).id == "00980"
    with pytest.raises(InputError, match="no instance with id '980'"):
        choose(pods, "web", Name("id", "980"))


def test_a_long_list_of_choices_is_cut_short():
    pods = members(*(f"StatefulSet db {ordinal}" for ordinal in range(60)))
    with pytest.raises(InputError, match=r"uid-db-49 .*\n  and 10 more"):
        choose(pods, "web", None)


def test_age():
    assert [age(s) for s in (-3, 119, 120, 7200, 172800)] == ["0s", "119s", "2m", "2h", "2d"]
