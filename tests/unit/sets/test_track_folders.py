"""`track --folders` and `--target-namespace`, as `--export` shows them."""

import pytest
import yaml

from tests.support.sets import wanted
from tests.support.stacks import URL


def exported(asbuilt, *options):
    return list(yaml.safe_load_all(asbuilt("track", URL, "--export", *options, code=0).out))


def test_the_set_gives_a_stack_for_each_folder(asbuilt):
    owner = exported(asbuilt, "--folders=ops/apps/{app}/{env}", "--target-namespace=t-{env}")[-1]
    assert (owner["kind"], owner["metadata"]["name"]) == ("StackSet", "apps")
    member = wanted(owner["spec"], "ops/apps/web/staging").members["web-staging"]
    assert (member.spec.source.path, member.spec.target_namespace) == (
        "ops/apps/web/staging",
        "t-staging",
    )
    assert {"app": "web", "env": "staging"}.items() <= member.resource.labels.items()


def test_the_role_is_bound_in_a_target_namespace_that_is_known(asbuilt):
    objects = exported(asbuilt, "--path=shop", "-n", "platform", "--target-namespace=shop")
    bound = [each["metadata"]["namespace"] for each in objects if each["kind"] == "RoleBinding"]
    assert (bound, objects[-1]["spec"]["targetNamespace"]) == (["platform", "shop"], "shop")


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["--folders=apps/*"], "needs variables"),
        (["--folders="], "a path in the repository"),
        (["--folders=../{app}"], "a path in the repository"),
        (["--folders={app}", "--path=a"], "leave out --path"),
        (["--folders={app}", "--target-namespace={env}"], "which --folders does not give"),
        (["--target-namespace=Shop"], "lower-case letters"),
    ],
)
def test_bad_options_are_named(asbuilt, options, said):
    assert said in asbuilt("track", URL, "--export", *options, code=2).err


def test_the_command_line_renders_for_a_target_namespace(asbuilt, tmp_path):
    (tmp_path / "a.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    rendered = asbuilt("render", tmp_path, "--stack=a", "--target-namespace=shop", code=0).out
    assert yaml.safe_load(rendered)["metadata"]["namespace"] == "shop"
    refused = asbuilt("render", tmp_path, "--stack=a", "--target-namespace=Shop", code=2).err
    assert "--target-namespace" in refused
