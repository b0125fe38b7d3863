"""A create from a stopped apply arrives after later applies have given its object up."""

import json
from dataclasses import replace
from functools import partial

import pytest

from asbuilt.apply.run import Apply
from asbuilt.core.objects import CONFIG_MAP, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import UnreachableError
from asbuilt.plan.planner import plan_destroy
from asbuilt.record import store
from tests.support.site import actions, config_map

BASE = {"app": {"objects": [config_map("stays")]}}
LATE = config_map("late", password="canary")
WITH_LATE = {
    "component": {"app": {"objects": [config_map("stays"), LATE]}},
    "own component": BASE | {"extra": {"objects": [LATE]}},
}


class Delaying:
    """A transport that keeps back the write of `late`."""

    def __init__(self, transport):
        self._transport, self.deliver = transport, None

    def __getattr__(self, name):
        return getattr(self._transport, name)

    def send(self, method, path, *arguments, **options):
        send = partial(self._transport.send, method, path, *arguments, **options)
        if method == "GET" or "dryRun=All" in path or "/configmaps/late" not in path:
            return send()
        send.keywords.pop("check", None)  # it is past the last one
        self.deliver = send
        raise UnreachableError("no answer")


def interrupted(site, components):
    """Applies them, and gives the request that is still under way."""
    delaying = Delaying(site.cluster._transport)
    planned = site.write(**components).planned()
    with pytest.raises(UnreachableError):
        Apply(Cluster(delaying, delaying.identity), planned).run()
    assert site.data("late") is None
    return delaying.deliver


@pytest.mark.parametrize("where", WITH_LATE)
@pytest.mark.parametrize("story", ["first create", "created and deleted meanwhile", "repair"])
def test_a_late_create_is_found_and_removed(site, story, where):
    site.write(**WITH_LATE[where] if story == "repair" else BASE).apply()
    site.cluster.delete(ObjectRef(*CONFIG_MAP, site.namespace, "late"))
    deliver = interrupted(site, WITH_LATE[where])
    if story == "created and deleted meanwhile":
        site.apply()
    site.write(**BASE).apply()

    deliver()

    assert site.data("late") == LATE["data"]
    plan = site.apply()
    assert actions(plan) == {"late": "delete"}
    assert "canary" not in str(plan.objects)
    assert site.data("late") is None
    assert list(site.record().components) == ["app"]


def test_destroy_takes_a_late_create_along(site):
    deliver = interrupted(site, WITH_LATE["own component"])
    site.write(**BASE).apply()
    deliver()

    assert site.attempt(plan_destroy(site.cluster, site.stack)).ok
    assert (site.data("late"), site.record()) == (None, None)


def test_a_marked_object_is_left_alone_without_evidence_of_a_late_write(site, kubectl):
    def marked(name):
        manifest = config_map(name, {"asbuilt.dev/stack": str(site.stack)}, a="1")
        manifest["metadata"]["namespace"] = site.namespace
        return manifest

    site.write(app={"objects": [config_map("stays"), config_map("confirmed")]}).apply()
    interrupted(site, WITH_LATE["component"])
    site.write(**BASE).apply()
    assert [ref.name for ref in site.record().unconfirmed] == ["late"]

    kubectl("create", "-f", "-", input=json.dumps(marked("late")))  # as from a backup
    site.cluster.apply(marked("confirmed"))  # under asbuilt's own name

    assert site.plan().empty


def test_a_note_goes_with_the_first_change_after_a_day(site):
    def age(hours):
        record = site.record()
        notes = {r: replace(n, time=n.time - hours * 3600) for r, n in record.unconfirmed.items()}
        return store.save(site.cluster, replace(record, unconfirmed=notes)).version

    interrupted(site, WITH_LATE["component"])
    site.write(**BASE).apply()
    age(23)
    site.write(app={"objects": [config_map("stays", v="2")]}).apply()
    assert site.record().unconfirmed

    version = age(2)
    site.apply()
    assert site.record().version == version
    site.write(**BASE).apply()
    assert not site.record().unconfirmed
