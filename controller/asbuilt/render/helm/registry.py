"""Pulls charts from HTTP and OCI repositories with Helm."""

import ipaddress
import re
import shutil
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import urlsplit

import orjson
from cachetools import LRUCache

from asbuilt.core import limits
from asbuilt.core.errors import InputError, Origin, Problem, TemporaryError
from asbuilt.core.hashing import digest
from asbuilt.render import programs
from asbuilt.render.options import RenderOptions
from asbuilt.render.secrets import encoded
from asbuilt.render.source import read_file

_CACHE_BYTES = 64 * limits.MIB
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")
_PUBLISHED = re.compile(rf"v?[0-9]+\.[0-9]+\.[0-9]+\S*|{_DIGEST.pattern}")
_UNREACHABLE = re.compile(
    r"dial tcp|connection re|i/o timeout|deadline exceeded|\b(429|50[0-4]) [A-Z]"
)

# A published version never changes. The login is part of the key, so no stack gains by another's.
_archives: LRUCache[str, tuple[bytes, str]] = LRUCache(_CACHE_BYTES, lambda each: len(each[0]))
_archives_lock = threading.Lock()


def helm_program(origin: Origin) -> str:
    if path := shutil.which("helm"):
        return path
    raise InputError(Problem("this needs Helm 3 or 4, and helm is not on PATH; install it", origin))


def pull(
    repo: str, name: str, version: str, secret: str | None, options: RenderOptions, origin: Origin
) -> bytes:
    return pull_with_digest(repo, name, version, secret, options, origin)[0]


def pull_with_digest(
    repo: str, name: str, version: str, secret: str | None, options: RenderOptions, origin: Origin
) -> tuple[bytes, str]:
    """The archive, and from an OCI registry its manifest's digest, which `version` may be too."""
    if not re.fullmatch(r"\w[-\w./]*", name) or ".." in name:
        raise InputError(Problem(f"{name!r} is no name of a chart", origin))
    repo, name = _mirrored(repo, name, options)
    options.check_host(repo, origin)
    try:
        login = dict(options.read_secret(secret)) if secret and options.read_secret else {}
    except InputError as error:
        raise InputError(Problem(str(error), origin)) from None
    program = helm_program(origin)
    key = digest([program, repo, name, version, login, options.allowed_hosts is None])
    with _archives_lock:
        if cached := _archives.get(key):
            return cached
    with tempfile.TemporaryDirectory(prefix="asbuilt-") as folder:
        try:
            pulled = _pull(program, repo.rstrip("/"), name, version, login, options, Path(folder))
        except programs.ProgramError as error:
            hidden = [login.get("password", ""), *re.findall("://([^/@]+)@", repo)]
            why = programs.cleaned(error.complaint, hidden, quoting=False)
            shown = re.sub("://[^/@]+@", "://", repo)
            message = f"cannot pull the chart {name} {version} from {shown}: {why}"
            if _UNREACHABLE.search(why):
                raise TemporaryError(f"{origin}: {message}") from None
            if secret and not options.read_secret:
                message += f" (without a cluster, the Secret {secret} is not read)"
            raise InputError(Problem(message, origin)) from None
    if _PUBLISHED.fullmatch(version) and len(pulled[0]) <= _CACHE_BYTES:
        with _archives_lock:
            _archives[key] = pulled
    return pulled


def _mirrored(repo: str, name: str, options: RenderOptions) -> tuple[str, str]:
    """A mirror may name the repository, with or without a last slash, or one chart in it."""
    whole = f"{repo.rstrip('/')}/{name}"
    if (moved := options.mirrored(whole)) == whole:
        return repo, name
    if moved.endswith(f"/{name}"):
        return moved.removesuffix(f"/{name}"), name
    repo, _, name = moved.rpartition("/")
    return repo, name


def _pull(
    program: str,
    repo: str,
    name: str,
    version: str,
    login: Mapping[str, str],
    options: RenderOptions,
    home: Path,
) -> tuple[bytes, str]:
    """A login goes to Helm in files, since any process can read another's arguments."""
    env = programs.environment(home, options.allowed_hosts)
    env |= {"HELM_PLUGINS": str(home / "none"), "HELM_CACHE_HOME": str(home / "cache")}
    env |= {"HELM_REPOSITORY_CACHE": str(home / "cache")}
    (out := home / "out").mkdir()
    pinned = repo.startswith("oci://") and bool(_DIGEST.fullmatch(version))
    command = [program, "pull", f"--destination={out}", *[f"--version={version}"] * (not pinned)]
    trust = {}
    if "ca.crt" in login:
        (home / "ca.crt").write_text(login["ca.crt"])
        trust = {"caFile": str(home / "ca.crt")}
        command.append(f"--ca-file={trust['caFile']}")
    account = {key: login[key].strip() for key in ("username", "password") if key in login}
    if repo.startswith("oci://"):
        address = urlsplit(repo)
        if account:
            auth = encoded(f"{account.get('username', '')}:{account.get('password', '')}")
            config = {"auths": {address.netloc: {"auth": auth}}}
            (home / "config.json").write_bytes(orjson.dumps(config))
            env["HELM_REGISTRY_CONFIG"] = str(home / "config.json")
        if not trust and _is_loopback(address.hostname or ""):
            command.append("--plain-http")  # as Docker does for a registry on this machine
        command.append(f"{repo}/{name}" + f"@{version}" * pinned)
    else:
        entry = {"name": "source", "url": repo, **account, **trust}
        (home / "repositories.yaml").write_bytes(orjson.dumps({"repositories": [entry]}))
        env["HELM_REPOSITORY_CONFIG"] = str(home / "repositories.yaml")
        told = programs.run([program, "repo", "update"], env, home, tolerant=True).decode()
        if failure := re.search(r"Unable to get an update.*?\):\s*(.*)", told):
            raise programs.ProgramError("helm", failure[1])
        command.append(f"source/{name}")
    printed = programs.run(command, env, home, remarks=True).decode(errors="replace")
    found = re.search(rf"(?m)^Digest: ({_DIGEST.pattern})", printed)
    for archive in out.iterdir():
        return read_file(archive, f"the chart {name}"), found[1] if found else ""
    raise programs.ProgramError("helm", "it wrote no archive")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
