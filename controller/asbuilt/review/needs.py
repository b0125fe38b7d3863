"""What `dependsOn` means for a pull request: who waits, and who would wait for ever."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import Notice
from asbuilt.core.objects import StackId
from asbuilt.report.section import Obstacle
from asbuilt.review.affected import Candidate
from asbuilt.review.family import Family, Found
from asbuilt.review.life import Event
from asbuilt.stacks.dependencies import needs


@dataclass(frozen=True, slots=True)
class Needs:
    """Like a Stack's status, it tells nothing of a Stack in another namespace that is not shown."""

    found: Mapping[StackId, Found]
    shown: Collection[StackId]
    family: Family

    def obstacles(self, stack: StackResource | None) -> Iterator[Obstacle]:
        if stack is None:
            return
        home = stack.id.namespace
        known = [each for each in needs(stack) if each in self.shown or each.namespace == home]
        missing = [each for each in known if not self._remains(each)]
        awaited = [each for each in known if each in self.shown or not self._is_ready(each)]
        if missing:
            detail = f"it depends on {_names(missing, home)}, which will not exist"
            yield Obstacle("blocked", f"{detail}; add that, or change `dependsOn`")
        elif awaited:
            verb = "are" if awaited[1:] else "is"
            yield Obstacle("waiting", f"until {_names(awaited, home)} {verb} ready at this commit")

    def stranded_by(self, removed: StackId) -> Iterator[Notice]:
        stacks = {**self.family.following, **self.found}
        left = sorted(
            name
            for name, each in stacks.items()
            if isinstance(each, Candidate) and removed in needs(each.stack) and self._remains(name)
        )
        if left:
            message = (
                f"{removed.name} is in the `dependsOn` of {_names(left, removed.namespace)}, "
                "to which no change is applied until it is back or that is edited"
            )
            yield Notice("dependency-removed", message)

    def _remains(self, stack: StackId) -> bool:
        if (found := self.found.get(stack)) and found.life:
            return found.life.event is not Event.REMOVED
        merged = self.family.lookup(stack)
        return merged is not None and not merged.deleting

    def _is_ready(self, stack: StackId) -> bool:
        merged = self.family.lookup(stack)
        return merged is not None and merged.ready


def _names(stacks: list[StackId], home: str) -> str:
    return " and ".join(each.name if each.namespace == home else str(each) for each in stacks)
