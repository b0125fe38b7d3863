"""Which cluster, which user and which namespace: the ones that kubectl would take."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from asbuilt.core.errors import InputError
from asbuilt.kube import kubeconfig
from asbuilt.kube.kubeconfig import Entry, Kubeconfig
from asbuilt.kube.logins.login import Credentials, Login
from asbuilt.kube.logins.oidc import Oidc
from asbuilt.kube.logins.plugin import Plugin
from asbuilt.kube.logins.stored import Stored, content
from asbuilt.kube.server import Server

POD_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_REMOVED_PROVIDERS = {"gcp": "gke-gcloud-auth-plugin", "azure": "kubelogin"}


@dataclass(frozen=True)
class Identity:
    """Whom to impersonate; nobody if `user` is empty."""

    user: str = ""
    groups: tuple[str, ...] = ()
    uid: str = ""
    extra: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True, slots=True)
class Connection:
    server: Server
    login: Login
    identity: Identity
    namespace: str


def choose(named: str | None, context: str | None) -> Connection:
    """From the named kubeconfig, $KUBECONFIG, ~/.kube/config or the pod, in that order."""
    files = kubeconfig.locate(named)
    config, location = kubeconfig.merge(files), os.pathsep.join(map(str, files))
    exists = any(file.exists() for file in files)
    if not (context or config.current_context) and (exists or not named) and _in_pod():
        return _of_pod()
    if not exists:
        raise InputError(
            f"there is no kubeconfig at {location}; pass --kubeconfig, or try `asbuilt sandbox`"
        )
    name = context or config.current_context
    if (chosen := config.entries.get(("context", name))) is None:
        lacks = f"has no context {name!r}" if name else "has no current-context"
        others = ", ".join(config.names("context")) or "none"
        raise kubeconfig.unusable(location, f"it {lacks}; it has {others} for --context")
    return of_context(config, chosen, _pod_namespace() if _in_pod() else "default")


def of_context(config: Kubeconfig, context: Entry, namespace: str = "default") -> Connection:
    """`namespace` is for a context that has none."""
    cluster = config.entries.get(("cluster", context.get("cluster") or ""))
    if cluster is None:
        raise context.error("names no cluster that is defined; correct it")
    server = _server(cluster)
    user = config.entries.get(("user", context.get("user") or ""))
    if user is None and context.get("user") and server.secure:
        raise context.error(f"names the user {context.get('user')!r}, who is not defined; log in")
    user = user or Entry("user", "", context.file, {})
    # No credential travels in plain text.
    login = Login(_credentials(user, cluster, server) if server.secure else Credentials)
    return Connection(server, login, _identity(user), context.get("namespace") or namespace)


def _server(cluster: Entry) -> Server:
    written = cluster.get("server") or ""
    try:
        parts = urlsplit(written if "://" in written else f"http://{written}")
        valid = parts.hostname and parts.port != 0 and parts.scheme in ("http", "https")
    except ValueError:
        valid = False
    if not valid or " " in written or not written.isprintable():
        raise cluster.error("has a server that is no URL; correct it")
    server = Server(
        f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}",
        content(cluster, "certificate-authority"),
        bool(cluster.get("insecure-skip-tls-verify")),
        cluster.get("tls-server-name") or "",
        cluster.get("proxy-url") or "",
        compressed=not cluster.get("disable-compression"),
    )
    if server.secure and server.insecure and server.authority:
        raise cluster.error("has both an authority and insecure-skip-tls-verify; remove one")
    return server


def _credentials(user: Entry, cluster: Entry, server: Server) -> Callable[[], Credentials]:
    """What the user has stored comes first. Only without it is a plugin or a provider asked."""
    stored = Stored(user)
    given = stored.obtain()
    if user.get("exec") is not None:
        if user.get("auth-provider") is not None:
            raise user.error("has both exec and auth-provider; remove one")
        plugin = Plugin(user, cluster, server)
        return plugin.obtain if given == Credentials() else stored.obtain
    if user.get("auth-provider") is None:
        return stored.obtain
    if (provider := user.get("auth-provider", "name")) != "oidc":
        instead = _REMOVED_PROVIDERS.get(provider, "an exec plugin")
        raise user.error(f"has an auth-provider that kubectl does not have; use {instead}")
    oidc = Oidc(user)
    if given.token or given.basic:
        return stored.obtain
    return lambda: replace(oidc.obtain(), certificate=given.certificate, key=given.key)


def _identity(user: Entry) -> Identity:
    extra = user.get("as-user-extra") or {}
    identity = Identity(
        user.get("as") or "",
        tuple(each or "" for each in user.get("as-groups") or ()),
        user.get("as-uid") or "",
        tuple((key, each or "") for key, values in extra.items() for each in values or ()),
    )
    if not identity.user and identity != Identity():
        raise user.error("has as-groups, as-uid or as-user-extra without `as`; add it")
    return identity


def _in_pod() -> bool:
    told = all(os.environ.get(f"KUBERNETES_SERVICE_{name}") for name in ("HOST", "PORT"))
    return told and (POD_ACCOUNT / "token").is_file()


def _of_pod() -> Connection:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    url = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    fields = {"server": url, "certificate-authority": "ca.crt", "tokenFile": "token"}
    account = Entry("service account", "of the pod", POD_ACCOUNT / "token", fields)
    return Connection(_server(account), Login(Stored(account).obtain), Identity(), _pod_namespace())


def _pod_namespace() -> str:
    file = POD_ACCOUNT / "namespace"
    own = file.read_text().strip() if file.is_file() else ""
    return os.environ.get("POD_NAMESPACE") or own or "default"
