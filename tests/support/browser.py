"""The system's Chromium, driven by Playwright. A test fails if its page complains or calls out.

Pages forbid `eval`, which `wait_for_function` needs: wait with Playwright's `expect`.
"""

import shutil
from urllib.parse import urlsplit

import pytest

PHONE = {"width": 375, "height": 740}
DESKTOP = {"width": 1360, "height": 900}
_PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
_MISSING = "needs `chromium` on PATH; .ci/run installs Debian's"
_LOOPBACK = ("127.0.0.1", "localhost")
_FLAGS = (
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-quic", "--disable-gpu", "--no-first-run", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND" + "".join(f", EXCLUDE {each}" for each in _LOOPBACK),
)  # fmt: skip


def launch(playwright):
    assert _PROGRAM, _MISSING
    return playwright.chromium.launch(executable_path=_PROGRAM, args=_FLAGS)


def watch(context):
    """A list that gets every error of the context's pages. A breach of the policy is one."""
    complaints = []

    def logged(message):
        if message.type == "error":
            complaints.append(f"console: {message.text} ({message.location['url']})")

    def requested(request):
        url = urlsplit(request.url)
        if url.scheme not in ("file", "data") and url.hostname not in _LOOPBACK:
            complaints.append(f"request: {request.url}")

    context.on("console", logged)
    context.on("request", requested)
    context.on("weberror", lambda thrown: complaints.append(f"exception: {thrown.error}"))
    return complaints


@pytest.fixture(scope="module")
def chromium():
    """Not for the session: Playwright keeps an event loop running in this thread."""
    if not _PROGRAM:
        pytest.skip(_MISSING)
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright, launch(playwright) as browser:
        yield browser


@pytest.fixture
def page(chromium):
    """A Playwright page. A test that expects errors checks `page.complaints`, and clears it."""
    with chromium.new_context(viewport=DESKTOP) as context:
        complaints = watch(context)
        opened = context.new_page()
        opened.complaints = complaints
        yield opened
        opened.evaluate("0")  # events are delivered only during a call
        assert not complaints
