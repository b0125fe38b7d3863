"""A report's stacks as a tree: by cluster where they differ in it, and then by namespace."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from asbuilt.report.escape import visible
from asbuilt.report.model import Level, Stack, StackSummary


class Node(NamedTuple):
    label: str
    key: str  # names it in a link
    level: Level
    stacks: Sequence[Stack]
    kind: str = ""  # a deployer's
    children: Sequence["Node"] = ()


def tree(stacks: Sequence[StackSummary]) -> list[Node]:
    """The gravest come first. A namespace with one stack gets no branch."""
    clusters = _grouped(stacks, lambda each: each.stack.cluster)
    if len(clusters) == 1:
        return _namespaces(stacks)
    return _sorted(
        [_branch(name, _on("", of[0]), _namespaces(of)) for name, of in clusters.items()]
    )


def key(summary: StackSummary) -> str:
    """Such as `shop/web`, or `HelmRelease/shop/web@production`."""
    return _on(summary.stack.title.replace(" ", "/"), summary)


def _namespaces(stacks: Sequence[StackSummary]) -> list[Node]:
    return _sorted([
        _branch(name, _on(name, of[0]), _sorted([_leaf(each, each.id.name) for each in of]))
        if len(of) > 1
        else _leaf(of[0], str(of[0].id))
        for name, of in _grouped(stacks, lambda each: each.id.namespace).items()
    ])  # fmt: skip


def _leaf(summary: StackSummary, label: str) -> Node:
    kind = summary.stack.title.removesuffix(str(summary.id)).strip()
    return Node(label, key(summary), summary.level, [summary.stack], kind)


def _branch(label: str, key: str, children: Sequence[Node]) -> Node:
    stacks = [stack for child in children for stack in child.stacks]
    return Node(label, key, children[0].level, stacks, children=children)


def _on(name: str, summary: StackSummary) -> str:
    return visible(f"{name}@{summary.stack.cluster}" if summary.stack.cluster else name)


def _sorted(nodes: list[Node]) -> list[Node]:
    return sorted(nodes, key=lambda each: (each.level.rank, each.label))


def _grouped(
    stacks: Sequence[StackSummary], name: Callable[[StackSummary], str]
) -> dict[str, list[StackSummary]]:
    groups: dict[str, list[StackSummary]] = {}
    for each in stacks:
        groups.setdefault(name(each), []).append(each)
    return groups
