"""The timeline of a Gitea that is newer or older than the one in the sandbox."""

import contextlib
import json

import pytest

from asbuilt.forge.connect import connect
from asbuilt.forge.model import PLAN_LABEL, ForgeKind, PullRequest
from tests.support.forges.server import Reply, Server

PULL = PullRequest(1, "a" * 40, "refs/pull/1/head", "main", frozenset({PLAN_LABEL}), fork=True)
EVENTS = [
    {"type": "pull_push", "body": json.dumps({"commit_ids": [PULL.head]})},
    *({"type": "comment"} for _ in range(70)),
    {"type": "label", "body": "1", "label": {"name": PLAN_LABEL}, "user": {"login": "dev"}},
]


class Timeline(Server):
    """Sends no `Link`, and at most `size` events whatever is asked for. With no size, all."""

    def __init__(self, size, last_page):
        super().__init__()
        self._size, self._last_page = size, last_page

    def handle(self, request):
        if request.path.endswith("/permission"):
            return Reply(200, {"permission": "write"})
        events = [event | {"id": index} for index, event in enumerate(EVENTS)]
        if self._size:
            events = events[(int(request.query.get("page", 1)) - 1) * self._size :][: self._size]
        return Reply(200, events or self._last_page)


@pytest.mark.parametrize(("size", "last_page"), [(30, b"null"), (10, b"[]"), (None, None)])
def test_a_label_is_found_on_a_later_page(size, last_page):
    with Timeline(size, last_page) as host:
        forge = connect(f"{host.url}/ops/deploy", ForgeKind.GITEA, None, {"password": b"token"})
        with contextlib.closing(forge):
            assert forge.vouched(PULL)
