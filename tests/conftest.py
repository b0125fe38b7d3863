"""Fixtures for all tests. Each test process has one sandbox, started when first needed."""

import os
import signal
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest

pytest.register_assert_rewrite("tests.support")

from asbuilt.core.errors import AsbuiltError  # noqa: E402
from asbuilt.core.objects import STACK, ObjectRef  # noqa: E402
from asbuilt.kube.errors import ApiError  # noqa: E402
from asbuilt.sandbox import programs, versions  # noqa: E402
from asbuilt.sandbox.repository import Repository  # noqa: E402
from asbuilt.sandbox.sandbox import Sandbox  # noqa: E402
from tests.support import audit as audit_log  # noqa: E402
from tests.support import commands, objects, waiting  # noqa: E402
from tests.support.api_proxy import api_proxy  # noqa: E402, F401
from tests.support.browser import chromium, page  # noqa: E402, F401
from tests.support.controller import (  # noqa: E402, F401
    controller,
    new_stack,
    origin,
    start_controller,
)
from tests.support.release import release  # noqa: E402, F401

# A shell's background job ignores Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    try:
        versions.chosen()
    except AsbuiltError as error:
        raise pytest.UsageError(str(error)) from None


def pytest_report_header():
    return f"Kubernetes: {versions.chosen()}"


def pytest_collection_modifyitems(items):
    """In CI, a test that shares real servers with others gets a second try.

    The summary lists each as RERUN, with the first failure: it is a race to be mended.
    """
    if os.environ.get("CI"):
        for item in items:
            if "sandbox" in item.fixturenames:
                item.add_marker(pytest.mark.flaky(reruns=1))


@pytest.fixture(scope="session", autouse=True)
def user_environment(tmp_path_factory):
    """Hides the user's home, kubeconfig and settings from all tests; gives them as they were."""
    original = dict(os.environ)
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(programs.CACHE_VARIABLE, str(programs.cache_folder()))
        for name in original:
            if name.startswith(
                ("XDG_", "KUBE", "HELM_", "GIT_", "SSH_", "FORCE_COLOR", "PYTHONDONT")
            ):
                patch.delenv(name)
            elif name.startswith(("GITHUB_", "GITLAB_", "GITEA_", "FORGEJO_", "GH_", "CI_")):
                patch.delenv(name)  # or `comment` would find the job that runs these tests
        patch.delenv("ASBUILT_TOKEN", raising=False)
        patch.setenv("HOME", str(home))
        patch.setenv("KUBECONFIG", str(home / "no-kubeconfig"))
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        patch.setenv("COLUMNS", "200")
        (home / ".gitconfig").write_text(
            "[user]\nname = dev\nemail = dev@sandbox.example\n[init]\ndefaultBranch = main\n"
        )
        yield original


@pytest.fixture(autouse=True)
def _no_cluster_unless_asked(request, monkeypatch):
    if "sandbox" not in request.fixturenames:
        monkeypatch.setenv("KUBECONFIG", str(Path.home() / "no-kubeconfig"))


@pytest.fixture(scope="session")
def tools(user_environment):
    """Puts kubectl, Helm 4, kustomize and sops first on PATH, and gives their folder."""
    folder = programs.fetch(programs.CLIENTS)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"
    return folder


@pytest.fixture
def helm3(tools, monkeypatch):
    """Puts Helm 3 in front of Helm 4 for one test."""
    monkeypatch.setenv("PATH", str(programs.fetch(programs.HELM_3)), prepend=os.pathsep)


@pytest.fixture(scope="session")
def sandbox(tools):
    """The running sandbox. $KUBECONFIG names it in tests that use this fixture."""
    with Sandbox(audit=True) as running:
        os.environ["KUBECONFIG"] = str(running.kubeconfig)
        yield running


@pytest.fixture
def cluster(sandbox):
    """The cluster as its administrator, with nothing discovered yet."""
    return sandbox.control_plane.connect()


@pytest.fixture
def new_namespace(cluster):
    """Makes namespaces. Deleting one is costly, so only their Stacks go after the test."""
    names = []

    def create(prefix="test"):
        names.append(objects.create_namespace(cluster, objects.unique(prefix)))
        return names[-1]

    yield create
    for name in names:
        _remove(cluster, name, "stacksets")  # first, or it would make its Stacks again
        _remove(cluster, name, "stacks")


def _remove(cluster, namespace, plural):
    try:
        path = f"/apis/{STACK.group}/v1alpha1/namespaces/{namespace}/{plural}"
        stacks = cluster.request("GET", path).body["items"]
    except AsbuiltError:  # the CRD is not installed
        return
    cluster.discovery.forget()
    for stack in stacks:
        with suppress(ApiError):  # a controller may be removing it too
            cluster.delete(ObjectRef.of(stack))
            cluster.patch(ObjectRef.of(stack), {"metadata": {"finalizers": None}})


@pytest.fixture
def namespace(new_namespace):
    """The name of a namespace made for this test."""
    return new_namespace()


@pytest.fixture(scope="session")
def node(sandbox):
    """The simulated node: `tell`, `rule`, `release`."""
    return sandbox.node


@pytest.fixture(scope="session")
def audit(sandbox):
    """`with audit() as requests:` lists what the API server was asked inside the block."""
    return partial(audit_log.recording, sandbox.control_plane.audit_log)


@pytest.fixture(scope="session")
def gitea(sandbox):
    return sandbox.gitea


@pytest.fixture(scope="session")
def bot(gitea):
    """A Gitea user with only the token scopes that asbuilt needs."""
    return gitea.create_user("asbuilt")


@pytest.fixture
def repository(gitea, bot):
    """An empty private repository on Gitea that `bot` may write to."""
    created = Repository.create(gitea, objects.unique("deploy"))
    created.grant(bot)
    return created


@pytest.fixture
def prometheus(sandbox):
    """Prometheus, with no targets or rules. Series of earlier tests may remain."""
    yield sandbox.prometheus
    sandbox.prometheus.reset()


@pytest.fixture(scope="session")
def kubectl(sandbox):
    """`kubectl("get", "pods", input="", code=0)` gives a Result."""
    return partial(commands.run, "kubectl", "--kubeconfig", sandbox.kubeconfig, code=0)


@pytest.fixture(scope="session")
def asbuilt():
    """`asbuilt("diff", path, code=1)` runs in this process, `asbuilt.subprocess` in its own."""
    return commands.Asbuilt()


@pytest.fixture
def background(sandbox):
    """`background(*command, env={})` starts a program, and kills it after the test."""
    started = []

    def start(*command, env=None):
        name = objects.unique("background")
        started.append(commands.Background(sandbox.processes, command, name, env))
        return started[-1]

    yield start
    for each in started:
        each.kill()
        print(each.log()[-20_000:])  # pytest shows it if the test failed


@pytest.fixture(scope="session")
def eventually():
    return waiting.eventually


@pytest.fixture(scope="session")
def corpus():
    """The folder of real upgrades, each with `before` and `after`."""
    folder = os.environ.get("ASBUILT_CORPUS")
    if not folder:
        pytest.skip(
            "set ASBUILT_CORPUS to a folder with the online-boutique and kube-prometheus upgrades"
        )
    assert Path(folder).is_dir(), f"ASBUILT_CORPUS names {folder}, which is not a folder"
    return Path(folder).resolve()
