"""What `diff`, `render` and `validate` make of `--expand`, `--base` and the flags beside them."""

import atexit
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from asbuilt.cli.options import cache_folder
from asbuilt.cli.values import from_each_commit
from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json, ObjectRef
from asbuilt.core.urls import split_url
from asbuilt.report.escape import visible

if TYPE_CHECKING:
    from asbuilt.expand.stacks import Expansion
    from asbuilt.kube.cluster import Cluster
    from asbuilt.plan.model import Plan
    from asbuilt.render.desired import Renderable
    from asbuilt.render.options import GivenFile
    from asbuilt.render.renderer import Renderer, Source

_USUAL_BRANCHES = ("main", "master")


class Flags(NamedTuple):
    expand: bool
    base: str | None
    repositories: list[str] | None
    destination: str
    access: AccessLevel = AccessLevel.FULL

    def check(self, *, base_alone: bool = False) -> None:
        given = {"--repository": self.repositories, "--destination": self.destination}
        given["--base"] = None if base_alone else self.base
        if not self.expand and (flag := next((name for name in given if given[name]), None)):
            raise InputError(f"{flag} has no meaning here without --expand; add that")
        if any(split_url(url) is None for url in self.repositories or ()):
            raise InputError("--repository takes a Git address, such as https://host/owner/name")


def expansion_of(renderer: "Renderer", flags: Flags, cluster: "Cluster | None") -> "Expansion":
    """Of the path that `renderer` is for, and with its inputs and options."""
    from asbuilt.expand.expansion import expand
    from asbuilt.expand.settings import Checkout, Commits, Settings
    from asbuilt.git.worktree import Worktree

    source, context = renderer.source, renderer.context
    git = Worktree(source.root)
    head = git.commit("HEAD")
    if git.is_dirty():  # it will be another commit, and some charts upgrade at each
        head = hashlib.sha1(f"after {head}".encode(), usedforsecurity=False).hexdigest()
    commits = Commits(Checkout(_head_source(source), head))
    if flags.base is not None:
        old, commit = _base_source(source, flags.base)
        commits = Commits(commits.head, Checkout(old, commit), git.changed(commit))
    # The working tree stands for the branch that it is to be merged into.
    merged_into = git.branch(flags.base) if flags.base else ""
    branches = [merged_into] if merged_into else [git.branch("origin/HEAD"), *_USUAL_BRANCHES]
    settings = Settings(
        renderer.stack,
        cache_folder() / "git",
        from_each_commit(renderer.inputs, source.root) if commits.base else renderer.inputs,
        context.options,
        cluster,
        context.facts,
        urls=flags.repositories or git.remotes(),
        branches=[*branches, git.branch("HEAD")],
        git_folder=source.root if source.in_git else None,
        destination=flags.destination,
        access=flags.access,
    )
    return expand(commits, settings)


def baseline_of(renderer: "Renderer", base: str) -> "Renderable":
    from asbuilt.expand.stacks import Failing
    from asbuilt.render.renderer import Renderer

    old, context = _base_source(renderer.source, base)[0], renderer.context
    if not os.path.lexists(old.root / old.path):
        return Failing()

    def existing(files: "Sequence[GivenFile]") -> "list[GivenFile]":
        """One that the change adds has set nothing before."""
        return [f for f in files if isinstance(f, Path) or os.path.lexists(f"{old.root}{f}")]

    inputs = from_each_commit(renderer.inputs, renderer.source.root).with_files(existing)
    return Renderer(old, renderer.stack, inputs, context.facts, context.options)


def minding_a_move(
    plans: Sequence["Plan"], blank: "Plan", source: "Source", base: str | None
) -> "list[Plan]":
    """For a path that the base lacks."""
    from asbuilt.git.worktree import Worktree
    from asbuilt.plan import new_path

    git = Worktree(source.root)
    if base is None or git.has(commit := git.commit(base), source.path):
        return list(plans)
    changed = git.changed(commit)
    left = new_path.left_for(source.path, changed, lambda n: not os.path.lexists(source.root / n))
    return new_path.in_doubt(plans, blank, source.path, left) if left else list(plans)


def _head_source(source: "Source") -> "Source":
    """The tools deploy commits, which have no ignored file and no empty folder."""
    from asbuilt.git.committable import committable

    if not source.in_git:
        return source
    root = committable(source.root, _scratch())
    if not os.path.lexists(root / source.path):
        raise InputError(
            f"{source.path} is empty or ignored by Git, so no commit would have it; "
            "check the path and .gitignore"
        )
    return replace(source, root=root)


def _scratch() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="asbuilt-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def _base_source(source: "Source", base: str) -> "tuple[Source, str]":
    from asbuilt.git.worktree import Worktree
    from asbuilt.render.source import Source

    git = Worktree(source.root)
    if not source.in_git:
        raise InputError(f"--base needs a Git repository, and {source.root} is in none")
    if not (commit := git.commit(base)):
        raise InputError(
            f"--base {base!r} is no commit of this repository; check the name, and in a shallow "
            "clone fetch it first"
        )
    return Source(git.write(commit, _scratch()), source.path), commit


def show_all(plans: Sequence["Plan"], expansion: "Expansion", view: str, blank: "Plan") -> None:
    """`blank` is an empty plan of the path itself."""
    from asbuilt.report import impact, markdown, text
    from asbuilt.report.access import limits

    if view in ("json", "yaml"):
        from asbuilt.core.yaml import dump

        value = _document(plans, expansion)
        if blank.access.limited:
            value |= {"access": blank.access.value, "limits": limits(blank, *plans)}
        print(json.dumps(value, indent=2) if view == "json" else dump(value).rstrip("\n"))
        return
    shown = [plan for plan in plans if not plan.empty or plan.warnings]
    sections = [markdown.Section(plan.stack, plan) for plan in shown or [blank]]
    if view == "html":
        from asbuilt.cli import page

        left_out: list[str] = []
        note_elsewhere(expansion, left_out.append)
        page.show(page.html(sections, blank.cluster, f"{tally(expansion, 'planned')}.", left_out))
        return
    if view == "markdown":
        print(markdown.comment(sections, blank.cluster))
        print(f"{tally(expansion, 'planned')}.")
        return
    if shown:
        text.show_all(shown)
        print()
    note_elsewhere(expansion, print)
    if not shown and (unknown := limits(blank, *plans)):
        print(unknown)
    verdict = "no changes"
    if any(plan.errors for plan in plans):
        verdict = "cannot be applied"
    elif not all(plan.empty for plan in plans):
        verdict = f"{impact.headline(*plans)}; {impact.counts(*plans)}"
    print(visible(f"{tally(expansion, 'planned')}: {verdict}"))
    sys.stdout.flush()


def note_elsewhere(expansion: "Expansion", say: Callable[[str], None]) -> None:
    for ref, why in expansion.elsewhere.items():
        say(visible(f"{ref} is left out: {why}"))


def tally(expansion: "Expansion", verb: str) -> str:
    unknown = sum(bool(stack.problems) for stack in expansion.stacks)
    done = len(expansion.stacks) - unknown
    others = {
        "unknown": unknown,
        "the same as at the base": len(expansion.unchanged),
        f"for other clusters and not {verb}": len(expansion.elsewhere),
    }
    parts = [f"{count:,} {words}" for words, count in others.items() if count]
    return ", ".join([f"{done:,} stack{'s' * (done != 1)} {verb}", *parts])


def stack_document(plan: "Plan") -> Json:
    """One entry of `stacks`."""
    from asbuilt.report.document import document

    deployer = plan.deployer or ObjectRef("", "Path", *plan.stack)
    return document(plan) | {"deployer": _names(deployer), "unknown": plan.unknown}


def _names(ref: ObjectRef) -> dict[str, str]:
    return {"kind": ref.kind, "namespace": ref.namespace, "name": ref.name}


def _document(plans: Sequence["Plan"], expansion: "Expansion") -> Json:
    from asbuilt.report.document import VERSION

    return {
        "version": VERSION,
        "stacks": [stack_document(plan) for plan in plans],
        "unchanged": [_names(ref) for ref in expansion.unchanged],
        "notPlanned": [_names(ref) | {"why": why} for ref, why in expansion.elsewhere.items()],
    }
