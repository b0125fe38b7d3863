"""`diff -o html`, with no cluster. tests/cluster/plan/test_secrecy.py has the live Secrets."""

import json

import pytest
from playwright.sync_api import expect
from yaml import dump, safe_load

from tests.support import manifests as m
from tests.support.deployers import HERE, application
from tests.support.imports import imported_by
from tests.support.repositories import LocalRepository, config_map, deployment


@pytest.fixture
def repository(tmp_path):
    made = LocalRepository(tmp_path / "deploy")
    made.git("remote", "add", "origin", HERE)
    return made


def test_expanded_stacks_with_a_secret_an_unknown_and_one_left_out(
    asbuilt, repository, page, tmp_path
):
    def version(number):
        return {
            "cart/web.yaml": deployment(image=f"registry.example/web:{number}"),
            "cart/login.yaml": json.dumps(m.secret(password=f"canary-{number}")),
            "wiki/settings.yaml": config_map(mode=f"größe-{number}"),
        }

    away = safe_load(application("away", "wiki"))
    away["spec"]["destination"] = {"name": "edge", "namespace": "shop"}
    apps = {f"apps/{name}.yaml": application(name, name, name) for name in ("cart", "wiki")}
    base = repository.push(apps | {"apps/away.yaml": dump(away)} | version(1))
    repository.push(version(2) | {"apps/lost.yaml": application("lost", "nowhere")})

    flags = ("--expand", "--offline", "--base", base, "-o", "html")
    ascii_only = {"PYTHONIOENCODING": "ascii"}
    html = asbuilt.subprocess(
        "diff", repository.folder / "apps", *flags, env=ascii_only, code=1
    ).out
    assert "canary" not in html
    assert m.encoded("canary")[:8] not in html
    (tmp_path / "plan.html").write_text(html, "utf-8")
    page.goto((tmp_path / "plan.html").as_uri() + "#?stack=Application/argocd/wiki")
    expect(page.locator("ins:visible")).to_have_text("mode: größe-2")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator("h1")).to_contain_text("1 workload restarts; what 1 deployer will restart")
    expect(page.locator("#not-planned")).to_contain_text("argocd/away is left out")
    expect(page.locator(".diff", has_text="Secret cart/login")).to_contain_text(
        "(sensitive, after)"
    )
    expect(page.locator("main")).to_contain_text("nowhere does not exist")


def test_only_html_imports_jinja(repository):
    base = repository.push({"app/settings.yaml": config_map()})
    command = ("diff", repository.folder / "app", "--offline", "--base", base)
    assert "jinja2" not in imported_by(*command)
    assert "jinja2" in imported_by(*command, "-o", "html")
