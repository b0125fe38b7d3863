"""Which cluster a Stack's kubeconfig leads to, and whether two lead to the same."""

from typing import NamedTuple

from asbuilt.core.errors import TemporaryError
from asbuilt.core.objects import Manifest


class ClusterAwayError(TemporaryError):
    """Another cluster does not answer, or refuses its kubeconfig's user."""


class ClusterId(NamedTuple):
    secret: str = ""  # that holds the kubeconfig; empty for the controller's own cluster
    server: str = ""
    uid: str = ""  # of the namespace kube-system; empty if the user may not read that

    @classmethod
    def stored(cls, status: Manifest) -> "ClusterId | None":
        """Where a Stack has been applied, if it has."""
        if found := status.get("cluster"):
            return cls(*(found.get(each, "") for each in cls._fields))
        return HOME if status.get("appliedRevision") else None

    def for_status(self) -> Manifest | None:
        return self._asdict() if self.secret else None

    def is_same_cluster(self, other: "ClusterId") -> bool:
        """One cluster can have many addresses, so they count only where a UID is missing."""
        return self.uid == other.uid if self.uid and other.uid else self.server == other.server

    def __str__(self) -> str:
        if not self.secret:
            return "the controller's own cluster"
        uid = f", UID {self.uid[:8]}" if self.uid else ""
        return f"the cluster `{self.secret}` ({self.server}{uid})"


HOME = ClusterId()
