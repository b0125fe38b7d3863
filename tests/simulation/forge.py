"""A forge in memory, which remembers what asbuilt has told each pull request."""

from dataclasses import dataclass, field
from typing import NamedTuple

from asbuilt.forge.model import Comment, PullRequest, State
from tests.simulation.approvers import WRITERS
from tests.simulation.planning import steps_of


class Statement(NamedTuple):
    """What a comment, or a green status, said."""

    head: str
    base: str
    shown: dict  # by stack: its steps


@dataclass(eq=False)
class Pull:
    number: int
    head: str
    base: str
    open: bool = True
    merge_commit: str = ""  # the forge goes on calling it open for a while
    reopened: bool = False
    updated: int = 0
    comment: str = ""
    said: list[Statement] = field(default_factory=list)
    said_before_merge: int = 0
    talk: list = field(default_factory=list)  # other people's comments
    replies: set = field(default_factory=set)

    @property
    def ref(self):
        return f"refs/pull/{self.number}/head"

    def view(self):
        merge_commit = "" if self.open else self.merge_commit
        return PullRequest(
            self.number, self.head, self.ref, self.base,
            open=self.open, merge_commit=merge_commit, updated=str(self.updated),
        )  # fmt: skip


class Forge:
    address, comment_limit, remaining = "forge.example/ops/deploy", 65_000, None

    def __init__(self, world):
        self._world = world
        self.pulls, self.statuses, self.merge_statuses = {}, {}, {}
        self.merge_status_edits = {}  # by commit: the last write to a Stack before its status
        self.sections = {}  # by the comment that was made of them

    def open_pull_requests(self):
        return self._read(lambda: [each.view() for each in self.pulls.values() if each.open])

    def pull_request(self, number):
        return self._read(self.pulls[number].view)

    def merged_by(self, commit):
        def answer():
            views = (each.view() for each in self.pulls.values())
            return [each for each in views if each.merge_commit == commit]

        return self._read(answer)

    def commit_count(self, pull):
        return self._read(lambda: len(self._world.git.own_commits(self._fork(pull), pull.head)))

    def find_comment(self, number, marker):
        body = self._read(lambda: self.pulls[number].comment)
        return Comment(number, body) if body else None

    def comments(self, number):
        self._world.count("requests for comments")
        return self._read(lambda: list(self.pulls[number].talk))

    def may_write(self, comment):
        return self._read(lambda: comment.author in WRITERS)

    def put_comment(self, number, marker, body):
        pull = self.pulls[number]
        with self._world.write("forge"):
            if marker.startswith("<!-- asbuilt-reply"):
                pull.replies.add(marker)
                self._world.wrote(f"#{number} gets the reply {body.splitlines()[-1]}")
            elif body != pull.comment:
                pull.comment = body
                pull.updated += 1
                self._world.wrote(f"the comment on #{number} says {self._note(pull, body)}")
        return Comment(number, body, f"https://forge.example/pulls/{number}")

    def set_status(self, pull, status):
        with self._world.write("forge", pause=False):  # its caller holds a lock
            said = self.pulls[pull.number].said
            if status.state is State.SUCCESS and not any(e.head == pull.head for e in said[-1:]):
                said.append(Statement(pull.head, pull.base, said[-1].shown if said else {}))
            if self.statuses.get(pull.head) != status:
                self.statuses[pull.head] = status
                self._world.wrote(f"the status of #{pull.number} is {status.state}")

    def set_branch_status(self, commit, branch, status):
        with self._world.write("forge"):
            if self.merge_statuses.get(commit) != status:
                self.merge_statuses[commit] = status
                self.merge_status_edits[commit] = len(self._world.cluster.history) - 1
                self._world.wrote(f"the merge {commit[:7]} is {status.state}: {status.description}")

    def close(self):
        pass

    def _read(self, answer):
        self._world.call("forge")
        found = answer()
        self._world.pause()
        return found

    def _fork(self, pull):
        git = self._world.git
        before = (at - 1 for at, each in enumerate(git.landings) if each.head == pull.merge_commit)
        return git.landings[next(before, -1)].head

    def _note(self, pull, body):
        if (sections := self.sections.get(body)) is None:
            return "; ".join(line[2:] for line in body.splitlines() if "** at " in line)
        shown = {each.stack.name: steps_of(each.plan) if each.plan else set() for each in sections}
        # A comment without sections names no head.
        head, base = (sections[0].head, sections[0].base) if sections else (pull.head, pull.base)
        pull.said.append(Statement(head, base, shown))
        return f"of {head[:7]}: { {name: sorted(map(str, each)) for name, each in shown.items()} }"
