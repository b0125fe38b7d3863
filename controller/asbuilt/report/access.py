"""What a plan with limited access could not know, in the words that every view uses."""

from collections import Counter

from asbuilt.core.access import AccessLevel
from asbuilt.plan.model import Plan


def limits(*plans: Plan) -> str:
    """Plain text, and empty for plans made with full access."""
    levels = {plan.access for plan in plans}
    if AccessLevel.OFFLINE in levels:
        return (
            "Offline: this compares the base with the head, and assumes that the base is what "
            "runs. The server checked nothing, and pods, drift and autoscaled sizes are not known."
        )
    if AccessLevel.READ_ONLY not in levels:
        return ""
    said = "Read-only: the server checked nothing, so it may still refuse or alter this change."
    kinds = Counter(ref.kind for ref in {ref for plan in plans for ref in plan.unread})
    if not kinds:
        return said
    listed = ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items()))
    return f"{said} Not readable, and assumed to be as at the base: {listed}."
