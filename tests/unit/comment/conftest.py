import pytest

from asbuilt.forge import github as adapter
from asbuilt.forge.budget import WriteLimits
from tests.support.forges.hosted import HostedGitHub, HostedGitLab
from tests.support.repositories import deployment


@pytest.fixture
def forge(request, tmp_path, monkeypatch):
    """GitHub unless a test asks for another. Its base has a Deployment, and the job no checkout."""
    monkeypatch.setattr(adapter, "WRITE_LIMITS", WriteLimits())
    (tmp_path / "workspace").mkdir()
    monkeypatch.chdir(tmp_path / "workspace")
    kind = {"github": HostedGitHub, "gitlab": HostedGitLab}[getattr(request, "param", "github")]
    with kind(tmp_path) as running:
        running.origin.push({"deploy/web.yaml": deployment()})
        yield running


@pytest.fixture
def job(forge, asbuilt, monkeypatch):
    """`job(number, *options)` runs `comment --offline` with the runner's variables."""

    def run(number, *options, path="deploy", code=0):
        for name, value in forge.variables(number).items():
            monkeypatch.setenv(name, value)
        result = asbuilt("comment", path, "--offline", *options, code=code)
        assert forge.job_token not in result.text
        assert "Traceback" not in result.text
        return result

    return run
