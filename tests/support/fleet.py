"""A repository of deployers, expanded as the controller does it: two trees and no cluster."""

from dataclasses import replace

from asbuilt.core.objects import StackId
from asbuilt.expand.expansion import expand
from asbuilt.expand.settings import Checkout, Commits, Settings
from asbuilt.render.source import Source
from tests.support.deployers import HERE


def expanded(folder, files, edits=None, **settings):
    """Of the path `cluster`. With `edits`, `files` are the base; None deletes a file."""
    head = _written(folder / "head", files | (edits or {}))
    commits = Commits(head)
    if edits is not None:
        commits = Commits(head, _written(folder / "base", files), list(edits))
    plain = Settings(StackId("default", "cluster"), folder / "cache", urls=[HERE])
    return expand(commits, replace(plain, **settings))


def by_name(expansion):
    return {stack.id.name: stack for stack in expansion.stacks}


def problems(expansion):
    stacks = (stack for stack in expansion.stacks if stack.problems)
    return {stack.id.name: "\n".join(map(str, stack.problems)) for stack in stacks}


def rendered(renderable):
    return {item.ref.name: item for item in renderable.render().objects}


def _written(root, files):
    for name, text in files.items():
        if text is not None:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
    return Checkout(Source(root, "cluster"), "0" * 40)
