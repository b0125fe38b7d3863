import base64
import random
from dataclasses import replace

import pytest

from asbuilt.apply.model import OvertakenError
from asbuilt.core import marks
from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import LEASE, SECRET, ObjectRef
from asbuilt.kube.lease import LeaseLostError
from asbuilt.record import store
from tests.support.site import actions, config_map, group, job
from tests.support.waiting import eventually


def secrets(site):
    return sorted(each["metadata"]["name"] for each in site.cluster.items(SECRET, site.namespace))


def lease_of(site):
    return ObjectRef(*LEASE, site.namespace, f"{marks.INTERNAL_PREFIX}apply.site")


def large(name, seed):
    return config_map(name, blob=random.Random(seed).randbytes(450_000).hex())


def test_a_large_record_is_split_and_its_old_parts_are_removed(site, asbuilt):
    site.write(app={"objects": [large(name, name) for name in "abc"]}).apply()
    first = secrets(site)
    site.write(app={"objects": [large(name, name * 2) for name in "abc"]}).apply()
    second = secrets(site)

    assert len(first) == len(second) > 1
    assert set(first) & set(second) == {"asbuilt.record.site"}

    site.cluster.delete(ObjectRef(*SECRET, site.namespace, second[0]))
    assert f"{second[0]} is missing" in asbuilt("diff", *site.arguments, code=2).err


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("record", b"rubbish", "is damaged: its checksum does not match"),
        ("sha256", None, "is damaged: it has no key 'sha256'"),
        ("format", b"two", "is damaged"),
        ("format", b"2", "has format 2, and this asbuilt reads up to 1"),
    ],
)
def test_an_unreadable_record_is_refused_and_nothing_is_deleted(site, asbuilt, key, value, message):
    site.write(app={"objects": [config_map("a", x="1"), config_map("b", x="1")]}).apply()
    head = store.head_of(site.stack)
    site.cluster.patch(head, {"data": {key: value and base64.b64encode(value).decode()}})
    site.write(app={"objects": [config_map("a", x="1")]})

    for command in (["apply", site.folder], ["destroy", "--stack", "site"]):
        error = asbuilt(*command, "-n", site.namespace, "--yes", code=2).err
        assert str(head) in error
        assert message in error

    site.cluster.delete(head)  # the documented way out
    assert actions(site.apply()) == {}
    assert site.data("b")
    assert [ref.name for ref in site.record().entries] == ["a"]


def test_the_record_holds_no_secret_value(site):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "db"},
        "data": {"p": "Q0FOQVJZ"},
    }
    site.write(app={"objects": [secret]}).apply()

    [entry] = site.record().entries.values()

    assert entry.manifest["data"].keys() == {"p"}
    assert "Q0FOQVJZ" not in repr(entry)


def test_an_apply_with_nothing_to_do_writes_nothing(site, audit):
    site.write(web=group()).apply()

    with audit() as requests:
        assert site.attempt().ok

    assert [each for each in requests if each.writes or each.dry_run] == []


def test_history_lists_each_apply_that_did_something(site, asbuilt):
    for revision, value in (("aaa", "1"), ("bbb", "1"), ("ccc", "2")):
        site.write(app={"objects": [config_map("a", x=value)]})
        site.attempt(site.planned(revision), pull_requests=(7,))

    history = asbuilt("history", "-n", site.namespace, "-o", "json", code=0).json()

    assert [(each["revision"], each["summary"], each["pullRequests"]) for each in history] == [
        ("aaa", "1 created", [7]),
        ("ccc", "1 updated", [7]),
    ]
    assert "site at ccc: ready" in asbuilt("status", "-n", site.namespace, code=0).out


def test_history_does_not_claim_what_a_failed_apply_only_planned(site, asbuilt):
    site.write(app={"objects": [job("broken", "sandbox-fail")]})
    assert not site.attempt().ok

    (only,) = asbuilt("history", "-n", site.namespace, "-o", "json", code=0).json()
    assert (only["outcome"], only["summary"]) == ("failed", "1 to create")


def test_two_applies_at_once_never_interleave(site, node):
    def write(name):
        late = config_map("late", {"argocd.argoproj.io/sync-wave": "1"}, by=name)
        return site.write(
            app={"objects": [config_map("early", by=name), job("gate", "sandbox-hold"), late]}
        )

    one, other = write("one").planned(), write("other").planned()
    first = site.start(one)
    first.waits_for("gate")
    second = site.start(other)
    second.waits_for("is applying this stack")
    assert site.data("early") == {"by": "one"}
    node.release(site.namespace, "gate")

    assert first.outcome().ok
    with pytest.raises(OvertakenError):
        second.outcome()
    assert site.data("early") == site.data("late") == {"by": "one"}


@pytest.mark.parametrize("lease_is_gone", [False, True])
def test_a_first_apply_that_was_overtaken_writes_nothing(site, lease_is_gone):
    late = site.write(app={"objects": [config_map("late", a="1")]}).planned()
    site.write(app={"objects": [config_map("early", a="1")]}).apply()
    record = site.record()
    if lease_is_gone:
        site.cluster.delete(lease_of(site))

    with pytest.raises(TemporaryError, match="changed"):
        site.attempt(late)

    assert (site.data("late"), site.record()) == (None, record)


def test_a_holder_that_lost_the_lease_writes_no_more(site, node):
    late = config_map("late", {"argocd.argoproj.io/sync-wave": "1"}, a="1")
    running = site.write(app={"objects": [job("gate", "sandbox-hold"), late]}).start()
    running.waits_for("gate")
    lease = lease_of(site)
    site.cluster.patch(lease, {"spec": {"holderIdentity": "someone else"}})
    eventually(lambda: not running.apply.lock.lease.held)
    version = site.record().version

    node.release(site.namespace, "gate")

    with pytest.raises(LeaseLostError):
        running.outcome()
    assert (site.data("late"), site.record().version) == (None, version)
    assert site.cluster.get(lease)["spec"]["holderIdentity"] == "someone else"


def test_a_record_copied_from_another_stack_is_refused(site):
    site.write(app={"objects": [config_map("a")]}).apply()
    head = site.cluster.get(store.head_of(site.stack))
    twin = site.stack._replace(name="twin")
    site.cluster.create(
        head | {"metadata": {"name": store.head_of(twin).name, "namespace": twin.namespace}}
    )

    with pytest.raises(store.UnreadableRecordError, match="a copy of the record of"):
        store.load(site.cluster, twin)


def test_a_record_that_leaves_out_a_component_serves_every_command(site, asbuilt):
    site.write(app={"objects": [config_map("a")]}, db={"objects": [config_map("b")]}).apply()
    record = site.record()
    store.save(site.cluster, replace(record, components={"app": record.components["app"]}))
    site.cluster.delete(ObjectRef("", "ConfigMap", site.namespace, "b"))

    assert "b: it does not exist" in asbuilt("status", "-n", site.namespace, code=0).out
    assert actions(site.apply()) == {"b": "create"}

    store.save(site.cluster, replace(site.record(), components={}))
    asbuilt("destroy", "--stack", "site", "-n", site.namespace, "--yes", code=0)
    assert not site.cluster.get(ObjectRef("", "ConfigMap", site.namespace, "b"))
    assert secrets(site) == []
