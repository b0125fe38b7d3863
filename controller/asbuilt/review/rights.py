"""A pull request chooses no rights: when a Stack that it adds or edits may be planned."""

from collections.abc import Collection
from typing import NamedTuple, Self

from asbuilt.api.resource import StackResource
from asbuilt.stacks.definition import StackDefinition


class Rights(NamedTuple):
    """The names of the fields are shown to users."""

    namespace: str
    account: str
    cluster: str
    repository: str
    credential: str
    shard: str

    @classmethod
    def of(cls, stack: StackResource) -> Self:
        target, source = StackDefinition.of(stack).target, stack.spec.source
        secret = source.secret_ref.name if source.secret_ref else ""
        return cls(*target, source.url, secret, stack.shard)

    def unlike(self, other: "Rights") -> list[str]:
        return [name for name in self._fields if getattr(self, name) != getattr(other, name)]


def refusal(stack: StackResource, granted: Collection[Rights], whose: str) -> str:
    """Empty if it has rights that were merged. `whose` completes "another account than"."""
    own = Rights.of(stack)
    if own in granted:
        return ""
    differences = sorted(map(own.unlike, granted), key=len) or [["repository"]]
    names = " and ".join(differences[0])
    return f"it names another {names} than {whose}, and a pull request chooses no rights"
