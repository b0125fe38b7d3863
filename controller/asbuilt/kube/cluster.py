"""One cluster, as seen by one identity. Safe to share between threads."""

import copy
import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Self
from urllib.parse import quote, urlencode

import orjson
import urllib3

from asbuilt.core import marks
from asbuilt.core.objects import Json, Kind, Manifest, ObjectRef, version_of
from asbuilt.kube.discovery import Discovery, Resource
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.kube.transport import LONGEST_PAUSE_SECONDS, Identity, Transport, encode

JSON = "application/json"
# An apply refuses unknown fields anyway. Validation would only parse it again, for duplicate keys.
_APPLY_OPTIONS = {"force": "true", "fieldValidation": "Ignore"}
PAGE_SIZE = 500
_TIMEOUT_SECONDS = 65.0  # just past the server's own limit
_WARNING = re.compile(r'^\d+ \S+ "(.*)"$')


class Reply(NamedTuple):
    body: Json
    warnings: tuple[str, ...] = ()


class Call(NamedTuple):
    method: str
    url: str
    accept: str
    content_type: str
    body: Json


# Gets a request and the means to send it, and may answer from memory instead.
Recall = Callable[[Call, Callable[[], Reply]], Reply]


class Cluster:
    def __init__(self, transport: Transport, identity: Identity) -> None:
        self._transport = transport
        self._identity = identity
        self._guards: tuple[Callable[[], None], ...] = ()
        self._longest_pause = LONGEST_PAUSE_SECONDS
        self._recall: Recall | None = None
        self.discovery = Discovery(lambda path, accept: self.request("GET", path, accept=accept)[0])

    @classmethod
    def connect(cls, kubeconfig: str | None = None, context: str | None = None) -> Self:
        transport = Transport.configured(kubeconfig, context)
        return cls(transport, transport.identity)

    @property
    def address(self) -> str:
        return self._transport.host.partition("://")[2]

    @property
    def default_namespace(self) -> str:
        return self._transport.namespace

    def as_service_account(self, namespace: str, name: str) -> "Cluster":
        """The same server through impersonation. It shares connections, and no cache."""
        return Cluster(self._transport, Identity(f"system:serviceaccount:{namespace}:{name}"))

    def kubeconfig(self) -> Json:
        """For a program that must read as this identity. It holds credentials."""
        return self._transport.kubeconfig(self._identity)

    def guarded(self, check: Callable[[], None]) -> Self:
        """A view that calls `check` before every write, as well as any earlier check."""
        view = copy.copy(self)
        view._guards = (*self._guards, check)
        return view

    def recalling(self, recall: Recall | None) -> Self:
        """A view whose requests go through `recall`."""
        view = copy.copy(self)
        view._recall = recall
        return view

    def pausing_up_to(self, seconds: float) -> Self:
        """A view that raises the server's refusal where it asks for a longer wait than this."""
        view = copy.copy(self)
        view._longest_pause = seconds
        return view

    def log_in(self) -> None:
        """Before requests side by side, each of which would run a failing login plugin anew."""
        self._transport.log_in()

    def reconnect(self) -> None:
        """Later requests open new connections."""
        self._transport.reconnect()

    def get(self, ref: ObjectRef, version: str = "") -> Manifest | None:
        try:
            found: Manifest = self.request("GET", self.path(ref, version)).body
        except ApiError as error:
            if error.code == 404 and error.structured and error.about:
                return None
            raise
        return found

    def items(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        version: str = "",
        page_size: int = PAGE_SIZE,
    ) -> Iterator[Manifest]:
        """Objects of one kind, a page at a time; "" means every namespace."""
        for page in self.pages(
            kind, namespace, labels=labels, fields=fields, version=version, page_size=page_size
        ):
            yield from page["items"]

    def pages(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        fields: str = "",
        version: str = "",
        accept: str = JSON,
        page_size: int = PAGE_SIZE,
    ) -> Iterator[Manifest]:
        path = self.path(ObjectRef(*kind, namespace, ""), version)
        query = {"limit": str(page_size), "labelSelector": labels, "fieldSelector": fields}
        while True:
            page = self.request("GET", path, query=query, accept=accept).body
            page["items"] = page.get("items") or []
            for item in page["items"]:  # lists of built-in kinds leave these out
                item["apiVersion"], item["kind"] = page["apiVersion"], kind.name
            yield page
            query["continue"] = page["metadata"].get("continue", "")
            if not query["continue"]:
                return

    def apply(
        self,
        manifest: Manifest,
        *,
        dry_run: bool = False,
        manager: str = marks.MANAGER,
        subresource: str = "",
    ) -> Reply:
        """A forced server-side apply."""
        return self.request(
            "PATCH",
            self.path(ObjectRef.of(manifest), version_of(manifest), subresource),
            query=_write_options(dry_run, manager) | _APPLY_OPTIONS,
            body=manifest,
            content_type="application/apply-patch+yaml",
        )

    def create(self, manifest: Manifest, *, dry_run: bool = False) -> Reply:
        path = self.path(ObjectRef.of(manifest)._replace(name=""), version_of(manifest))
        return self.request("POST", path, query=_write_options(dry_run), body=manifest)

    def update(self, manifest: Manifest, *, dry_run: bool = False) -> Reply:
        path = self.path(ObjectRef.of(manifest), version_of(manifest))
        return self.request("PUT", path, query=_write_options(dry_run), body=manifest)

    def patch(
        self,
        ref: ObjectRef,
        patch: Manifest | list[Manifest],
        *,
        subresource: str = "",
        version: str = "",
        manager: str = marks.MANAGER,
    ) -> Reply:
        """A merge patch if given a map, a JSON patch if given a list."""
        style = "json" if isinstance(patch, list) else "merge"
        return self.request(
            "PATCH",
            self.path(ref, version, subresource),
            query={"fieldManager": manager},
            body=patch,
            content_type=f"application/{style}-patch+json",
        )

    def delete(
        self,
        ref: ObjectRef,
        *,
        uid: str = "",
        resource_version: str = "",
        propagation: str = "Background",
        dry_run: bool = False,
    ) -> Manifest | None:
        """The server's answer (the object if it lingers), or None if it was not there."""
        preconditions = {"uid": uid, "resourceVersion": resource_version}
        options = {
            "propagationPolicy": propagation,
            "preconditions": {key: value for key, value in preconditions.items() if value},
            # With a body, the server ignores `dryRun` in the query and really deletes.
            "dryRun": ["All"] if dry_run else [],
        }
        try:
            answer: Manifest = self.request("DELETE", self.path(ref), body=options).body
        except ApiError as error:
            if error.code == 404 and error.structured and error.about:
                return None
            raise
        return answer

    def resource(self, kind: Kind, version: str = "") -> Resource:
        found = self.discovery.resource(kind, version)
        if found is None:
            api = "/".join(part for part in (kind.group, version) if part) or "the core API"
            raise UnknownKindError(f"the cluster does not serve {kind.name} in {api}")
        return found

    def path(self, ref: ObjectRef, version: str = "", subresource: str = "") -> str:
        resource = self.resource(ref.type, version)
        scope = ("namespaces", ref.namespace) if resource.namespaced and ref.namespace else ()
        parts = (*scope, resource.plural, ref.name, subresource)
        tail = "/".join(quote(part, safe="") for part in parts if part)
        return f"/{'apis' if ref.group else 'api'}/{resource.api_version}/{tail}"

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: Json = None,
        content_type: str = JSON,
        accept: str = JSON,
        timeout: float = _TIMEOUT_SECONDS,
    ) -> Reply:
        """Any request. A reply that is not JSON comes back as text."""
        call = Call(method, _with_query(path, query or {}), accept, content_type, body)
        if self._recall:
            return self._recall(call, lambda: self._send(call, timeout))
        return self._send(call, timeout)

    def _send(self, call: Call, timeout: float) -> Reply:
        method, url, accept, content_type, body = call

        def check() -> None:
            for guard in self._guards if method != "GET" else ():
                guard()

        check()
        response = self._transport.send(
            method,
            url,
            self._identity,
            body=None if body is None else encode(body),
            headers={"Accept": accept, "Content-Type": content_type},
            timeout=timeout,
            longest_pause=self._longest_pause,
            check=check,
        )
        warnings = tuple(
            _WARNING.sub(r"\1", header).replace('\\"', '"')
            for header in response.headers.getlist("Warning")
        )
        if "json" in response.headers.get("Content-Type", ""):
            return Reply(orjson.loads(response.data), warnings)
        return Reply(response.data.decode(errors="replace"), warnings)

    def stream(
        self, path: str, query: Mapping[str, str], timeout: float, accept: str = JSON
    ) -> urllib3.BaseHTTPResponse:
        url = _with_query(path, query)
        return self._transport.send(
            "GET",
            url,
            self._identity,
            headers={"Accept": accept},
            timeout=timeout,
            stream=True,
            longest_pause=self._longest_pause,
        )


def _write_options(dry_run: bool, manager: str = marks.MANAGER) -> dict[str, str]:
    return {"fieldManager": manager, "fieldValidation": "Strict", "dryRun": "All" * dry_run}


def _with_query(path: str, query: Mapping[str, str]) -> str:
    encoded = urlencode({key: value for key, value in query.items() if value})
    return f"{path}?{encoded}" if encoded else path
