"""`comment -o html` and `--html FILE`."""

from pathlib import Path

from tests.support.deployers import application
from tests.support.repositories import deployment

CHANGE = {"deploy/web.yaml": deployment(image="registry.example/web:2")}


def test_the_file_has_the_page_and_the_log_keeps_its_text(forge, job):
    number = forge.propose(CHANGE)
    assert job(number, "--html", "plan.html").out.startswith("default/deploy: 1 workload restarts")
    page = job(number, "-o", "html").out
    assert "<h1>1 workload restarts</h1>" in page
    assert Path("plan.html").read_text("utf-8") == page


def test_what_cannot_be_planned_has_a_page_that_says_so(forge, job):
    job(forge.propose({"deploy/web.yaml": "kind: ["}), "--html", "plan.html", code=2)
    page = Path("plan.html").read_text("utf-8")
    assert "<h1>Cannot be planned</h1>" in page
    assert "web.yaml" in page


def test_deployers_that_are_not_followed_are_not_shown_as_no_changes(forge, job):
    forge.origin.push({"apps/shop.yaml": application("shop", "deploy", "shop")})
    page = job(forge.propose(CHANGE), "-o", "html", path="apps").out
    assert "not everything was planned</h1>" in page
    assert '<span class="badge unknown">' in page
    assert "without --expand" in page


def test_a_file_that_cannot_be_written(forge, job):
    number = forge.propose(CHANGE)
    assert "create the folder out first" in job(number, "--html", "out/plan.html", code=2).err
    assert not forge.comments(number)
    assert "--html cannot write" in job(number, "--html", "x" * 300, code=2).err
