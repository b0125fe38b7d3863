"""What a tenant's kubeconfig may say. It is checked and copied field by field, and then loaded.

No message quotes the file, except for the server's host: people paste credentials into any field.
"""

import re
import shlex
import tempfile
from collections.abc import Iterator
from pathlib import Path

import orjson

from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import Json, Manifest, ObjectRef, dig
from asbuilt.core.urls import is_allowed, split_url
from asbuilt.core.yaml import load_one
from asbuilt.kube.cluster import Cluster
from asbuilt.server.runtime.settings import Settings

KEY = "kubeconfig"
_SERVER = re.compile(r"https://([\w.-]+|\[[0-9a-f:]+\])(:\d+)?(/[\w./~-]*)?", re.ASCII | re.I)
_FILE = "names a file of the controller's; put the content in `{}`".format
_REFUSED = {
    "cluster": {
        "certificate-authority": _FILE("certificate-authority-data"),
        "proxy-url": "would lead past --allow-host; remove it",
    },
    "user": {
        "client-certificate": _FILE("client-certificate-data"),
        "client-key": _FILE("client-key-data"),
        "tokenFile": _FILE("token"),
        "auth-provider": "is not run for a Stack; use a token or a client certificate",
    },
}
_CREDENTIALS = ("token", "client-certificate-data", "username", "exec")
_COPIED = {
    "cluster": (
        "server", "certificate-authority-data", "tls-server-name", "insecure-skip-tls-verify",
    ),
    "user": (
        *_CREDENTIALS, "client-key-data", "password", "as", "as-uid", "as-groups", "as-user-extra",
    ),
    "exec": ("apiVersion", "command", "args", "provideClusterInfo"),
}  # fmt: skip


def checked(content: bytes, secret: ObjectRef, settings: Settings) -> Manifest:
    """A kubeconfig with only the chosen context, and only fields that are known to be harmless."""
    try:
        document = load_one(content, KEY).value
    except InputError as error:
        origin = error.problems[0].origin
        line = f" (line {origin.line})" if origin and origin.line else ""
        raise _refusal(secret, f"it is not one YAML document{line}") from None
    context = _chosen(document, "context", dig(document, "current-context"), secret)
    cluster = _chosen(document, "cluster", context.get("cluster"), secret)
    user = _chosen(document, "user", context.get("user"), secret)
    problems = [
        f"`{field}` {why}"
        for section, entry in (("cluster", cluster), ("user", user))
        for field, why in _REFUSED[section].items()
        if entry.get(field) not in (None, "")
    ]
    problems += _server_problems(cluster.get("server"), settings)
    if user.get("exec") is not None:
        problems += _exec_problems(user["exec"], cluster, secret.namespace, settings)
    if not (problems or any(map(user.get, _CREDENTIALS))):
        problems.append("its user has no credential; add a token or a client certificate")
    if problems:
        raise _refusal(secret, *problems)
    user = _copy(user, "user")
    if "exec" in user:
        user["exec"] = _copy(user["exec"], "exec") | {"interactiveMode": "Never"}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "current",
        "contexts": [{"name": "current", "context": {"cluster": "current", "user": "current"}}],
        "clusters": [{"name": "current", "cluster": _copy(cluster, "cluster")}],
        "users": [{"name": "current", "user": user}],
    }


def connect(content: bytes, secret: ObjectRef, settings: Settings) -> Cluster:
    """Makes no request. The loader takes only files, so there is one for a moment."""
    document = checked(content, secret, settings)
    with tempfile.NamedTemporaryFile(prefix="asbuilt-") as file:
        Path(file.name).write_bytes(orjson.dumps(document))
        try:
            return Cluster.connect(file.name, "current")
        except AsbuiltError as error:
            raise InputError(str(error).replace(file.name, f"in {secret}")) from None


def _chosen(document: Json, section: str, name: Json, secret: ObjectRef) -> Manifest:
    entries = dig(document, f"{section}s")
    entries = entries if isinstance(entries, list) else []
    if name or section != "context":  # a single context needs no `current-context`
        entries = [each for each in entries if name and dig(each, "name") == name]
    found = dig(entries[0], section) if len(entries) == 1 else None
    if not isinstance(found, dict):
        chooser = "`current-context`" if section == "context" else "its context"
        way_out = "make it with `kubectl config view --minify --flatten`"
        raise _refusal(secret, f"{chooser} must name exactly one {section}; {way_out}")
    return found


def _server_problems(server: Json, settings: Settings) -> Iterator[str]:
    url = split_url(server) if isinstance(server, str) and _SERVER.fullmatch(server) else None
    if url is None:
        yield "`server` must look like https://host:port, with no credential in it"
    elif not is_allowed(f"{url.authority}{'' if url.port else ':443'}", settings.allowed_hosts):
        yield f"its host is not allowed; start the controller with `--allow-host {url.authority}`"


def _exec_problems(
    plugin: Json, cluster: Manifest, namespace: str, settings: Settings
) -> Iterator[str]:
    """A plugin runs as the controller, and so lends its cloud identity."""
    if dig(plugin, "env"):
        yield "`exec` may have no `env`; remove it"
    arguments = dig(plugin, "args") or []
    words = (dig(plugin, "command"), *arguments) if isinstance(arguments, list) else ()
    if (namespace, words) not in settings.allowed_execs:
        flag = shlex.quote(f"{namespace}=COMMAND ARGUMENT...")
        yield (
            "`exec` would run as the controller; use a token, or start the controller with "
            f"`--allow-exec {flag}`, which must have the whole command line"
        )
    if cluster.get("insecure-skip-tls-verify"):
        yield "`exec` gives no credential to a server with `insecure-skip-tls-verify`; remove that"


def _copy(entry: Manifest, section: str) -> Manifest:
    return {field: entry[field] for field in _COPIED[section] if entry.get(field) is not None}


def _refusal(secret: ObjectRef, *problems: str) -> InputError:
    return InputError(f"the kubeconfig in {secret} is refused: {'. Also, '.join(problems)}")
