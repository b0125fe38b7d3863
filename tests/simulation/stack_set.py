"""One StackSet with a Stack for each folder, and what must hold of it."""

from asbuilt.api.set_resource import SetResource
from asbuilt.api.stack_set import SET
from tests.simulation.checks import Checks, Violation, applies, condition
from tests.simulation.cluster import NAMESPACE, merged, stack_id

NAME, BAD = "apps", "X"  # no Stack can be named after that folder


def folders_of(files):
    return {path.partition("/")[0] for path in files} - {"docs"}


class StackSet:
    def __init__(self, world, template):
        self._world = world
        generate = {"folders": {"pattern": "{app}", "exclude": ["docs"]}}
        metadata = {"name": NAME, "namespace": NAMESPACE, "uid": "set", "generation": 1}
        self.manifest = {
            "metadata": metadata | {"creationTimestamp": "0", "resourceVersion": "0"},
            "spec": {
                "generate": generate,
                "template": {"metadata": {"name": "${{ app }}"}, "spec": template},
            },
        }
        self.approved = set()  # the Stacks whose removal has been

    def patch(self, patch):
        old, new = self.manifest, merged(self.manifest, patch)
        generation = old["metadata"]["generation"] + (new["spec"] != old["spec"])
        self.manifest = merged(new, {"metadata": {"generation": generation}})
        self._world.after(self._world.random.choice((0, 0, 0.5)), self.show)

    def show(self, process=None):
        """As its watch does."""
        if (process := process or self._world.process) and not process.stopped:
            process.controller.set_changed(stack_id(NAME), SetResource.of(self.manifest))

    @property
    def held(self):
        is_held = condition(self.manifest, "Ready").get("reason") == "Held"
        return self.manifest["status"]["pending"] if is_held else None


class SetChecks(Checks):
    def __init__(self, world):
        super().__init__(world)
        self._listed = 0  # the landing that had been fetched when the set's job last began

    def set_job_began(self):
        self._listed = self._world.process.oldest_fetch

    def stack_removed(self, name):
        self._world.wrote(f"the set removes the Stack {name}")
        self._world.count("Stacks removed")
        stack = self._cluster.stacks[name]
        if stack["spec"].keys() & {"suspend", "pin"} or SET not in stack["metadata"]["labels"]:
            raise Violation(f"the set removed {name}, which is suspended, pinned or not its own")
        trees = [folders_of(self._git.files(e.head)) for e in self._git.landings[self._listed :]]
        if not (trees := [each for each in trees if not each & {name, BAD}]):
            raise Violation(f"the set removed the Stack {name}, which Git still wants")
        own = {
            other
            for other, each in self._cluster.stacks.items()
            if "deletionTimestamp" not in each["metadata"] and SET in each["metadata"]["labels"]
        }
        pushed = not self._world.forge.pulls  # a push can bring what an open one has shown
        # One more, since the watch may not have shown the last removal yet.
        mass = all(2 * len(own - each) > len(own) + 1 for each in trees)
        if pushed and mass and name not in self._world.set.approved:
            raise Violation(f"the set removed {name} with most of {sorted(own)}, unreviewed")

    def set_status_written(self):
        manifest = self._world.set.manifest
        ready = condition(manifest, "Ready")
        self._world.wrote(f"the set is {ready['reason']}: {ready['message']}")
        if ready["reason"] == "Held":
            self._world.count("held removals")

    def _check_delete(self, deleter, basis, name):
        """A folder wants its objects before it has a Stack."""
        super()._check_delete(deleter, basis, name)
        if any(step.name == name for step in self._approved(deleter, basis)):
            return
        for landing in self._git.landings[basis.landing :]:
            files = self._git.files(landing.head)
            homes = {
                each for each in folders_of(files) - {BAD, deleter} if f"{each}/{name}" in files
            }
            for stacks in self._cluster.history[basis.edit :]:
                if not any(each not in stacks or applies(stacks[each]) for each in homes):
                    return
        raise Violation(f"{deleter} deleted {name}, which Git still wants in the folder {homes}")

    def at_the_end(self):
        manifest, head = self._world.set.manifest, self._git.head
        if (wanted := folders_of(self._git.files(head))) != self._cluster.stacks.keys():
            raise Violation(f"in the end, the Stacks are not {sorted(wanted)}")
        said = condition(manifest, "Ready")["status"], manifest["status"].get("appliedRevision")
        if said != ("True", head) or manifest["status"]["readyStacks"] != len(wanted):
            raise Violation(f"in the end, the set says {manifest['status']}")
