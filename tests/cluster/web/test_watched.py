"""Reads that are answered from watches."""

import pytest

from asbuilt.core.errors import RefusedError
from asbuilt.core.objects import CONFIG_MAP, NAMESPACE, SECRET, SERVICE_ACCOUNT, ObjectRef
from asbuilt.kube.copies import Copies
from asbuilt.kube.errors import ApiError
from asbuilt.kube.watched import Memory, WatchedCluster
from tests.support.access import viewer


@pytest.fixture
def watched():
    made = []

    def watch(cluster):
        made.append(Copies(cluster, lambda: None, 60))
        return WatchedCluster(made[-1], Memory())

    yield watch
    for each in made:
        each.stop()


def put(cluster, ref, **fields):
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": fields.pop("labels", {})}
    cluster.apply({"apiVersion": "v1", "kind": ref.kind, "metadata": metadata} | fields)


def test_work_is_done_again_only_when_what_it_read_has_changed(
    watched, cluster, namespace, eventually
):
    view, runs = watched(cluster), []
    one, other = (ObjectRef(*CONFIG_MAP, namespace, name) for name in ("one", "other"))

    def inner(own):
        runs.append(1)
        return own.get(one) is not None

    def exists():
        return view.remember("outer", lambda own: own.remember("inner", inner))

    assert not exists()
    put(cluster, other, labels={"a": "b"})
    [found] = eventually(lambda: list(view.items(CONFIG_MAP, namespace, labels="a=b")))
    assert ObjectRef.of(found) == other
    assert (exists(), len(runs)) == (False, 1)
    put(cluster, one)
    eventually(exists)
    cluster.delete(one)
    eventually(lambda: not exists())


def test_it_holds_no_secret_s_content_and_writes_nothing(watched, cluster, namespace):
    put(cluster, ref := ObjectRef(*SECRET, namespace, "login"), stringData={"password": "canary"})
    view = watched(cluster)
    assert "data" not in view.get(ref)
    with pytest.raises(RefusedError):
        view.delete(ref)
    assert cluster.get(ref)


def test_many_namespaces_share_one_watch(watched, cluster, audit):
    view = watched(cluster)
    with audit() as requests:
        for number in range(20):
            assert not view.get(ObjectRef(*SERVICE_ACCOUNT, f"absent-{number}", "default"))
    lists = [each.namespace for each in requests if each[:2] == ("list", "serviceaccounts")]
    assert len([each for each in lists if each.startswith("absent-")]) == 4
    assert view.get(ObjectRef(*SERVICE_ACCOUNT, "default", "default"))


def test_a_refusal_is_raised_and_what_may_only_be_read_by_name_is_read(watched, cluster, namespace):
    view = watched(viewer(cluster, namespace))
    with pytest.raises(ApiError, match="cannot list resource"):
        view.get(ObjectRef(*SECRET, namespace, "login"))
    assert view.get(ObjectRef(*NAMESPACE, "", namespace))
