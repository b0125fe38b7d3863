"""The requests that the API server received, from its audit log."""

import json
from contextlib import contextmanager
from typing import NamedTuple


class Request(NamedTuple):
    verb: str  # get, list, watch, create, update, patch, delete, deletecollection
    resource: str  # "deployments" or "pods/eviction"; "" for discovery
    namespace: str
    name: str
    user: str  # the impersonated one, if any
    code: int
    uri: str

    @property
    def dry_run(self):
        # A delete says so in its body, which the log leaves out.
        return "dryRun=All" in self.uri

    @property
    def writes(self):
        return self.verb not in ("get", "list", "watch") and not self.dry_run

    @property
    def routine(self):
        """A controller renews its Lease and its watches, and asks for pods' usage, by the clock."""
        shared_watch = self.verb == "watch" and not self.namespace
        return shared_watch or self.name == "asbuilt.leader" or "/metrics.k8s.io/" in self.uri


@contextmanager
def recording(log):
    """Gives a list that is filled on exit. Kubernetes' own requests and the node's are left out."""
    seen = []
    start = log.stat().st_size
    yield seen
    with log.open("rb") as file:
        file.seek(max(start - 1, 0))
        if start:
            file.readline()  # the server may have been in the middle of a line
        events = [json.loads(line) for line in file if line.endswith(b"\n")]
    for event in events:
        if (event["verb"] == "watch") == (event["stage"] == "ResponseStarted"):
            seen.append(_request(event))


def _request(event):
    target = event.get("objectRef", {})
    return Request(
        event["verb"],
        "/".join(target[key] for key in ("resource", "subresource") if key in target),
        target.get("namespace", ""),
        target.get("name", ""),
        event.get("impersonatedUser", event["user"]).get("username", ""),
        event.get("responseStatus", {}).get("code", 0),
        event["requestURI"],
    )
