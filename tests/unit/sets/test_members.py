"""From a set and its folders or list to Stacks and problems."""

import pytest

from tests.support.sets import set_spec, wanted
from tests.support.stacks import URL

TREE = ("apps", "apps/web", "apps/web/staging", "apps/web/production", "apps/web/staging/files")


def problems(found):
    return "\n".join(map(str, found.problems))


def test_each_folder_gives_a_stack_in_the_namespace_of_the_set():
    spec = set_spec(targetNamespace="${{ env }}", marks={"labels": {"env": "${{env}}"}})
    found = wanted(spec, *TREE)
    assert (list(found.members), found.complete) == (["web-production", "web-staging"], True)
    assert found.members["web-staging"].manifest == {
        "apiVersion": "asbuilt.dev/v1alpha1",
        "kind": "Stack",
        "metadata": {
            "name": "web-staging",
            "namespace": "platform",
            "labels": {"env": "staging", "asbuilt.dev/set": "apps"},
            "annotations": {"asbuilt.dev/made-for": "folder apps/web/staging"},
        },
        "spec": {"source": {"url": URL, "path": "apps/web/staging"}, "targetNamespace": "staging"},
    }


@pytest.mark.parametrize(
    ("pattern", "exclude", "names"),
    [
        ("apps/{app}", [], ["api-eu", "base", "web"]),
        ("./apps/{app}/", ["apps/base"], ["api-eu", "web"]),
        ("*/{app}", ["base", "*-eu"], ["lint", "web"]),
        ("apps/{app}-eu", [], ["api"]),
        ("apps/{app}", ["apps/*", "!apps/web"], ["web"]),
    ],
)
def test_patterns_and_exclusions(pattern, exclude, names):
    spec = set_spec({"folders": {"pattern": pattern, "exclude": exclude}}, "${{ app }}")
    tree = ("apps/web", "apps/base", "apps/api-eu", "apps/.git", ".github/ci", "tools/lint")
    found = wanted(spec, *tree)
    assert (sorted(found.members), found.problems) == (names, ())


def test_overrides_merge_in_order_and_replace_a_choice():
    source = {"url": URL, "path": "${{ path }}", "ref": {"branch": "main"}}
    production = {"dependsOn": [{"name": "${{ app }}-staging"}], "source": {"ref": {"tag": "v1"}}}
    overrides = [
        {"when": {"env": "production"}, "spec": production | {"inputs": {"size": 2}}},
        {"when": {"env": "production", "app": "web"}, "spec": {"inputs": {"size": 3, "a": None}}},
    ]
    found = wanted(set_spec(overrides=overrides, source=source, inputs={"a": 1, "b": 2}), *TREE)
    assert found.members["web-production"].manifest["spec"] == {
        "source": {"url": URL, "path": "apps/web/production", "ref": {"tag": "v1"}},
        "dependsOn": [{"name": "web-staging"}],
        "inputs": {"b": 2, "size": 3},
    }
    assert found.members["web-staging"].spec.inputs == {"a": 1, "b": 2}


def test_a_lists_values_keep_their_types_and_stay_text():
    entries = [{"env": "a", "size": 2, "big": True}, {"env": "b", "size": "${{ env }}"}]
    overrides = [{"when": {"big": "true"}, "spec": {"timeout": "1h"}}]
    inputs = {"size": "${{ size }}", "text": "${{ size }}x $${{ env }}"}
    found = wanted(set_spec({"list": entries}, "${{ env }}", overrides, inputs=inputs))
    assert [(each.spec.inputs, each.spec.timeout) for each in found.members.values()] == [
        ({"size": 2, "text": "2x ${{ env }}"}, "1h"),
        ({"size": "${{ env }}", "text": "${{ env }}x ${{ env }}"}, "10m"),
    ]


@pytest.mark.parametrize(
    ("folders", "said"),
    [
        (["apps/a/b-c", "apps/a-b/c"], "apps/a/b-c: it gives the name a-b-c, and so does folder"),
        (["apps/My_App/x"], "apps/My_App/x: the Stack's name would be 'My_App-x', which is no DNS"),
        (["apps/v1.2/x"], "no DNS label"),
        (["apps/a/x\n"], "no DNS label"),
        (["apps/caf\udce9/x"], "no DNS label"),
        ([f"apps/{'a' * 62}/x"], "no DNS label"),
    ],
)
def test_a_bad_folder_is_named_and_spoils_no_other(folders, said):
    found = wanted(set_spec(), "apps/web/staging", *folders)
    assert (list(found.members), found.complete) == (["web-staging"], False)
    assert said in problems(found)


@pytest.mark.parametrize(
    ("spec", "said"),
    [
        (set_spec(name="${{ ap }}"), "name: there is no variable 'ap'; did you mean app?"),
        (set_spec(inputs={"a": ["${{ x }}"]}), "template.spec.inputs.a[0]: there is no variable"),
        (set_spec(overrides=[{"when": {"evn": "a"}, "spec": {}}]), "overrides[0].when: there is"),
        (set_spec(inputs={"a": "${{ app"}), "is never closed"),
        (set_spec(inputs={"${{ app }}": 1}), "not in a key"),
        (set_spec(targetNamespce="a"), "spec.targetNamespce: a Stack has no such field"),
        (set_spec(targetNamespace="${{ path }}"), "spec.targetNamespace: String should match"),
        (set_spec(suspend=True), "leaves each Stack's spec.suspend alone"),
        (set_spec(marks={"labels": {"a": "${{ path }}"}}), "the label a would be"),
        (set_spec(marks={"annotations": {"asbuilt.dev/approve": "x"}}), "is for asbuilt to set"),
        (set_spec({"folders": {"pattern": "{a}/{a}"}}), "{a} is there twice"),
        (set_spec({"folders": {"pattern": "apps/${{ app }}"}}), "a variable is written as {name}"),
        (set_spec({"folders": {"pattern": "../{a}"}}), "a path in the repository"),
        (set_spec({"folders": {"pattern": "apps/**"}}), "a path in the repository"),
    ],
)
def test_a_fault_of_the_set_is_named(spec, said):
    found = wanted(spec, *TREE)
    assert (found.members, found.complete) == ({}, False)
    assert said in problems(found)


def test_a_fault_of_the_template_is_told_once():
    assert problems(wanted(set_spec(name="${{ x }}"), *TREE)).endswith(
        "path, app, env (and for 1 more)"
    )


def test_too_many_folders_are_refused():
    found = wanted(set_spec(), *(f"apps/a{number}/x" for number in range(1001)))
    assert (found.members, problems(found)[:19]) == ({}, "1,001 folders match")
