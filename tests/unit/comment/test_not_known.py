"""A job never answers with a plain green where it has not looked."""

import pytest
from yaml import dump, safe_load

from tests.support.deployers import application
from tests.support.repositories import deployment


def test_a_removed_path_says_the_ways_out(forge, job):
    result = job(forge.propose({"deploy/web.yaml": None}), "-o", "markdown", code=2)
    assert "this pull request removes deploy" in result.err
    assert "`default/deploy`: cannot be planned" in result.out
    emptied = job(forge.propose({"deploy/web.yaml": None, "deploy/.gitkeep": ""}))
    assert "1 workload stops" in emptied.err


@pytest.mark.parametrize("flags", [[], ["--expand"]])
def test_a_moved_path_is_unknown_and_an_added_one_is_not(forge, job, flags):
    added = {"shop/web.yaml": deployment()}
    moved = job(forge.propose(added | {"deploy/web.yaml": None}), *flags, path="shop")
    assert "shop is new, and this change deletes deploy/web.yaml" in moved.out
    assert "is unknown" in moved.err
    assert "unknown" not in job(forge.propose(added), *flags, path="shop").text


def test_a_values_file_that_the_pull_request_adds(forge, job, tools):
    files = {
        "Chart.yaml": "{apiVersion: v2, name: web, version: 1.0.0}",
        "templates/web.yaml": deployment(image="web:{{ .Values.tag }}"),
        "values.yaml": "tag: 1",
    }
    forge.origin.push({f"chart/{name}": text for name, text in files.items()})
    result = job(forge.propose({"prod.yaml": "tag: 2"}), "-f", "prod.yaml", path="chart")
    assert result.err.endswith(": 1 workload restarts; 1 to update\n")


def test_deployers_that_are_not_followed_are_in_the_status(forge, job):
    app = safe_load(application("shop", "deploy", "shop"))
    app["spec"]["destination"] = {"name": "edge", "namespace": "shop"}
    forge.origin.push({"apps/shop.yaml": dump(app)})
    number = forge.propose({"deploy/web.yaml": deployment(image="registry.example/web:2")})

    assert "deploys from here, without --expand" in job(number, path="apps").err
    expanded = job(number, "--expand", path="apps").err
    assert "not known for 1 deployer with another --destination" in expanded
