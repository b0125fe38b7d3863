"""`asbuilt ui` in Chromium, while the cluster changes."""

import re
import socket
from contextlib import suppress

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE
from tests.support.objects import live_pods
from tests.support.repositories import config_map, deployment
from tests.support.ui import put_stack, start_ui, ui_of

pytestmark = pytest.mark.usefixtures("sandbox")

MARKUP = """<img src=x onerror="document.title='run'"><script>document.title='run'</script>"""


@pytest.fixture
def ui(cluster, namespace):
    with ui_of(cluster, namespace) as running:
        yield running


def assert_fits_a_phone(page):
    before = page.viewport_size
    page.set_viewport_size(PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(before)


def test_a_held_plan_its_rollout_and_a_crash_are_seen_live(
    ui, page, controller, new_stack, origin, cluster, namespace, node, asbuilt
):
    page.goto(ui.link)
    expect(page.locator("main")).to_contain_text(f"asbuilt track URL -n {namespace}")
    page.evaluate("window.unreloaded = true")
    first = origin.push({"shop/web.json": deployment(replicas=2)})
    stack = new_stack(origin)
    expect(page.locator("#stacks tbody tr")).to_contain_text(re.compile(r"Applied.*2 of 2", re.S))
    assert page.evaluate("window.unreloaded")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    revisions = page.locator(".revision")
    expect(revisions).to_contain_text([f"Current {first[:7]}"])
    old = live_pods(cluster, namespace)

    stack.edit(apply="manual")
    second = origin.push({"shop/web.json": deployment(replicas=2, image="registry.example/web:2")})
    expect(page.locator("#state")).to_have_text("Held")
    expect(page.locator("#plan")).to_contain_text("2 instances restart")
    expect(page.locator(".pod .tag")).to_have_text(["plan: restart"] * 2)
    page.get_by_text("update Deployment web").click()
    expect(page.locator("#plan .added")).to_contain_text("registry.example/web:2")
    assert_fits_a_phone(page)

    page.locator("#history summary").click()
    for name in old:
        node.tell(namespace, name, "run")
    node.rule(namespace, "web", "unready")
    asbuilt(*page.locator("#why .command").inner_text().split()[1:], code=0)
    expect(revisions).to_contain_text([re.compile("Current.*NotReady", re.S), "Outdated"])
    expect(revisions.last.locator(".pod")).to_have_count(2)
    expect(page.locator("#state")).to_have_text("Applying")
    node.rule(namespace, "web", "run")
    expect(revisions).to_have_text([re.compile(f"Current.*{second[:7]}.*web 2", re.S)])
    expect(page.locator("#state")).to_have_text("Applied")
    expect(page.locator("#plan")).to_have_count(0)
    expect(page.locator("#history summary")).to_have_count(2)
    expect(page.locator("#history summary").last).to_be_focused()
    expect(page.get_by_text(f"create Deployment {namespace}/web")).to_be_visible()

    name, pod = next(iter(live_pods(cluster, namespace).items()))
    node.tell(namespace, name, "crash")
    expect(page.locator("#heading .badge.bad")).to_have_text("CrashLoopBackOff")
    page.get_by_role("link", name="CrashLoopBackOff 3 restarts").click()
    expect(page.locator("#trouble")).to_contain_text("back-off 40s restarting failed container")
    expect(page.locator("#facts")).to_contain_text(pod["metadata"]["uid"])
    expect(page.locator("#why")).to_contain_text("registry.example/web:1 → registry.example/web:2")
    expect(page.locator("#commands")).to_contain_text(f"kubectl logs {name} -n {namespace}")
    assert_fits_a_phone(page)
    cluster.request("DELETE", f"/api/v1/namespaces/{namespace}/pods/{name}")
    expect(page.locator("h1")).to_have_text("Not found")
    page.keyboard.press("u")
    expect(page.locator("h1")).to_have_text("shop")


def test_filters_are_in_the_link_and_outlive_updates(ui, page, cluster, namespace):
    for number in range(30):
        put_stack(cluster, namespace, f"web-{number:02}", env="staging", app=f"web-{number:02}")
    put_stack(
        cluster, namespace, "worker", "ApplyFailed", "a hook failed", env="prod", app="web-00"
    )
    page.goto(ui.link)
    rows, box = page.locator("#stacks tbody th a"), page.get_by_role("searchbox")
    expect(rows).to_have_count(31)
    expect(rows.first).to_have_text("worker")
    assert_fits_a_phone(page)

    page.keyboard.press("/")
    page.keyboard.type("env=staging")
    expect(rows).to_have_count(30)
    page.evaluate("scrollTo(0, 300)")
    put_stack(cluster, namespace, "web-29", "Held", env="staging", app="web-29")
    expect(rows.first).to_have_text("web-29")
    expect(box).to_be_focused()
    expect(box).to_have_value("env=staging")
    assert page.evaluate("scrollY") > 200

    rows.last.focus()
    put_stack(cluster, namespace, "web-28", "PlanFailed", env="staging", app="web-28")
    expect(rows.first).to_have_text("web-28")
    expect(rows.first).to_be_focused()

    page.get_by_role("link", name="Trouble").click()
    expect(rows).to_have_text(["web-28", "web-29"])
    page.get_by_role("link", name="Apps").click()
    expect(page.locator("#apps tbody th")).to_have_text(["web-28", "web-29"])
    assert "q=env%3Dstaging&state=trouble" in page.url
    box.fill("nothing")
    page.get_by_role("link", name="Show all").click()
    expect(page.locator("#apps thead th")).to_have_text(["App", "staging", "prod"])
    expect(page.locator("[id='app:web-00'] .state")).to_have_text(["Applied", "ApplyFailed"])
    assert_fits_a_phone(page)


def test_long_names_fit_and_leave_the_version_in_view(ui, page, asbuilt, namespace, tmp_path):
    long = "payments-reconciliation-and-settlement-for-europe-west"
    (tmp_path / "web.json").write_text(deployment(image=f"registry.example/{long}:2026.12.1"))
    asbuilt("apply", tmp_path / "web.json", "--stack", long, "-n", namespace, "--yes", code=0)
    for path in ("/", "/grid", f"/stacks/{namespace}/{long}"):
        ui.showing(path, "2026.12.1")
        page.goto(ui.url(path))
        version = page.locator(".image b")
        assert version.evaluate("it => it.clientWidth > 0 && it.scrollWidth <= it.clientWidth")
        assert_fits_a_phone(page)
    page.goto(ui.url(query=f"namespace={long}"))  # which becomes a choice in the filter
    assert_fits_a_phone(page)


def test_planted_markup_stays_text(ui, page, asbuilt, cluster, namespace, tmp_path, eventually):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "web.json").write_text(deployment(image=MARKUP))
    (tmp_path / "shop" / "settings.json").write_text(config_map(a=MARKUP))
    asbuilt("apply", tmp_path / "shop", "-n", namespace, "--yes", code=0)
    [pod] = live_pods(cluster, namespace).values()
    about = {key: pod["metadata"][key] for key in ("namespace", "name", "uid")}
    event = {"apiVersion": "v1", "kind": "Event", "involvedObject": about, "message": MARKUP}
    cluster.create(event | {"metadata": {"name": "planted", "namespace": namespace}})
    put_stack(cluster, namespace, "shop", "Held", f"{MARKUP}\u202e", url="javascript:alert(1)")
    stack = f"/stacks/{namespace}/shop"
    ui.showing(stack, "Held plan")
    for url in (
        ui.link,
        ui.url("/grid"),
        ui.url(query='q="><img src=x>&namespace="><img src=x>&state="><img src=x>'),
        ui.url(f"{stack}/pods/{namespace}/{about['name']}"),
        ui.url(stack),
    ):
        page.goto(url)
        assert "&lt;img src=x" in page.content()
        assert page.locator("img, main script, [onerror]").count() == 0
        assert page.locator("a:not([href^='/'], [href^='#'])").count() == 0
        assert "\u202e" not in page.content()
    expect(page.locator("#plan pre")).to_have_text(f"{MARKUP}\\u202e")
    put_stack(cluster, namespace, "shop", "Held", f"Live: {MARKUP}", url="javascript:alert(1)")
    expect(page.locator("#plan pre")).to_have_text(f"Live: {MARKUP}")
    assert page.locator("img, main script, [onerror]").count() == 0
    expect(page.locator("#facts")).to_contain_text("javascript:alert(1)")


def test_a_lost_connection_says_what_to_do(page, background, api_proxy, cluster, namespace):
    put_stack(cluster, namespace, "shop")
    ui = start_ui(background, "-n", namespace, env=api_proxy.env)
    page.goto(ui.link)
    expect(page.locator("#pulse")).to_have_text("Live")
    away = api_proxy.on("refuse")

    def cut_off():
        for each in api_proxy.watches.copy():
            with suppress(OSError):
                each.connection.shutdown(socket.SHUT_RDWR)

    cut_off()
    expect(page.locator("#pulse")).to_have_text("Behind")
    expect(page.locator("main")).to_contain_text("This page may be out of date")
    expect(page.locator("#stacks")).to_contain_text("shop")
    put_stack(cluster, namespace, "meanwhile")
    away.end()
    expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#stacks")).to_contain_text("meanwhile")

    assert ui.process.terminate() == 0
    assert "Traceback" not in ui.process.log()
    expect(page.get_by_role("alert")).to_contain_text("run it again and open its new link")
    expect(page.locator("#pulse")).to_be_hidden()
    page.goto("about:blank")
    assert all("net::ERR_" in each for each in page.complaints)
    page.complaints.clear()
