"""`track`: put a repository under the controller's care. And the CRDs' `schema`."""

import contextlib
import os
import re
import sys
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated

import typer

from asbuilt.cli.options import (
    Context,
    Destination,
    InputValues,
    Kubeconfig,
    Namespace,
    Yes,
    confirm,
)
from asbuilt.cli.track_values import TrackedInputFiles, TrackedValuesFiles, helm_field, input_fields
from asbuilt.cli.values import ReleaseName, SetStrings, SetValues
from asbuilt.core.errors import InputError
from asbuilt.core.objects import STACK, STACK_SET, Kind, Manifest, ObjectRef, StackId

if TYPE_CHECKING:
    from asbuilt.kube.cluster import Cluster


class ForgeName(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"
    NONE = "none"


class ApplyName(StrEnum):
    AUTO = "auto"
    MANUAL = "manual"
    NEVER = "never"


def _file(text: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(metavar="FILE", help=text)
    return option


def track(
    url: Annotated[str, typer.Argument(metavar="URL", help="The repository, by HTTP(S) or SSH.")],
    path: Annotated[
        str | None, typer.Option(help="The blueprint, within the repository. Default: its root.")
    ] = None,
    branch: Annotated[str | None, typer.Option(help="Default: the remote's HEAD.")] = None,
    forge: Annotated[
        ForgeName | None, typer.Option(help="Inferred for public hosts. `none` uses Git alone.")
    ] = None,
    api_url: Annotated[
        str | None, typer.Option(metavar="URL", help="The forge's API. Default: from the URL.")
    ] = None,
    token_file: Annotated[Path | None, _file("A token for Git and the forge; - for stdin.")] = None,
    ca_file: Annotated[Path | None, _file("A private CA's certificate.")] = None,
    identity_file: Annotated[Path | None, _file("A private key, for SSH.")] = None,
    known_hosts_file: Annotated[Path | None, _file("The server's host keys, for SSH.")] = None,
    webhook_secret_file: Annotated[Path | None, _file("The secret that signs webhooks.")] = None,
    apply: Annotated[
        ApplyName | None,
        typer.Option(help="`never` gives comments and metrics only. Default: auto."),
    ] = None,
    interval: Annotated[str | None, typer.Option(help="Between polls. Default: 30s.")] = None,
    role: Annotated[
        str | None,
        typer.Option(
            help="A ClusterRole, bound in the namespace; cluster-admin everywhere. Default: admin."
        ),
    ] = None,
    export: Annotated[
        bool, typer.Option("--export", help="Print the objects, Secret included; create nothing.")
    ] = False,
    stack: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: the path's name, or else the repository's."),
    ] = None,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    username: Annotated[
        str | None, typer.Option(metavar="NAME", help="For Git, where the token has a user name.")
    ] = None,
    yes: Yes = False,
    expand: Annotated[
        bool | None,
        typer.Option(
            "--expand/--no-expand",
            help="Follow Flux's and Argo CD's objects. It implies `--apply never`.",
        ),
    ] = None,
    destination: Destination = "",
    folders: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERN",
            help="Make a StackSet, with a Stack for each folder like 'apps/{app}/{env}'.",
        ),
    ] = None,
    target_namespace: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="For objects that name none. With --folders, also like '{env}'."
        ),
    ] = None,
    read_only: Annotated[
        bool | None,
        typer.Option(
            "--read-only/--no-read-only",
            help="Grant only `view`, and plan without dry runs. It implies `--apply never`.",
        ),
    ] = None,
    input_files: TrackedInputFiles = None,
    input_values: InputValues = None,
    values_files: TrackedValuesFiles = None,
    set_values: SetValues = None,
    set_strings: SetStrings = None,
    release_name: ReleaseName = None,
) -> None:
    """Create a Stack, with its Secret and service account; or change the options given."""
    from asbuilt.api.install import ensure_crd
    from asbuilt.client import tracking, tracking_sets
    from asbuilt.core.yaml import dump
    from asbuilt.git.remote import Address
    from asbuilt.kube.cluster import Cluster
    from asbuilt.render.identity import DNS_LABEL

    if api_url and forge in (None, ForgeName.NONE):
        raise InputError("--api-url needs --forge, with github, gitlab or gitea")
    if folders is not None and path:
        raise InputError("--folders takes a pattern from the repository's root; leave out --path")
    variables = [] if folders is None else tracking_sets.variables_of(folders)
    tracking_sets.check_target(target_namespace, variables)
    kind, path = (STACK_SET, folders) if folders else (STACK, path)
    if path and ".." in path.split("/"):
        raise InputError(f"--path must stay inside the repository, which {path!r} does not")
    source: Manifest = {"url": url} | ({"path": path} if path else {})
    source |= {"ref": {"branch": branch}} if branch else {}
    spec: Manifest = {"source": source}
    spec |= {"apply": ApplyName.NEVER.value} if expand or read_only else {}
    spec |= {} if read_only is None else {"readOnly": read_only}
    spec |= {} if expand is None else {"expand": expand}
    spec |= {"destination": destination} if destination else {}
    spec |= {"apply": apply.value} if apply else {}
    spec |= {"forge": {forge.value: {"apiURL": api_url} if api_url else {}}} if forge else {}
    spec |= {"interval": interval} if interval else {}
    spec |= {"targetNamespace": target_namespace} if target_namespace else {}
    files = {
        "password": token_file,
        "ca.crt": ca_file,
        "identity": identity_file,
        "known_hosts": known_hosts_file,
        "webhookSecret": webhook_secret_file,
    }
    secret = {key: _read(file) for key, file in files.items() if file}
    secret |= {"username": os.fsencode(username)} if username else {}
    name = stack or _default_name(re.split(r"[^/]*[{*]", path or ".")[0], Address.parse(url).path)
    cluster = None if export else Cluster.connect(kubeconfig, context)
    stack_id = StackId(namespace or (cluster.default_namespace if cluster else "default"), name)
    for option, value in zip(("--namespace", "--stack"), stack_id, strict=True):
        if not DNS_LABEL.fullmatch(value):
            raise InputError(
                f"{option} takes up to 63 lower-case letters, digits and inner dashes, "
                f"which {value!r} is not"
            )
    earlier = tracking.find_earlier(cluster, stack_id, url, kind) if cluster else None
    kept = earlier.spec if earlier else {}
    spec |= input_fields(kept, input_files, input_values)
    spec |= helm_field(kept, values_files, set_values, set_strings, release_name)
    objects = tracking.bundle(stack_id, spec, secret, role, earlier)
    if earlier and not stack:
        _confirm_repointing(kind, stack_id, tracking.repointing(earlier, objects[-1]), yes=yes)
    if not tracking.has_forge(objects[-1]) and "forge" not in objects[-1]["spec"]:
        print(
            "warning: pull requests will get no comments; that needs --forge and --token-file",
            file=sys.stderr,
        )
    if doubt := _about_rights(stack_id, spec, role, is_new=not earlier):
        print(f"warning: {doubt}", file=sys.stderr)
    if "{" in (target_namespace or "") and not earlier:
        print(
            f"warning: {tracking_sets.what_is_left(stack_id, 'view' if read_only else role)}",
            file=sys.stderr,
        )
    if folders:
        objects[-1] = tracking_sets.as_set(objects[-1])
    if cluster is None:
        print("".join(f"---\n{dump(each)}" for each in objects), end="")
        return
    if not (earlier or stack or folders):
        _warn_of_record(cluster, stack_id)
    if is_first := ensure_crd(cluster):
        print("applied the Stack CRD")
    if folders and ensure_crd(cluster, STACK_SET):
        print("applied the StackSet CRD")
    tracking.create(cluster, objects)
    for each in objects:
        print(f"applied {ObjectRef.of(each)}")
    where = f"--stack {stack_id.name} -n {stack_id.namespace}"
    if is_first:  # a controller creates the CRD when it starts
        print("no controller runs yet; install the chart, or start `asbuilt run`")
    show = f"kubectl get stacksets,stacks -n {stack_id.namespace}" if folders else ""
    print(f"`{show or f'asbuilt status {where}'}` shows what the controller makes of this")


def _about_rights(stack: StackId, given: Manifest, role: str | None, *, is_new: bool) -> str:
    here = f"its account has rights in {stack.namespace} only, and what is deployed elsewhere"
    if given.get("readOnly") and not is_new:
        return "its account keeps the roles that it had; delete their bindings to leave only `view`"
    if given.get("readOnly") is False and not (role or is_new):
        return "its account gets no new role, and a full plan needs one; give it with --role"
    if not (given.get("expand") and is_new):
        return ""
    if given.get("readOnly"):
        return f"{here} is planned without its pods; bind it to `view` with a ClusterRoleBinding"
    return "" if role else f"{here} cannot be planned; give it more, as with --role cluster-admin"


def _confirm_repointing(kind: Kind, stack: StackId, changes: list[str], *, yes: bool) -> None:
    """Two paths can give one default name, and the Stack would then delete the first's objects."""
    from asbuilt.report.escape import visible

    if changes:
        lines = [
            f"{kind.name} {stack} exists, and this would point it at something else:",
            *(f"  {visible(change)}" for change in changes),
            "The objects that the new source lacks would be deleted.",
            f"To make a second {kind.name}, give it another name with --stack; "
            f"--stack {stack.name} changes this one.",
        ]
        print("\n".join(lines), file=sys.stderr)
        confirm(f"Change {stack}?", yes=yes)


def _warn_of_record(cluster: "Cluster", stack: StackId) -> None:
    from asbuilt.kube.errors import ApiError
    from asbuilt.record import store

    with contextlib.suppress(ApiError):  # creating a Stack needs no right to list Secrets
        if stack in store.stacks(cluster, stack.namespace):
            print(
                f"warning: a stack {stack} was applied before; this Stack takes over its objects, "
                "and deletes those that its source lacks",
                file=sys.stderr,
            )


def crd_schema() -> None:
    """The CustomResourceDefinition for Stacks."""
    from asbuilt.api.crd import definition
    from asbuilt.core.yaml import dump

    print(dump(definition()), end="")


def crds_schema() -> None:
    """The CustomResourceDefinitions for Stacks and StackSets."""
    from asbuilt.api.crd import definition, set_definition
    from asbuilt.core.yaml import dump

    print(dump(definition()), dump(set_definition()), sep="---\n", end="")


def _read(file: Path) -> bytes:
    try:
        content = sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from error
    if not content.strip():
        raise InputError(f"{file} is empty")
    return content.strip()


def _default_name(path: str, repository: str) -> str:
    last = PurePosixPath(path)
    if last.name in ("blueprint.yaml", "blueprint.yml", "kustomization.yaml", "Chart.yaml"):
        last = last.parent
    name = re.sub(r"\.(ya?ml|json)$", "", last.name) or PurePosixPath(repository).name
    return re.sub("[^a-z0-9]+", "-", name.lower())[:63].strip("-")
