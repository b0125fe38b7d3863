"""`diff`, and the planning that `apply` shares with it."""

import subprocess
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.access import NEEDS_RIGHTS, Offline, ReadOnly, access_level, connect, naming_rights
from asbuilt.cli.expand import Flags, baseline_of, expansion_of, minding_a_move, show_all
from asbuilt.cli.options import (
    Base,
    BlueprintPath,
    Context,
    Destination,
    Expand,
    InputFiles,
    InputValues,
    Kubeconfig,
    Mirrors,
    Namespace,
    Repositories,
    StackName,
    TargetNamespace,
    mirror_pairs,
)
from asbuilt.cli.render import open_renderer
from asbuilt.cli.values import ReleaseName, SetStrings, SetValues, ValuesFiles, helm_values
from asbuilt.core.errors import InputError

if TYPE_CHECKING:
    from asbuilt.core.objects import StackId
    from asbuilt.kube.cluster import Cluster
    from asbuilt.plan.model import Plan
    from asbuilt.plan.work import PlanOptions
    from asbuilt.render.options import HelmValues
    from asbuilt.render.renderer import Renderer

Full = Annotated[
    bool, typer.Option("--full", help="Ask the server about every object, changed or not.")
]
HelmLookup = Annotated[
    bool, typer.Option("--helm-lookup", help="Let charts read the cluster with `lookup`.")
]
ClusterName = Annotated[
    str,
    typer.Option(
        "--cluster-name",
        metavar="NAME",
        show_default=False,
        help="Default: from kube-system's UID.",
    ),
]


class View(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    YAML = "yaml"
    HTML = "html"


def diff(
    path: BlueprintPath,
    stack: StackName = None,
    namespace: Namespace = None,
    input_files: InputFiles = None,
    input_values: InputValues = None,
    output: Annotated[View, typer.Option("--output", "-o", help="How to show it.")] = View.TEXT,
    out: Annotated[
        Path | None, typer.Option("--out", metavar="FILE", help="Save it for `apply --plan`.")
    ] = None,
    full: Full = False,
    helm_lookup: HelmLookup = False,
    cluster_name: ClusterName = "",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    expand: Expand = False,
    base: Base = None,
    mirror: Mirrors = None,
    repository: Repositories = None,
    destination: Destination = "",
    read_only: ReadOnly = False,
    offline: Offline = False,
    values_files: ValuesFiles = None,
    set_values: SetValues = None,
    set_strings: SetStrings = None,
    release_name: ReleaseName = None,
    target_namespace: TargetNamespace = "",
) -> None:
    """Show what an apply would change, and which instances restart. Exits with 1 on changes."""
    from asbuilt.plan import read_ahead

    access = access_level(read_only=read_only, offline=offline, helm_lookup=helm_lookup)
    flags = Flags(expand, base, repository, destination, access)
    flags.check(base_alone=True)
    if expand and out:
        raise InputError("--out saves a plan for `apply`, and what --expand plans is never applied")
    if access.limited and base is None:
        raise InputError(f"--{access} compares two commits; add --base, such as --base origin/main")
    if access.limited and out:
        raise InputError(f"--out saves a plan for `apply`, which --{access} cannot make")
    helm = helm_values(values_files, set_values, set_strings, release_name)
    cluster = connect(access, kubeconfig, context)
    stack_id, renderer = renderer_for(
        cluster, path, stack, namespace, input_files, input_values, helm_lookup, mirror, helm,
        target_namespace,
    )  # fmt: skip
    ahead = None if expand or access.limited else read_ahead.begin(cluster, stack_id, cluster_name)
    # These load while the server answers.
    from asbuilt.plan.deployer import Rules
    from asbuilt.plan.planner import PlanOptions, make_plan
    from asbuilt.plan.unknowns import with_unfollowed_stacks

    # Deployers and given files can be anywhere in the repository.
    revision = revision_of(renderer.source.root if expand or base else path)
    options = PlanOptions(cluster_name, revision, full, access=access)
    if expand:
        raise typer.Exit(_diff_expanded(cluster, renderer, flags, options, output))
    if base is not None:
        options = replace(options, baseline=baseline_of(renderer, base), rules=Rules())
    with naming_rights(access):
        plan = make_plan(
            cluster, stack_id, renderer, options, ahead.result() if ahead else None
        ).plan
    if plan.foreign or access.limited:  # otherwise the record tells what runs
        [plan] = minding_a_move([plan], plan, renderer.source, base)
    show(with_unfollowed_stacks(plan), output)
    if plan.errors:
        raise cannot_apply(plan)
    if out:
        _save(plan, out)
    raise typer.Exit(0 if plan.empty else 1)


def _diff_expanded(
    cluster: "Cluster", renderer: "Renderer", flags: Flags, options: "PlanOptions", view: View
) -> int:
    from asbuilt.expand.planning import plan_expanded
    from asbuilt.kube.facts import cluster_name
    from asbuilt.plan.model import Plan

    options = replace(options, cluster_name=options.cluster_name or cluster_name(cluster))
    expansion = expansion_of(renderer, flags, cluster)
    plans = [plan for plan, _ in plan_expanded(cluster, expansion, options)]
    blank = Plan(options.cluster_name, renderer.stack, options.revision, access=options.access)
    plans = minding_a_move(plans, blank, renderer.source, flags.base)
    show_all(plans, expansion, view, blank)
    said = (each.message for plan in plans for each in plan.warnings)
    if not options.access.limited and any("is forbidden: User" in each for each in said):
        print(f"note: {NEEDS_RIGHTS}", file=sys.stderr)
    if refused := next((plan for plan in plans if plan.errors), None):
        raise InputError(f"{refused.deployer or refused.stack} would fail: {refused.errors[0]}")
    return 0 if all(plan.empty for plan in plans) else 1


def renderer_for(
    cluster: "Cluster",
    path: Path,
    stack: str | None,
    namespace: str | None,
    input_files: list[Path] | None,
    input_values: list[str] | None,
    helm_lookup: bool,
    mirrors: list[str] | None = None,
    helm: "HelmValues | None" = None,
    target_namespace: str = "",
) -> "tuple[StackId, Renderer]":
    from asbuilt.kube.absent import NoCluster
    from asbuilt.kube.facts import cluster_facts
    from asbuilt.render.access import cluster_options

    namespace = namespace or cluster.default_namespace
    options = cluster_options(cluster, namespace, lookup=helm_lookup)
    options = replace(options, mirrors=mirror_pairs(mirrors), target_namespace=target_namespace)
    facts = None if isinstance(cluster, NoCluster) else lambda: cluster_facts(cluster)
    return open_renderer(path, stack, namespace, input_files, input_values, facts, options, helm)


def revision_of(path: Path) -> str:
    """The checkout's commit, marked if it has other changes; empty outside Git."""
    folder = path if path.is_dir() else path.parent
    command = ["git", "--no-optional-locks", "status", "--porcelain=v2", "--branch", "."]
    try:
        lines = subprocess.run(
            command, cwd=folder, capture_output=True, check=True
        ).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return ""
    commit = lines[0].decode().removeprefix("# branch.oid ")
    dirty = any(not line.startswith(b"#") for line in lines)
    return "" if commit == "(initial)" else commit + "-dirty" * dirty


def show(plan: "Plan", view: View = View.TEXT) -> None:
    if view is View.TEXT:
        from asbuilt.report import text

        text.show(plan)
    elif view is View.MARKDOWN:
        from asbuilt.report import markdown

        print(markdown.comment([markdown.Section(plan.stack, plan)], plan.cluster))
    elif view is View.HTML:
        from asbuilt.cli import page
        from asbuilt.report.section import Section

        page.show(page.html([Section(plan.stack, plan)], plan.cluster))
    else:
        import json

        from asbuilt.core.yaml import dump
        from asbuilt.report.document import document

        value = document(plan)
        print(json.dumps(value, indent=2) if view is View.JSON else dump(value).rstrip("\n"))
    sys.stdout.flush()


def cannot_apply(plan: "Plan") -> InputError:
    first, *rest = plan.errors
    more = f" (and {len(rest)} more, in the plan)" if rest else ""
    return InputError(f"the plan cannot be applied, and nothing was changed: {first}{more}")


def _save(plan: "Plan", file: Path) -> None:
    from asbuilt.report import saved

    try:
        file.write_bytes(saved.save(plan))
    except OSError as error:
        raise InputError(f"cannot save the plan as {file}: {error.strerror}") from error
