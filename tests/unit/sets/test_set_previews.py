"""What a preview may do, when it goes, and what its comment says."""

import json

import pytest

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.core.errors import InputError
from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.render.renderer import Renderer, RenderOptions, Source
from asbuilt.report.markdown import marker
from asbuilt.report.previews import PreviewNote, block, with_previews
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.sets.decide import decide
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.stacks.definition import StackDefinition, home_of
from tests.support import manifests as m
from tests.support.sets import set_spec, wanted
from tests.support.stacks import URL

PULLS = {"pullRequests": {"label": "preview"}}
HEAD = "a" * 40


def pull(number=7, branch="change"):
    return PullRequest(number, HEAD, f"refs/pull/{number}/head", "main", branch=branch)


def test_the_set_decides_what_a_preview_gets():
    secret = {"secretRef": {"name": "keys"}}
    spec = set_spec(
        PULLS, "pr-${{ number }}", source={"url": URL, "ref": {"branch": "${{ branch }}"}},
        inputsFrom=[secret], helmLookup=True, decryption={"sops": secret}, review="strict",
        deletionPolicy="destroy", serviceAccountName="maker", inputs={"at": "${{ head }}"},
    )  # fmt: skip
    member = wanted(spec, pulls=[pull()]).members["pr-7"]
    assert member.manifest["spec"] == {
        "source": {"url": URL, "ref": {"commit": HEAD}},
        "targetNamespace": "pr-7",
        "preview": {"pullRequest": 7},
        "review": "none",
        "serviceAccountName": "maker",
        "inputs": {"at": HEAD},
    }
    assert home_of(member.resource)[:2] == ("platform", "maker")


def test_an_edit_of_its_stack_gives_a_preview_no_more():
    member = wanted(set_spec(PULLS, "pr-${{ number }}"), pulls=[pull()]).members["pr-7"]
    secret = {"secretRef": {"name": "keys"}}
    member.manifest["spec"] |= {"inputsFrom": [secret], "helmLookup": True, "cluster": secret}
    member.manifest["spec"]["helm"] = {"values": {"size": 1}}
    found = StackDefinition.of(member.resource)
    assert found.helm != StackDefinition(found.id, found.target).helm
    assert (found.id, found.target) == (("pr-7", "pr-7"), ("pr-7", "preview-of.platform", ""))
    assert (found.input_secrets, found.helm_lookup, found.confined) == ((), False, True)


def test_a_template_cannot_ask_for_another_cluster_or_make_its_own_previews():
    far = set_spec(PULLS, "pr", cluster={"secretRef": {"name": "edge"}})
    assert "remove spec.cluster" in str(wanted(far, pulls=[pull()]).problems[0])
    own = set_spec({"list": [{}]}, "pr", preview={"pullRequest": 1})
    assert "spec.preview is for a set of pullRequests" in str(wanted(own).problems[0])


@pytest.mark.parametrize(
    "manifest",
    [
        m.manifest("v1", "Namespace", "pr-7"),
        m.rbac("ClusterRole", "all"),
        m.manifest("v1", "ConfigMap", "a") | {"metadata": {"name": "a", "namespace": "shop"}},
        m.manifest("asbuilt.dev/v1alpha1", "Stack", "more"),
        m.manifest("asbuilt.dev/v1alpha1", "StackSet", "more"),
    ],
)
def test_a_preview_renders_nothing_outside_its_namespace(manifest, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(manifest))
    source, stack = Source(tmp_path, "."), StackId("pr-7", "pr-7")
    assert Renderer(source, stack).render().objects
    with pytest.raises(InputError, match=r"a\.json.*: a preview (writes only|cannot have)"):
        Renderer(source, stack, options=RenderOptions(confined=True)).render()


@pytest.mark.parametrize(
    ("still_open", "outdated", "suspended", "gone"),
    [
        ([], None, False, ["a", "b"]),  # with no approval
        ([pull(1, "a"), pull(3, "Bad_Name")], None, False, ["b"]),
        ([pull(1, "Bad_Name"), pull(2, "b")], None, False, []),
        ([], Verdict("ForgeUnavailable", "away"), False, []),
        ([], None, True, []),
    ],
)
def test_when_a_preview_goes(still_open, outdated, suspended, gone):
    spec = set_spec(PULLS, "${{ branch }}")
    made = wanted(spec, pulls=[pull(1, "a"), pull(2, "b")]).members.values()
    for each in made:
        each.manifest["spec"]["suspend"] = suspended
    stacks: dict[StackId, StackResource] = {each.id: each.resource for each in made}
    metadata = {"namespace": "platform", "name": "apps", "uid": "", "generation": 1}
    owner = SetResource.of({"metadata": metadata | {"creationTimestamp": ""}, "spec": spec})
    numbers = frozenset(each.number for each in still_open)
    listing = Listing(wanted(spec, pulls=still_open), outdated=outdated, previewed=numbers)
    found = decide(SetState(owner, {}), listing, list(stacks.values()), stacks.get)
    assert [each.id.name for each in (*found.closed, *found.removals.remove)] == gone
    assert not found.removals.held


def test_only_a_plain_host_becomes_a_link():
    urls = ("https://a.example", "https://a.example/>[x](https://b.example)", "javascript:x")
    text = block([PreviewNote("pr-7", HEAD, urls, "@ada [x](https://b.example)")])
    assert "ready at `aaaaaaa`: <https://a.example>. It goes" in text
    assert "- `@ada` `[x](https://b.example)`" in text


def test_the_lines_about_previews_are_replaced_and_the_plan_stays():
    plan, notes = f"{marker('test')}\n\n### plan\n", [PreviewNote("pr-7", "", (), "")]
    old = with_previews(plan, [PreviewNote("", "", (), "it waits")], "test")
    assert with_previews(old.replace("\n", "\r\n"), notes, "test") == plan + block(notes)
    assert with_previews(old, [], "test") == plan
    alone = with_previews(with_previews("", notes, "test"), [], "test")
    assert alone.startswith(marker("test"))
    assert ("no longer has a preview" in alone, "pr-7" in alone) == (True, False)
