"""The `$ARGOCD_APP_*` variables of a source's options."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from asbuilt.expand.argocd import spec

REVISION = "ARGOCD_APP_REVISION"
_LENGTHS = {REVISION: None, f"{REVISION}_SHORT": 7, f"{REVISION}_SHORT_8": 8}
# As Go's os.Expand reads them.
_USE = re.compile(r"\$(?:\{([^$}]*)\}|([-*#$@!?0-9]|\w+))", re.ASCII)


@dataclass(frozen=True, slots=True)
class Variables:
    name: str
    namespace: str  # the destination's
    project: str
    source: spec.Source
    revision: Callable[[], str]

    def put_into(self, text: str) -> str:
        """Any other variable is empty, and `$$` is one `$`."""
        return _USE.sub(lambda use: self._value(use[1] or use[2] or ""), text)

    def _value(self, name: str) -> str:
        if name in _LENGTHS:
            return self.revision()[: _LENGTHS[name]]
        return {
            "$": "$",
            "ARGOCD_APP_NAME": self.name,
            "ARGOCD_APP_NAMESPACE": self.namespace,
            "ARGOCD_APP_PROJECT_NAME": self.project,
            "ARGOCD_APP_SOURCE_PATH": self.source.path,
            "ARGOCD_APP_SOURCE_REPO_URL": self.source.repo_url,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": self.source.target_revision,
        }.get(name, "")
