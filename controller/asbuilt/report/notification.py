"""The words of a notification. It is plain text, but chat services read markup into that."""

import re
from collections.abc import Sequence

from asbuilt.core.objects import StackId
from asbuilt.report import impact
from asbuilt.report.escape import clip, visible

_MOST_DETAILS = 4
_LOOKALIKES = str.maketrans("@<>[]*`~|#&\\", "\uff20\u2039\u203a⟦⟧\u2217'\u223c¦\uff03\uff06\u29f5")
# Within an address, an emoji's name or a word in italics.
_JOINTS = re.compile(
    r"(?<=:)(?=//)|(?<=\w\.)(?=[^\W\d])|(?<=:)(?=[\w+-]+:)|(?<=\d\.)(?=\d+\.\d+\.)"
)
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_LINK = re.compile(r"https?://[\w.:%/~+\[\]-]+", re.ASCII)


def inert(text: str, width: int = 300) -> str:
    """One line in which no service finds a mention, a link or markup."""
    text = visible(" ".join(clip(text, width).split())).translate(_LOOKALIKES)
    return _JOINTS.sub("\u200b", _EMPHASIS.sub("\uff3f", text))


def title(event: str, stack: StackId, revision: str, cluster: str) -> str:
    said = {"held": "is held", "failed": "failed", "drifted": "has drifted"}
    what = said.get(event, f"was {event.replace('-', ' ')}")
    at = f" at {impact.short(revision)}" if revision else ""
    return inert(f"{stack} {what}{at}, on cluster {cluster}")


def body(effect: str, details: Sequence[str], advice: str, link: str) -> str:
    """`advice` is in our own words, and stays as it is so that it can be pasted."""
    lines = [f"Impact: {inert(effect)}", *(f"• {inert(each)}" for each in details[:_MOST_DETAILS])]
    if (more := len(details) - _MOST_DETAILS) > 0:
        lines.append(f"• and {more:,} more")
    return "\n".join(filter(None, (*lines, advice, link if _LINK.fullmatch(link) else "")))
