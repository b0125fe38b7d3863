"""What the stand-ins share: a repository's state, what its users can do, paging and ETags."""

import hashlib
import itertools
import json
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlencode

from asbuilt.forge.budget import Clock
from asbuilt.forge.connect import connect
from tests.support.forges.server import Reply, Server


class FakeTime:
    def __init__(self):
        self.now = time.time()
        self.clock = Clock(lambda: self.now, self.advance)

    def advance(self, seconds):
        self.now += seconds


@dataclass
class Pull:
    number: int
    fork: bool
    pushes: list  # (commit, time)
    updated: str
    labels: set = field(default_factory=set)
    label_events: list = field(default_factory=list)  # (label, added, user, time)
    comments: list = field(default_factory=list)
    merged: str = ""  # the style
    tip: str = ""
    base: str = "main"
    trunk: str = ""  # on GitHub, for a layer of stacked pull requests

    @property
    def head(self):
        return self.pushes[-1][0]


class StandIn(Server):
    token = "standin-token"
    kind = prefix = routes = default_page = None

    def __init__(self, certificates=None):
        super().__init__(certificates)
        self.time = FakeTime()
        self.pulls, self.posted, self.commits = {}, [], set()
        self.writers = {"dev", "asbuilt"}
        self.ids = itertools.count(1000)
        self._forges = []

    def __exit__(self, *error):
        super().__exit__()
        for forge in self._forges:
            forge.close()

    def connect(self, **secret):
        secret = secret or {"password": self.token.encode()}
        self._forges.append(connect(self.git_url, self.kind, None, secret, self.time.clock))
        return self._forges[-1]

    # What people do.

    def open_pull(self, fork=False):
        number = len(self.pulls) + 1
        self.pulls[number] = Pull(number, fork, [], "")
        self.push(number)
        return number

    def fill_pages(self, monkeypatch):
        """Opens more pull requests than two pages hold; gives how many a page does."""
        for _ in range(205):
            self.open_pull()
        return 100

    def push(self, number=None):
        commit = hashlib.sha1(str(next(self.ids)).encode()).hexdigest()
        self.commits.add(commit)
        if number:
            self.pulls[number].pushes.append((commit, self.touch(number)))
        return commit

    def label(self, number, label, added=True, user="dev"):
        pull = self.pulls[number]
        pull.labels = pull.labels | {label} if added else pull.labels - {label}
        pull.label_events.append((label, added, user, self.touch(number)))

    def merge(self, number, style):
        pull = self.pulls[number]
        pull.merged, pull.tip = style, self.push()
        return pull.tip

    def comment(self, number, body, user="dev"):
        comment = {"id": next(self.ids), "body": body, "user": user}
        self.pulls[number].comments.append(comment)
        comment["created_at"] = comment["updated_at"] = self.touch(number)
        return comment

    def edit_comment(self, comment, body):
        pull, found = self.locate(comment["id"])
        found |= {"body": body, "updated_at": self.touch(pull.number)}

    def comments(self, number):
        return [(each["user"], each["body"]) for each in self.pulls[number].comments]

    def statuses(self, commit):
        """Every status that was posted, oldest first."""
        return [(s["context"], s["state"]) for s in self.posted if s["commit"] == commit]

    # How it answers.

    def touch(self, number):
        self.time.advance(2)
        moment = datetime.fromtimestamp(self.time.now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self.pulls[number].updated = moment
        return moment

    def handle(self, request):
        reply = self.admit(request) or self._route(request)
        if request.method == "GET" and reply.code == 200:
            etag = f'W/"{hashlib.sha1(json.dumps(reply.body).encode()).hexdigest()}"'
            if request.headers.get("if-none-match") == etag:
                return Reply(304)
            reply.headers["ETag"] = etag
        return reply

    def _route(self, request):
        for pattern, name in self.routes.items():
            line = f"{request.method} {request.path.removeprefix(self.prefix)}"
            if found := re.fullmatch(pattern, line):
                parts = (int(p) if p.isdigit() and len(p) < 9 else p for p in found.groups())
                try:
                    return getattr(self, name)(request, *parts)
                except (KeyError, StopIteration):
                    break
        return Reply(404, {"message": "Not Found"})

    def page(self, request, items, render=lambda item: item):
        size = min(int(request.query.get("per_page", self.default_page)), 100)
        number = int(request.query.get("page", 1))
        reply = Reply(200, [render(item) for item in items[(number - 1) * size : number * size]])
        if number * size < len(items):
            query = urlencode(request.query | {"page": number + 1})
            reply.headers["Link"] = f'<{self.url}{request.path}?{query}>; rel="next"'
        return reply

    def locate(self, comment):
        return next((p, c) for p in self.pulls.values() for c in p.comments if c["id"] == comment)
