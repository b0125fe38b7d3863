"""Jinja, set up so that whatever a template prints stays text."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from asbuilt.report import impact
from asbuilt.report.escape import visible


def environment(*packages: str) -> Environment:
    """Finds templates in the `templates` folder of each package, and then in this one's."""
    made = Environment(
        loader=ChoiceLoader([PackageLoader(each) for each in (*packages, "asbuilt.pages")]),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(lines=lines, number="{:,}".format, plural=impact.plural)
    return made


def text(value: str) -> Markup:
    """With escapes for markup, and for characters that hide or reorder text."""
    return escape(visible(value))


def lines(value: str) -> Markup:
    """As `text`, but line breaks stay."""
    return Markup("\n").join(map(text, value.split("\n")))


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else text(str(value))
