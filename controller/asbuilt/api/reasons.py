"""The conditions in a Stack's status, and their reasons. docs/operating.md explains them."""

from enum import StrEnum


class ConditionType(StrEnum):
    READY = "Ready"
    RECONCILING = "Reconciling"
    STALLED = "Stalled"
    DELETES_DEFERRED = "DeletesDeferred"
    COMMENTING = "Commenting"
    NOTIFYING = "Notifying"


class ReadyReason(StrEnum):
    APPLIED = "Applied"
    DRIFTED = "Drifted"
    OBSERVING = "Observing"
    SUSPENDED = "Suspended"
    PLANNING = "Planning"
    APPLYING = "Applying"
    HEALING = "Healing"
    DESTROYING = "Destroying"
    WAITING = "Waiting"
    PROGRESSING = "Progressing"
    DEPENDENCY_NOT_READY = "DependencyNotReady"
    WINDOW_CLOSED = "WindowClosed"
    HELD = "Held"
    INVALID_SETTINGS = "InvalidSettings"
    SOURCE_UNAVAILABLE = "SourceUnavailable"
    UNVERIFIED = "Unverified"
    FORGE_UNAVAILABLE = "ForgeUnavailable"
    CLUSTER_UNAVAILABLE = "ClusterUnavailable"
    PLAN_FAILED = "PlanFailed"
    APPLY_FAILED = "ApplyFailed"
    ROLLING_BACK = "RollingBack"
    ROLLED_BACK = "RolledBack"
    DESTROY_FAILED = "DestroyFailed"

    @property
    def is_trouble(self) -> bool:
        """Whether its Event is a warning."""
        named = self.endswith(("Failed", "Unavailable", "Back"))
        return named or self in (self.HELD, self.DRIFTED, self.UNVERIFIED, self.INVALID_SETTINGS)
