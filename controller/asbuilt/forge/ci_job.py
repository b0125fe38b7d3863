"""Which pull request a CI job is about, and as whom it writes: from variables or flags."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pydantic import AliasChoices, AliasPath, BaseModel, Field, ValidationError

from asbuilt.core.errors import InputError
from asbuilt.core.urls import split_url
from asbuilt.forge.connect import connect, infer_kind, site_of
from asbuilt.forge.model import Forge, ForgeKind, ForgeRefusedError, ForgeUnavailableError

TOKEN_VARIABLE = "ASBUILT_TOKEN"
_USUAL_TOKENS = {
    ForgeKind.GITHUB: ("GITHUB_TOKEN", "GH_TOKEN"),
    ForgeKind.GITLAB: ("GITLAB_TOKEN",),
    ForgeKind.GITEA: ("GITEA_TOKEN",),
}
_RIGHTS = {
    ForgeKind.GITHUB: "`contents: read`, `pull-requests: write` and `statuses: write`",
    ForgeKind.GITLAB: "the `api` scope and the Developer role, which CI_JOB_TOKEN lacks",
    ForgeKind.GITEA: "write access, and if it is a user's, the scopes write:repository, "
    "write:issue and read:user",
}
# In this order, since Gitea's runner sets GitHub's variables too.
_RUNNERS = {
    "GITEA_ACTIONS": ForgeKind.GITEA,
    "FORGEJO_ACTIONS": ForgeKind.GITEA,
    "GITHUB_ACTIONS": ForgeKind.GITHUB,
    "GITLAB_CI": ForgeKind.GITLAB,
}
_MOST_TOKEN_BYTES = 16 << 10

Variables = Mapping[str, str]


class JobFlags(NamedTuple):
    """What the command line says in place of the variables."""

    forge: ForgeKind | None = None
    repository: str = ""
    pull_request: int | None = None
    token_file: Path | None = None
    api_url: str = ""


class _Event(BaseModel):
    number: int = Field(
        gt=0,
        validation_alias=AliasChoices(
            AliasPath("pull_request", "number"), AliasPath("issue", "number")
        ),
    )


@dataclass(frozen=True, slots=True)
class CiJob:
    kind: ForgeKind
    url: str  # of the repository that the pull request goes into, over HTTP
    number: int
    token: str = field(repr=False)
    api_url: str = ""
    ca: bytes = field(default=b"", repr=False)
    summary: Path | None = None  # a file whose Markdown shows on the job's page

    def connect(self) -> Forge:
        secret = {"password": self.token.encode(), "ca.crt": self.ca}
        forge = connect(self.url, self.kind, self.api_url, secret)
        assert forge  # there is one wherever its kind is given
        return forge

    def explain(self, refusal: ForgeRefusedError | ForgeUnavailableError) -> str:
        """The adapters' own advice is about a Stack and its Secret."""
        if isinstance(refusal, ForgeUnavailableError):
            return str(refusal).replace("the Secret's ca.crt", "the file that SSL_CERT_FILE names")
        said = f"{self.kind} refused pull request {self.number} of {self.url}"
        if refusal.code == 401:
            advice = f"check that the token is valid, and has {_RIGHTS[self.kind]}"
        elif refusal.code == 403:
            advice = f"the token needs {_RIGHTS[self.kind]}"
        elif refusal.code == 404:
            advice = "check that both exist, and that the token may see them"
        elif refusal.code < 400:
            return f"the server of {self.url} does not answer as {self.kind} does; check --forge"
        else:
            return str(refusal)
        return f"{said} with {refusal.code}: {refusal.reason}; {advice}"


def find_job(variables: Variables, flags: JobFlags) -> CiJob:
    """Raises for what is missing, and names what to set."""
    runner = next((kind for name, kind in _RUNNERS.items() if variables.get(name) == "true"), None)
    if flags.forge and (flags.repository or flags.forge is not runner):
        runner = None  # the pull request is somewhere else than the job
    if runner is None:
        return _from_flags(variables, flags)
    usual = _USUAL_TOKENS[runner]
    if runner is ForgeKind.GITLAB:
        number = flags.pull_request or _merge_request(variables)
        url = _needed(variables, "CI_MERGE_REQUEST_PROJECT_URL", "CI_PROJECT_URL")
        api_url = variables.get("CI_API_V4_URL")
    else:
        number = flags.pull_request or _event_number(variables)
        server = _needed(variables, "GITHUB_SERVER_URL").rstrip("/")
        url = f"{server}/{_needed(variables, 'GITHUB_REPOSITORY')}"
        api_url, usual = variables.get("GITHUB_API_URL"), (*usual, "GITHUB_TOKEN")
    return CiJob(
        runner,
        _over_http(url),
        number,
        _token(variables, flags.token_file, runner, usual),
        flags.api_url or api_url or "",
        _authority(variables),
        _summary(variables),
    )


def _from_flags(variables: Variables, flags: JobFlags) -> CiJob:
    kind = flags.forge or infer_kind(flags.repository)
    if not (kind and flags.repository and flags.pull_request):
        given = {
            "--forge (github, gitlab or gitea)": kind,
            "--repository URL": flags.repository,
            "--pull-request N": flags.pull_request,
        }
        raise InputError(
            "outside a job of GitHub Actions, GitLab CI or Gitea Actions, say where the pull "
            f"request is: add {', '.join(flag for flag, value in given.items() if not value)}"
        )
    token = _token(variables, flags.token_file, kind, _USUAL_TOKENS[kind])
    url = _over_http(flags.repository)
    ca, summary = _authority(variables), _summary(variables)
    return CiJob(kind, url, flags.pull_request, token, flags.api_url, ca, summary)


def _over_http(url: str) -> str:
    """Without any login that it holds. The token serves Git too, and only over HTTP."""
    parts = split_url(url)
    if not (parts and parts.host and re.fullmatch(r"[\w.~+-]+(/[\w.~+-]+)+", parts.repository)):
        raise InputError("--repository takes a Git address, such as https://host/owner/name")
    return f"{site_of(parts)}/{parts.repository}.git"


def _needed(variables: Variables, *names: str) -> str:
    if value := next(filter(None, map(variables.get, names)), None):
        return value
    raise InputError(f"{names[0]} is not set; set it, or add --forge and --repository")


def _merge_request(variables: Variables) -> int:
    if re.fullmatch("[1-9][0-9]{0,17}", number := variables.get("CI_MERGE_REQUEST_IID", "")):
        return int(number)
    raise InputError(
        "CI_MERGE_REQUEST_IID names no merge request; give the job the rule "
        '`if: $CI_PIPELINE_SOURCE == "merge_request_event"`, or add --pull-request N'
    )


def _event_number(variables: Variables) -> int:
    if not (file := variables.get("GITHUB_EVENT_PATH")):
        raise InputError("GITHUB_EVENT_PATH is not set; set it, or add --pull-request N")
    try:
        return _Event.model_validate_json(_read(Path(file), "GITHUB_EVENT_PATH")).number
    except ValidationError:
        raise InputError(
            "the event in GITHUB_EVENT_PATH names no pull request; run the workflow "
            "`on: pull_request`, or add --pull-request N"
        ) from None


def _token(variables: Variables, file: Path | None, kind: ForgeKind, usual: tuple[str, ...]) -> str:
    if file:
        # The file's name is not repeated, in case the token itself was given.
        source = "--token-file"
        token = _read(file, source, _MOST_TOKEN_BYTES).decode("utf-8-sig", "replace").strip()
    elif source := next((n for n in (TOKEN_VARIABLE, *usual) if variables.get(n)), ""):
        token = variables[source].strip()
    else:
        raise InputError(
            f"there is no token to comment with; set {TOKEN_VARIABLE} or {usual[0]}, or add "
            f"--token-file. The token needs {_RIGHTS[kind]}"
        )
    if not re.fullmatch("[!-~]+", token):
        raise InputError(f"{source} must hold the token alone: one word of ASCII, saved as UTF-8")
    return token


def _authority(variables: Variables) -> bytes:
    """Git does not read SSL_CERT_FILE by itself."""
    names = (name for name in ("CI_SERVER_TLS_CA_FILE", "SSL_CERT_FILE") if variables.get(name))
    return b"\n".join(_read(Path(variables[name]), name) for name in names)


def _summary(variables: Variables) -> Path | None:
    return Path(file) if (file := variables.get("GITHUB_STEP_SUMMARY")) else None


def _read(file: Path, source: str, most: int = -1) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(most)
    except OSError as error:
        raise InputError(f"cannot read the file that {source} names: {error.strerror}") from None
