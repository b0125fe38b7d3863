"""From a Git URL and its Secret to the forge that hosts it."""

import re
import ssl
from collections.abc import Mapping
from typing import assert_never
from urllib.parse import urlsplit

import httpx

from asbuilt.core.errors import InputError
from asbuilt.core.urls import Url, split_url
from asbuilt.forge import github
from asbuilt.forge.api import WITHOUT_FORGE, Api, Credentials, FixedToken
from asbuilt.forge.budget import Clock, WriteLimits, budget_of
from asbuilt.forge.gitea import Gitea
from asbuilt.forge.gitlab import GitLab
from asbuilt.forge.model import Forge, ForgeKind

_PUBLIC_HOSTS = {
    "github.com": ForgeKind.GITHUB,
    "ssh.github.com": ForgeKind.GITHUB,
    "gitlab.com": ForgeKind.GITLAB,
    "gitea.com": ForgeKind.GITEA,
    "codeberg.org": ForgeKind.GITEA,
}
_APP_KEYS = ("githubAppID", "githubAppPrivateKey")


def is_app(secret: Mapping[str, bytes]) -> bool:
    return any(key in secret for key in _APP_KEYS)


def infer_kind(url: str) -> ForgeKind | None:
    host = location.host if (location := split_url(url)) else ""
    return ForgeKind.GITHUB if host.endswith(".ghe.com") else _PUBLIC_HOSTS.get(host)


def connect(
    url: str,
    kind: ForgeKind | None,
    api_url: str | None,
    secret: Mapping[str, bytes],
    clock: Clock | None = None,
) -> Forge | None:
    """Makes no request. None if no forge is named, and none can be inferred and used."""
    token = _text(secret, "password")
    app = is_app(secret)
    if kind is None:
        kind = ForgeKind.GITHUB if app else infer_kind(url)
        if kind is None or not (token or app):
            return None
    location = split_url(url)
    path = location.repository if location and location.host else ""
    if location is None or not re.fullmatch(r"[\w.~+-]+(/[\w.~+-]+)+", path):
        raise InputError(
            f"a {kind} forge needs a source URL like https://HOST/OWNER/REPOSITORY.git; "
            f"{WITHOUT_FORGE}"
        )
    if not token and not (app and kind is ForgeKind.GITHUB):
        raise InputError(f"a {kind} forge needs a token; put it in the source Secret's `password`")
    site = site_of(location)
    api_url = _checked(api_url) if api_url else ""
    tls, clock = _tls(secret), clock or Clock()
    *prefix, owner, name = path.split("/")
    repository = f"{owner}/{name}"
    credentials: Credentials = FixedToken(token)

    def plain_api(url: str) -> Api:
        return Api(url, credentials, tls, clock, budget=budget_of(url, token, clock, WriteLimits()))

    match kind:
        case ForgeKind.GITEA:
            root = api_url.removesuffix("/api/v1") or "/".join([site, *prefix])
            return Gitea(plain_api(f"{root}/api/v1"), repository)
        case ForgeKind.GITLAB:
            root = api_url.removesuffix("/api/v4") or site
            folder = urlsplit(root).path  # of an install under one; an SSH URL leaves it out
            if location.scheme != "ssh":
                path = f"/{path}".removeprefix(f"{folder}/").lstrip("/")
            return GitLab(plain_api(f"{root}/api/v4"), path, f"{site}{folder}/{path}")
        case ForgeKind.GITHUB:
            root = api_url or _github_api(location)
            if app:
                as_app = Api(root, _app_key(secret, clock), tls, clock, headers=github.HEADERS)
                installation = _text(secret, "githubAppInstallationID")
                credentials = github.AppInstallation(as_app, installation, repository)
                # An app is installed once for each owner. By its key, since anyone can name its id.
                token = f"{secret['githubAppPrivateKey'].hex()}/{owner.casefold()}"
            budget = budget_of(root, token, clock, github.WRITE_LIMITS)
            api = Api(root, credentials, tls, clock, headers=github.HEADERS, budget=budget)
            return github.GitHub(api, repository)
        case _:
            assert_never(kind)


def site_of(location: Url) -> str:
    """The scheme, host and port of the web interface."""
    if location.scheme in ("http", "https"):
        return f"{location.scheme}://{location.authority}"
    return f"https://{location._replace(port=None).authority}"


def _checked(api_url: str) -> str:
    try:
        parsed = httpx.URL(api_url)
        if parsed.scheme in ("http", "https") and parsed.host and not parsed.userinfo:
            return api_url.rstrip("/")
    except httpx.InvalidURL:
        pass
    raise InputError("the forge's apiURL must be an http:// or https:// URL with no credentials")


def _github_api(location: Url) -> str:
    if location.host in ("github.com", "ssh.github.com"):
        return "https://api.github.com"
    if location.host.endswith(".ghe.com"):
        return f"https://api.{location.host}"
    return f"{site_of(location)}/api/v3"


def _app_key(secret: Mapping[str, bytes], clock: Clock) -> github.AppKey:
    for key in _APP_KEYS:
        if not secret.get(key):
            raise InputError(f"a GitHub App needs `{key}` in the source's Secret too")
    return github.AppKey(_text(secret, "githubAppID"), secret["githubAppPrivateKey"], clock)


def _text(secret: Mapping[str, bytes], key: str) -> str:
    value = secret.get(key, b"").strip()
    if not re.fullmatch(rb"[!-~]*", value):
        raise InputError(f"`{key}` in the source's Secret must be one word of printable ASCII")
    return value.decode()


def _tls(secret: Mapping[str, bytes]) -> ssl.SSLContext:
    context = ssl.create_default_context()
    if authority := secret.get("ca.crt"):
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError) as error:
            raise InputError("`ca.crt` in the source's Secret is not a PEM certificate") from error
    return context
