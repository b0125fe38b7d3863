"""Jinja, set up so that whatever a template prints stays text."""

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from asbuilt.pages.plan_layout import PlanLayout
from asbuilt.pages.text import lines, text, words
from asbuilt.report import impact, phrases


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
    made.filters.update(lines=lines, words=words, number="{:,}".format, plural=impact.plural)
    made.filters.update(counted=phrases.counted)
    made.globals.update(PlanLayout=PlanLayout, FATE_WORDS=impact.FATE_WORDS)
    return made


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else text(str(value))
