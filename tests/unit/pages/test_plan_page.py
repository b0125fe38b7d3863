"""What the page of a plan shows, in Chromium."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from asbuilt.core.access import AccessLevel
from asbuilt.core.objects import StackId
from asbuilt.pages.plan_page import page as plan_page
from asbuilt.plan.model import Fate
from asbuilt.report import view
from asbuilt.report.escape import visible
from asbuilt.report.section import Section
from tests.support import hostile
from tests.support.browser import PHONE
from tests.support.fleet_plans import forty, rolled
from tests.support.plans import SHOP, change, config, example, plan, upgrade, workload

PLANTED = [
    "</code></pre></summary></details></title></style></script><img src=x><script>1</script>",
    '" autofocus onfocus="alert(1)" x=\' onclick=\'1',
    "`<b>` &lt;i&gt; <!-- {{ 7 * 7 }} {0} %s",
    "a\u202egnp.exe\u2066\u200b\x1b[2J\x00\r\u2028",
]
_SHAPE = """() => [...new Set([...document.querySelectorAll("*")].flatMap(
    (each) => [each.tagName, ...each.getAttributeNames()]))].sort()"""


def alone(planned):
    return [Section(planned.stack, planned)]


def test_pods_and_their_causes_come_before_the_diffs(visit):
    page = visit(alone(example()))
    expect(page.locator("h1")).to_have_text(
        "3 instances restart, 2 start, 2 keep old configuration"
    )
    assert [each.get_attribute("id") for each in page.locator("section").all()] == [
        "risks", "workloads", "deleted", "hooks-that-will-run", "rollouts-already-under-way",
        "drift-which-the-apply-repairs", "components", "diffs",
    ]  # fmt: skip
    web = page.locator(".workload", has_text="Deployment web")
    expect(web).to_be_in_viewport()
    expect(web.locator(".cause")).to_have_text("flavor.env.LOG_LEVEL info → debug")
    web.locator(".pods").click()
    assert page.evaluate("String(getSelection())").strip() == "web-x7k2p web-q9m4z web-b5w8n"


def test_sides_stand_beside_each_other_and_on_a_phone_below(visit):
    page = visit(alone(upgrade()), "#diff-deployment-web")
    expect(page.locator("mark")).to_have_text(["1", "2"])
    old, new = (page.locator(tag).bounding_box() for tag in ("del", "ins"))
    assert (new["y"], new["x"] > old["x"]) == (old["y"], True)
    page.set_viewport_size(PHONE)
    old, new = (page.locator(tag).bounding_box() for tag in ("del", "ins"))
    assert (new["x"], new["y"] > old["y"]) == (old["x"], True)


def test_nothing_is_cut_short(visit):
    keys = {f"key-{number:04}": "x" * 400 for number in range(500)}
    ids = [f"{number:04}" for number in range(500)]
    restarts = workload("web", Fate.RESTARTED, ids)
    changes = change(None, config("new", **keys)), change(config("old", **keys), None)
    page = visit(alone(plan(*changes, workloads=(restarts,))))
    text = page.locator("main").text_content()
    assert [text.count(f"{key}: {value}") for key, value in keys.items()] == [2] * 500
    assert all(f"web-{each}" in text for each in ids)


def test_unknown_and_failed_never_look_like_no_change(visit):
    maybe = workload("web", Fate.UNKNOWN, ["a"])
    unseen = workload("web", Fate.RESTARTED, size=(3, 3), pods_seen=False)
    offline = replace(upgrade(), workloads=(unseen,), access=AccessLevel.OFFLINE)
    cases = [
        (alone(plan()), "no changes", "There is nothing to review"),
        (alone(replace(upgrade(), workloads=(maybe,))), "has unknowns", "1 instance may restart"),
        (alone(offline), "changes instances", "not known"),
        (alone(plan(access=AccessLevel.OFFLINE)), "no changes", "The server checked nothing"),
        (alone(plan(withheld="it is suspended")), "has changes", "It is suspended"),
        ([Section(SHOP, errors=("a.yaml:1: no kind",))], "has errors", "a.yaml:1: no kind"),
    ]
    for at, (sections, badge, said) in enumerate(cases):
        page = visit(sections)
        expect(page.locator("main > header .badge")).to_have_text(badge)
        expect(page.locator("main")).to_contain_text(said, use_inner_text=True)
        expect(page.locator(".empty")).to_have_count(int(at == 0))


def test_the_tree_has_clusters_and_namespaces_with_the_gravest_first(visit):
    near = [rolled("cart", "eu"), rolled("web", "eu"), rolled("web", "us")]
    page = visit([*near, Section(StackId("eu", "web"), errors=("away",), cluster="west")])
    keys = [each.get_attribute("data-key") for each in page.locator("#tree a").all()]
    assert keys == [
        "", "@west", "eu/web@west",
        "@prod", "eu@prod", "eu/cart@prod", "eu/web@prod", "us/web@prod",
    ]  # fmt: skip
    page.get_by_role("link", name="eu/web , has errors").click()
    expect(page.locator("section:visible h2")).to_have_text(["Errors 1", "Stacks 1 of 4"])


def test_the_stacks_that_need_attention_are_not_in_the_fold(visit):
    badges = visit(forty()).locator("#stacks .badge:visible")
    expect(badges).to_have_text(
        ["has errors", "has unknowns", "has risks", *["changes instances"] * 5]
    )


@pytest.mark.parametrize("text", PLANTED, ids=["elements", "attributes", "templates", "controls"])
def test_planted_text_stays_text(visit, text):
    def sections(planted):
        named = Section(StackId(planted, planted), errors=(planted,))
        return [*hostile.sections_with(planted), named]

    harmless = visit(sections("plain words")).evaluate(_SHAPE)
    page = visit(sections(text))
    assert page.evaluate(_SHAPE) == harmless
    assert visible(text) in page.locator("#workloads .name code").first.text_content()
    assert page.content().replace("\n", "").isprintable()
    links = page.locator("a").evaluate_all("(all) => all.map((a) => a.getAttribute('href')[0])")
    assert set(links) == {"#"}
    page.locator("#tree a").last.click()
    expect(page.locator("#filtered")).to_contain_text("Only in ")


def test_nothing_is_wider_than_a_phone(visit, page):
    page.set_viewport_size(PHONE)
    for sections in (forty(), alone(example()), hostile.sections_with("w" * 300)):
        visit(sections).evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_it_can_be_read_with_no_script(chromium):
    with chromium.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.set_content(plan_page(view.report(alone(upgrade()))))
        expect(page.get_by_text("web-x7k2p")).to_be_visible()
        expect(page.locator("ins")).to_be_visible()
        expect(page.locator("input:visible, button:visible")).to_have_count(0)
