"""`comment` with a cluster, and with flags in place of a runner's variables."""

import json

import pytest

from tests.support import objects
from tests.support.forges.hosted import HostedGitLab

PEEKING = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  found: {{ lookup "v1" "Secret" .Release.Namespace "database" | toJson | quote }}
  level: debug
"""


@pytest.fixture
def job(asbuilt, namespace, tmp_path, monkeypatch):
    """Gives the result and the comment, for a pull request whose chart looks for a Secret."""
    monkeypatch.chdir(tmp_path)
    with HostedGitLab(tmp_path) as gitlab:
        chart = json.dumps({"apiVersion": "v2", "name": "app", "version": "1.0.0"})
        gitlab.origin.push({"README.md": "words"})
        number = gitlab.propose({"app/Chart.yaml": chart, "app/templates/settings.yaml": PEEKING})
        monkeypatch.setenv("GITLAB_TOKEN", gitlab.job_token)
        place = ["--forge=gitlab", "--repository", gitlab.git_url, "--pull-request", number]

        def run(*options, code):
            result = asbuilt("comment", "app", "-n", namespace, *place, *options, code=code)
            return result, "".join(body for _, body in gitlab.comments(number))

        yield run


def test_a_full_plan_gets_no_lookup_even_when_asked(job, kubectl, namespace):
    kubectl("create", "secret", "generic", "database", "-n", namespace, "--from-literal=canary=a")
    result, comment = job("--helm-lookup", code=0)
    assert "level: debug" in comment
    assert "canary" not in comment + result.text
    kubectl("get", "configmap", "settings", "-n", namespace, code=1)


def test_a_refusal_names_the_mode_that_needs_fewer_rights(
    job, sandbox, cluster, kubectl, namespace, tmp_path
):
    kubectl("create", "serviceaccount", "nobody", "-n", namespace)
    token = objects.token_of(cluster, namespace, "nobody")
    kubeconfig = sandbox.control_plane.write_kubeconfig(tmp_path / "kubeconfig", token)
    result, comment = job("--kubeconfig", kubeconfig, code=2)
    assert "--read-only" in result.err
    assert "--read-only" in comment


def test_with_no_kubeconfig_nothing_is_posted(job, tmp_path):
    result, comment = job("--read-only", "--kubeconfig", tmp_path / "missing", code=2)
    assert "add --offline" in result.err
    assert comment == ""
