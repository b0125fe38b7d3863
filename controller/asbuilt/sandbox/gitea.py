"""A real Gitea, and its API as one user."""

import re
import secrets
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import httpx

from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import Json
from asbuilt.sandbox.processes import Process, Processes, free_port

_SETTINGS = """\
APP_NAME = asbuilt sandbox
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
DISABLE_REGISTRATION = true
[repository]
DEFAULT_BRANCH = main
[queue]
TYPE = channel
; A channel is quicker, but now and then leaves a pull request unchecked, and so unmergeable.
[queue.pr_patch_checker]
TYPE = level
[webhook]
ALLOWED_HOST_LIST = loopback
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[log]
LEVEL = Warn
"""
BOT_SCOPES = ("write:repository", "write:issue", "read:user")  # all that asbuilt needs


class GiteaError(TemporaryError):
    def __init__(self, response: httpx.Response) -> None:
        self.code = response.status_code
        request = response.request
        super().__init__(
            f"Gitea answered {request.method} {request.url.path} with {self.code}: "
            f"{response.text[:300].strip()}"
        )


@dataclass(frozen=True)
class User:
    name: str
    password: str = field(repr=False)
    token: str = field(repr=False)


class Gitea:
    def __init__(self, processes: Processes, programs: Path) -> None:
        self.processes = processes
        self._program = programs / "gitea"
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._http = httpx.Client(base_url=self.url, trust_env=False, timeout=60)
        self.process: Process | None = None

        home = processes.folder / "gitea"
        self._env = {"GITEA_WORK_DIR": str(home)}
        settings = home / "custom" / "conf" / "app.ini"
        settings.parent.mkdir(parents=True)
        settings.write_text(_SETTINGS.format(port=self._port))
        self.start()
        self.admin = self._create_admin("dev")

    def start(self) -> None:
        """Also starts it again, on the same port and with the same data."""
        self.process = self.processes.start("gitea", [self._program, "web"], self._env)
        self.process.wait_until(self._healthy)

    def stop(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None

    def close(self) -> None:
        self._http.close()

    def api(self, method: str, path: str, body: Json = None, *, user: User | None = None) -> Json:
        """A request below /api/v1, by default as the administrator."""
        headers = {"Authorization": f"token {(user or self.admin).token}"}
        return _parsed(self._http.request(method, f"/api/v1{path}", json=body, headers=headers))

    def create_user(self, name: str, scopes: Sequence[str] = BOT_SCOPES) -> User:
        password = secrets.token_hex(8)
        account = {"username": name, "password": password, "email": f"{name}@sandbox.example"}
        self.api("POST", "/admin/users", account | {"must_change_password": False})
        return self.new_token(User(name, password, ""), scopes)

    def new_token(self, user: User, scopes: Sequence[str] = BOT_SCOPES) -> User:
        """The same user with another token."""
        body = {"name": secrets.token_hex(4), "scopes": list(scopes)}
        return User(user.name, user.password, self._tokens(user, "POST", body=body)["sha1"])

    def revoke_token(self, user: User) -> None:
        for token in self._tokens(user, "GET"):
            if user.token.endswith(token["token_last_eight"]):
                self._tokens(user, "DELETE", f"/{token['id']}")

    def _tokens(self, user: User, method: str, tail: str = "", body: Json = None) -> Json:
        path = f"/api/v1/users/{user.name}/tokens{tail}"
        return _parsed(self._http.request(method, path, json=body, auth=(user.name, user.password)))

    def _create_admin(self, name: str) -> User:
        password = secrets.token_hex(8)
        account = [
            f"--username={name}",
            f"--password={password}",
            f"--email={name}@sandbox.example",
        ]
        options = ["--admin", "--must-change-password=false", "--access-token"]
        done = subprocess.run(
            [self._program, "admin", "user", "create", *account, *options],
            env=self.processes.environment() | self._env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if not (token := re.search(r"\b[0-9a-f]{40}\b", done.stdout)):
            raise TemporaryError(f"Gitea made no administrator: {done.stdout}{done.stderr}")
        return User(name, password, token[0])

    def _healthy(self) -> bool:
        try:
            return self._http.get("/api/healthz").is_success
        except httpx.TransportError:
            return False


def _parsed(response: httpx.Response) -> Json:
    if not response.is_success:
        raise GiteaError(response)
    return response.json() if response.content else None
