"""What people and machines do. An event that makes no sense just now does nothing."""

from asbuilt.api.stack import APPROVE, APPROVED_BY, RETRY, SYNC
from tests.simulation.checks import condition
from tests.simulation.edge import EDGE, is_far
from tests.simulation.git import MAIN
from tests.simulation.git_events import EDITS, FOLDERS, GitEvents
from tests.simulation.planning import ref_of

FILES = {
    **dict.fromkeys(("a/conf-a", "a/web1", "a/web2", "a/conf1", "a/hook"), (0, 0)),
    **dict.fromkeys(("b/conf-b", "b/web3", "b/conf2", "b/hook", "c/conf-c", "c/web4"), (0, 0)),
}
_SETTINGS = {
    "suspend": (True, None),
    "drift": ("report", "report", None),
    "review": ("strict", "none", None),
    "apply": ("manual", "never", None, None),
    "deletionPolicy": ("destroy", None),
}
_EVENTS = {
    "push": 10, "force_push": 2, "propose": 10, "push_to_pull": 4, "merge": 9, "late_push": 5,
    "close_or_reopen": 3, "retarget": 2, "edit_stack": 7, "pin": 2, "depend": 1, "approve": 5,
    "sync": 1, "change_credential": 1, "replace_stack": 1, "delete_or_create_stack": 2,
    "edit_by_hand": 5, "break_hook": 3, "sicken": 1, "outage": 4, "single_error": 6,
    "lose_signals": 1, "restart": 6, "edge_outage": 0,
}  # fmt: skip
# What makes some events, edits and settings more likely.
_THEMES = (
    {},
    {"push": 3, "restart": 4, "change_credential": 3, "move": 4, "move_and_break": 8},
    {"push": 3, "break_hook": 6, "edit_by_hand": 8, "value": 4, "drift": "report"},
    {"propose": 3, "late_push": 3, "close_or_reopen": 4, "retarget": 3, "single_error": 2},
)


class Events(GitEvents):
    """Each sequence has its own mix of them, so that rare ones also come in clusters."""

    def __init__(self, world):
        super().__init__(world)
        self.common_spec = {}
        self._theme = self._random.choice(_THEMES)
        self._weights = {
            name: weight * (self._theme.get(name) or self._random.choice((0, 1, 1, 2)))
            for name, weight in (_EVENTS | EDITS).items()
        }
        self._weights["push"] += 1
        self._weights["value"] += 1
        self._weights["edge_outage"] = 12 * world.has_edge

    def happen(self):
        if "approvers" in self.common_spec and self._random.random() < 0.5:
            self.comment()
        getattr(self, self._weighted(_EVENTS))()

    # Stacks.

    def create_stack(self, name):
        source = {"url": "https://forge.example/ops/deploy.git", "path": name[0]}
        source["secretRef"] = {"name": self._random.choice(("git",) * 3 + ("other",))}
        if self._random.random() < 0.5:
            source["ref"] = {"branch": MAIN}
        spec = {"source": source, "forge": {"gitea": {}}, "interval": "3m"} | self.common_spec
        spec["serviceAccountName"] = f"account-{name[0]}"
        if is_far(name):
            spec["cluster"] = {"secretRef": {"name": EDGE}}
        for key in ("drift", "deletionPolicy", "review"):
            if self._random.random() < 0.4 and (value := self._random.choice(_SETTINGS[key])):
                spec[key] = value
        spec |= {key: value for key, value in self._theme.items() if key in _SETTINGS}
        self._say(f"create the Stack {name}: {spec | {'source': source['secretRef']}}")
        self._world.checks.start_afresh(name)
        self._cluster.create_stack(name, spec)

    def edit_stack(self):
        key = self._random.choice(list(_SETTINGS))
        self.edit(self._stack(), {key: self._random.choice(_SETTINGS[key])})

    def pin(self):
        if name := self._stack():
            pinned = "pin" in self._cluster.stacks[name]["spec"]
            self.edit(name, {"pin": None if pinned else self._pick(self._git.landings[-4:]).head})

    def depend(self):
        other = self._stack()
        self.edit(self._stack(), {"dependsOn": self._random.choice(([{"name": other}], None))})

    def change_credential(self):
        self.edit(self._stack(), {"source": {"secretRef": {"name": self._pick(("git", "other"))}}})

    def approve(self, name=None):
        stacks = self._cluster.stacks.items()
        if name := name or self._pick(n for n, each in stacks if is_approvable(each)):
            digest = self._cluster.stacks[name]["status"]["pending"]["digest"]
            self._say(f"approve {digest} for {name}")
            self._world.count("approvals")
            self._world.checks.approved(name, digest)
            self._annotate(name, {APPROVE: digest, APPROVED_BY: "ada"})

    def comment(self):
        """Of what a comment invites to, which may be out of date."""
        approvers = self._world.approvers
        if found := self._pick(approvers.invitations()):
            pull, _, digest = found
            ways = [{}, {"author": "bob"}, {"author": "reader"}, {"edited": True}]
            approvers.write(pull, digest, **self._pick(ways))

    def sync(self):
        if name := self._stack():
            self._say(f"sync {name}")
            self._annotate(name, {SYNC: str(next(self._numbers))})

    def retry(self, name):
        self._say(f"retry {name}")
        self._annotate(name, {RETRY: str(next(self._numbers))})

    def replace_stack(self):
        """A new Stack on the same path, and then the old one is destroyed."""
        if old := self._stack():
            self.edit(old, {"deletionPolicy": "destroy"})
            self.create_stack(f"{old.rstrip('0123456789')}{next(self._numbers)}")
            self._world.after(self._delay(0.1, 1, 20), lambda: self.delete_stack(old))

    def delete_or_create_stack(self):
        folder = self._random.choice(FOLDERS)
        if name := self._pick(each for each in self._cluster.stacks if each[0] == folder):
            self.delete_stack(name)
        else:
            self.create_stack(folder)

    def delete_stack(self, name):
        if name in self._cluster.stacks:
            self._say(f"delete the Stack {name}")
            self._cluster.delete_stack(name)

    def edit(self, name, spec):
        if name:
            self._say(f"edit {name}: {spec}")
            self._cluster.patch_stack(name, {"spec": spec})

    # Live objects.

    def edit_by_hand(self):
        far = self._world.has_edge and self._random.random() < 0.5
        cluster = self._world.edge if far else self._cluster
        if name := self._pick(cluster.live):
            live = cluster.live[name]
            edited = live._replace(lines=(next(self._numbers), live.lines[1]), by_hand=True)
            edited = edited if self._random.random() < 0.7 else None
            self._say(f"{'edit' if edited else 'delete'} {name} by hand{' in edge' * far}")
            cluster.put_live(ref_of(name), edited)

    def break_hook(self):
        failing = [name for name in self._cluster.stacks if self._random.random() < 0.7]
        self._cluster.failing_hooks = set(failing)
        self._say(f"the hooks that fail are those of {sorted(self._cluster.failing_hooks)}")

    def sicken(self):
        if name := self._pick(self._cluster.sick or self._cluster.live):
            self._cluster.sick ^= {name}
            self._say(f"the objects that are not ready are {sorted(self._cluster.sick)}")
            self._cluster.changed(ref_of(name))

    # Faults.

    def outage(self):
        account = f"account-{self._random.choice(FOLDERS)}"
        what, seconds = self._pick(("api", "forge", "git", account)), self._delay(1, 5, 30)
        self._say(f"{what} is down for {seconds} s")
        self._world.count("outages")
        self._world.down.add(what)
        self._world.after(seconds, lambda: self._world.down.discard(what))

    def edge_outage(self):
        def turn(change):
            change(EDGE)
            if (process := self._world.process) and not process.stopped:  # as its probe does
                for stack in sorted(process.locator.users):
                    process.controller.request_replan(stack)

        seconds = self._delay(1, 20, 120)
        self._say(f"the second cluster is away for {seconds} s")
        self._world.count("outages of the second cluster")
        turn(self._world.down.add)
        self._world.after(seconds, lambda: turn(self._world.down.discard))

    def single_error(self):
        kind = self._random.choice(("an error", "an error", "a bug", "a crash"))
        system = self._random.choice(("api", "api", "forge", "forge", "git"))
        self._world.next_fault[system] = self._random.randrange(12), kind

    def lose_signals(self):
        self._world.losing_signals ^= True
        self._say(f"watches and webhooks {'fail' if self._world.losing_signals else 'work'}")

    def restart(self):
        process = self._world.process
        if not process or process.stopped:
            return
        how = self._random.choice(("is killed", "is killed", "is stopped", "loses its Lease"))
        self._say(f"the controller {how}")
        self._world.count("restarts")
        process.killed, process.deposed = how == "is killed", how == "loses its Lease"
        process.stop()
        if self._random.random() < 0.5:  # another replica leads next, with no cache
            self._world.cache = {}

    def _annotate(self, name, annotations):
        self._cluster.patch_stack(name, {"metadata": {"annotations": annotations}})

    def _stack(self):
        return self._pick(self._cluster.stacks)


def is_approvable(stack):
    reason = condition(stack, "Ready").get("reason")
    waits = reason in ("Held", "WindowClosed") or condition(stack, "DeletesDeferred")
    return bool(waits and stack["status"].get("pending"))
