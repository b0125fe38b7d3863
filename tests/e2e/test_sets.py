"""A StackSet under the real controller: its Stacks come and go with their folders, and no other."""

import yaml

from asbuilt.core.objects import CONFIG_MAP, STACK, ObjectRef
from tests.e2e.test_signed_commits import VERIFY, list_keys
from tests.support.repositories import config_map, data
from tests.support.sets import StackSet, create_set, set_spec
from tests.support.signing import ssh_signer
from tests.support.waiting import eventually

BY_APP = {"folders": {"pattern": "apps/{app}"}}


def apps(*names):
    return {f"apps/{name}/a.json": config_map(name.lower().replace("_", "")) for name in names}


def gone(*names):
    return dict.fromkeys(apps(*names))


def test_stacks_follow_their_folders(
    controller, cluster, namespace, new_namespace, origin, asbuilt
):
    staging = new_namespace()
    origin.push({f"apps/{app}/{staging}/a.json": config_map(app) for app in ("web", "api", "db")})
    track = ("track", origin.url, "--folders=apps/{app}/{env}", "-n", namespace, "--interval=500ms")
    told = asbuilt(*track, "--target-namespace={env}", "--role=cluster-admin")
    assert "each target namespace must exist" in told.err
    owner = StackSet(cluster, namespace, "apps")
    web, api = (owner.stack(f"{app}-{staging}") for app in ("web", "api"))
    web.wait(), api.wait()
    assert (data(cluster, staging, "web"), data(cluster, namespace, "web")) == ({}, None)
    eventually(lambda: (owner.status.get("stacks"), owner.status.get("readyStacks")) == (3, 3))

    # The set owns the spec, but not what steers a Stack.
    api.edit(suspend=True, timeout="1h")
    asbuilt(*track, "--apply=auto")
    cluster.patch(owner.ref, {"spec": {"template": {"spec": {"deletionPolicy": "destroy"}}}})
    eventually(lambda: api.get()["spec"]["deletionPolicy"] == "destroy")
    spec = api.get()["spec"]
    assert (spec["suspend"], spec["timeout"], spec["targetNamespace"]) == (True, "10m", staging)
    web.wait()

    # An object that moves to a folder with no Stack yet is never deleted.
    ref = ObjectRef(*CONFIG_MAP, staging, "extra")
    web.wait("Applied", origin.push({f"apps/web/{staging}/b.json": config_map("extra")}))
    uid = cluster.get(ref)["metadata"]["uid"]
    moved = {f"apps/web/{staging}/b.json": None, f"apps/new/{staging}/b.json": config_map("extra")}
    commit = origin.push(moved)
    owner.stack(f"new-{staging}").wait("Applied", commit)
    assert cluster.get(ref)["metadata"]["uid"] == uid

    origin.push({f"apps/{app}/{staging}/a.json": None for app in ("web", "api")})
    eventually(lambda: web.get() is None)
    assert data(cluster, staging, "web") is None
    owner.wait("Applied", saying=f"api-{staging} stays while it is suspended")
    asked = asbuilt("resume", f"--stack=api-{staging}", "-n", namespace, code=3)
    assert "so it is then removed, and its objects" in asked.out

    cluster.delete(owner.ref, propagation="Foreground")
    eventually(lambda: owner.get() is None)
    assert len(owner.names()) == 3


def test_nothing_is_removed_on_doubt(controller, cluster, namespace, origin, new_stack, asbuilt):
    origin.push(apps("a", "b", "c", "d", "mine"))
    mine = new_stack(origin, "mine", path="apps/mine")
    owner = create_set(cluster, namespace, origin, set_spec(BY_APP, "${{ app }}"))
    owner.wait("InvalidSettings", saying="apps/mine: there is a Stack mine that no set made")
    assert mine.get()["metadata"]["generation"] == 1

    origin.push(apps("Bad_Name", "e") | gone("a", "mine"))
    owner.wait("InvalidSettings", saying="apps/Bad_Name: the Stack's name would be 'Bad_Name'")
    owner.stack("e").wait()
    assert "a stays until that is mended" in owner.condition("Ready")["message"]

    owner.wait("Applied", origin.push(gone("Bad_Name")))
    assert (owner.names(), data(cluster, namespace, "a")) == ({"b", "c", "d", "e"}, {})

    origin.folder.rename(away := origin.folder.with_name("away"))
    owner.wait("SourceUnavailable")
    away.rename(origin.folder)

    commit = origin.push(gone("b", "c", "d") | apps("f", "g", "h"))
    owner.wait("Held", saying="it would remove 3 of its 4 Stacks: b, c, d; if that is meant")
    assert owner.names() == {"b", "c", "d", "e"}
    approve = ("approve", "--set=apps", "-n", namespace)
    asbuilt(*approve, "--digest=000000000000", code=3)
    assert "Stack b: its objects stay" in asbuilt(*approve, "--yes").out
    owner.wait("Applied", commit)
    assert (owner.names(), bool(mine.get())) == ({"e", "f", "g", "h"}, True)
    eventually(lambda: not owner.get()["metadata"].get("annotations"))
    assert "nothing to approve" in asbuilt(*approve, code=2).err


def test_a_set_reaches_no_further_than_a_stack(
    controller, cluster, namespace, new_namespace, origin, audit
):
    other = new_namespace()
    origin.push(apps("a"))
    with audit() as requests:
        entries = [{"name": "out", "to": other}, {"name": "refused", "to": namespace}]
        too_fast = [{"when": {"name": "refused"}, "spec": {"interval": "1ms"}}]
        spec = set_spec({"list": entries}, "${{ name }}", too_fast, targetNamespace="${{ to }}")
        owner = create_set(cluster, namespace, origin, spec)
        owner.stack("out").wait("PlanFailed", saying=f"system:serviceaccount:{namespace}:asbuilt")
        owner.wait("ApplyFailed", saying="cannot make the Stack refused")
    assert {each.code for each in requests if each.namespace == other} == {403}
    assert not list(cluster.items(STACK, other))

    # Its credential is read as its account, which this one may not do.
    spec = set_spec(BY_APP, "${{ app }}")
    viewer = create_set(cluster, other, origin, spec, role="view", token="CANARY")
    assert "CANARY" not in str(viewer.wait("InvalidSettings", saying="apps-git"))
    assert not viewer.names()


def test_only_signed_commits_are_listed(controller, cluster, namespace, origin, tmp_path):
    list_keys(cluster, namespace, signer := ssh_signer(tmp_path / "key"))
    commit = signer.push(origin, apps("a", "b"))
    owner = create_set(
        cluster,
        namespace,
        origin,
        set_spec(BY_APP, "${{ app }}", source=VERIFY | {"path": "${{ path }}"}),
    )
    owner.wait("Applied", commit)
    origin.push(apps("c") | gone("b"))
    owner.wait("Unverified", commit)
    assert owner.names() == {"a", "b"}
    owner.wait("Applied", signer.push(origin, {}))
    assert owner.names() == {"a", "c"}


def test_both_crds_are_printed(asbuilt):
    both = list(yaml.safe_load_all(asbuilt("schema", "crds").out))
    assert [each["spec"]["names"]["kind"] for each in both] == ["Stack", "StackSet"]
    assert yaml.safe_load(asbuilt("schema", "crd").out) == both[0]
