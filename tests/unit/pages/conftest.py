import pytest

from asbuilt.pages.plan_page import page as plan_page
from asbuilt.report import view


@pytest.fixture
def visit(page, tmp_path):
    """`visit(sections, "#view")` opens their page as a file, as a person would."""

    def run(sections, fragment=""):
        file = tmp_path / f"plan-{len(list(tmp_path.glob('*.html')))}.html"
        file.write_text(plan_page(view.report(sections, "prod")), "utf-8")
        page.goto(file.as_uri() + fragment)
        return page

    return run
