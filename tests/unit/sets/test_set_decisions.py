"""What a set does about the Stacks that are there."""

from dataclasses import replace

import pytest

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.sets.decide import conclude, decide
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.stacks.sets.updates import in_line
from tests.support.sets import OWNER, set_spec, wanted
from tests.support.stacks import URL, resource

BY_APP = {"folders": {"pattern": "{app}"}}
SPEC = set_spec(BY_APP, "${{ app }}")


def owner(spec=SPEC, **metadata):
    identity = {"namespace": "platform", "name": "apps", "uid": "set", "generation": 1}
    return SetResource.of(
        {"metadata": identity | {"creationTimestamp": ""} | metadata, "spec": spec}
    )


def manifest(name, spec=SPEC, shard="", **edits):
    made = in_line({}, wanted(spec, name).members[name], shard)
    made["metadata"] |= {"uid": name, "generation": 1, "creationTimestamp": ""}
    return made | {"spec": made["spec"] | edits}


def decided(folders, stacks, state=None, outdated=None):
    stacks = [StackResource.of(manifest(s)) if isinstance(s, str) else s for s in stacks]
    listing = Listing(wanted(SPEC, *folders), "c1", outdated)
    own = [each for each in stacks if each.set == OWNER]
    found = decide(state or SetState(owner(), {}), listing, own, {s.id: s for s in stacks}.get)
    return found, conclude(OWNER, listing, found, ())


def names(things):
    return "".join(each.id.name for each in things)


@pytest.mark.parametrize(
    ("folders", "stacks", "create", "remove", "reason"),
    [
        ("ab", "ab", "", "", "Applied"),
        ("", "", "", "", "Applied"),
        ("abc", "a", "bc", "", "Applying"),
        ("ac", "ab", "c", "b", "Applying"),  # half is not over half
        ("a", "abc", "", "", "Held"),
        ("", "a", "", "", "Held"),
        ("xyz", "abc", "", "", "Held"),
        ("acX", "ab", "c", "", "InvalidSettings"),
    ],
)
def test_what_is_made_and_removed(folders, stacks, create, remove, reason):
    found, verdict = decided(folders, stacks)
    assert (names(found.create), names(found.removals.remove)) == (create, remove)
    assert (verdict.reason, verdict.ready) == (reason, reason == "Applied")


def test_a_failed_fetch_removes_nothing():
    away = Verdict(ReadyReason.SOURCE_UNAVAILABLE, "away")
    found, verdict = decided("ab", "abc", outdated=away)
    assert (found.removals.remove, verdict) == ((), away)


@pytest.mark.parametrize(
    ("edit", "why"), [({"suspend": True}, "suspended"), ({"pin": "a" * 7}, "pinned")]
)
def test_a_steered_stack_is_neither_changed_nor_removed(edit, why):
    a, b = (StackResource.of(manifest(name, **edit)) for name in "ab")
    found, verdict = decided("a", [a, b])
    assert (found.update, found.removals.remove, verdict.ready) == ((), (), True)
    assert f"b stays while it is {why}" in verdict.message


def test_an_approval_is_for_those_stacks_and_lasts_until_they_have_gone():
    pending = decided("e", "abcde")[0].removals.pending
    approved = owner(annotations={"asbuilt.dev/approve": pending.digest})
    state = SetState(approved, {"pending": pending.model_dump()})
    assert names(decided("e", "abcde", state)[0].removals.remove) == "abcd"
    assert names(decided("e", "bcde", state)[0].removals.remove) == "bcd"
    assert decided("", "abcde", state)[1].reason == "Held"
    assert decided("e", "e", state)[0].removals.pending is None


@pytest.mark.parametrize("labels", [{}, {"asbuilt.dev/set": "other"}])
def test_a_stack_of_someone_else_is_left_alone(labels):
    theirs = [resource(name, "platform", metadata={"labels": labels}) for name in "ab"]
    found, verdict = decided("a", theirs)
    assert (found.create, found.update, found.removals.remove) == ((), (), ())
    assert "a: there is a Stack a" in verdict.message


def test_one_that_is_being_deleted_is_made_again_only_once_it_has_gone():
    found, verdict = decided("a", [replace(StackResource.of(manifest("a")), deleting=True)])
    assert (found.create, found.update, verdict.reason) == ((), (), "Applying")


def test_an_update_keeps_what_others_have_put_there_and_drops_what_the_template_has():
    old = set_spec(BY_APP, "${{ app }}", marks={"labels": {"old": "x"}}, timeout="1h")
    live = manifest("a", old, "one", suspend=True, pin="a" * 7)
    live["metadata"]["labels"]["team"] = "ada"
    live["metadata"]["annotations"]["asbuilt.dev/approve"] = "abc"
    live["metadata"]["finalizers"] = ["asbuilt.dev/destroy"]
    (member,) = decided("a", [StackResource.of(live)])[0].update
    new = in_line(live, member, "")
    assert new["spec"] == {"source": {"url": URL, "path": "a"}, "suspend": True, "pin": "a" * 7}
    assert new["metadata"]["labels"] == {"team": "ada", "asbuilt.dev/set": "apps"}
    assert new["metadata"]["annotations"]["asbuilt.dev/approve"] == "abc"
    assert new["metadata"]["finalizers"] == ["asbuilt.dev/destroy"]
    assert decided("a", [StackResource.of(new)])[0].update == ()


def test_stacks_are_in_the_shard_of_their_set():
    state = SetState(owner(labels={"asbuilt.dev/shard": "two"}), {})
    assert names(decided("a", "a", state)[0].update) == "a"
    assert decided("a", [StackResource.of(manifest("a", shard="two"))], state)[0].update == ()


def test_a_set_lists_one_repository():
    varying = {"url": URL, "ref": {"branch": "${{ app }}"}, "path": "${{ app }}"}
    reader = owner(set_spec(source=varying, serviceAccountName="${{ app }}")).reader.spec
    assert (reader.source.ref, reader.service_account_name) == (None, "asbuilt")
    for source in ({"url": "${{ app }}"}, {"url": URL, "secretRef": {"name": "${{ app }}"}}, 3):
        assert "the set reads one repository" in owner(set_spec(source=source)).parsed
