"""asbuilt as pip installs it: outside the checkout, with only its declared dependencies."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from asbuilt.sandbox.processes import free_port
from tests.support import loop
from tests.support.commands import run
from tests.support.ui import start_ui

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.slow  # each installs every dependency from the package index


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree's files, as they would be committed."""
    copy = tmp_path / "source"
    listed = run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT, code=0)
    for name in listed.out.splitlines():
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    for step in (("init",), ("add", "--all"), ("commit", "--message", "Snapshot")):
        run("git", *step, cwd=copy, code=0)
    return copy


@pytest.fixture(params=["wheel", "git+file"])
def installed(request, source, tmp_path, user_environment):
    pip_settings = {"HOME": user_environment.get("HOME", "")}
    if request.param == "wheel":
        run(
            sys.executable, "-m", "build", "-o", tmp_path / "dist", source, env=pip_settings, code=0
        )
        [requirement] = (tmp_path / "dist").glob("*.whl")
    else:
        requirement = f"git+{source.as_uri()}"
    programs = tmp_path / "venv" / "bin"
    run(sys.executable, "-m", "venv", programs.parent, code=0)
    run(programs / "pip", "install", "--no-compile", requirement, env=pip_settings, code=0)
    shutil.rmtree(source)
    script = "import asbuilt; print(asbuilt.__file__)"
    assert run(programs / "python", "-c", script, cwd=tmp_path).out.startswith(str(programs.parent))
    return programs / "asbuilt"


@pytest.mark.timeout(900)
def test_diff_apply_and_run(installed, cluster, namespace, repository, bot, background, tmp_path):
    shop = shutil.copytree(loop.SHOP, tmp_path / "shop")
    assert (
        "6 instances start" in run(installed, "diff", shop, "-n", namespace, cwd=shop, code=1).out
    )
    html = run(installed, "diff", shop, "-n", namespace, "-o", "html", cwd=shop, code=1).out
    assert "<h1>6 instances start</h1>" in html  # it is made of every template, style and script
    run(installed, "apply", shop, "-n", namespace, "--yes", cwd=shop, code=0)
    run(installed, "diff", shop, "-n", namespace, cwd=shop, code=0)

    commit = repository.push({"shop": shop})
    run(installed, *loop.track_arguments(repository, bot, namespace, "shop", tmp_path), code=0)
    controller = background(
        installed, "run", "--listen", f"127.0.0.1:{free_port()}", "-n", namespace
    )
    loop.applied(cluster, namespace, "shop", commit)
    loop.change_the_shop(cluster, namespace, repository)
    assert controller.terminate() == 0

    ui = start_ui(background, "-n", namespace, program=[installed])
    for path in ("/", "/grid"):
        ui.showing(path, "shop", "Applied")
    page = ui.showing(f"/stacks/{namespace}/shop", "History")
    ui.showing(re.search(r'href="([^"]*/pods/[^?]*)', page.html)[1], "UID")
    assert ui.process.terminate() == 0

    without_extra = run(installed, "sandbox", env={"ASBUILT_SANDBOX_CACHE": tmp_path}, code=2)
    assert "py-rattler" in without_extra.err
