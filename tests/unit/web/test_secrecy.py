"""What is taken out of a pod's images and messages."""

from types import SimpleNamespace

from asbuilt.core.objects import JOB, ObjectRef, StackId
from asbuilt.record.model import ALL_CONTENT, Entry, Record
from asbuilt.web.secrecy import Secrecy
from tests.support.objects import deployment

IMAGE = "spec.template.spec.containers[name=main].image"
WEB, VAULT = deployment("a", "web"), deployment("a", "vault", image="vault:new-secret")
HOOK = ObjectRef(*JOB, "a", "migrate")


def secrecy():
    entries = [
        Entry(ObjectRef.of(WEB), "main"),
        Entry(ObjectRef.of(VAULT), "main", hidden=(IMAGE,)),
        Entry(HOOK, "main", hidden=ALL_CONTENT, hook=True),
    ]
    cluster = SimpleNamespace(get={ObjectRef.of(VAULT): VAULT, HOOK: WEB}.get)
    return Secrecy.of(cluster, Record(StackId("a", "b"), entries={e.ref: e for e in entries}))


def test_an_old_pod_s_value_is_hidden_as_well_as_the_new_one():
    old = deployment("a", "vault", image="vault:old-secret")["spec"]["template"]
    scrub = secrecy().scrubber(ObjectRef.of(VAULT), old)
    assert scrub("vault:old-secret or vault:new-secret") == "(sensitive) or (sensitive)"


def test_what_is_hidden_of_a_hook_or_of_another_workload_leaves_the_same_image_in_view():
    template = WEB["spec"]["template"]
    assert secrecy().images(ObjectRef.of(WEB), template) == ["registry.example/web:1"]
    assert secrecy().images(HOOK, template) == ["(sensitive)"]
