"""The stand-ins as a CI job meets them: with real commits, Git and a runner's variables."""

import dataclasses
import json
from urllib.parse import urlsplit

from tests.support.forges.github import GitHub
from tests.support.forges.gitlab import GitLab
from tests.support.forges.server import Proxy, Reply
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository


class _Hosted:
    job_token = head_ref = None

    def __init__(self, folder, certificates=None):
        super().__init__(certificates)
        self.folder, self.origin = folder, LocalRepository(folder / "origin")
        self.summary = folder / "summary.md"
        self.serves_git, self.read_only = True, False
        self.before = lambda request: None  # what happens just before a request is answered
        self._git = HttpGit(self.origin, [self.job_token]).__enter__()
        self._to_git = Proxy(self._git.url.removesuffix("/origin"))

    def __exit__(self, *error):
        self._to_git.__exit__()
        self._git.__exit__()
        super().__exit__()

    def propose(self, files, number=None, fork=False):
        """Opens a pull request, or adds a commit to one. Its head is on no branch, as a fork's."""
        start = self.pulls[number].head if number else "main"
        number = number or self.open_pull(fork)
        self.origin.git("checkout", "--quiet", "--detach", start)
        head = self.origin.push(files)
        self.origin.git("update-ref", self.head_ref.format(number), head)
        self.origin.git("checkout", "--quiet", "main")
        self.commits.add(head)
        self.pulls[number].pushes.append((head, self.touch(number)))
        return number

    def handle(self, request):
        repository = urlsplit(self.git_url).path
        if request.path.startswith(repository):
            target = request.target.replace(repository, "/origin")
            moved = dataclasses.replace(request, target=target)
            return self._to_git.handle(moved) if self.serves_git else Reply(403)
        self.before(request)
        self.time.advance(1)  # the command's own clock is real
        if self.read_only and request.method != "GET" and "graphql" not in request.path:
            return Reply(403, {"message": "Resource not accessible by integration"})
        return super().handle(request)


class HostedGitHub(_Hosted, GitHub):
    """The token is an installation's, as in Actions, so `/user` is closed to it."""

    job_token, head_ref, login = "ghs_job", "refs/pull/{}/head", "ci[bot]"

    def variables(self, number):
        self.installation_tokens[self.job_token] = float("inf")
        event = {"pull_request": {"number": number, "head": {"sha": self.pulls[number].head}}}
        (self.folder / "event.json").write_text(json.dumps(event))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.url,
            "GITHUB_API_URL": self.url + self.prefix,
            "GITHUB_REPOSITORY": "ops/deploy",
            "GITHUB_EVENT_PATH": str(self.folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(self.summary),
            "GITHUB_TOKEN": self.job_token,
        }


class HostedGitLab(_Hosted, GitLab):
    job_token, head_ref, login = GitLab.token, "refs/merge-requests/{}/head", "asbuilt"

    def variables(self, number):
        return {
            "GITLAB_CI": "true",
            "CI_API_V4_URL": self.url + self.prefix,
            "CI_PROJECT_URL": f"{self.url}/someone/fork",
            "CI_MERGE_REQUEST_PROJECT_URL": self.git_url.removesuffix(".git"),
            "CI_MERGE_REQUEST_IID": str(number),
            "CI_JOB_TOKEN": "cannot-comment",
            "ASBUILT_TOKEN": self.job_token,
        }
