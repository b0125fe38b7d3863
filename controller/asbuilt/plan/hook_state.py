"""Hook objects that hold state, such as a chart's Secret. They last as long as under Helm."""

from collections.abc import Collection
from dataclasses import replace

from asbuilt.core import marks
from asbuilt.core.errors import InputError, Notice
from asbuilt.core.hooks import Hook
from asbuilt.core.objects import SECRET, Manifest, annotations
from asbuilt.plan import changes
from asbuilt.plan.model import Action
from asbuilt.plan.objects import Removal
from asbuilt.plan.removals import kept_because
from asbuilt.render.hooks import role


def lasts(hook: Hook) -> bool:
    """A mark that keeps an object outweighs its delete policy."""
    return (replace(hook, delete_on_success=False) if kept_because(hook.manifest) else hook).lasts


def is_state(manifest: Manifest) -> bool:
    """For a hook that is no longer rendered."""
    try:
        hook = role(manifest).hook
    except InputError:  # its annotations were edited by hand
        return True
    return hook is not None and lasts(hook)


def spared(removal: Removal, leaving: Collection[str], secrecy: changes.Secrecy) -> Removal:
    """A chart may render its key only while `lookup` finds none, so absence asks for no delete."""
    entry, live, change = removal.entry, removal.live, removal.change
    if not (entry.hook and live and change and is_state(live)):
        return removal
    handed_over = change.action is Action.ORPHAN and change.note != kept_because(live)
    if handed_over or annotations(live).get(marks.PRUNE) == "true":
        return removal
    if entry.component in leaving:
        why = "a hook made it, and it may hold state"
        return Removal(
            entry, live, changes.describe_removal(entry, live, Action.ORPHAN, why, secrecy)
        )
    if entry.ref.type == SECRET:  # the usual subject of `lookup`, which nobody should delete
        return Removal(entry, live)
    message = (
        f"the hook {entry.ref} is no longer rendered, and its object stays, as under Helm; "
        "delete it by hand if nothing needs it"
    )
    return Removal(entry, live, notices=(Notice("hook-left-behind", message),))
