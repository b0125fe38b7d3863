"""What people do where a set makes the Stacks: above all, they add, rename and remove folders."""

from asbuilt.api.stack import APPROVE, APPROVED_BY
from tests.simulation.ending import end
from tests.simulation.events import Events
from tests.simulation.git import MAIN
from tests.simulation.planning import BROKEN, objects_in
from tests.simulation.stack_set import BAD, SetChecks, StackSet, folders_of

_NAMES = "abcdef"
_EVENTS = {
    "push": 14, "force_push": 2, "propose": 4, "merge": 3, "steer": 3, "edit_template": 1,
    "approve": 2, "approve_set": 2, "delete_a_stack": 1, "outage": 3, "single_error": 4,
    "restart": 4,
}  # fmt: skip
_EDITS = ("value", "move", "move", "split", "split", "add", "remove", "remove", "rename")
_RARE_EDITS = ("remove most", "spoil a name", "break")


class SetEvents(Events):
    def begin(self):
        world, source = self._world, {"url": "https://forge.example/ops/deploy.git"}
        template = {
            "source": source | {"path": "${{ path }}", "secretRef": {"name": "git"}},
            "forge": {"gitea": {}},
            "interval": "3m",
            "serviceAccountName": "account-a",
            "deletionPolicy": self._random.choice(("destroy", "destroy", "orphan")),
        }
        world.set, world.checks = StackSet(world, template), SetChecks(world)
        self._reviewing = self._random.random() < 0.5

    def happen(self):
        name = self._random.choices(list(_EVENTS), list(_EVENTS.values()))[0]
        getattr(self, "push" if name == "propose" and not self._reviewing else name)()

    def end(self):
        """Names are mended first, and the set's holds are approved as they come."""
        world = self._world
        world.interrupt = None
        world.run_for(25)
        files = self._git.files(self._git.head)
        if BAD in folders_of(files):
            commit = self._git.commit(_without(files, BAD), self._git.head)
            self.land(MAIN, commit, f"push {commit[:7]}: remove {BAD}")

        def keep_approving():
            self.approve_set()
            world.after(10, keep_approving)

        keep_approving()
        end(world, self)
        world.checks.at_the_end()

    def steer(self):
        if name := self._stack():
            spec = self._cluster.stacks[name]["spec"]
            self.edit(name, {"suspend": None if "suspend" in spec else True})

    def edit_template(self):
        policy = self._random.choice(("destroy", "orphan"))
        self._say(f"give the set's template the policy {policy}")
        self._world.set.patch({"spec": {"template": {"spec": {"deletionPolicy": policy}}}})

    def approve_set(self):
        if pending := (owner := self._world.set).held:
            self._say(f"approve the removal of {pending['stacks']}")
            owner.approved.update(pending["stacks"])
            marks = {APPROVE: pending["digest"], APPROVED_BY: "ada"}
            owner.patch({"metadata": {"annotations": marks}})

    def delete_a_stack(self):
        if name := self._stack():
            self.delete_stack(name)

    def _edit_files(self, files):
        folders, number = folders_of(files) - {BAD}, next(self._numbers)
        kind = self._pick(_RARE_EDITS if self._random.random() < 0.15 else _EDITS)
        folder, new = self._pick(folders), self._pick(set(_NAMES) - folders)
        here = {path[2:]: lines for path, lines in files.items() if path[:2] == f"{folder}/"}
        name = self._pick(objects_in(here))
        if spoilt := self._pick(
            path for path in files if path.endswith(BROKEN) or path[0] == BAD if number % 2
        ):
            del files[spoilt]
            return f"remove {spoilt}"
        target = {"move": self._pick(folders - {folder}), "spoil a name": BAD}.get(kind, new)
        if kind in ("move", "split") and name and target:
            files[f"{target}/{name}"] = files.pop(f"{folder}/{name}")
            return f"move {folder}/{name} to {target}"
        if kind in ("rename", "spoil a name") and folder and target:
            files.update({f"{target}/{each}": files.pop(f"{folder}/{each}") for each in here})
            return f"rename {folder} to {target}"
        if kind in ("remove", "remove most") and folder:
            gone = [folder] if kind == "remove" else sorted(folders - {folder})
            for path in files.keys() - _without(files, *gone).keys():
                del files[path]
            return f"remove {gone}"
        if kind in ("value", "break") and name:
            path = f"{folder}/{BROKEN if kind == 'break' else name}"
        else:
            path = f"{new or folder}/conf-{number}"
        files[path] = (number, 0)
        return f"{path}={files[path]}"


def _without(files, *folders):
    return {path: lines for path, lines in files.items() if path.partition("/")[0] not in folders}
