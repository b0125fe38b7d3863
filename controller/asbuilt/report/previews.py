"""The lines at the end of a comment that say where the pull request runs."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from asbuilt.core.objects import Manifest
from asbuilt.report import impact
from asbuilt.report.escape import code, prose
from asbuilt.report.markdown import marker

_START, _END = "<!-- asbuilt:previews -->", "<!-- asbuilt:previews-end -->"
_BLOCK = re.compile(rf"\n*^{_START}$.*?^{_END}$", re.DOTALL | re.MULTILINE)
# Unreviewed code names the hosts, so only a plain one becomes a link.
_URL = re.compile(r"https?://[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")
_MOST_PREVIEWS = 10


class PreviewNote(NamedTuple):
    namespace: str  # empty if there is no preview
    revision: str  # the commit that is ready there, if one is
    urls: tuple[str, ...]
    problem: str

    @classmethod
    def of(cls, status: Manifest) -> Self:
        """From an entry of a set's `status.previews`."""
        namespace, revision, problem = (
            status.get(key, "") for key in ("namespace", "revision", "problem")
        )
        return cls(namespace, revision, tuple(status.get("urls", ())), problem)


def block(notes: Sequence[PreviewNote]) -> str:
    """To follow a comment's last line."""
    return _marked(map(_line, notes[:_MOST_PREVIEWS])) if notes else ""


def with_previews(body: str, notes: Sequence[PreviewNote], cluster: str) -> str:
    """A comment that is there already, or none, with these lines in place of the earlier."""
    rest = _BLOCK.sub("", body.replace("\r", "")).rstrip() or marker(cluster)
    # Someone may have edited it, and GitLab would run a command of theirs as us.
    rest = re.sub(r"(?m)^/", r"\\/", rest)
    gone = f"This no longer has a preview on cluster {code(cluster)}."
    return f"{rest}\n{block(notes) or _marked([gone]) * (rest == marker(cluster))}"


def _marked(lines: Iterable[str]) -> str:
    return "\n" + "\n\n".join((_START, *lines, _END)) + "\n"


def _line(note: PreviewNote) -> str:
    problem = prose(note.problem, 400)
    if not note.namespace:
        return f"**No preview**: {problem}"
    state = f"is ready at {code(impact.short(note.revision))}" if note.revision else "is not ready"
    links = ", ".join(f"<{url}>" for url in note.urls if _URL.fullmatch(url))
    line = f"**Preview** in namespace {code(note.namespace)} {state}" + f": {links}" * bool(links)
    return f"{line}. It goes when this pull request closes." + f"\n- {problem}" * bool(problem)
