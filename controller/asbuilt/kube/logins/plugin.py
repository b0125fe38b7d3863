"""Runs a kubeconfig's `exec` plugin. What it prints is a credential, so no error repeats it."""

import math
import os
import subprocess
from datetime import datetime

import orjson

from asbuilt.core.objects import Json, dig
from asbuilt.kube.errors import LoginError
from asbuilt.kube.kubeconfig import Entry
from asbuilt.kube.logins.login import Credentials, checked_token
from asbuilt.kube.server import Server

_GROUP = "client.authentication.k8s.io"
_MODES = ("Never", "IfAvailable", "Always")


class Plugin:
    def __init__(self, user: Entry, cluster: Entry, server: Server) -> None:
        self._spec = spec = user.get("exec")
        self._version = spec.get("apiVersion")
        if not spec.get("command"):
            raise user.error("has an exec with no command; add it")
        if self._version not in (f"{_GROUP}/v1", f"{_GROUP}/v1beta1"):
            raise user.error(f"needs the exec apiVersion {_GROUP}/v1 or v1beta1; log in again")
        default = "IfAvailable" if self._version.endswith("beta1") else None
        self._mode = spec.get("interactiveMode") or default
        if self._mode not in _MODES:
            raise user.error(f"needs an exec interactiveMode: {', '.join(_MODES)}")
        if not all(dig(each, "name") for each in spec.get("env") or ()):
            raise user.error("has an exec env with no name; add it")
        command = spec["command"]
        self._program = str(user.path(command)) if os.sep in command else command
        self._label = f"the login plugin {command} of the user {user.name!r}"
        self._cluster = server.as_cluster() | {"config": None}
        for each in cluster.get("extensions") or ():
            if dig(each, "name") == f"{_GROUP}/exec":
                self._cluster["config"] = each.get("extension")

    def obtain(self) -> Credentials:
        try:
            answer = orjson.loads(self._run())
        except orjson.JSONDecodeError:
            raise LoginError(f"{self._label} printed no JSON; run it yourself to see") from None
        if dig(answer, "apiVersion") != self._version:
            raise LoginError(f"{self._label} did not answer in {self._version}; update either")
        token, certificate, key, expiry = (
            str(dig(answer, "status", name) or "")
            for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
        )
        if bool(certificate) != bool(key) or not (token or key):
            raise LoginError(f"{self._label} gave neither a token nor a certificate with its key")
        try:
            expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
        except ValueError:
            raise LoginError(f"{self._label} gave an expirationTimestamp that is no time") from None
        return Credentials(
            checked_token(token, self._label), None, certificate.encode(), key.encode(), expires
        )

    def _run(self) -> bytes:
        """Its standard error is ours, since that is where it asks the user to log in."""
        interactive = self._mode != "Never" and os.isatty(0)
        if self._mode == "Always" and not interactive:
            raise LoginError(f"{self._label} needs a terminal; run asbuilt in one")
        request: dict[str, Json] = {"interactive": interactive}
        if self._spec.get("provideClusterInfo"):
            request["cluster"] = self._cluster
        info = {"kind": "ExecCredential", "apiVersion": self._version, "spec": request}
        env = {each["name"]: each.get("value") or "" for each in self._spec.get("env") or ()}
        try:
            done = subprocess.run(
                [self._program, *(each or "" for each in self._spec.get("args") or ())],
                env=os.environ | env | {"KUBERNETES_EXEC_INFO": orjson.dumps(info).decode()},
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
        except (OSError, ValueError) as error:
            hint = " ".join((self._spec.get("installHint") or "install it").split())
            reason = getattr(error, "strerror", "its arguments are not valid")
            raise LoginError(f"cannot run {self._label}: {reason}; {hint}") from None
        if done.returncode:
            raise LoginError(
                f"{self._label} failed with exit status {done.returncode}; log in again"
            )
        return done.stdout
