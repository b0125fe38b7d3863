"""The end of a sequence: the faults stop, people mend what only they can, and all must settle."""

import re

from asbuilt.forge.model import State
from tests.simulation.checks import RESYNC_SECONDS, Violation, applies, condition, says_applied
from tests.simulation.edge import is_far
from tests.simulation.events import is_approvable
from tests.simulation.git import MAIN
from tests.simulation.planning import BROKEN, HOOK, ref_of

_ROUNDS = 8
_OUTCOME = re.compile(r"^\| `shop/(\w+)`.*\*\*(Applying|Held|Applied|Failed|Not applied)\*", re.M)


def end(world, events):
    world.log("EVENT the faults stop")
    world.interrupt, world.losing_signals, world.next_fault = None, False, {}
    world.down.clear()
    world.cluster.failing_hooks.clear()
    while world.cluster.sick:
        events.sicken()
    _mend_crashes(world)
    world.run_for(25)  # for what people had begun
    _mend_git(world, events)
    _mend_stacks(world, events)
    for round_ in range(_ROUNDS):
        world.run_for(RESYNC_SECONDS if round_ > 1 else 20)
        _unmark_leftovers(world)
        for pull, _, digest in world.approvers.invitations():
            for edited in (True, False):
                world.approvers.write(pull, digest, edited=edited)
                world.run_for(2)
        for name, stack in list(world.cluster.stacks.items()):
            if condition(stack, "Ready").get("reason") == "Held" and is_approvable(stack):
                events.approve(name)
            elif stack.get("status", {}).get("rollback"):
                events.retry(name)
        if not any(_unsettled(world)):
            break
    else:
        raise Violation(f"in the end, {next(_unsettled(world))}")
    _require_quiet(world)


def _require_quiet(world):
    """One resync may still find what a lost signal hid."""
    for _ in range(3):
        writes, jobs = world.writes, world.counts["jobs"]
        asked = world.counts["requests for comments"]
        world.run_for(RESYNC_SECONDS)
        idle = world.writes == writes and world.counts["requests for comments"] == asked
        if idle and world.counts["jobs"] - jobs < 200 + 3 * len(world.forge.pulls):
            break
    else:
        raise Violation("the controller does not go quiet")
    if why := next(_unsettled(world), ""):
        raise Violation(f"after it had settled, {why}")


def _mend_crashes(world):
    for cluster in (world.cluster, world.edge):
        crashing, cluster.crashes = cluster.unready, False
        for name in sorted(crashing):
            cluster.changed(ref_of(name))


def _mend_git(world, events):
    """Every folder renders, and no object is in two."""
    git, files, names = world.git, {}, set()
    for path, lines in sorted(git.files(git.head).items()):
        name = path.partition("/")[2]
        if name != BROKEN and (name == HOOK or name not in names):
            files[path] = lines
        names.add(name)
    if files != git.files(git.head):
        commit = git.commit(files, git.head)
        events.land(MAIN, commit, f"push {commit[:7]}: mend everything")


def _mend_stacks(world, events):
    """One Stack for a folder in each cluster, which follows Git and needs only Stacks before it."""
    stacks, kept = world.cluster.stacks, {}
    for name, stack in sorted(stacks.items()):
        place = name[0], is_far(name)
        if "deletionTimestamp" not in stack["metadata"] and kept.setdefault(place, name) != name:
            events.delete_stack(name)
    for name in kept.values():
        spec = stacks[name]["spec"]
        undone = dict.fromkeys(spec.keys() & {"suspend", "pin"})
        if any(
            e["name"] >= name or e["name"] not in kept.values() for e in spec.get("dependsOn", ())
        ):
            undone["dependsOn"] = None
        if undone:
            events.edit(name, undone)


def _unmark_leftovers(world):
    """As the error advises, for the objects of a Stack that is gone."""
    for cluster in (world.cluster, world.edge):
        for name, live in list(cluster.live.items()):
            if live.owner and live.owner not in world.cluster.stacks:
                world.log(f"EVENT take the mark of {live.owner} off {name}")
                cluster.put_live(ref_of(name), live._replace(owner=""))


def _unsettled(world):
    stacks = world.cluster.stacks
    for name, stack in stacks.items():
        if why := _why_unsettled(world, name, stack):
            yield f"{name} {why}"
    for pull in world.forge.pulls.values():
        if pull.base != MAIN or not stacks:
            continue
        status = world.forge.statuses.get(pull.head)
        if pull.open and (status is None or status.state is State.PENDING):
            yield f"#{pull.number} has no final status"
        if pull.merge_commit:
            yield from _without_outcome(world, pull)
            yield from _without_green_merge(world, pull)


def _why_unsettled(world, name, stack):
    ready = condition(stack, "Ready")
    if "deletionTimestamp" in stack["metadata"]:
        return f"is still being deleted: {ready}"
    if not applies(stack):
        return ""
    if not says_applied(stack) or stack["status"]["appliedRevision"] != world.git.head:
        return f"is not ready at the head: {ready}"
    folder = world.git.folder(world.git.head, stack["spec"]["source"]["path"])
    objects = world.cluster_of(name).live
    left = [n for n, live in objects.items() if live.owner == name and n not in folder]
    if why := f"it still has {left}" if left else world.checks.why_not_live(name, stack):
        return f"is ready, but {why}"
    return ""


def _without_green_merge(world, pull):
    """A Stack can fail and then be deleted, and a set may never come to make one."""
    status = world.forge.merge_statuses.get(pull.merge_commit)
    if status and status.state is not State.SUCCESS:
        name = status.description.split()[0].removeprefix("shop/")
        since = world.cluster.history[world.forge.merge_status_edits[pull.merge_commit] :]
        deleted = status.state is State.FAILURE and any(name not in each for each in since)
        if not (deleted or (world.set and name not in world.cluster.stacks)):
            yield f"the merge of #{pull.number} stays {status.state}: {status.description}"


def _without_outcome(world, pull):
    """Of each Stack that its comment names, and that has been there all along."""
    outcomes = dict(_OUTCOME.findall(pull.comment))
    if pull.reopened and not outcomes and not world.git.has(world.git.head, pull.merge_commit):
        return  # between two polls, that leaves no trace
    first, now = world.first_stacks, world.cluster.stacks
    for name in sorted({*(pull.said[-1].shown if pull.said else ()), *outcomes} & now.keys()):
        lasted = name in first and first[name]["metadata"]["uid"] == now[name]["metadata"]["uid"]
        if lasted and outcomes.get(name) not in ("Applied", "Not applied"):
            yield f"the outcome of #{pull.number} for {name} is {outcomes.get(name)}"
