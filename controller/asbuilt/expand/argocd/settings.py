"""What Argo CD keeps in Secrets of its own: the clusters, and the logins of repositories."""

from collections.abc import Iterator
from contextlib import suppress

from asbuilt.core.errors import InputError, Problem
from asbuilt.core.objects import CONFIG_MAP, SECRET, ObjectRef, annotations, dig, labels
from asbuilt.expand.argocd import spec
from asbuilt.expand.argocd.generators import Cluster
from asbuilt.expand.model import Found
from asbuilt.expand.scope import ReadLogin, Scope

_TYPE = "argocd.argoproj.io/secret-type"
_PUBLIC = ("name", "server", "project")  # Argo CD itself writes these into Applications
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"  # it holds the whole Secret


def clusters(scope: Scope, namespace: str) -> list[Cluster]:
    found = []
    for each in _secrets(scope, namespace, "cluster"):
        values = scope.secret(namespace, each.ref.name)
        if values is None or not values.encrypted.keys().isdisjoint(_PUBLIC):
            raise InputError(Problem(f"cannot read which cluster {each.ref} names", each.origin))
        name, server, project = (values.known.get(key, "") for key in _PUBLIC)
        notes = {k: v for k, v in annotations(each.manifest).items() if k != _LAST_APPLIED}
        found.append(Cluster(name, server, project, labels(each.manifest), notes))
    return found


def elsewhere(scope: Scope, namespace: str, destination: spec.Destination) -> str:
    """Why this cluster is not the destination, if it is not."""
    if bool(destination.name) == bool(destination.server):
        raise InputError("spec.destination takes exactly one of name and server")
    wanted = destination.name or destination.server.rstrip("/")
    own = {spec.IN_CLUSTER, spec.IN_CLUSTER_SERVER}
    names = own if scope.destination in ("", *own) else {scope.destination.rstrip("/")}
    if wanted in names:
        return ""
    with suppress(InputError):  # without the Secrets, a cluster is known by one name only
        for each in clusters(scope, namespace):
            both = {each.name, each.server.rstrip("/")}
            if wanted in both and both & names:
                return ""
    return f"its destination is {wanted}; plan it on that cluster with --destination {wanted}"


def login(scope: Scope, namespace: str, url: str) -> ReadLogin | None:
    """A repository's own Secret comes before the template whose address is its longest start."""
    fitting, bare = [], _bare(url)
    with suppress(InputError):  # most need no login, and the fetch says if this one does
        for each in _secrets(scope, namespace, "repository", "repo-creds"):
            kind, values = labels(each.manifest)[_TYPE], scope.secret(namespace, each.ref.name)
            start = _bare(values.known.get("url", "")) if values else ""
            if start == bare or (start and kind == "repo-creds" and bare.startswith(f"{start}/")):
                fitting.append((kind == "repository", len(start), each.ref.name))
    return scope.login(namespace, max(fitting)[2], url) if fitting else None


def git_login(scope: Scope, namespace: str, url: str) -> ReadLogin | None:
    if (read := login(scope, namespace, url)) is None:
        return None

    def renamed(name: str) -> dict[str, str]:
        values = dict(read(name))
        if key := values.get("sshPrivateKey"):
            found = scope.live(ObjectRef(*CONFIG_MAP, namespace, "argocd-ssh-known-hosts-cm"))
            hosts = dig(found.manifest, "data", "ssh_known_hosts") if found else ""
            values |= {"identity": key, "known_hosts": hosts or ""}
        return values

    return renamed


def _bare(url: str) -> str:
    """Argo CD takes these spellings for the same address."""
    return url.strip().lower().removeprefix("oci://").rstrip("/").removesuffix(".git")


def _secrets(scope: Scope, namespace: str, *kinds: str) -> Iterator[Found]:
    found = scope.find_all(SECRET, namespace)
    return (each for each in found if labels(each.manifest).get(_TYPE) in kinds)
