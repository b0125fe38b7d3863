"""Whether a chart is rendered as an install or an upgrade, and as which revision."""

from collections.abc import Mapping

from asbuilt.core.hashing import keyed_digest
from asbuilt.plan.work import ComponentWork
from asbuilt.record.model import ChartState, Record


class ChartRevisions:
    """As if `helm upgrade` ran whenever a chart or its values change, and only then."""

    def __init__(self, record: Record, decided: Mapping[str, int] | None = None) -> None:
        self._record = record
        self._decided = dict(decided or {})
        # The deployed revision's inputs, where stand-ins make them unlike the recorded ones.
        self.veiled: dict[str, str] = {}

    def __call__(self, name: str, inputs: str) -> int:
        state = chart_state(self._record, name)
        same = state.inputs in ("", keyed_digest(self._record.key, inputs))
        same |= self.veiled.get(name) == inputs
        return self._decided.get(name, state.revision + (not same))

    def deployed(self, name: str, inputs: str = "") -> int:
        return chart_state(self._record, name).revision

    def advance(self, work: ComponentWork) -> bool:
        """For a change that the recorded inputs do not show, or where there are none on record.
        True if the chart has to be rendered again."""
        chart, name = work.desired.chart, work.desired.name
        if not (chart and chart.tells_upgrades and chart.revision == self.deployed(name)):
            return False
        if work.hooks.creating or not work.hooks.changed:
            return False
        self._decided[name] = chart.revision + 1
        return True


def chart_state(record: Record, name: str) -> ChartState:
    state = record.components.get(name)
    return (state and state.chart) or ChartState()
