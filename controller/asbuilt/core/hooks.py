"""Hooks: the blueprint's own, Helm's and Argo CD's, in one form."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from asbuilt.core.fieldpath import FieldPath
from asbuilt.core.objects import JOB, POD, Kind, Manifest, ObjectRef, annotations

HELM_HOOK, ARGO_HOOK = "helm.sh/hook", "argocd.argoproj.io/hook"
# These do their work once, when they are created. Any other kind holds state.
_RUN_ONCE = frozenset({
    JOB, POD, Kind("argoproj.io", "Workflow"),
    Kind("tekton.dev", "PipelineRun"), Kind("tekton.dev", "TaskRun"),
})  # fmt: skip


class Moment(StrEnum):
    BEFORE_CREATE = "beforeCreate"
    AFTER_CREATE = "afterCreate"
    BEFORE_UPDATE = "beforeUpdate"
    AFTER_UPDATE = "afterUpdate"
    BEFORE_DELETE = "beforeDelete"
    AFTER_DELETE = "afterDelete"


ON_CREATE = (Moment.BEFORE_CREATE, Moment.AFTER_CREATE)
ON_UPDATE = (Moment.BEFORE_UPDATE, Moment.AFTER_UPDATE)


class Reason(StrEnum):
    """Why instances go, as `ASBUILT_REASON` tells it."""

    REMOVED = "removed"
    REPLACED = "replaced"
    SCALE_DOWN = "scale-down"
    DESTROY = "destroy"


@dataclass(frozen=True, slots=True)
class Hook:
    """One object that is written at certain moments. Jobs and Pods run to their end."""

    manifest: Manifest = field(repr=False)  # always has a name
    moments: tuple[Moment, ...]
    weight: int = 0  # lower runs first
    native: bool = False  # from `hooks:`; only these run when some instances go and others stay
    delete_on_success: bool = False
    delete_on_failure: bool = False
    # Fields that a sensitive value reached through Helm. Only a fresh render knows them.
    sensitive: tuple[FieldPath, ...] = field(default=(), compare=False)

    @property
    def ref(self) -> ObjectRef:
        return ObjectRef.of(self.manifest)

    @property
    def argo_phases(self) -> list[str]:
        """Such as `presync`; none for a hook that is not Argo CD's."""
        return words(annotations(self.manifest).get(ARGO_HOOK))

    @property
    def runs_once(self) -> bool:
        return self.ref.type in _RUN_ONCE

    @property
    def lasts(self) -> bool:
        """It holds state from one change to the next, and so is updated in place."""
        on_change = self.runs_at(ON_CREATE) or self.runs_at(ON_UPDATE)
        return on_change and not (self.runs_once or self.delete_on_success)

    @property
    def gone_in_time(self) -> bool:
        """It is deleted before any ordinary object is written, so one may have its name."""
        return self.delete_on_success and self.moments == (Moment.BEFORE_CREATE,)

    def runs_at(self, moments: Iterable[Moment]) -> bool:
        return any(moment in self.moments for moment in moments)


def words(annotation: str | None) -> list[str]:
    return [word for part in (annotation or "").split(",") if (word := part.strip().lower())]
