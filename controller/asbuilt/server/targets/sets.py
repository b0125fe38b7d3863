"""The StackSets of this shard, as the watch last showed them."""

from asbuilt.api.set_resource import SetResource
from asbuilt.core.objects import StackId
from asbuilt.git.identity import RepositoryId


class SetIndex:
    """Written only by the watch of StackSets. There are few, so a look-up reads them all."""

    def __init__(self, shard: str) -> None:
        self._shard = shard
        self._sets: dict[StackId, SetResource] = {}

    def own(self, name: StackId) -> SetResource | None:
        return self._sets.get(name)

    def all(self) -> list[SetResource]:
        return [each for _, each in sorted(self._sets.copy().items())]

    def of_repository(self, repository: RepositoryId | None) -> list[SetResource]:
        """Those that list its folders or its pull requests."""
        found = self.all() if repository else ()
        return [each for each in found if each.reader and each.reader.repository == repository]

    def put(self, name: StackId, new: SetResource | None) -> None:
        if new is None or new.shard != self._shard or new.deleting:
            self._sets.pop(name, None)
        else:
            self._sets[name] = new
