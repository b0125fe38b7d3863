"""`comment`: a pull request's plan, posted from a CI job."""

import contextlib
import os
import tempfile
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.access import access_level, connect, naming_rights
from asbuilt.cli.diff import ClusterName, Full, View
from asbuilt.cli.expand import Flags
from asbuilt.cli.options import (
    AllowedHosts,
    BlueprintPath,
    Context,
    Destination,
    Expand,
    InputFiles,
    InputValues,
    Kubeconfig,
    Mirrors,
    Namespace,
    StackName,
    cache_folder,
    host_list,
    mirror_pairs,
)
from asbuilt.cli.render import input_texts, stack_id
from asbuilt.cli.values import (
    ReleaseName,
    SetStrings,
    SetValues,
    ValuesFiles,
    from_each_commit,
    helm_values,
)
from asbuilt.core.errors import InputError
from asbuilt.core.urls import split_url

if TYPE_CHECKING:
    from asbuilt.forge.ci_job import CiJob
    from asbuilt.forge.model import Forge
    from asbuilt.git.job_clone import JobClone

_LONGEST_NAME = 200  # GitHub and GitLab take 255 characters for a status's whole name


class ForgeName(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"


def comment(
    path: BlueprintPath,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="Use only the rights of the `view` role.")
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="Use no cluster.")] = False,
    expand: Expand = False,
    name: Annotated[
        str | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="Keeps this job's comment and status apart. Default: PATH, and the cluster.",
        ),
    ] = None,
    forge: Annotated[
        ForgeName | None, typer.Option(help="Default: the one that runs this job.")
    ] = None,
    repository: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", help="Default: the job's. Repeat it for other URLs that mean the same."
        ),
    ] = None,
    pull_request: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Default: the job's.")
    ] = None,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the token in $ASBUILT_TOKEN.")
    ] = None,
    api_url: Annotated[
        str, typer.Option(metavar="URL", show_default=False, help="If not in its usual place.")
    ] = "",
    base: Annotated[
        str | None,
        typer.Option(metavar="REF", help="What to merge into. Default: the pull request's base."),
    ] = None,
    allow_host: AllowedHosts = None,
    mirror: Mirrors = None,
    destination: Destination = "",
    stack: StackName = None,
    namespace: Namespace = None,
    input_files: InputFiles = None,
    input_values: InputValues = None,
    output: Annotated[View, typer.Option("--output", "-o", help="For the log.")] = View.TEXT,
    out: Annotated[Path | None, typer.Option("--out", metavar="FILE", hidden=True)] = None,
    full: Full = False,
    helm_lookup: Annotated[
        bool, typer.Option("--helm-lookup", help="No effect: a pull request gets no `lookup`.")
    ] = False,
    cluster_name: ClusterName = "",
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    values_files: ValuesFiles = None,
    set_values: SetValues = None,
    set_strings: SetStrings = None,
    release_name: ReleaseName = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", dir_okay=False, help="Also save the page of `-o html`."),
    ] = None,
) -> None:
    """Plan a pull request's merge, and post or edit its comment and status. For CI jobs."""
    from asbuilt.cli import comment_output
    from asbuilt.expand.tracked import ExpandingPlanner
    from asbuilt.forge.ci_job import JobFlags, find_job
    from asbuilt.forge.model import ForgeKind, ForgeRefusedError, ForgeUnavailableError
    from asbuilt.kube import facts
    from asbuilt.plan.model import Plan
    from asbuilt.render.options import Inputs
    from asbuilt.review.job_comment import JobCommenter
    from asbuilt.review.job_plan import JobPlanner, OwnAccess
    from asbuilt.stacks.definition import StackDefinition, Target

    urls, mirrors = repository or [], mirror_pairs(mirror)
    Flags(expand, base, urls if expand else None, destination).check(base_alone=True)
    access = access_level(read_only=read_only, offline=offline)
    if out:
        raise InputError(
            "--out saves a plan for `apply`, and a pull request's is never applied; use "
            "`diff --out` after the merge, or `-o json` to keep this one"
        )
    if html and not html.parent.is_dir():
        raise InputError(f"--html cannot write {html}; create the folder {html.parent} first")
    hosts = {*host_list(allow_host), *(u.authority for _, to in mirrors if (u := split_url(to)))}
    kind = ForgeKind(forge) if forge else None
    job = find_job(os.environ, JobFlags(kind, "".join(urls[:1]), pull_request, token_file, api_url))
    root, inside = _locate(path)
    try:
        cluster = connect(access, kubeconfig, context)
    except InputError as error:
        raise InputError(f"{error}\nTo comment with no cluster, add --offline") from None
    named = cluster_name or ("" if offline else facts.cluster_name(cluster))
    name = _checked(f"{inside}@{named}".removesuffix("@") if name is None else name)
    named = named or facts.cluster_name(cluster)
    own = stack_id(path, stack, namespace or cluster.default_namespace)
    helm = helm_values(values_files, set_values, set_strings, release_name)
    inputs = from_each_commit(Inputs(input_files or (), helm=helm), root)
    definition = StackDefinition(
        own,
        Target(own.namespace, ""),
        inside,
        tuple(inputs.files),
        helm=inputs.helm,
        input_texts=input_texts(input_files, input_values),
        observed=True,  # what Git had before stands in for a record, as with `diff --base`
        expand=expand,
        access=access,
        full=full,
        url=job.url,
        other_urls=tuple(urls),
        destination=destination,
    )

    def planner_for(base_hosts: frozenset[str]) -> ExpandingPlanner:
        allowed = tuple(sorted(hosts | base_hosts))
        return ExpandingPlanner(OwnAccess(cluster), named, allowed, mirrors, cache_folder() / "git")

    with (
        contextlib.closing(job.connect()) as connected,
        tempfile.TemporaryDirectory(prefix="asbuilt-") as folder,
    ):
        clone = _clone(job, connected, root, Path(folder).resolve())
        planner = JobPlanner(
            definition, root, clone, planner_for, lambda: naming_rights(access), base
        )
        try:
            posted = JobCommenter(connected, job.number, named, name).run(planner.plan)
        except (ForgeRefusedError, ForgeUnavailableError) as error:
            raise InputError(job.explain(error)) from None
    if posted is None:
        comment_output.say(f"Pull request {job.number} is closed, so nothing was posted.")
        return
    blank = Plan(named, own, posted.pull.head, access=access)
    comment_output.show(posted, output, blank, expanded=expand)
    if html:
        comment_output.save_page(posted, blank, html)
    comment_output.conclude(posted, job)


def _locate(path: Path) -> tuple[Path, str]:
    """The repository's root, and `path` from there. With no checkout, this folder is the root.

    Links are not followed, since the checkout may be the pull request's.
    """
    here, wanted = Path.cwd(), Path(os.path.abspath(path))  # noqa: PTH100
    folders = (here, *here.parents, wanted, *wanted.parents)
    checkouts = (each for each in folders if os.path.lexists(each / ".git"))
    for root in (*checkouts, here):
        if wanted.is_relative_to(root):
            return root, wanted.relative_to(root).as_posix()
    raise InputError(f"{path} is outside the repository; give PATH as from the repository's root")


def _checked(name: str) -> str:
    if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise InputError(
            f"the job's name must be 1 to {_LONGEST_NAME} printable characters; give another --name"
        )
    return name


def _clone(job: "CiJob", forge: "Forge", root: Path, folder: Path) -> "JobClone":
    from asbuilt.git.job_clone import JobClone
    from asbuilt.git.remote import Address, Credentials, Remote
    from asbuilt.git.worktree import Worktree

    login = forge.git_credentials()
    credentials = Credentials(lambda: (login.username, login.password), job.ca)
    checkout = Worktree(root) if os.path.lexists(root / ".git") else None
    return JobClone(folder, Remote(Address.parse(job.url), credentials), checkout)
