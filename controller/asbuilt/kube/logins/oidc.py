"""The `oidc` auth-provider: renews the ID token, and saves the new tokens as kubectl does."""

import base64
import logging
import math
import re
import shutil
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote_plus, urlencode

import orjson
import urllib3

from asbuilt.core.errors import InputError
from asbuilt.core.objects import Json, dig
from asbuilt.core.yaml import dump
from asbuilt.kube import kubeconfig
from asbuilt.kube.errors import LoginError, root_cause
from asbuilt.kube.logins.login import Credentials, checked_token
from asbuilt.kube.logins.stored import content
from asbuilt.kube.server import Server

_EARLY_SECONDS = 10
_TIMEOUT_SECONDS = 30
log = logging.getLogger(__name__)


class Oidc:
    def __init__(self, user: kubeconfig.Entry) -> None:
        self._user = user
        self._config: dict[str, str] = dict(user.get("auth-provider", "config") or {})
        self._label = f"the OIDC login of the user {user.name!r}"
        for name in ("idp-issuer-url", "client-id"):
            if not self._config.get(name):
                raise user.error(f"has an oidc auth-provider with no {name}; add it")
        self._on_disk = dict(self._config)

    def obtain(self) -> Credentials:
        if self._expiry() <= time.time():
            self._reread()
        if self._expiry() <= time.time():
            self._renew()
        token = checked_token(self._config["id-token"], self._label)
        return Credentials(token, expires=self._expiry())

    def _expiry(self) -> float:
        with suppress(ValueError, LookupError, TypeError):
            claims = (self._config.get("id-token") or "").split(".")[1]
            expires = orjson.loads(base64.urlsafe_b64decode(claims + "=="))["exp"]
            return float(expires) - _EARLY_SECONDS
        return -math.inf

    def _reread(self) -> None:
        """kubectl may have used the refresh token meanwhile, and saved its successor."""
        if self._user.file.is_file():
            found = self._settings_in(kubeconfig.read(self._user.file))
            if found and found != self._on_disk:
                self._on_disk, self._config = dict(found), self._config | found

    def _renew(self) -> None:
        config = self._config
        if not config.get("refresh-token"):
            raise LoginError(f"{self._label} has expired, and has no refresh-token; log in again")
        issuer = config["idp-issuer-url"].rstrip("/")
        _, described = self._ask("GET", f"{issuer}/.well-known/openid-configuration")
        if not isinstance(endpoint := dig(described, "token_endpoint"), str):
            raise LoginError(f"cannot renew {self._label}: check its idp-issuer-url")
        form = {"grant_type": "refresh_token", "refresh_token": config["refresh-token"]}
        client, secret = config["client-id"], config.get("client-secret") or ""
        basic = urllib3.make_headers(basic_auth=f"{quote_plus(client)}:{quote_plus(secret)}")
        status, answer = self._ask("POST", endpoint, form, basic)
        if status != 200:  # some providers take the client's login only in the form
            form |= {"client_id": client} | ({"client_secret": secret} if secret else {})
            status, answer = self._ask("POST", endpoint, form)
        if status != 200 or not isinstance(dig(answer, "id_token"), str):
            # Only OAuth's own code is repeated, as the provider's description may quote the token.
            code = re.fullmatch("[a-z]+_[a-z_]+", str(dig(answer, "error")))
            said = code[0] if code else f"HTTP {status} and no ID token"
            raise LoginError(f"cannot renew {self._label}: the provider gave {said}; log in again")
        tokens = {"id-token": answer["id_token"]}
        tokens["refresh-token"] = str(answer.get("refresh_token") or config["refresh-token"])
        config |= tokens
        try:
            self._save(tokens)
        except (OSError, InputError) as error:
            log.warning("cannot save %s in %s: %s", self._label, self._user.file, error)

    def _ask(
        self,
        method: str,
        url: str,
        form: dict[str, str] | None = None,
        headers: dict[str, str] | None = None,
    ) -> tuple[int, Json]:
        # Unlike the user's other paths, this one starts at the working folder.
        settings = replace(self._user, fields=self._config)
        if file := self._config.get("idp-certificate-authority"):
            fields = {"idp-certificate-authority": str(Path(file).absolute())}
            settings = replace(self._user, fields=fields)
        authority = content(settings, "idp-certificate-authority")
        try:
            with Server(url, authority).pools() as pools:
                response = pools.request(
                    method,
                    url,
                    body=urlencode(form) if form else None,
                    headers={
                        "Content-Type": "application/x-www-form-urlencoded",
                        **(headers or {}),
                    },
                    timeout=_TIMEOUT_SECONDS,
                    retries=urllib3.Retry(connect=0, read=0, other=0, redirect=0 if form else 5),
                )
        except (urllib3.exceptions.HTTPError, OSError, ValueError) as error:
            reason = f"its provider cannot be reached: {root_cause(error)}"
            raise LoginError(f"cannot renew {self._label}: {reason}") from None
        with suppress(orjson.JSONDecodeError):
            return response.status, orjson.loads(response.data)
        return response.status, None

    def _save(self, tokens: dict[str, str]) -> None:
        """A refresh token may work only once, so losing the new one would log kubectl out."""
        file, lock = self._user.file.resolve(), Path(f"{self._user.file}.lock")
        if not file.is_file():
            return
        lock.touch(exist_ok=False)  # kubectl's own lock
        try:
            document = kubeconfig.read(file)
            settings = self._settings_in(document)
            settings |= tokens
            with tempfile.TemporaryDirectory(dir=file.parent) as folder:
                (draft := Path(folder, "config")).write_text(dump(document), encoding="utf-8")
                shutil.copymode(file, draft)
                draft.replace(file)
            self._on_disk = dict(settings)
        finally:
            lock.unlink()

    def _settings_in(self, document: Json) -> dict[str, str]:
        users = (
            each for each in document.get("users") or () if dig(each, "name") == self._user.name
        )
        return dig(next(users, None), "user", "auth-provider", "config") or {}
