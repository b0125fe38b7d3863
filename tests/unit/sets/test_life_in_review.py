"""Which Stacks a pull request adds, edits and removes, and with whose rights they are planned."""

from types import SimpleNamespace

import pytest

from asbuilt.api.resource import StackResource
from asbuilt.core.objects import SECRET, STACK, STACK_SET, ObjectRef, StackId
from asbuilt.plan.model import UNKNOWN, Action, FieldChange, ObjectChange, Plan
from asbuilt.plan.unknowns import with_unfollowed_stacks
from asbuilt.review import children, set_members
from asbuilt.review.affected import Candidate, Merge
from asbuilt.review.family import Family, Finding, KnownSet, id_of
from asbuilt.review.gate import MergedPull, Reviews
from asbuilt.review.model import PullKey
from asbuilt.server.sets.removals import Findings, judge
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.stacks.definition import StackDefinition
from tests.support.sets import OWNER, set_spec, wanted
from tests.support.stacks import URL, resource
from tests.unit.sets.test_set_decisions import BY_APP, SPEC, manifest, owner

CLONE = SimpleNamespace(mirror=None)
PARENT, SHOP = resource("root", "platform"), resource("shop", "platform", serviceAccountName="own")


@pytest.fixture(autouse=True)
def trees_are_their_folders(monkeypatch):
    monkeypatch.setattr(set_members, "_folders_in", lambda _, tree: tree.split())


def candidate(stack, merge=None):
    merge = merge or Merge("", "a", ("a/file",))
    return Candidate(StackDefinition.of(stack), CLONE, merge, stack=stack)


def family(*stacks, sets=()):
    following, by_id = {s.id: candidate(s) for s in stacks}, {s.id: s for s in stacks}
    return Family("main", "main", following, by_id.get, {s.resource.id: s for s in sets})


def gist(found):
    def said(each):
        if isinstance(each, Finding):
            return f"unknown: {each.unknown}" if each.unknown else "; ".join(each.problems)
        return each.life.event

    return {id_of(each).name: said(each) for each in found if said(each)}


def written(name, action=Action.CREATE, kind=STACK, namespace="platform", **spec):
    spec = {"source": {"url": URL}} | spec if kind == STACK else spec
    after = {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
    fields = (FieldChange("spec", 1, 2),) * (action is Action.UPDATE)
    sides = {"before" if action is Action.DELETE else "after": after}
    return ObjectChange("main", "v1", ObjectRef(*kind, namespace, name), action, fields, **sides)


def under_parent(*changes):
    plan = Plan("test", PARENT.id, "head", objects=changes)
    return gist(children.of(candidate(PARENT), plan, family(PARENT, SHOP)))


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (written("new"), "added"),
        (written("new", source={"url": URL, "ref": {"branch": "main"}}), "added"),
        (written("new", serviceAccountName="own"), "another account than its parent"),
        (written("new", namespace="other"), "another namespace"),
        (written("new", cluster={"secretRef": {"name": "far"}}), "another cluster"),
        (written("new", source={"url": URL + "x"}), "another repository"),
        (written("new", source={"url": URL, "secretRef": {"name": "x"}}), "another credential"),
        (written("new", source={"url": URL, "ref": {"tag": "v1"}}), "does not follow"),
        (written("new", inputs={"a": UNKNOWN}), "known only after apply"),
        (written("shop", Action.UPDATE, serviceAccountName="own", inputs={"a": 1}), "edited"),
        (written("shop", Action.UPDATE), "another account than it has now"),
        (written("shop", Action.UPDATE, serviceAccountName="own", pin="a" * 7), "pinned"),
        (written("shop", Action.DELETE), "removed"),
        (written("elsewhere", Action.DELETE), "does not follow"),
    ],
)
def test_a_child_is_planned_only_with_rights_that_were_merged(change, expected):
    assert expected in under_parent(change)[change.ref.name]


KEYS = {"secretRef": {"name": "keys"}}


@pytest.mark.parametrize("spec", [{"inputsFrom": [KEYS]}, {"decryption": {"sops": KEYS}}])
def test_a_secret_that_comes_with_the_merge_makes_it_unknown_and_not_broken(spec):
    new = written("new", **spec)
    assert "comes only with the merge" in under_parent(new, written("keys", kind=SECRET))["new"]


def test_a_set_in_git_is_followed_to_its_stacks_and_its_problems():
    assert under_parent(written("apps", kind=STACK_SET, **SPEC)) == {"a": "added"}
    assert under_parent(written("apps", Action.DELETE, STACK_SET, **SPEC)) == {}
    misspelt = written("apps", kind=STACK_SET, **set_spec(BY_APP, "${{ ap }}"))
    assert "no variable 'ap'" in under_parent(misspelt)["set/apps"]
    chosen = written("apps", kind=STACK_SET, **set_spec(BY_APP, "x", serviceAccountName="own"))
    assert "another account" in under_parent(chosen)["set/apps"]


def in_set(before, after, spec=SPEC, others=()):
    stacks = [StackResource.of(manifest(name, spec)) for name in before.split() if name.islower()]
    known = KnownSet(owner(spec), tuple(stacks), (CLONE, Merge(before, after, ("file",))))
    return gist(set_members.after_merge(known, family(*stacks, *others, sets=[known])))


def test_a_sets_folders_decide_and_only_new_problems_count():
    assert in_set("a b", "a c") == {"b": "removed", "c": "added"}
    assert in_set("a X", "a X b") == {"b": "added"}
    assert in_set("a b", "a B").keys() == {"set/apps"}
    assert "did not make" in in_set("a", "a shop", others=[SHOP])["set/apps"]


def test_removals_that_a_problem_holds_up_are_shown_as_kept_and_again_when_it_is_mended():
    stacks = [StackResource.of(manifest(name, SPEC)) for name in "ab"]

    def found(before, after):
        known = KnownSet(owner(SPEC), tuple(stacks), (CLONE, Merge(before, after, ("file",))))
        return list(set_members.after_merge(known, family(*stacks, sets=[known])))

    assert gist(found("a B", "a c")) == {"b": "removed", "c": "added"}
    assert gist(found("a B", "a b")) == {"b": "edited"}
    assert gist(found("a B", "a B c")) == {"c": "added"}
    assert "no DNS label" in found("a b X", "a X")[0].kept_until
    assert not found("a b", "a")[0].kept_until


def test_a_folders_name_picks_no_account():
    by_name = set_spec(BY_APP, "${{ app }}", serviceAccountName="${{ app }}")
    assert "another account" in in_set("a", "a admin", by_name)["admin"]
    override = {"when": {"app": "b"}, "spec": {"serviceAccountName": "other"}}
    assert in_set("a", "a b", set_spec(BY_APP, "${{ app }}", [override])) == {"b": "added"}


def named(names):
    return frozenset(StackId(OWNER.namespace, each) for each in names)


REVIEWED = Reviews((MergedPull(PullKey("ops", 1), "head", shown={}),))


@pytest.mark.parametrize(
    ("strays", "review", "found", "removed", "held"),
    [
        ("abc", "strict", Findings(named("abc")), "abc", False),
        ("abc", "guard", Findings(named("a")), "", True),
        ("a", "guard", Findings(), "a", False),
        ("a", "strict", Findings(), "", True),
        ("a", "guard", Findings(reviews=REVIEWED), "", True),
        ("a", "none", Findings(reviews=REVIEWED), "a", False),
        ("a", "guard", Findings(reviews=Reviews(unknown="503")), "", False),
        ("ab", "guard", Findings(named("ab"), heirs=dict.fromkeys(named("a"), OWNER)), "b", False),
    ],
)
def test_a_set_of_three_removes_what_was_shown(strays, review, found, removed, held):
    stacks = [StackResource.of(manifest(name, review=review)) for name in strays]
    judged = judge(SetState(owner(), {}), Listing(wanted(SPEC), "c1"), stacks, 3, found)
    assert ("".join(each.id.name for each in judged.remove), bool(judged.held)) == (removed, held)


def test_where_nothing_follows_a_changed_stack_its_effect_is_unknown():
    def plan(*changes):
        return with_unfollowed_stacks(Plan("test", PARENT.id, "head", objects=changes))

    assert plan(written("shop", Action.DELETE)).unknown
    assert (
        plan(written("new")).digest == Plan("test", PARENT.id, "", objects=(written("new"),)).digest
    )
    assert "--expand" in plan(written("new")).warnings[0].message
    assert not plan(written("shop", Action.ADOPT), written("keys", kind=SECRET)).unknown
