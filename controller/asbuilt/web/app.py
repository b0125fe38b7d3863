"""The addresses of the pages, and what their templates are given."""

from collections import Counter
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, urlencode

from flask import Flask, Response, request
from werkzeug.exceptions import NotFound
from werkzeug.routing import BaseConverter

from asbuilt.client import pod_report
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import POD, ObjectRef, StackId
from asbuilt.core.wording import short, timestamp
from asbuilt.kube.watched import is_forbidden
from asbuilt.pages.assets import asset, policy
from asbuilt.pages.environment import environment
from asbuilt.report import images
from asbuilt.web import graph, live
from asbuilt.web.admission import Admission
from asbuilt.web.contents import NAME
from asbuilt.web.filters import Filters, grid
from asbuilt.web.fleet import read_fleet
from asbuilt.web.instance import read_instance
from asbuilt.web.stack import NotFoundError, plan_parts, read_stack
from asbuilt.web.viewer import Viewer

Values = dict[str, Any]


class _Name(BaseConverter):
    regex = NAME


class Pages:
    def __init__(self, viewer: Viewer) -> None:
        style = asset("base.css") + asset("ui.css", package="asbuilt.web")
        script = asset("ui.js", package="asbuilt.web")
        rules = policy([style], [script], "connect-src 'self'", "form-action 'self'")
        self.admission, self._viewer = Admission(rules), viewer
        self._templates = environment("asbuilt.web")
        self._templates.globals.update(
            style=style,
            script=script,
            policy=rules,
            viewer=viewer,
            token=self.admission.token,
            link=self._link,
            box=(graph.WIDTH, graph.HEIGHT),
        )
        self._templates.filters.update(
            short=short,
            timestamp=timestamp,
            image=_image,
            plan_parts=plan_parts,
            changed_fields=pod_report.changed_fields,
        )

    def application(self) -> Flask:
        app, viewer = Flask(__name__, static_folder=None), self._viewer
        app.url_map.converters["name"] = _Name
        self.admission.protect(app)

        @app.get("/")
        @app.get("/<any(grid):view>")
        def fleet(view: str = "") -> Response:
            filters = Filters.of(request.args)
            return self._show("fleet.html", lambda: self._fleet(view, filters))

        @app.get("/stacks/<name:namespace>/<name:name>")
        def stack(namespace: str, name: str) -> Response:
            own = StackId(namespace, name)
            return self._show("stack.html", lambda: {"page": read_stack(viewer, own)})

        @app.get("/stacks/<name:namespace>/<name:name>/pods/<name:home>/<name:pod>")
        def instance(namespace: str, name: str, home: str, pod: str) -> Response:
            own, ref = StackId(namespace, name), ObjectRef(*POD, home, pod)
            return self._show("instance.html", lambda: {"page": read_instance(viewer, own, ref)})

        @app.errorhandler(NotFound)
        def nowhere(_: NotFound) -> Response:
            return self._show("problem.html", _no_such_page)

        return app

    def warm_up(self) -> None:
        """Reads the fleet, so that the first page need not."""
        self._templates.get_template("fleet.html").render(self._fleet("", Filters()), behind=[])

    def _fleet(self, view: str, filters: Filters) -> Values:
        fleet = read_fleet(self._viewer)
        found = filters.search(fleet.stacks)
        shown = [each for each in found if filters.state in ("", each.standing)]
        namespaces = {each.line.stack.namespace for each in fleet.stacks} | {filters.namespace}
        return {
            "view": view,
            "fleet": fleet,
            "filters": filters,
            "namespaces": sorted(namespaces - {""}),
            "counts": Counter(each.standing for each in found),
            "shown": shown,
            "grid": grid(shown) if view else None,
        }

    def _show(self, name: str, read: Callable[[], Values]) -> Response:
        def render() -> tuple[str, HTTPStatus]:
            try:
                template, values, status = name, read(), HTTPStatus.OK
            except AsbuiltError as error:
                template, status = "problem.html", _status(error)
                stack = error.within if isinstance(error, NotFoundError) else None
                values = {"status": status, "message": str(error), "stack": stack}
            page = self._templates.get_template(template)
            return page.render(values, behind=self._viewer.behind()), status

        if request.cache_control.max_age == 0 and "If-None-Match" not in request.headers:
            self._viewer.retry()  # the user has pressed Reload
        return live.respond(render, self._viewer.changes)

    def _link(self, *parts: str, **query: str) -> str:
        given = urlencode({key: value for key, value in query.items() if value}) if query else ""
        path = "/".join(quote(each, safe="") for each in parts)
        return f"/{path}?{given}{'&' * bool(given)}token={self.admission.token}"


def _image(image: str) -> tuple[str, str]:
    """The last word of its repository, and its version."""
    repository, _, version = images.split("", image)
    if not repository:
        repository, version = image, ""
    return repository.rpartition("/")[2], version.lstrip(":")


def _no_such_page() -> Values:
    raise NotFoundError("There is no page at this address.")


def _status(error: AsbuiltError) -> HTTPStatus:
    if isinstance(error, NotFoundError):
        return HTTPStatus.NOT_FOUND
    return HTTPStatus.FORBIDDEN if is_forbidden(error) else HTTPStatus.SERVICE_UNAVAILABLE
