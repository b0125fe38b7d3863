import pytest

from tests.support.blueprints import Project
from tests.support.charts import LiveChart


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def plan(asbuilt, namespace):
    """`plan(path, *arguments)` gives the JSON plan."""

    def make(path, *arguments):
        result = asbuilt("diff", path, "-n", namespace, "-o", "json", *arguments)
        assert result.code in (0, 1), result.text
        return result.json()

    return make


@pytest.fixture
def apply(asbuilt, namespace, plan):
    """Applies, checks that nothing is left to do, and gives the plan from before."""

    def run(path, *arguments):
        before = plan(path, *arguments)
        asbuilt("apply", path, "-n", namespace, "--yes", "--timeout", "60s", *arguments, code=0)
        assert plan(path, *arguments)["objects"] == []
        return before

    return run


@pytest.fixture
def chart(asbuilt, cluster, namespace, tmp_path):
    return LiveChart(asbuilt, cluster, namespace, tmp_path)
