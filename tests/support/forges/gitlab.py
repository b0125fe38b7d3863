"""A stand-in for a self-managed GitLab, with its documented limits and quirks."""

import re
from typing import ClassVar

from asbuilt.forge.model import ForgeKind
from tests.support.forges.server import Reply
from tests.support.forges.standin import StandIn

PATH = "/projects/ops%2Fteam%2Fdeploy"
P = f"(?:{PATH}|/projects/1)"
M = rf"{P}/merge_requests/(\d+)"
USERS = {"dev": 1, "asbuilt": 2, "triager": 3, "stranger": 4}


class GitLab(StandIn):
    kind, prefix, default_page = ForgeKind.GITLAB, "/api/v4", 20
    routes: ClassVar = {
        "GET /user": "_user",
        f"GET {P}": "_project",
        f"GET {P}/pipelines": "_pipelines",
        rf"GET {P}/repository/branches/([\w%-]+)": "_branch",
        rf"GET {P}/repository/commits/(\w+)": "_commit",
        f"GET {P}/merge_requests": "_requests",
        f"GET {M}": "_one_request",
        f"GET {M}/commits": "_commits",
        rf"GET {P}/repository/commits/(\w+)/merge_requests": "_requests_of",
        f"GET {M}/notes": "_notes",
        f"POST {M}/notes": "_create",
        rf"PUT {M}/notes/(\d+)": "_edit",
        rf"DELETE {M}/notes/(\d+)": "_delete",
        f"GET {M}/resource_label_events": "_events",
        f"GET {M}/versions": "_versions",
        rf"GET {P}/members/all/(\d+)": "_member",
        rf"GET {P}/repository/commits/(\w+)/statuses": "_statuses",
        rf"POST {P}/statuses/(\w+)": "_status",
    }

    def __init__(self, certificates=None, folder=""):
        super().__init__(certificates)
        self.prefix, self.site = f"{folder}/api/v4", self.url + folder
        self.git_url = f"{self.site}/ops/team/deploy.git"
        self.quick_actions = []
        self.renamed, self.protected = False, set()
        self.pipelines, self.head_pipelines, self.parents = [], {}, {}

    def run_pipeline(self, number, kind="head"):
        """`kind` is `branch`, `head` or `merge`, for merged results. A fork runs its own."""
        pull = self.pulls[number]
        commit = self.push() if kind == "merge" else pull.head
        self.parents[commit] = ["0" * 40, pull.head] if kind == "merge" else []
        ref = f"change-{number}" if kind == "branch" else f"refs/merge-requests/{number}/{kind}"
        self.head_pipelines[number] = self._new_pipeline(commit, ref, 2 if pull.fork else 1)

    def shown(self, number):
        """The states of the statuses that the merge request goes by."""
        pipeline = self.head_pipelines.get(number, {}).get("id")
        return [each["state"] for each in self.posted if each["pipeline_id"] == pipeline]

    def merge(self, number, style):
        super().merge(number, style)
        pull = self.pulls[number]
        if style == "rebase":  # then a fast-forward, which makes no commit
            pull.tip = pull.head
        return pull.tip

    def statuses(self, commit):
        return [(name, s.replace("failed", "failure")) for name, s in super().statuses(commit)]

    def admit(self, request):
        if request.headers.get("authorization") != f"Bearer {self.token}":
            return Reply(401, {"message": "401 Unauthorized"})
        if self.renamed and PATH in request.path:
            if request.method != "GET":
                return Reply(405, {"message": "Non GET methods are not allowed for moved projects"})
            moved = self.url + request.target.replace(PATH, "/projects/1")
            return Reply(301, None, {"Location": moved})
        if len(request.json.get("body", "") if request.content else "") > 1_000_000:
            return Reply(400, {"message": {"note": ["is too long"]}})
        return None

    def _user(self, request):
        return Reply(200, {"id": USERS["asbuilt"], "username": "asbuilt"})

    def _project(self, request):
        return Reply(200, {"id": 1})

    def _branch(self, request, name):
        return Reply(200, {"name": name, "protected": name in self.protected})

    def _commit(self, request, commit):
        return Reply(200, {"id": commit, "parent_ids": self.parents[commit]})

    def _new_pipeline(self, commit, ref, project=1):
        pipeline = {"id": next(self.ids), "project_id": project, "sha": commit, "ref": ref}
        self.pipelines.append(pipeline | {"status": "running"})
        return self.pipelines[-1]

    def _pipelines(self, request):
        return self.page(request, [e for e in reversed(self.pipelines) if e["project_id"] == 1])

    def _request(self, pull):
        return {
            "iid": pull.number,
            "id": 900 + pull.number,
            "state": "merged" if pull.merged else "opened",
            "sha": pull.head,
            "target_branch": pull.base,
            "source_branch": f"change-{pull.number}",
            "web_url": f"{self.site}/ops/team/deploy/-/merge_requests/{pull.number}",
            "source_project_id": 2 if pull.fork else 1,
            "target_project_id": 1,
            "labels": sorted(pull.labels),
            "merge_commit_sha": pull.tip if pull.merged == "merge" else None,
            "squash_commit_sha": pull.tip if pull.merged == "squash" else None,
            "updated_at": pull.updated,
        }

    def _requests(self, request):
        everything = request.query.get("state") != "opened"
        pulls = [pull for pull in reversed(self.pulls.values()) if everything or not pull.merged]
        return self.page(request, pulls, self._request)

    def _one_request(self, request, number):
        pipeline = {"head_pipeline": self.head_pipelines.get(number)}  # a listing has none
        return Reply(200, self._request(self.pulls[number]) | pipeline)

    def _commits(self, request, number):
        return self.page(request, [{"id": commit} for commit, _ in self.pulls[number].pushes])

    def _requests_of(self, request, commit):
        pulls = [pull for pull in self.pulls.values() if commit in (pull.tip, pull.head)]
        return self.page(request, pulls, self._request)

    def _note(self, note):
        author = {"id": USERS[note["user"]], "username": note["user"]} if note["user"] else None
        own = {key: note[key] for key in ("id", "body", "created_at", "updated_at")}
        return own | {"author": author, "system": note.get("system", False)}

    def _notes(self, request, number):
        step = 1 if request.query.get("sort") == "asc" else -1
        return self.page(request, self.pulls[number].comments[::step], self._note)

    def _stored(self, request):
        """Runs commands wherever a line begins with one: the worst that any version does."""
        body = request.json["body"].replace("\r", "")
        self.quick_actions += re.findall(r"(?m)^/\w+", body)
        return re.sub(r"(?m)^/\w+.*\n?", "", body).rstrip()

    def _create(self, request, number):
        return Reply(201, self._note(self.comment(number, self._stored(request), "asbuilt")))

    def _edit(self, request, number, note):
        _, comment = self.locate(note)
        comment["body"] = self._stored(request)
        return Reply(200, self._note(comment))

    def _delete(self, request, number, note):
        self.pulls[number].comments.remove(self.locate(note)[1])
        return Reply(204)

    def _events(self, request, number):
        events = [
            {
                "id": index,
                "action": "add" if added else "remove",
                "label": {"name": label},
                "user": {"id": USERS[user]},
                "created_at": moment,
            }
            for index, (label, added, user, moment) in enumerate(self.pulls[number].label_events)
        ]
        return self.page(request, events)

    def _versions(self, request, number):
        versions = [
            {"id": index, "head_commit_sha": commit, "created_at": moment}
            for index, (commit, moment) in enumerate(self.pulls[number].pushes)
        ]
        return self.page(request, versions[::-1])

    def _member(self, request, user):
        return Reply(200, {"access_level": {1: 40, 2: 30, 3: 20}[user]})

    def _statuses(self, request, commit):
        wanted = (commit, request.query["name"])
        found = [each for each in self.posted if (each["commit"], each["context"]) == wanted]
        newest = [*{each["pipeline_id"]: each for each in found}.values()]
        return self.page(request, newest, lambda each: each | {"status": each["state"]})

    def _status(self, request, commit):
        status = request.json
        if commit not in self.commits or not (pipeline := self._pipeline_for(commit, status)):
            return Reply(404, {"message": "404 References for commit Not Found"})
        if pipeline["ref"] in self.protected:
            return Reply(403, {"message": "403 Forbidden"})
        if status["state"] not in ("pending", "running", "success", "failed", "canceled"):
            return Reply(400, {"error": "state does not have a valid value"})
        if max(len(status["description"]), len(status.get("target_url", ""))) > 255:
            return Reply(400, {"message": "is too long (maximum is 255 characters)"})
        place = {"commit": commit, "context": status["name"], "pipeline_id": pipeline["id"]}
        earlier = [each["state"] for each in self.posted if place.items() <= each.items()]
        if earlier[-1:] == ["pending"] == [status["state"]]:
            return Reply(400, {"message": "Cannot transition status via :enqueue from :pending"})
        self.posted.append(status | place | {"id": next(self.ids)})
        return Reply(201, {"status": status["state"]})

    def _pipeline_for(self, commit, status):
        """The commit's newest that fits, or else a new one, as CreateCommitStatusService has it."""
        given = {"id": status.get("pipeline_id"), "ref": status.get("ref"), "sha": commit}
        wanted = {key: value for key, value in given.items() if value} | {"project_id": 1}
        if fitting := [each for each in self.pipelines if wanted.items() <= each.items()]:
            return fitting[-1]
        branches = {
            f"change-{number}": number
            for number, pull in self.pulls.items()
            if not pull.fork and commit in dict(pull.pushes)
        }
        if not (ref := given["ref"] or next(iter(branches), None)):
            return None
        pipeline = self._new_pipeline(commit, ref)
        if ref in branches and self.pulls[branches[ref]].head == commit:
            self.head_pipelines[branches[ref]] = pipeline
        return pipeline
