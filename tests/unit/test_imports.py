"""Commands that need no cluster do not wait for its client, or for Git's, to load."""

import sys
from pathlib import Path

import pytest

from tests.support.commands import run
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
    assert ("pydantic" in imported) == blueprint


def test_a_record_is_read_without_loading_pydantic():
    script = """
import sys
from asbuilt.core.objects import StackId
from asbuilt.record import codec, model
record = model.Record(StackId("a", "b"))
assert codec.unpack(codec.pack(record), "") == record
assert "pydantic" not in sys.modules
"""
    run(sys.executable, "-c", script, code=0)


def test_a_connection_loads_no_more_of_the_kubernetes_package_than_it_needs():
    script = """
import sys
from asbuilt.kube import package
package.import_on_demand()
from asbuilt.kube.server import Server
Server("https://127.0.0.1:1").pools()
assert "kubernetes.client.rest" in sys.modules
assert not {"kubernetes.config", "oauthlib", "requests"} & sys.modules.keys()

import kubernetes
from kubernetes.utils import parse_quantity
assert kubernetes.config.load_kube_config and kubernetes.__version__
assert parse_quantity("1Ki") == kubernetes.utils.parse_quantity("1024")
assert not hasattr(kubernetes, "nothing")
"""
    run(sys.executable, "-c", script, code=0)
