"""`-o html`. Only that imports this, and with it Jinja."""

import sys
from collections.abc import Sequence
from dataclasses import replace

from asbuilt.pages.plan_page import page
from asbuilt.report import view
from asbuilt.report.model import Level, Message, Note
from asbuilt.report.section import Section


def html(
    sections: Sequence[Section], cluster: str, footnote: str = "", left_out: Sequence[str] = ()
) -> bytes:
    """`left_out` are sentences about what was not planned."""
    report = view.report(sections, cluster)
    if left_out:
        notes = tuple(Note((Message(each),)) for each in left_out)
        report = replace(
            report,
            verdict=f"{report.verdict}; not everything was planned",
            level=Level.FAILED if report.failed else Level.UNKNOWN,
            notes={"Not planned": notes, **report.notes},
        )
    return page(report, footnote).encode()


def show(content: bytes) -> None:
    """As bytes, since the page says that it is UTF-8 whatever the locale is."""
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()
