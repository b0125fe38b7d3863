"""What releases have stored in clusters. These files and digests never change."""

import json
import zlib
from dataclasses import fields
from pathlib import Path

import pytest

from asbuilt.core.errors import Origin
from asbuilt.core.hooks import Hook, Moment
from asbuilt.core.objects import ObjectRef
from asbuilt.core.templates import template_digest
from asbuilt.plan import configuration
from asbuilt.record import codec, model
from asbuilt.render.desired import DesiredObject
from tests.support.objects import deployment

FORMAT_1 = (Path(__file__).parent / "golden" / "format-1.json").read_bytes()


def test_format_1_opens_whole():
    record = codec.unpack(zlib.compress(FORMAT_1), "1")

    assert json.loads(zlib.decompress(codec.pack(record))) == json.loads(FORMAT_1)
    assert (
        record.entries[ObjectRef("apps", "Deployment", "shop", "web")].templates[0].pull_request
        == 7
    )
    assert record.components["web"].delete_hooks[0].moments == (Moment.BEFORE_DELETE,)
    assert record.key == b"k" * 32


@pytest.mark.parametrize(
    ("stored", "names"),
    [
        (
            model.Entry,
            "ref component uid desired live schema manifest hidden config templates wave dropped "
            "hook unreviewed replacing",
        ),
        (
            model.ComponentState,
            "name needs substance outputs secret_outputs delete_hooks rounds hooks chart",
        ),
        (Hook, "manifest moments weight native delete_on_success delete_on_failure sensitive"),
        (model.Provenance, "template revision pull_request terms"),
        (model.HookRound, "token target creating done"),
        (model.Release, "revision time outcome summary pull_requests"),
        (model.RecordedHook, "manifest hidden"),
        (model.ChartState, "revision inputs recipes"),
        (model.Unconfirmed, "ref component time"),
    ],
)
def test_field_names_are_stored_and_so_stay(stored, names):
    assert set(names.split()) <= {field.name for field in fields(stored)}


def test_sensitive_paths_of_a_hook_come_back_as_paths():
    document = json.loads(FORMAT_1)
    (web,) = (each for each in document["components"] if each["name"] == "web")
    web["delete_hooks"][0]["sensitive"] = [["env", ["name", "KEY"], 0, "1"]]
    record = codec.unpack(zlib.compress(json.dumps(document).encode()), "1")
    (path,) = record.components["web"].delete_hooks[0].sensitive
    assert path == ("env", ("name", "KEY"), 0, "1")
    assert path[1].key == "name"


@pytest.mark.parametrize("damage", [{"uid": ["CANARY"]}, {"unknown": "CANARY"}, {"ref": "CANARY"}])
def test_an_entry_that_cannot_be_read_whole_is_refused_unquoted(damage):
    document = json.loads(FORMAT_1)
    document["entries"][0] |= damage
    with pytest.raises(ValueError, match=r"^its content cannot be read$"):
        codec.unpack(zlib.compress(json.dumps(document).encode()), "1")


def test_digests_of_configuration_are_pinned_since_a_new_one_restarts_pods():
    web = deployment("shop")
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [
        {"configMapRef": {"name": "app"}}
    ]
    ref = ObjectRef("", "ConfigMap", "shop", "app")
    config = configuration.Config(
        ref, "web", {"data": {"a": "1"}}, {"data": {"a": "2"}}, frozenset("a")
    )
    item = DesiredObject(ObjectRef.of(web), web, "web", Origin("web.yaml"))

    trigger = configuration.trigger(item, {ref: config}, {}, b"k" * 32, restart_on_change=True)

    assert trigger.after == {"ConfigMap/app/": "86b6b638b0167954"}
    assert trigger.forced == ((configuration.CONFIG_HASH, "4bc3d7c31d0a63d29ced7f2b6ce49b54"),)
    assert template_digest(web["spec"]["template"]) == "7ac7d45200ba528c"
