"""What a set's job has found, and what it remembers between two runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from asbuilt.api.set_resource import SetResource
from asbuilt.core.objects import Manifest, StackId
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.backoff import Backoff
from asbuilt.stacks.sets.members import Wanted

_FIRST_RETRY_SECONDS = 0.5


@dataclass(frozen=True, slots=True)
class Listing:
    """What a set wants, as far as that is known."""

    wanted: Wanted
    revision: str = ""  # the commit whose folders were listed
    outdated: Verdict | None = None  # why it may want something else by now
    folders: frozenset[str] = frozenset()  # all of that commit, matching or not
    # In a set of previews: the pull requests that are to have one, and why others have to wait.
    previewed: frozenset[int] | None = None
    waiting: Mapping[int, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class SetState:
    owner: SetResource
    status: Manifest  # as it was last written; the watch may not show that yet
    listing: Listing | None = None
    born: bool = False  # the watch of Stacks shows each one of the listing that can be made
    previews: Sequence[Manifest] = ()  # for the status
    retries: Backoff = field(default_factory=lambda: Backoff(_FIRST_RETRY_SECONDS))


# Each is replaced whole, and only by its set's job.
SetStates = dict[StackId, SetState]
