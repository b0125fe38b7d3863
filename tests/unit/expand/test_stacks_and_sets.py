"""`--expand` follows Stacks and StackSets. These need no cluster."""

import json
import shutil

import pytest

from tests.support.blueprints import SAMPLES
from tests.support.repositories import LocalRepository, deployment

URL = "https://git.example/ops/deploy.git"
FLAGS = ("--expand", "--repository", URL)
pytestmark = pytest.mark.usefixtures("tools")


@pytest.fixture
def fleet(tmp_path):
    repository = LocalRepository(tmp_path / "fleet")
    shutil.copytree(SAMPLES / "fleet", repository.folder, dirs_exist_ok=True)
    repository.push({})
    return repository


@pytest.fixture
def plans(asbuilt, fleet):
    """`plans()` gives what the last commit does: the actions, by deployer and object."""

    def find(path="stackset.yaml"):
        flags = ("--offline", "--base", "HEAD~", "-o", "json")
        found = json.loads(asbuilt("diff", fleet.folder / path, *FLAGS, *flags).out)["stacks"]
        return {
            each["deployer"]["name"]: {c["name"]: c["action"] for c in each["objects"]}
            for each in found
        }

    return find


def test_the_sample_is_one_short_set_of_six_apps_in_two_environments(asbuilt, fleet):
    path = fleet.folder / "stackset.yaml"
    assert len(path.read_text().splitlines()) < 25
    out = asbuilt("render", path, *FLAGS, code=0).out
    assert out.count("kind: Deployment") == 12
    assert "# deployer: Stack platform/web-production\n" in out
    assert "namespace: production" in out


def test_a_folder_that_gives_no_name_is_named(asbuilt, fleet):
    fleet.push({"apps/My_App/staging/web.json": deployment()})
    error = asbuilt("validate", fleet.folder / "stackset.yaml", *FLAGS, code=2).err
    assert "apps/My_App/staging" in error
    assert "no DNS label" in error


def test_a_new_folder_is_created_and_a_removed_one_destroyed(plans, fleet):
    fleet.push(
        {"apps/new/staging/a.json": deployment("a"), "apps/mailer/staging/mailer.yaml": None}
    )
    assert plans() == {
        "apps": {"new-staging": "create", "mailer-staging": "delete"},
        "new-staging": {"a": "create"},
        "mailer-staging": {"mailer": "delete"},
    }


def test_a_renamed_folder_changes_only_its_stack(plans, fleet):
    fleet.git("mv", "apps/mailer", "apps/post")
    fleet.push({})
    found = plans()
    assert len(found.pop("apps")) == 4
    assert not any(found.values())


@pytest.mark.parametrize(("policy", "action"), [("orphan", "orphan"), ("destroy", "delete")])
def test_a_stack_in_git_is_removed_by_its_policy(plans, fleet, policy, action):
    spec = {"source": {"url": URL, "path": "apps/mailer/staging"}, "deletionPolicy": policy}
    stack = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Stack", "spec": spec}
    files = {f"stacks/{n}.json": json.dumps(stack | {"metadata": {"name": n}}) for n in "ab"}
    fleet.push(files | {"stacks/b.json": files["stacks/b.json"].replace("mailer", "reports")})
    fleet.push({"stacks/a.json": None})
    assert plans("stacks")["a"] == {"mailer": action}


def test_without_the_flag_a_changed_set_is_unknown(asbuilt, fleet):
    path = fleet.folder / "stackset.yaml"
    fleet.push({path.name: path.read_text().replace("[base]", "[base, mailer]")})
    out = " ".join(asbuilt("diff", path, "--offline", "--base", "HEAD~", code=1).out.split())
    assert "unknown" in out
    assert "--expand" in out


def test_a_stack_renders_its_chart_with_its_own_values(asbuilt, fleet):
    helm = {"values": {"tag": "from-the-stack"}, "releaseName": "fixed"}
    spec = {"source": {"url": URL, "path": "chart"}, "helm": helm}
    stack = {"apiVersion": "asbuilt.dev/v1alpha1", "kind": "Stack", "metadata": {"name": "a"}}
    fleet.push(
        {
            "stacks/a.json": json.dumps(stack | {"spec": spec}),
            "chart/Chart.yaml": "apiVersion: v2\nname: a\nversion: 1.0.0\n",
            "chart/templates/a.json": deployment(image="{{ .Release.Name }}:{{ .Values.tag }}"),
        }
    )
    assert "fixed:from-the-stack" in asbuilt("render", fleet.folder / "stacks", *FLAGS, code=0).out
