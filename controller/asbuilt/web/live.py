"""An open page asks for itself again, and gets its answer when it would look different."""

import hashlib
import time
from collections.abc import Callable
from http import HTTPStatus

from flask import Response, request

from asbuilt.web.viewer import Changes

Render = Callable[[], tuple[str, HTTPStatus]]

_HOLD_SECONDS = 25.0
_LOOK_SECONDS = 5.0  # CPU and memory change with no word from a watch
_SETTLE_SECONDS = 0.15
_STEP_SECONDS = 0.5  # how soon a thread is free again once its browser has left


def respond(render: Render, changes: Changes) -> Response:
    """A request with `If-None-Match` is a page that follows, which needs no error status."""
    deadline, follows = time.monotonic() + _HOLD_SECONDS, "If-None-Match" in request.headers
    has_left = request.environ.get("waitress.client_disconnected", lambda: False)
    while True:
        seen, began = changes.count, time.thread_time()
        page, status = render()
        tag = hashlib.sha256(page.encode()).hexdigest()[:32]
        if not request.if_none_match.contains(tag):
            # A script cannot read the headers of its own page.
            page = page.replace('data-etag=""', f'data-etag="{tag}"', 1)
            return Response(page, HTTPStatus.OK if follows else status, {"ETag": f'"{tag}"'})
        # In a large and busy cluster, this keeps to a fifth of one core.
        time.sleep(max(_SETTLE_SECONDS, 4 * (time.thread_time() - began)))
        for _ in range(round(_LOOK_SECONDS / _STEP_SECONDS)):
            if changes.ended or has_left() or time.monotonic() > deadline:
                return Response(status=HTTPStatus.NOT_MODIFIED)
            if changes.wait(seen, _STEP_SECONDS):
                break
