"""The frame that all pages share."""

import pytest
from playwright.sync_api import expect

from asbuilt.pages.assets import asset, policy
from asbuilt.pages.environment import environment
from asbuilt.report.model import Name


@pytest.mark.parametrize(
    ("source", "value", "expected"),
    [
        ("{{ it }}", "<b a='\"'>&", "&lt;b a=&#39;&#34;&#39;&gt;&amp;"),
        ("{{ it }}", Name("a\u202eb\x1b\x00\n\ud800"), r"a\u202eb\x1b\x00\n\ud800"),
        ("{{ it|lines }}", "<a>\r\n\u200b", "&lt;a&gt;\\r\n\\u200b"),
        ("{{ it }}", ValueError("\u2066"), r"\u2066"),
    ],
)
def test_what_a_template_prints_stays_text(source, value, expected):
    assert environment().from_string(source).render(it=value) == expected


def test_the_policy_allows_the_pages_own_style_and_script_and_no_other(page):
    style, script = asset("base.css"), "document.title += 1"
    template = environment().from_string(
        "{% extends 'base.html' %}{% block title %}{% endblock %}{% block main %}"
        "<script>document.title += 2</script>{% endblock %}"
    )
    page.set_content(template.render(style=style, script=script, policy=policy([style], [script])))

    expect(page).to_have_title("· asbuilt1")
    expect(page.locator(".bar")).to_have_css("position", "sticky")
    (complaint,) = page.complaints
    assert "Content Security Policy" in complaint
    page.complaints.clear()
