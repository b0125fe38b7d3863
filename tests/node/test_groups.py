"""What a group's and a hook's containers really get."""

import json

import pytest

from tests.node.guest_images import BUSYBOX
from tests.node.workloads import QUICK_STOP, container
from tests.support.repositories import config_map

pytestmark = pytest.mark.slow

# The sum shows that a line is the program's output, and no quotation of its command.
FAIL = "echo table $((40 + 2)) is locked >&2; exit 3"
PRINT = (
    "echo uid=$ASBUILT_INSTANCE_UID index=$ASBUILT_INSTANCE_INDEX id=$ASBUILT_INSTANCE_ID"
    " level=$LEVEL file=$(cat /etc/app.conf) init=$(cat /scratch/init); exec sleep inf"
)


def group(allocation, **flavor):
    instance = {
        "image": BUSYBOX,
        "command": ["sh", "-c", PRINT],
        "volumes": {"/scratch": {"emptyDir": {}}},
        "podSpec": QUICK_STOP,
    }
    return {"group": {"instance": instance, "flavor": flavor, "allocation": allocation}}


def test_a_group_gets_its_flavor_and_its_identity_and_restarts_as_planned(app):
    def write(content):
        web = group(
            {"size": 1},
            env={"LEVEL": "info"},
            files={"/etc/app.conf": {"content": content}},
            init=["cat /etc/app.conf >/scratch/init", "echo +$LEVEL >>/scratch/init"],
        )
        app.write_blueprint(web=web, db=group({"ordinals": 1}), edge=group({"logicalIDs": ["eu"]}))

    def printed():
        listed = app("instances", "-o", "json").json()
        live = (each for each in listed if each["state"] != "Terminating")
        return {e["component"]: (e, app.printed(e["pod"], e["component"])) for e in live}

    write("one")
    app.apply()
    before = printed()
    assert all(said["uid"] == listed["uid"] for listed, said in before.values())
    told = {
        name: {k: v for k, v in s.items() if v and k != "uid"} for name, (_, s) in before.items()
    }
    assert told == {
        "web": {"level": "info", "file": "one", "init": "one+info"},
        "db": {"index": "0"},
        "edge": {"id": "eu"},
    }

    write("two")
    claimed = app.fates()
    app.apply()
    assert claimed == {
        listed["pod"]: "kept" if listed["uid"] == printed()[name][1]["uid"] else "restarted"
        for name, (listed, _) in before.items()
    }
    assert printed()["web"][1]["init"] == "two+info"
    assert not app.plan()["objects"]


@pytest.mark.parametrize("failing", ["command", "init"])
def test_a_failed_hook_is_shown_with_the_end_of_its_log(app, failing):
    hook = {
        "command": {"command": ["sh", "-c", FAIL]},
        "init": {"command": ["sh", "-c", "exit 0"], "flavor": {"init": ["echo fine", FAIL]}},
    }[failing]
    app.write_blueprint(web=group({"size": 1}) | {"hooks": {"beforeUpdate": hook}})

    said = app.apply(code=2).text

    assert "exited with 3" in said
    assert "| table 42 is locked" in said
    assert not app.pods()


def test_a_hook_is_not_blamed_on_the_sidecar_that_is_killed_after_it(app):
    sidecar = container("proxy", "echo listening; exec sleep inf", restartPolicy="Always")
    spec = {"initContainers": [sidecar], "containers": [container("migrate", FAIL)]}
    metadata = {"name": "migrate", "annotations": {"helm.sh/hook": "pre-install"}}
    template = {"spec": spec | QUICK_STOP | {"restartPolicy": "Never"}}
    job = {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}
    app.write(job | {"spec": {"backoffLimit": 0, "template": template}}, json.loads(config_map()))

    said = app.apply(code=2).text

    assert "migrate exited with 3" in said
    assert "| table 42 is locked" in said
