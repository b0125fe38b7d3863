"""Bringing a Stack in line with its set, which owns all of it but what is used to steer it."""

from collections.abc import Mapping

from asbuilt.api.resource import StackResource
from asbuilt.api.stack_set import SET_KEYS
from asbuilt.core import marks
from asbuilt.core.objects import Manifest
from asbuilt.stacks.sets.members import STEERED, Member

_KINDS = ("labels", "annotations")


def is_in_line(stack: StackResource, member: Member, shard: str) -> bool:
    if isinstance(live := stack.parsed, str):
        return False
    had = {"labels": stack.labels, "annotations": stack.annotations}
    same = live.model_dump(exclude={*STEERED}) == member.spec.model_dump(exclude={*STEERED})
    return same and _marks(had, member, shard) == had


def in_line(live: Manifest, member: Member, shard: str) -> Manifest:
    """The whole Stack, to be written in place of `live`, which is empty for a new one."""
    metadata = member.manifest["metadata"] | live.get("metadata", {})
    steering = {key: value for key, value in live.get("spec", {}).items() if key in STEERED}
    return member.manifest | {
        "metadata": metadata | _marks(live.get("metadata", {}), member, shard),
        "spec": member.manifest["spec"] | steering,
    }


def _marks(had: Mapping[str, Mapping[str, str]], member: Member, shard: str) -> Manifest:
    """Those that others have put there stay, and those that the template has dropped go."""
    given = member.manifest["metadata"]
    earlier = had.get("annotations", {}).get(SET_KEYS, "").split()
    found = {
        kind: {
            key: value
            for key, value in had.get(kind, {}).items()
            if f"{kind}:{key}" not in earlier and key != marks.SHARD
        }
        | given[kind]
        for kind in _KINDS
    }
    found["labels"] |= {marks.SHARD: shard} if shard else {}
    found["annotations"][SET_KEYS] = " ".join(
        f"{k}:{key}" for k in _KINDS for key in sorted(given[k])
    )
    return found
