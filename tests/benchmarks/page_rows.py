"""The page of a large plan: writing it, and using it in Chromium."""

import statistics

from playwright.sync_api import sync_playwright

from tests.benchmarks.harness import alternate, at_most, faster, timed
from tests.benchmarks.workload import ASBUILT, app
from tests.support import browser
from tests.support.objects import unique
from tests.support.repositories import LocalRepository

APPS = 750  # of four objects each
TYPED = "app-749"

# Each gives the milliseconds until the next frame has been drawn.
_DRAWN = "await new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
_OPENED = f"async () => {{ {_DRAWN}; return performance.now() }}"
_FILTERED = f"""async (text) => {{
    const began = performance.now(), filter = document.querySelector("#filter");
    filter.value = text;
    filter.dispatchEvent(new Event("input"));
    {_DRAWN};
    return performance.now() - began;
}}"""


def plan_page(bench):
    """`diff -o html` of 3,000 changed objects; opening and filtering it in Chromium"""
    folder = bench.sandbox.processes.folder / unique("page")
    repository, names = LocalRepository(folder / "apps"), [f"app-{n}" for n in range(APPS)]
    repository.git("config", "user.name", "dev")
    repository.git("config", "user.email", "dev@sandbox.example")
    base = repository.push({f"{name}.yaml": app(name) for name in names})
    labelled = "\nmetadata:\n  labels: {team: shop}\n"
    repository.push({f"{n}.yaml": app(n, n).replace("\nmetadata:\n", labelled) for n in names})

    def diff(view):
        flags = ("--offline", "--base", base, "-o", view)
        return lambda _: timed(ASBUILT, "diff", repository.folder, *flags, code=1)

    times = alternate(min(bench.runs, 2), html=diff("html"), text=diff("text"))
    (file := folder / "plan.html").write_text(times["html"].out)
    title = f"`diff --offline -o html` of {4 * APPS:,} changed objects, against `-o text`"
    yield faster(title, times["html"], times["text"])

    with sync_playwright() as playwright, browser.launch(playwright) as chromium:
        visits = [_visit(chromium, file) for _ in range(bench.runs)]
    opened, filtered = map(statistics.median, zip(*visits, strict=True))
    size = f"{file.stat().st_size / 1e6:.1f} MB"
    yield at_most("That page, until it is drawn", size, "", opened / 1000, 2, " s")
    yield at_most("The slowest keystroke in its filter", "", "", round(filtered), 200, " ms")


def _visit(chromium, file):
    with chromium.new_context(viewport=browser.DESKTOP) as context:
        complaints, page = browser.watch(context), context.new_page()
        page.goto(file.as_uri())
        opened = page.evaluate(_OPENED)

        def shown():
            return page.evaluate("document.querySelectorAll('.diff:not([hidden])').length")

        typed = [page.evaluate(_FILTERED, TYPED[: end + 1]) for end in range(len(TYPED))]
        assert shown() == 4
        cleared = page.evaluate(_FILTERED, "")
        assert shown() == 4 * APPS
        assert not complaints, complaints
    return opened, max(*typed, cleared)
