"""Git in memory: the remote, and a mirror that knows only what it has fetched."""

import contextlib
from types import SimpleNamespace
from typing import NamedTuple

from asbuilt.git.errors import DamagedError, RemoteError
from asbuilt.git.mirror import MergeConflictError, Refs

MAIN, UNTRACKED = "main", "next"


class Commit(NamedTuple):
    tree: str
    parents: tuple[str, ...]
    authorship: str  # a rebase keeps it
    ancestors: frozenset[str]  # with itself


class Landing(NamedTuple):
    """One move of the main branch."""

    head: str
    pull: object = None  # None for a direct push


class Remote:
    """A tree maps `folder/name` to a tuple of numbers, which stand for the lines of that file."""

    def __init__(self, files):
        self.commits, self._trees, self._tree_ids = {}, {}, {}
        first = self.commit(files)
        self.branches = {MAIN: first, UNTRACKED: first}
        self.pull_refs = {}
        self.landings = [Landing(first)]

    @property
    def head(self):
        return self.branches[MAIN]

    def move(self, branch, commit, pull=None):
        self.branches[branch] = commit
        if branch == MAIN:
            self.landings.append(Landing(commit, pull))

    def commit(self, files, *parents, authorship=""):
        name = f"c{len(self.commits):06}".ljust(40, "0")
        ancestors = frozenset([name]).union(*(self.commits[each].ancestors for each in parents))
        self.commits[name] = Commit(self.tree(files), parents, authorship or name, ancestors)
        return name

    def tree(self, files):
        name = self._tree_ids.setdefault(frozenset(files.items()), f"tree-{len(self._trees)}")
        self._trees.setdefault(name, files)
        return name

    def has(self, tip, commit):
        return commit == tip or commit in self.commits[tip].ancestors

    def files(self, name):
        return self._trees[self.commits[name].tree if name in self.commits else name]

    def folder(self, name, folder):
        paths = ((path.partition("/"), lines) for path, lines in self.files(name).items())
        return {file: lines for (top, _, file), lines in paths if top == folder}

    def merge_base(self, one, other):
        return max(self.commits[one].ancestors & self.commits[other].ancestors)

    def own_commits(self, base, head):
        """Oldest first."""
        return sorted(self.commits[head].ancestors - self.commits[base].ancestors)

    def merged(self, ours, theirs, base=None):
        sides = [self.files(each) for each in (base or self.merge_base(ours, theirs), ours, theirs)]
        paths = sorted(set().union(*sides))
        files = {path: _merge(path, *(side.get(path) for side in sides)) for path in paths}
        return {path: lines for path, lines in files.items() if lines is not None}


def _merge(path, base, ours, theirs):
    if ours in (base, theirs) or theirs == base:
        return theirs if ours == base else ours
    if all(isinstance(each, tuple) for each in (base, ours, theirs)):
        return tuple(_merge(path, *lines) for lines in zip(base, ours, theirs, strict=True))
    raise MergeConflictError(f"the branch has a merge conflict with its base in {path}")


class Checkout(NamedTuple):
    mirror: "Mirror"
    tree: str

    def __truediv__(self, folder):
        return SimpleNamespace(exists=lambda: bool(self.mirror._remote.folder(self.tree, folder)))


class Mirror:
    """It also stands for its checkouts."""

    def __init__(self, world, name, known):
        self._world, self._remote, self._known = world, world.git, known
        self.name, self.damaged, self.closed = name, False, False
        self.seen = None  # the number of the landing that it last fetched

    def fetch(self):
        self._world.call("git")
        branches, seen = dict(self._remote.branches), len(self._remote.landings) - 1
        self._world.pause()
        self._learn(*branches.values())
        self.seen, self.damaged = seen, False
        return Refs(branches, {}, MAIN)

    def ensure(self, commit, ref):
        self._world.call("git")
        self._learn(self._remote.pull_refs[ref])
        if commit not in self._known:
            raise RemoteError(f"the remote does not have {commit[:7]} yet")

    def find(self, name):
        return name if name in self._known else None

    def tree(self, commit):
        return self._commit(commit).tree

    def read(self, command, *arguments):
        assert command == "ls-tree"
        tree = arguments[-1] if arguments[-1].startswith("tree-") else self.tree(arguments[-1])
        folders = sorted({path.partition("/")[0] for path in self._remote.files(tree)})
        return SimpleNamespace(output="".join(f"040000 tree 0\t{e}\0" for e in folders).encode())

    def changed(self, old, new):
        old, new = (e if e.startswith("tree-") else self.tree(e) for e in (old, new))
        differing = self._remote.files(old).items() ^ self._remote.files(new).items()
        return tuple(sorted({path for path, _ in differing}))

    def merge(self, base, head):
        return self._remote.tree(self._remote.merged(base, head, self.merge_base(base, head)))

    def merge_base(self, base, head):
        return max(self._commit(base).ancestors & self._commit(head).ancestors)

    def is_ancestor(self, old, new):
        return old in self._commit(new).ancestors

    def is_copied_from(self, commit, head, count):
        last = sorted(self._commit(head).ancestors, reverse=True)[:count]
        return self._commit(commit).authorship in (self._commit(each).authorship for each in last)

    def first_parents(self, old, new, most):
        if old not in self._known:
            return (new,)
        found = []
        while new not in self._commit(old).ancestors:
            found.append(new)
            new = self._commit(new).parents[0]
        return tuple(found[:most])

    def author(self, commit):
        return "ada"

    def parent(self, commit):
        return next(iter(self._commit(commit).parents), None)

    def commit_time(self, commit):
        return 0.0

    def of(self, tree):
        return contextlib.nullcontext(Checkout(self, tree))

    def verify(self, tree, files=(), folders=()):
        pass

    def close(self):
        self.closed = True

    def _learn(self, *commits):
        self._known.update(*(self._remote.commits[each].ancestors for each in commits))

    def _commit(self, name):
        if name not in self._known:
            self.damaged = True
            raise DamagedError(f"the mirror is damaged, and will be fetched again: no {name[:7]}")
        return self._remote.commits[name]
