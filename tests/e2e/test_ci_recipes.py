"""The recipes of docs/ci.md, step by step, with no controller."""

import os
import shutil

import pytest
import yaml

from asbuilt.sandbox import programs
from tests.support import objects
from tests.support.commands import run
from tests.support.forges.hosted import HostedGitLab
from tests.support.git_servers import HttpGit
from tests.support.repositories import LocalRepository, deployment
from tests.support.runner import LINTERS, ROOT, Runner, actions_variables, recipe


def viewing_kubeconfig(folder):
    """Made by the page's own commands, for an account of this test's own."""
    script = recipe("Naming the pods", "sh").replace("asbuilt-ci", objects.unique("asbuilt-ci"))
    run("bash", "-e", "-c", script, cwd=folder, code=0)
    return folder / "ci.kubeconfig"


def test_with_the_view_role_one_comment_names_the_pods_and_a_second_run_edits_it(
    cluster, namespace, kubectl, repository, bot, tmp_path, eventually
):
    before = {
        "deploy/web.yaml": deployment("web", 2),
        "deploy/worker.yaml": deployment("worker", 1),
        "deploy/cache.yaml": deployment("cache", 1),
    }
    repository.push(before)
    kubectl("apply", "-n", namespace, "-f", repository.checkout / "deploy")
    web, worker, cache = (
        set(objects.ready_pods(cluster, namespace, count, f"app={name}"))
        for name, count in (("web", 2), ("worker", 1), ("cache", 1))
    )
    kubeconfig = viewing_kubeconfig(tmp_path)

    def may(*action):
        asked = ("auth", "can-i", *action, "-n", namespace)
        return run("kubectl", "--kubeconfig", kubeconfig, *asked).code == 0

    eventually(lambda: may("list", "pods"))
    assert not may("get", "secrets")
    assert not may("patch", "deployments")
    new_web = deployment("web", 2, "registry.example/web:2")
    pull = repository.propose({"deploy/web.yaml": new_web, "deploy/worker.yaml": None})
    secrets = {"GITHUB_TOKEN": bot.token, "ASBUILT_KUBECONFIG": kubeconfig.read_text()}

    def job(name):
        runner = Runner(tmp_path / name, actions_variables(pull, tmp_path), secrets)
        result = runner.github(options=f"-n {namespace}\n--cluster-name prod").expect(0)
        assert bot.token not in result.text
        assert not list((tmp_path / name).rglob("kubeconfig*"))
        [comment] = pull.comments()
        return comment, {pod for pod in web | worker | cache if pod in comment["body"]}

    first, named = job("first")
    assert named == web | worker
    status = pull.statuses()["asbuilt/ci/deploy@prod"]
    assert (status["status"], status["target_url"]) == ("success", first["html_url"])
    assert "2 instances restart" in status["description"]
    assert "1 stops" in status["description"]

    head = repository.push({"deploy/web.yaml": before["deploy/web.yaml"]}, pull.branch)
    eventually(lambda: pull.head() == head)
    second, named = job("second")
    assert second["id"] == first["id"]
    assert named == worker


@pytest.fixture(params=["installed", pytest.param("from Git", marks=pytest.mark.slow)])
def runner(request, tmp_path, user_environment, monkeypatch):
    """Makes the runner. The slow one installs asbuilt, and has no Helm or Kustomize of its own."""
    if request.param == "installed":
        request.getfixturevalue("tools")
        yield lambda variables, secrets: Runner(tmp_path / "job", variables, secrets)
        return
    source = LocalRepository(tmp_path / "asbuilt")
    shutil.copytree(ROOT / "controller", source.folder / "controller")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, source.folder)
    source.push({})
    folders = os.environ["PATH"].split(os.pathsep)
    bare = [each for each in folders if not shutil.which("kustomize", path=each)]
    monkeypatch.setenv("PATH", os.pathsep.join(bare))
    pip_settings = {"XDG_CONFIG_HOME": f"{user_environment.get('HOME', '')}/.config"}
    with HttpGit(source) as server:
        yield lambda variables, secrets: Runner(
            tmp_path / "job", variables | pip_settings, secrets, server.url
        )


BASE = {"deploy/kustomization.yaml": "resources: [web.yaml]", "deploy/web.yaml": deployment()}
CHANGE = {"deploy/web.yaml": deployment(image="registry.example/web:2")}


@pytest.mark.timeout(900)
@pytest.mark.parametrize("forge", ["github", "gitea"])
def test_a_workflow_comments_with_no_cluster(forge, repository, bot, runner, tmp_path):
    repository.push(BASE)
    pull = repository.propose(CHANGE)
    job = runner(actions_variables(pull, tmp_path), {f"{forge.upper()}_TOKEN": bot.token})
    if forge == "github":  # the action may follow a checkout of the pull request
        (job.workspace / "venv.py").write_text("raise SystemExit('this was imported')")
    getattr(job, forge)().expect(0)
    [comment] = pull.comments()
    assert "web:2" in comment["body"]
    assert "<h1>1 workload restarts</h1>" in job.artifact.read_text()
    assert pull.statuses()["asbuilt/ci/deploy"]["status"] == "success"


@pytest.mark.timeout(900)
def test_the_gitlab_template_comments_with_no_cluster(runner, tmp_path):
    with HostedGitLab(tmp_path) as gitlab:
        gitlab.origin.push(BASE)
        number = gitlab.propose(CHANGE)
        job = runner(gitlab.variables(number), {})
        job.gitlab().expect(0)
        [(_, body)] = gitlab.comments(number)
    assert "web:2" in body
    assert "<h1>1 workload restarts</h1>" in job.artifact.read_text()


def test_the_action_fails_when_the_command_does(tools, tmp_path):
    job = Runner(tmp_path, {"GITHUB_ACTIONS": "true"}, {"GITHUB_TOKEN": "unused"})
    stop, *said, resume = job.github().expect(2).out.splitlines()
    assert "GITHUB_EVENT_PATH" in said[0]
    assert job.artifact is None
    assert resume == f"::{stop.removeprefix('::stop-commands::')}::"


def test_actionlint_accepts_the_action_and_the_workflows(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(programs.fetch(LINTERS)), prepend=os.pathsep)
    run("git", "init", cwd=tmp_path, code=0)
    shutil.copy(ROOT / "action.yml", tmp_path)
    (workflows := tmp_path / ".github" / "workflows").mkdir(parents=True)
    github = recipe("GitHub Actions").replace("ops/asbuilt@main", "./")
    (workflows / "github.yml").write_text(github)
    (workflows / "gitea.yml").write_text(recipe("Gitea Actions"))
    run("actionlint", "-ignore", 'upload-artifact@v3" action is too old', cwd=tmp_path, code=0)

    (workflows / "github.yml").write_text(github.replace("path:", "folder:"))
    assert 'input "folder" is not defined' in run("actionlint", cwd=tmp_path, code=1).out

    # actionlint leaves out the scripts of an action's own steps.
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    template = yaml.safe_load((ROOT / "config" / "ci" / "gitlab.yml").read_text())
    scripts = [step["run"] for step in action["runs"]["steps"] if "run" in step]
    for script in (*scripts, *template[".asbuilt"]["script"]):
        run("shellcheck", "--shell=bash", "-", input=f"set -e\n{script}", code=0)
