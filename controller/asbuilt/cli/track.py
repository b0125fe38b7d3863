"""`track`: put a repository under the controller's care. And `schema crd`."""

import re
import sys
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from asbuilt.cli.options import Context, Kubeconfig, Namespace
from asbuilt.core.errors import InputError
from asbuilt.core.objects import Manifest, ObjectRef, StackId


class ForgeName(StrEnum):
    GITHUB = "github"
    GITLAB = "gitlab"
    GITEA = "gitea"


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
    forge: Annotated[ForgeName | None, typer.Option(help="Inferred for public hosts.")] = None,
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
) -> None:
    """Create a Stack, with its Secret and service account; or change the options given."""
    from asbuilt.api.install import ensure_crd
    from asbuilt.client import tracking
    from asbuilt.core.yaml import dump
    from asbuilt.git.remote import Address
    from asbuilt.kube.cluster import Cluster
    from asbuilt.render.identity import DNS_LABEL

    if api_url and not forge:
        raise InputError("--api-url needs --forge")
    if path and ".." in path.split("/"):
        raise InputError(f"--path must stay inside the repository, which {path!r} does not")
    source: Manifest = {"url": url} | ({"path": path} if path else {})
    source |= {"ref": {"branch": branch}} if branch else {}
    spec: Manifest = {"source": source}
    spec |= {"apply": apply.value} if apply else {}
    spec |= {"forge": {forge.value: {"apiURL": api_url} if api_url else {}}} if forge else {}
    spec |= {"interval": interval} if interval else {}
    files = {
        "password": token_file,
        "ca.crt": ca_file,
        "identity": identity_file,
        "known_hosts": known_hosts_file,
        "webhookSecret": webhook_secret_file,
    }
    secret = {key: _read(file) for key, file in files.items() if file}
    name = stack or _default_name(path or ".", Address.parse(url).path)
    cluster = None if export else Cluster.connect(kubeconfig, context)
    stack_id = StackId(namespace or (cluster.default_namespace if cluster else "default"), name)
    for option, value in zip(("--namespace", "--stack"), stack_id, strict=True):
        if not DNS_LABEL.fullmatch(value):
            raise InputError(
                f"{option} takes up to 63 lower-case letters, digits and inner dashes, "
                f"which {value!r} is not"
            )
    earlier = tracking.find_earlier(cluster, stack_id, url) if cluster else None
    objects = tracking.bundle(stack_id, spec, secret, role, earlier)
    if not tracking.has_forge(objects[-1]):
        print(
            "warning: pull requests will get no comments; that needs --forge and --token-file",
            file=sys.stderr,
        )
    if cluster is None:
        print("".join(f"---\n{dump(each)}" for each in objects), end="")
        return
    if ensure_crd(cluster):
        print("applied the Stack CRD")
    tracking.create(cluster, objects)
    for each in objects:
        print(f"applied {ObjectRef.of(each)}")
    where = f"--stack {stack_id.name} -n {stack_id.namespace}"
    print(f"once a controller runs, `asbuilt status {where}` shows what it makes of this")


def crd_schema() -> None:
    """The CustomResourceDefinition for Stacks."""
    from asbuilt.api.crd import definition
    from asbuilt.core.yaml import dump

    print(dump(definition()), end="")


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
