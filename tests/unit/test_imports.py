"""Commands that need no cluster do not wait for its client, or for Git's, to load."""

from pathlib import Path

import pytest

from tests.support.imports import imported_by

HEAVY = {"urllib3", "git"}
SAMPLES = Path(__file__).parents[2] / "config" / "samples"


def test_help():
    imported = imported_by("--help")
    assert "typer" in imported
    assert not imported & (HEAVY | {"httpx", "prometheus_client", "pydantic"})


@pytest.mark.parametrize("blueprint", [True, False])
def test_validate(blueprint, tmp_path):
    (tmp_path / "a.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    imported = imported_by("validate", SAMPLES / "shop" if blueprint else tmp_path)
    assert "yaml" in imported
    assert not imported & HEAVY
