"""An apply loses no claim and no generated secret, unless its plan names them."""

import pytest

from asbuilt.apply.run import Apply, ApplyOptions
from asbuilt.core.objects import PVC, Kind
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import UnreachableError
from asbuilt.plan.model import Fate
from asbuilt.plan.planner import plan_destroy
from tests.support import manifests as m
from tests.support.instances import owned_by
from tests.support.manifests import CONTAINER, POD_SPEC, edited
from tests.support.objects import unique
from tests.support.planning import actions, chart, warnings
from tests.support.waiting import eventually

ANCHOR = m.config_map("anchor")
POLICY = "spec.persistentVolumeClaimRetentionPolicy"
LARGER = {"spec.volumeClaimTemplates[0].spec.resources.requests.storage": "2Gi"}
RESELECTED = dict.fromkeys(("spec.selector.matchLabels.x", "spec.template.metadata.labels.x"), "y")


def template(name="data"):
    return edited(m.claim(name), {"apiVersion": ..., "kind": ...})


def database(name="db", size=2, **policy):
    spec = {
        "replicas": size,
        "volumeClaimTemplates": [template()],
        "podManagementPolicy": "Parallel",
    }
    changes = {f"spec.{key}": value for key, value in spec.items()}
    return edited(m.workload("StatefulSet", name), changes | ({POLICY: policy} if policy else {}))


def claims(stack):
    found = (each["metadata"] for each in stack.cluster.items(PVC, stack.namespace))
    return {each["name"]: each["uid"] for each in found if "deletionTimestamp" not in each}


def at_risk(plan, names):
    said = " ".join(each.message for each in plan.warnings if each.code == "data-loss")
    return set(names) & set(said.replace(",", " ").split())


def apply_and_compare(stack, *manifests):
    """The claims that the plan named, once exactly those have gone."""
    before = claims(stack)
    named = at_risk(stack.apply(*manifests), before)
    eventually(lambda: before.items() - claims(stack).items() == {(n, before[n]) for n in named})
    return named


def test_a_replacement_keeps_the_claims_and_the_pods_that_fit(stack):
    changes = {
        "larger": LARGER,
        "labelled": {"spec.volumeClaimTemplates[0].metadata.labels.tier": "a"},
        "rolled": LARGER | {f"{CONTAINER}.args": ["x"]},
        "selected": RESELECTED,
        "served": {"spec.serviceName": "other"},
        "widened": {"spec.volumeClaimTemplates[1]": template("logs")},
    }
    stack.apply(*(database(name, 2, whenDeleted="Delete") for name in changes))
    sets = {name: database(name, 1, whenDeleted="Delete") for name in changes}
    stack.apply(*sets.values())  # the claims of the ordinals that went are still owned
    before, pods = claims(stack), stack.pods()

    plan = stack.apply(*(edited(sets[name], change) for name, change in changes.items()))

    assert set(actions(plan).values()) == {"replace"}
    assert before.items() <= claims(stack).items()
    assert warnings(plan).keys() == {"claims-unchanged", "replaced", "all-down"}
    assert {pods[uid] for uid in pods.keys() & stack.pods().keys()} == {"larger-0", "labelled-0"}


class Dying:
    """A transport that dies when it is to create this kind of object."""

    def __init__(self, transport, plural):
        self._transport, self._plural, self._dead = transport, plural, False

    def __getattr__(self, name):
        return getattr(self._transport, name)

    def send(self, method, path, *arguments, **options):
        creates = method == "PATCH" and "force=true" in path and "dryRun" not in path
        self._dead |= creates and f"/{self._plural}/" in path and "/asbuilt." not in path
        if self._dead:
            raise UnreachableError("dead")
        return self._transport.send(method, path, *arguments, **options)


def kill_half_way(stack, plural):
    dying = Dying(stack.cluster._transport, plural)
    with pytest.raises(UnreachableError):
        Apply(Cluster(dying, dying.identity), stack.planned(), ApplyOptions(holder="dead")).run()
    for lease in stack.cluster.items(Kind("coordination.k8s.io", "Lease"), stack.namespace):
        stack.delete(lease)


def test_a_replacement_that_is_killed_half_way_is_mended_by_any_revision(stack):
    sets = {name: database(name, whenDeleted="Delete") for name in ("on", "back", "other", "gone")}
    sets["on"] = edited(sets["on"], {"spec.replicas": ...})
    scaler = edited(m.autoscaler(), {"spec.scaleTargetRef.kind": "StatefulSet"})
    scaler = edited(scaler, {"spec.scaleTargetRef.name": "on"})
    stack.apply(scaler, *sets.values())
    stack.edit(sets["on"], {"spec": {"replicas": 2}}, "autoscaler", subresource="scale")
    eventually(lambda: stack.live(sets["on"], "status.readyReplicas") == 2)
    before, pods = claims(stack), stack.pods()
    for name in sets:  # one at a time, since the first death ends all requests
        larger = {**sets, name: edited(sets[name], LARGER)}
        stack.write(scaler, *larger.values())
        planned = stack.planned()
        assert actions(planned.plan)[f"StatefulSet/{name}"] == "replace"
        kill_half_way(stack, "statefulsets")
        assert not stack.live(sets[name])
        then = {"on": larger[name], "back": sets[name], "other": edited(sets[name], RESELECTED)}
        sets = {n: each for n, each in (sets | {name: then.get(name)}).items() if each}
        stack.write(scaler, *sets.values())
        planned = stack.planned()
        fates = {Fate.KEPT: 2} if name in ("on", "back") else {Fate.REMOVED: 2}
        assert planned.plan.fates == fates
        assert stack.run(planned).ok
        assert stack.plan().empty

    assert claims(stack) == before
    assert {pods[uid] for uid in pods.keys() & stack.pods().keys()} == {
        "on-0", "on-1", "back-0", "back-1"
    }  # fmt: skip
    assert not any(name.startswith("gone") for name in stack.pods().values())


def test_each_claim_that_goes_with_a_workload_is_named(stack):
    scratch = {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": m.claim()["spec"]}}}
    cache = edited(m.workload("StatefulSet", "cache"), {f"{POD_SPEC}.volumes": [scratch]})
    stack.apply(
        database("shrunk", 3),
        database("moved", whenScaled="Delete"),
        database("deleted", whenDeleted="Delete"),
        database("retained"),
        cache,
    )
    named = apply_and_compare(
        stack,
        database("shrunk", 1, whenScaled="Delete"),
        edited(database("moved", whenScaled="Delete"), {"spec.ordinals.start": 1}),
        edited(cache, {f"{CONTAINER}.args": ["x"]}),
    )
    assert named == {
        "data-shrunk-1", "data-shrunk-2", "data-moved-0", "data-deleted-0", "data-deleted-1",
        "cache-0-scratch",
    }  # fmt: skip


def test_a_claim_that_an_earlier_policy_tied_to_its_set_is_named_by_a_destroy(stack):
    stack.apply(database(whenDeleted="Delete"))
    stack.apply(database(size=1, whenDeleted="Delete"))
    stack.apply(database(size=1, whenDeleted="Retain"))
    eventually(lambda: not stack.live(m.claim("data-db-0"), "metadata.ownerReferences"))
    planned = plan_destroy(stack.cluster, stack.id)
    assert at_risk(planned.plan, claims(stack)) == {"data-db-1"}
    assert stack.run(planned).ok
    eventually(lambda: claims(stack).keys() == {"data-db-0"})


def test_a_claim_that_is_marked_to_stay_outlives_its_set(stack):
    stack.apply(ANCHOR, database(whenDeleted="Delete"))
    stack.edit(m.claim("data-db-1"), {"metadata": {"annotations": {"asbuilt.dev/prune": "false"}}})
    assert apply_and_compare(stack, ANCHOR) == set()
    assert claims(stack).keys() == {"data-db-0", "data-db-1"}
    assert not stack.pods()


def test_claims_are_followed_through_their_owners(stack, group):
    crd, owner = m.prunable(m.definition(group)), m.config_map("owner")
    stack.apply(ANCHOR, crd, m.widget(group), owner)
    stack.put(owned_by(m.claim("direct"), stack.live(owner)))
    between = stack.put(owned_by(m.config_map("between"), stack.live(m.widget(group))))
    stack.put(owned_by(m.claim("indirect"), between))
    stack.put(owned_by(m.claim("foreign"), stack.put(m.widget(group, "v1", "theirs"))))
    stack.put(owned_by(m.claim("safe"), stack.live(ANCHOR)))

    def named(*manifests):
        return at_risk(stack.plan(ANCHOR, *manifests), claims(stack))

    assert named(crd, m.widget(group)) == {"direct"}
    assert named(crd, owner) == {"indirect"}
    assert named(owner) == {"indirect", "foreign"}
    stack.edit(m.claim("direct"), {"metadata": {"annotations": {"asbuilt.dev/prune": "false"}}})
    [error] = stack.plan(ANCHOR, crd, m.widget(group)).errors
    assert "direct would be deleted" in error.message


def test_a_namespace_names_its_claims_and_stays_for_a_marked_one(stack):
    space = m.prunable(m.manifest("v1", "Namespace", unique("team")))
    theirs = edited(m.claim("theirs"), {"metadata.namespace": space["metadata"]["name"]})
    stack.apply(ANCHOR, space)
    stack.put(theirs)
    assert at_risk(stack.plan(ANCHOR), ["theirs"]) == {"theirs"}
    stack.put(m.annotated(theirs, "helm.sh/resource-policy", "keep"))
    assert list(actions(stack.plan()).values()) == ["orphan"]


def test_a_volume_that_is_no_longer_retained_is_named(stack, temporary):
    spec = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "test.example", "volumeHandle": "a"},
        "claimRef": {"namespace": stack.namespace, "name": "precious"},
    }
    volume = m.prunable(temporary(m.manifest("v1", "PersistentVolume", unique("v"), spec=spec)))
    stack.apply(ANCHOR, volume)
    careless = edited(volume, {"spec.persistentVolumeReclaimPolicy": "Delete"})
    for manifests in ([careless], [edited(volume, {"spec.claimRef.name": "other"})], []):
        assert "/precious" in warnings(stack.plan(ANCHOR, *manifests))["data-loss"]


def test_a_rename_says_which_claims_it_leaves_behind(stack):
    stack.apply(database())
    other_template = edited(database(), {"spec.volumeClaimTemplates[0].metadata.name": "disk"})
    for renamed in (database("store"), other_template):
        assert "data-db-0, data-db-1" in warnings(stack.plan(renamed))["claims-unused"]


def test_a_generated_secret_survives_a_replacement_or_is_named(stack):
    def write(name="login", kind="Opaque", key="password"):
        values = f"{{username: me, {key}: '{{{{ randAlphaNum 20 }}}}'}}"
        text = f"apiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\ntype: {kind}\n"
        stack.write_files(chart(login=f"{text}stringData: {values}\n", anchor=ANCHOR))

    write()
    stack.apply()
    drawn = stack.live(m.secret(), "data.password")
    for change in ({"name": "renamed"}, {"key": "token"}):
        write(**change)
        assert "restore: password" in warnings(stack.plan())["data-loss"]

    write(kind="kubernetes.io/basic-auth")
    kill_half_way(stack, "secrets")
    assert not stack.live(m.secret())
    assert "data-loss" not in warnings(stack.apply())
    assert stack.live(m.secret(), "data.password") == drawn

    stack.delete(m.secret())
    assert "new random values in password" in warnings(stack.plan())["data-loss"]
