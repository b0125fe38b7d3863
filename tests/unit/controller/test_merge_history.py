"""Which pull request brought a commit, where the forge is of little help. Git is real."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.git.clone import Clone
from asbuilt.git.errors import RemoteError
from asbuilt.git.mirror import Mirror
from asbuilt.git.remote import Address, Remote
from asbuilt.report.outcome import Stage
from asbuilt.review.arrivals import arrivals
from asbuilt.review.merges import MergeHistory, Span
from asbuilt.review.model import PullKey, Review, StackReview
from asbuilt.stacks.progress import Progress

STACK, REF = StackId("shop", "shop"), "refs/merge-requests/1/head"


class Rebase:
    """Two reviewed commits, which the forge copied onto a base that had moved on."""

    address = "forge"

    def __init__(self, origin, folder):
        self.origin, self.now, self.named = origin, 0.0, {}
        self.start = origin.push({"a": "0"}, "Start")
        origin.push({"a": "1"}, "One")
        head = origin.push({"b": "1"}, "Two")
        origin.git("update-ref", REF, head)
        origin.git("reset", "--hard", self.start)
        self.applied = origin.push({"c": "1"}, "Elsewhere")
        origin.git("cherry-pick", f"{self.start}..{head}")
        self.tip = origin.git("rev-parse", "HEAD")
        # With no merge commit and no squash, GitLab has only the head to name.
        self.pull = PullRequest(1, head, REF, "main", open=False, merge_commit=head)
        self.review = Review(PullKey("forge", 1), head, {STACK: StackReview({})}, base="main")
        self.clone = Clone(Mirror(folder, Remote(Address.parse(origin.url))), None)
        self.clone.fetch()
        self._history = MergeHistory(self.clone, self, lambda: self.now)

    def since(self, stored=True):
        span = Span(STACK, "main", self.applied, self.tip, bool)
        found = self._history.since(span, {1: self.review} if stored else {})
        return [each.key.number for each in found.pulls], found.unreviewed

    def merged_by(self, commit):
        return self.named.get(commit, [])

    def pull_request(self, number):
        return self.pull

    def open_pull_requests(self):
        return []

    def commit_count(self, pull):
        return 2


@pytest.fixture
def rebase(origin, tmp_path):
    return Rebase(origin, tmp_path / "mirror")


def test_that_a_commit_has_no_pull_request_is_soon_asked_again(rebase):
    assert rebase.since(stored=False) == ([], True)
    rebase.named[rebase.tip] = [rebase.pull]
    rebase.now += 6
    assert rebase.since(stored=False) == ([1], True)


@pytest.mark.parametrize("named", [True, False])
def test_a_rebase_on_merge_keeps_its_review(rebase, named):
    rebase.named[rebase.tip] = [rebase.pull] * named
    assert rebase.since() == ([1], False)


def test_a_push_after_a_rebase_on_merge_is_still_unreviewed(rebase):
    rebase.tip = rebase.origin.push({"d": "1"}, "Direct")
    rebase.clone.fetch()
    assert rebase.since() == ([1], True)


def test_another_tool_brings_a_rebase_on_merge_live(rebase):
    rebase.clone.ensure(rebase.pull.head, REF)
    compared = []
    planned = SimpleNamespace(
        plan=SimpleNamespace(stack=STACK, revision=rebase.tip),
        progress_since=lambda commit: compared.append(commit) or Progress({}, (), {}),
    )
    merged = replace(rebase.review, merge_commit=rebase.pull.merge_commit)
    assert [each.outcome.stage for each in arrivals(planned, rebase.clone, [merged])] == [
        Stage.LIVE
    ]
    assert compared == [rebase.start]


def test_a_head_that_the_forge_has_dropped_holds_nothing_up_but_an_outage_does(rebase):
    rebase.named[rebase.tip] = [rebase.pull]
    folder = rebase.origin.folder
    away = folder.rename(folder.with_name("away"))
    with pytest.raises(RemoteError):
        rebase.since()

    away.rename(folder)
    rebase.origin.git("update-ref", "-d", REF)
    rebase.origin.git("reflog", "expire", "--expire=now", "--all")
    rebase.origin.git("gc", "--quiet", "--prune=now")
    assert rebase.since() == ([1], True)  # its first commit can no longer be told from a push
