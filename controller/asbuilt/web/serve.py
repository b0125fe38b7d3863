"""Serving the pages on loopback."""

from collections.abc import Iterator
from contextlib import contextmanager

from asbuilt.server.runtime.wsgi import WsgiServer
from asbuilt.web.app import Pages
from asbuilt.web.viewer import Viewer

_THREADS = 24  # each page that is in view holds one


@contextmanager
def serving(viewer: Viewer, listen: str) -> Iterator[Pages]:
    pages = Pages(viewer)
    server = WsgiServer(
        listen,
        pages.application(),
        threads=_THREADS,
        channel_request_lookahead=1,  # which tells a waiting request that its browser has left
        max_request_body_size=1024,
    )
    pages.admission.address = server.address
    viewer.start()
    server.start()
    try:
        yield pages
    finally:
        viewer.changes.ended = True
        server.stop()
        viewer.stop()  # last, or an open page would be sent a view without its watches
