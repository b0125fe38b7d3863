"""The filter, the links and the keys of a plan's page, in Chromium."""

from playwright.sync_api import expect

from asbuilt.report.section import Section
from tests.support.browser import PHONE
from tests.support.fleet_plans import forty
from tests.support.plans import SHOP, change, config, example, plan

ROWS = "#workloads .row[data-stacks]:visible"


def test_words_filter_every_part_and_what_is_hidden_is_counted(visit):
    page = visit(forty())
    expect(page.locator(ROWS)).to_have_count(12)
    page.get_by_role("searchbox").fill("WIKI us/")
    expect(page.locator(f"{ROWS} .pods")).to_contain_text(["wiki-7d4b9c6f8-us0x4"])
    expect(page.locator("#workloads h2")).to_have_text("Workloads 1 of 37")
    expect(page.get_by_role("status")).to_have_text(
        "Only with “WIKI us/”. Hidden: 1 error, 1 risk, 1 unknown effect."
    )
    page.get_by_role("searchbox").fill("loud")  # a value within a diff
    expect(page.locator("section:visible h2")).to_have_text(["Diffs 1 of 8"])
    page.get_by_role("searchbox").fill("<b>(")
    expect(page.get_by_role("status")).to_contain_text("Nothing with “<b>(”")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator(ROWS)).to_have_count(12)
    expect(page.locator("#filtered")).to_be_hidden()


def test_a_view_is_a_link_and_back_returns_to_the_one_before(visit):
    page = visit(forty())
    page.locator("#tree").get_by_role("link", name="staging").click()
    expect(page.locator(ROWS)).to_have_count(9)
    expect(page.locator(".notice")).to_be_hidden()  # it is about another stack
    page.get_by_role("searchbox").fill("cart")
    page.locator("#contents").get_by_role("link", name="Diffs").click()
    assert page.url.endswith("#diffs?stack=staging&q=cart")

    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("cart")
    expect(page.locator("#tree [aria-current]")).to_contain_text("staging")
    expect(page.locator(ROWS)).to_have_count(1)
    expect(page.locator("#diffs")).to_be_in_viewport()
    page.go_back()
    page.go_back()
    expect(page.locator(ROWS)).to_have_count(12)
    expect(page.get_by_role("searchbox")).to_have_value("")


def test_a_link_opens_its_diff_however_far_down_and_whatever_the_filter(visit):
    many = (change(config(f"c{n}", a="1"), config(f"c{n}", a="2")) for n in range(300))
    page = visit([Section(SHOP, plan(*many))], "#diff-configmap-c250?q=c17")
    expect(page.locator("#diff-configmap-c250 ins")).to_be_in_viewport()
    expect(page.locator("#diff-configmap-c251 ins")).to_be_hidden()
    expect(page.get_by_role("searchbox")).to_have_value("")
    page.get_by_role("button", name="Open all").click()
    expect(page.locator(".diff[open]")).to_have_count(300)


def test_a_link_to_a_stack_that_has_gone_says_so(visit):
    page = visit(forty(), "#nowhere%?stack=eu/gone&anchor=1&x=%")
    expect(page.get_by_role("status")).to_contain_text("This plan has no stack eu/gone")


def test_objects_whose_names_look_alike_have_a_link_each(visit):
    page = visit([Section(SHOP, plan(*(change(config(n), None) for n in ("a.b", "a-b", "A:b"))))])
    for name in ("a.b", "a-b", "A:b"):
        page.locator("#deleted").get_by_role("link", name=name, exact=True).click()
        expect(page.locator(".diff.linked .what")).to_have_text(f"ConfigMap {name}")


def test_by_keyboard(visit):
    page = visit([Section(SHOP, example())])
    focused, keys = page.locator(":focus"), page.keyboard
    keys.press("Tab")
    expect(focused).to_have_text("Skip to the content")
    keys.press("Enter")
    expect(page.locator("main")).to_be_focused()

    for key in "jjjk":
        keys.press(key)
    expect(focused).to_contain_text("ConfigMap cache")
    expect(focused).to_be_in_viewport()
    keys.press("Enter")
    expect(page.locator("#diff-configmap-cache ins")).to_be_hidden()

    keys.type("/jk")
    expect(page.get_by_role("searchbox")).to_have_value("jk")
    keys.press("Escape")
    expect(page.locator(".diff:visible")).to_have_count(4)

    page.get_by_role("button", name="delete 1").press("Space")
    expect(page.locator(".diff:visible .what")).to_have_text(["ConfigMap legacy"])
    assert page.url.endswith("#?action=delete")


def test_on_a_phone_the_tree_is_a_menu(visit, page):
    page.set_viewport_size(PHONE)
    visit(forty())
    expect(page.locator("#tree")).to_be_hidden()
    page.get_by_role("button", name="Contents").click()
    page.locator("#tree").get_by_role("link", name="database").click()
    expect(page.locator("#tree")).to_be_hidden()
    expect(page.locator("#risks")).to_be_in_viewport()
