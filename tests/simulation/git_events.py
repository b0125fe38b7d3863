"""What people do in Git and on the forge."""

import contextlib
import itertools

from asbuilt.git.mirror import MergeConflictError
from tests.simulation.forge import Pull
from tests.simulation.git import MAIN, UNTRACKED
from tests.simulation.planning import BROKEN, HOOK, objects_in

FOLDERS = ("a", "b", "c")
EDITS = {
    "value": 6, "add": 2, "remove": 3, "move": 4, "move_and_break": 1, "shape": 1, "empty": 0.5,
    "break": 2, "hook": 1, "readme": 1,
}  # fmt: skip


class GitEvents:
    def __init__(self, world):
        self._world, self._random = world, world.random
        self._git, self._cluster, self._forge = world.git, world.cluster, world.forge
        self._numbers = itertools.count(1)
        self._weights = dict(EDITS)

    def push(self):
        commit, what = self._commit(self._git.head)
        self.land(MAIN, commit, f"push {commit[:7]}: {what}")

    def force_push(self):
        old = self._git.commits[self._git.head]
        if not old.parents:
            return
        if self._random.random() < 0.6:
            commit = self._git.commit(self._git.files(old.tree), old.parents[0])
            self.land(MAIN, commit, f"reword the head as {commit[:7]}")
        else:
            self.land(MAIN, old.parents[0], f"reset the branch to {old.parents[0][:7]}")

    def propose(self):
        base = MAIN if self._random.random() < 0.9 else UNTRACKED
        pull = Pull(len(self._forge.pulls) + 1, self._git.branches[base], base)
        self._forge.pulls[pull.number] = pull
        self._push_to(pull, f"open #{pull.number} into {base}")
        if self._random.random() < 0.5:  # or else it is left to chance
            then = self._random.choice((self.merge, self.merge, self.late_push))
            self._world.after(self._delay(0.1, 1, 3, 12), lambda: _is_open(pull) and then(pull))

    def push_to_pull(self):
        if pull := self._open_pull():
            self._push_to(pull, f"push to #{pull.number}")

    def late_push(self, pull=None):
        if pull := pull or self._open_pull():
            self._push_to(pull, f"push to #{pull.number}")
            self.merge(pull)

    def merge(self, pull=None):
        if not (pull := pull or self._open_pull()):
            return
        how, lag = self._random.choice(("merge", "squash", "rebase")), self._delay(0, 0, 2, 20)
        with contextlib.suppress(MergeConflictError):
            pull.merge_commit = commit = self._merged(pull, how)
            pull.said_before_merge = len(pull.said)
            del self._git.branches[f"pull-{pull.number}"]
            self._world.count("merges")
            self.land(pull.base, commit, f"{how} #{pull.number} as {commit[:7]}", pull)
            self._world.after(lag, lambda: self._change(pull, "call it merged", open=False))

    def close_or_reopen(self):
        if pull := self._pick(each for each in self._forge.pulls.values() if not each.merge_commit):
            self._change(pull, "close" if pull.open else "reopen", open=not pull.open)
            pull.reopened |= pull.open
            if pull.open and self._random.random() < 0.5:
                self._random.choice((self.merge, self.late_push))(pull)

    def retarget(self):
        if pull := self._open_pull():
            base = MAIN if pull.base == UNTRACKED else UNTRACKED
            self._change(pull, f"retarget to {base}", base=base)

    def land(self, branch, commit, what, pull=None):
        self._git.move(branch, commit, pull)
        self._announce(what)

    def _commit(self, parent):
        files, edits = dict(self._git.files(parent)), self._random.choice((1, 1, 1, 2, 2, 3))
        what = ", ".join(self._edit_files(files) for _ in range(edits))
        return self._git.commit(files, parent), what

    def _edit_files(self, files):
        folder, number = self._random.choice(FOLDERS), next(self._numbers)
        here = {path[2:]: lines for path, lines in files.items() if path.startswith(f"{folder}/")}
        loose = [name for name in objects_in(here) if name != f"conf-{folder}"]
        kind = self._weighted(EDITS)
        name = self._pick(loose)
        path = f"{folder}/{name}"
        if broken := self._pick(
            each for each in files if each.endswith(BROKEN) and number % 3 == 0
        ):
            del files[broken]
            return f"mend {broken[0]}"
        if kind in ("value", "shape") and name:
            files[path] = (number, here[name][1]) if kind == "value" else (here[name][0], number)
        elif kind in ("move", "move_and_break") and name:
            target = self._pick(each for each in FOLDERS if each != folder)
            files[f"{target}/{name}"] = files.pop(path)
            if kind == "move_and_break":
                files[f"{target}/{BROKEN}"] = (0, 0)
                return f"move {path} to {target} and break that"
            return f"move {path} to {target}"
        elif kind in ("remove", "empty") and name:
            for each in loose if kind == "empty" else [name]:
                del files[f"{folder}/{each}"]
            return f"remove {path}" if kind == "remove" else f"empty {folder}"
        else:
            new = {"break": BROKEN, "hook": HOOK}.get(
                kind, f"{self._pick(('web', 'conf'))}-{number}"
            )
            path = "docs/readme" if kind == "readme" else f"{folder}/{new}"
            files[path] = (number, 0)
        return f"{path}={files[path]}"

    def _push_to(self, pull, what):
        pull.head, edits = self._commit(pull.head)
        pull.updated += 1
        self._git.branches[f"pull-{pull.number}"] = self._git.pull_refs[pull.ref] = pull.head
        self._announce(f"{what}, {pull.head[:7]}: {edits}")

    def _merged(self, pull, how):
        git, tip = self._git, self._git.branches[pull.base]
        if how != "rebase":
            return git.commit(git.merged(tip, pull.head), tip, *[pull.head] * (how == "merge"))
        for name in git.own_commits(tip, pull.head):
            commit = git.commits[name]
            files = git.merged(tip, name, base=commit.parents[0])
            tip = git.commit(files, tip, authorship=commit.authorship)
        return tip

    def _change(self, pull, what, **fields):
        vars(pull).update(fields, updated=pull.updated + 1)
        self._announce(f"#{pull.number}: {what}")

    def _announce(self, what):
        self._say(what)
        if not self._world.losing_signals:
            self._world.after(self._delay(0, 0, 0, 1, 10), self._world.webhook)

    def _open_pull(self):
        return self._pick(filter(_is_open, self._forge.pulls.values()))

    def _weighted(self, names):
        return self._random.choices(list(names), [self._weights[each] for each in names])[0]

    def _pick(self, choices):
        choices = sorted(choices) if isinstance(choices, set) else list(choices)
        return self._random.choice(choices) if choices else None

    def _delay(self, *seconds):
        return self._random.choice(seconds)

    def _say(self, what):
        self._world.log(f"EVENT {what}")


def _is_open(pull):
    return pull.open and not pull.merge_commit
