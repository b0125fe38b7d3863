"""Links to a Stack's repository. Its URL is a user's text, so only http and https are linked."""

from typing import NamedTuple, Self
from urllib.parse import quote

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import InputError
from asbuilt.core.urls import split_url
from asbuilt.forge.connect import infer_kind, site_of
from asbuilt.forge.model import ForgeKind
from asbuilt.record.model import is_commit

_PATHS = {
    ForgeKind.GITHUB: ("commit", "pull"),
    ForgeKind.GITLAB: ("-/commit", "-/merge_requests"),
    ForgeKind.GITEA: ("commit", "pulls"),
}


class Links(NamedTuple):
    """Each is empty where it is not known."""

    repository: str = ""
    forge: ForgeKind | None = None

    @classmethod
    def of(cls, stack: StackResource | None) -> Self:
        if stack is None or isinstance(spec := stack.parsed, str):
            return cls()
        try:
            forge = infer_kind(spec.source.url)
        except InputError:
            return cls()
        if spec.forge and spec.forge.none is None:
            forge = ForgeKind(spec.forge.chosen)
        url = split_url(spec.source.url)
        # Only a forge is known to have pages at the host of its SSH address.
        if url is None or url.scheme not in ("http", "https", *["ssh"] * bool(forge)):
            return cls()
        return cls(f"{site_of(url)}/{quote(url.repository, safe='/%')}", forge)

    def commit(self, revision: str) -> str:
        if not (self.forge and is_commit(revision)):
            return ""
        return f"{self.repository}/{_PATHS[self.forge][0]}/{quote(revision, safe='')}"

    def pull_request(self, number: int) -> str:
        return f"{self.repository}/{_PATHS[self.forge][1]}/{number}" if self.forge else ""
