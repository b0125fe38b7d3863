"""Many stacks at a glance: their order, their notes, and rights that are missing."""

from types import SimpleNamespace

import pytest

from asbuilt.cli.overview import lines
from asbuilt.client import overview
from asbuilt.core.errors import InputError
from asbuilt.kube.errors import ApiError

COMMIT = "a" * 40


def stack(name, reason, ready, generation=1, status=None, **spec):
    said = {"type": "Ready", "status": str(ready), "reason": reason, "message": f"of\n{name}"}
    metadata = {"name": name, "namespace": "prod", "uid": name, "creationTimestamp": ""}
    return {
        "metadata": metadata | {"generation": generation},
        "spec": {"source": {"url": "https://git.example/deploy.git"}, **spec},
        "status": {"observedGeneration": 1, "conditions": [said], **(status or {})},
    }


def forbidden(*_, **__):
    raise ApiError(403, b"forbidden")


@pytest.fixture
def read(monkeypatch):
    def run(stacks, records=lambda *_: [], labels=None):
        monkeypatch.setattr(overview.store, "stacks", records)
        items = stacks if callable(stacks) else lambda *_, **__: stacks
        discovery = SimpleNamespace(resource=lambda _: True, forget=lambda: None)
        cluster = SimpleNamespace(items=items, discovery=discovery)
        return overview.read_overview(cluster, "", labels)

    return run


def test_trouble_comes_first_and_a_stale_status_is_not_ready(read):
    found = read([
        stack("a", "Applied", True),
        stack("b", "Applied", True, pin=COMMIT),
        stack("c", "Applied", True, generation=2),
        stack("d", "RolledBack", False, status={"rollback": {"failedRevision": COMMIT}}),
    ])  # fmt: skip
    assert [" ".join(line.split()) for line in lines(found)][1:] == [
        "prod d no RolledBack - rolled back from aaaaaaa",
        "of d",
        "prod c no Pending -",
        "no controller has seen its last edit yet",
        "prod b yes Applied - pinned to aaaaaaa",
        "prod a yes Applied -",
        "4 stacks, 2 ready",
    ]


def test_a_missing_right_is_said_and_is_never_all_ready(read):
    fine = [stack("a", "Applied", True)]
    for found, kind in ((read(fine, forbidden), "Secrets"), (read(forbidden), "Stacks")):
        assert f"incomplete: you may not list {kind} in all namespaces" in list(lines(found))[-1]
        assert not found.ready
    assert read(fine, forbidden, labels="env=prod").ready
    for options in ({"records": forbidden}, {"labels": "env=prod"}):
        with pytest.raises(InputError, match="you may not list Stacks"):
            read(forbidden, **options)
