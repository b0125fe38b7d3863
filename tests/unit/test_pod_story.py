"""Why a pod started, in the cases that a sandbox is slow or unable to bring about."""

from dataclasses import replace

import pytest

from asbuilt.client.pod_facts import PodFacts
from asbuilt.client.pod_story import story_of
from asbuilt.core.objects import ObjectRef
from asbuilt.core.templates import RESTARTED_AT, template_digest
from asbuilt.core.wording import timestamp
from asbuilt.instances.members import Place
from asbuilt.record.model import Attribution, Entry, Provenance, Record, TemplateDetails
from tests.support.history import release
from tests.support.plans import SHOP

DB = ObjectRef("apps", "StatefulSet", "shop", "db")
WRITTEN = 1091  # by an apply that ran from 1090 to 1100
SETTLED = {"replicas": 1, "readyReplicas": 1, "availableReplicas": 1, "updatedReplicas": 1}
IMAGE = {
    "f:spec": {"f:template": {"f:spec": {"f:containers": {'k:{"name":"db"}': {"f:image": {}}}}}}
}


def template(image="db:2", stamp=None):
    metadata = {"annotations": {RESTARTED_AT: timestamp(stamp)}} if stamp else {}
    return {"metadata": metadata, "spec": {"containers": [{"name": "db", "image": image}]}}


def facts(created, how="changed", history=None, edited=None, **changes):
    details = TemplateDetails(Attribution("merge"), WRITTEN, how) if how else None
    entry = Entry(
        DB, "db", templates=(Provenance(template_digest(template()), "b", details=details),)
    )
    history = (release("b", time=1100),) if history is None else history
    owner = {"apiVersion": "apps/v1", "kind": DB.kind, "name": "db", "uid": "w"}
    metadata = {"name": "db-0", "namespace": "shop", "uid": "new", "ownerReferences": [owner]}
    managed = (
        [{"manager": "kubectl", "fieldsV1": IMAGE, "time": timestamp(edited)}] if edited else []
    )
    workload = {
        "apiVersion": "apps/v1",
        "kind": DB.kind,
        "metadata": {"name": "db", "generation": 1, "managedFields": managed},
        "spec": {"replicas": 1, "template": template()},
        "status": SETTLED | {"observedGeneration": 1},
    }
    found = PodFacts(
        {"metadata": metadata | {"creationTimestamp": timestamp(created)}},
        Place(SHOP, "db", DB, "b", None, True),
        Record(SHOP, entries={DB: entry}, history=history),
        workload,
        template(),
        template("db:1"),
    )
    return replace(found, **changes)


def evicted(name, at):
    about = {"kind": "Pod", "name": name, "uid": "old"}
    return ({"reason": "Evicted", "involvedObject": about, "lastTimestamp": timestamp(at)},)


CASES = {
    "during the apply": (facts(1095), "change"),
    "after it": (facts(2000), "replaced"),
    "after an eviction": (facts(2000, events=evicted("db-0", 1970)), "evicted"),
    "long after one": (facts(2000, events=evicted("db-0", 1200)), "replaced"),
    "after that of another pod": (facts(2000, events=evicted("db-1", 1999)), "replaced"),
    "an apply that failed has no end": (facts(2000, history=(release("b", "failed"),)), "change?"),
    "nor has one of an earlier release": (facts(2000, how=None), "change?"),
    "before the first apply": (facts(500, how="found"), "adopted"),
    "after an apply that only found it": (facts(2000, how="found"), "replaced"),
    "a restart since the change": (facts(2000, template=template(stamp=1999)), "rollout-restart?"),
    "a restart before the change": (facts(1095, template=template(stamp=900)), "change"),
    "a rollout undo": (facts(2000, edited=2000), "edit?"),
    "a pod that outlived what was undone": (facts(1095, edited=2000), "change"),
    "its revision is gone": (facts(1095, template=None), "unknown"),
    "nobody is known to have written its template": (
        facts(2000, template=template("x")),
        "unknown",
    ),
}


@pytest.mark.parametrize(("found", "reason"), CASES.values(), ids=CASES)
def test_the_reason_and_whether_it_is_in_doubt(found, reason):
    story = story_of(found)
    assert story.reason + "?" * bool(story.doubt) == reason


def test_events_that_cannot_be_read_are_not_taken_for_none():
    assert "you may not list events" in story_of(facts(2000, events=None)).message
