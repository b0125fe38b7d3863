"""A stand-in for GitHub Enterprise Server, with GitHub's documented limits."""

from typing import ClassVar

import jwt

from asbuilt.forge.model import ForgeKind
from tests.support.forges.github_models import shaped
from tests.support.forges.server import Reply
from tests.support.forges.standin import StandIn

R = "/repos/ops/(?:deploy|other)"


class GitHub(StandIn):
    kind, prefix, default_page = ForgeKind.GITHUB, "/api/v3", 30
    routes: ClassVar = {
        "GET /user": "_user",
        "POST /api/graphql": "_viewer",
        "GET /app": "_app",
        f"GET {R}/installation": "_installation",
        "POST /app/installations/77/access_tokens": "_grant",
        f"GET {R}/pulls": "_pulls",
        rf"GET {R}/pulls/(\d+)": "_one_pull",
        rf"GET {R}/commits/(\w+)/pulls": "_pulls_of",
        rf"GET {R}/issues/(\d+)/comments": "_comments",
        rf"POST {R}/issues/(\d+)/comments": "_create",
        rf"PATCH {R}/issues/comments/(\d+)": "_edit",
        rf"DELETE {R}/issues/comments/(\d+)": "_delete",
        rf"GET {R}/issues/(\d+)/events": "_events",
        rf"GET {R}/collaborators/(\w+)/permission": "_permission",
        rf"GET {R}/commits/(\w+)/status": "_combined",
        rf"POST {R}/statuses/(\w+)": "_status",
    }

    def __init__(self, certificates=None):
        super().__init__(certificates)
        self.git_url = f"{self.url}/ops/deploy.git"
        self.quota, self.reset = 5000, int(self.time.now) + 1800
        self.app_key = None  # the public one
        self.installation_tokens = {}  # with the time at which each runs out
        self._writes = [0]  # when each was taken, in any repository

    def handle(self, request):
        if self.time.now >= self.reset:
            self.quota, self.reset = 5000, self.reset + 3600
        if self.quota:
            reply = super().handle(request)
            self.quota -= reply.code != 304
        else:
            reply = Reply(403, {"message": "API rate limit exceeded"})
        reply.headers |= {"x-ratelimit-remaining": self.quota, "x-ratelimit-reset": self.reset}
        return reply

    def admit(self, request):
        token = request.headers.get("authorization", "").removeprefix("Bearer ")
        if "/app" in request.path or request.path.endswith("/installation"):
            return None if self._is_app(token) else Reply(401, {"message": "Bad JWT"})
        if token != self.token and self.installation_tokens.get(token, 0) <= self.time.now:
            return Reply(401, {"message": "Bad credentials"})
        if request.method != "GET" and "/repos/" in request.path:
            this_hour = sum(self.time.now - each < 3600 for each in self._writes[-500:])
            if self.time.now - self._writes[-1] < 0.999 or this_hour == 500:
                return Reply(403, {"message": "You have exceeded a secondary rate limit"})
            self._writes.append(self.time.now)
        if len(request.json.get("body", "") if request.content else "") > 65_536:
            return Reply(422, {"message": "Body is too long (maximum is 65536 characters)"})
        return None

    def _is_app(self, token):
        options = {"verify_exp": False, "verify_iat": False}  # by the fake clock, below
        try:
            claims = jwt.decode(token, self.app_key, ["RS256"], options, issuer="42")
        except jwt.PyJWTError:
            return False
        return claims["iat"] <= self.time.now < claims["exp"] <= self.time.now + 600

    def _login(self, request):
        return "asbuilt" if request.headers["authorization"].endswith(self.token) else "ci[bot]"

    def _user(self, request):
        if self._login(request) != "asbuilt":
            return Reply(403, {"message": "Resource not accessible by integration"})
        return Reply(200, shaped("PublicUser", login="asbuilt"))

    def _viewer(self, request):
        return Reply(200, {"data": {"viewer": {"login": self._login(request)}}})

    def _app(self, request):
        return Reply(200, shaped("Integration", slug="ci"))

    def _installation(self, request):
        return Reply(200, shaped("Installation", id=77))

    def _grant(self, request):
        token = f"ghs_42_{next(self.ids)}." + "x" * 500
        self.installation_tokens[token] = self.time.now + 3600
        return Reply(201, shaped("InstallationToken", token=token))

    def _pull(self, request, pull, model="PullRequestSimple", **more):
        source = {"id": 2 if pull.fork else 1, "pushed_at": pull.pushes[-1][1]}
        reply = shaped(
            model,
            number=pull.number,
            state="closed" if pull.merged else "open",
            head={"sha": pull.head, "ref": "change", "repo": source},
            base={"ref": pull.base, "repo": {"id": 1}},
            stack={"base": {"ref": pull.trunk, "sha": None}} if pull.trunk else None,
            labels=[{"name": name} for name in sorted(pull.labels)],
            merged_at=pull.updated if pull.merged else None,
            merge_commit_sha=pull.tip or "f" * 40,  # a trial merge while it is open
            updated_at=pull.updated,
            **more,
        )
        if request.headers.get("x-github-api-version") != "2022-11-28":
            del reply["merge_commit_sha"]
        return reply

    def _pulls(self, request):
        pulls = [pull for pull in reversed(self.pulls.values()) if not pull.merged]
        return self.page(request, pulls, lambda pull: self._pull(request, pull))

    def _one_pull(self, request, number):
        pull = self.pulls[number]
        return Reply(200, self._pull(request, pull, "PullRequest", commits=len(pull.pushes)))

    def _pulls_of(self, request, commit):
        pulls = [pull for pull in self.pulls.values() if commit in (pull.tip, pull.head)]
        return self.page(request, pulls, lambda pull: self._pull(request, pull))

    def _comment(self, comment):
        user = {"login": comment["user"]} if comment["user"] else None
        return shaped("IssueComment", **comment | {"user": user})

    def _comments(self, request, number):
        return self.page(request, self.pulls[number].comments, self._comment)

    def _create(self, request, number):
        comment = self.comment(number, request.json["body"], self._login(request))
        return Reply(201, self._comment(comment))

    def _edit(self, request, number):
        _, comment = self.locate(number)
        comment["body"] = request.json["body"]
        return Reply(200, self._comment(comment))

    def _delete(self, request, number):
        pull, comment = self.locate(number)
        pull.comments.remove(comment)
        return Reply(204)

    def _events(self, request, number):
        events = [
            shaped(
                "LabeledIssueEvent" if added else "UnlabeledIssueEvent",
                label={"name": label},
                actor={"login": user},
                created_at=moment,
            )
            for label, added, user, moment in self.pulls[number].label_events
        ]
        return self.page(request, events)

    def _permission(self, request, user):
        permission = "write" if user in self.writers else "read"  # a triager counts as a reader
        return Reply(200, shaped("RepositoryCollaboratorPermission", permission=permission))

    def _combined(self, request, commit):
        newest = {each["context"].lower(): each for each in self.posted if each["commit"] == commit}
        statuses = [{k: v for k, v in each.items() if k != "commit"} for each in newest.values()]
        return Reply(200, shaped("CombinedCommitStatus", statuses=statuses))

    def _status(self, request, commit):
        status = request.json
        if (
            commit not in self.commits
            or status["state"] not in ("pending", "success", "failure", "error")
            or len(status["description"]) > 140
            or max(status["description"], default="") > "\uffff"
        ):
            return Reply(422, {"message": "Validation Failed"})
        if sum(context == status["context"] for context, _ in self.statuses(commit)) >= 1000:
            why = "This SHA and context has reached the maximum number of statuses."
            return Reply(422, {"message": "Validation Failed", "errors": [{"message": why}]})
        self.posted.append(status | {"commit": commit})
        return Reply(201, shaped("Status", **status))
