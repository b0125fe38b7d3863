"""A report as one HTML file, which needs nothing beside it."""

from asbuilt.pages import tree
from asbuilt.pages.assets import asset, policy
from asbuilt.pages.environment import environment
from asbuilt.report.model import Report


def page(report: Report, footnote: str = "") -> str:
    style, script = asset("base.css", "plan.css", "plan_page.css"), asset("plan_page.js")
    return (
        environment()
        .get_template("plan_page.html")
        .render(
            report=report,
            footnote=footnote,
            tree=tree.tree(report.stacks),
            key=tree.key,
            style=style,
            script=script,
            policy=policy([style], [script], "form-action 'none'"),
        )
    )
