"""Filters, the grid, the graph and links, from values."""

import pytest

from asbuilt.api.resource import StackResource
from asbuilt.client.overview import Line
from asbuilt.core.objects import StackId
from asbuilt.web import graph
from asbuilt.web.filters import OTHER, Filters, grid
from asbuilt.web.links import Links
from asbuilt.web.summary import Summary

COMMIT = "a" * 40


def summary(name, namespace="platform", images=("web:1",), cluster="", **labels):
    line = Line(StackId(namespace, name), True, "Applied", cluster=cluster)
    return Summary(line, labels, namespace, "", images, None)


def names(stacks):
    return [each.line.stack.name for each in stacks]


@pytest.mark.parametrize(
    ("filters", "found"),
    [
        (Filters(), ["web", "mail"]),
        (Filters(q="WEB"), ["web"]),
        (Filters(q="postfix:3 applied"), ["mail"]),
        (Filters(q="env=prod"), ["web"]),  # a label is matched whole, as by a selector
        (Filters(q="prod"), ["web", "mail"]),
        (Filters(q="web", namespace="office"), []),
    ],
)
def test_filters(filters, found):
    mail = summary("mail", "office", ("postfix:3",), env="preprod")
    assert names(filters.search([summary("web", env="prod"), mail])) == found


def test_the_grid_goes_by_labels_and_else_by_name_and_place():
    laid = grid([
        summary("one", app="web", env="production"),
        summary("web-staging", "staging", images=("web:2",)),
        summary("mail", cluster="dev"),
        summary("mail", "production", images=None),
        summary("wiki", "tools"),
    ])  # fmt: skip
    assert laid.environments == ["dev", "staging", "production", OTHER]
    assert {app: {env: names(it) for env, it in row.items()} for app, row in laid.apps.items()} == {
        "web": {"production": ["one"], "staging": ["web-staging"]},
        "mail": {"dev": ["mail"], "production": ["mail"]},
        "wiki": {OTHER: ["wiki"]},
    }
    assert laid.differs("web")
    assert not laid.differs("mail")


def test_the_grid_counts_what_has_no_column():
    laid = grid([summary("web", f"team-{number}") for number in (*range(20), 19)])
    assert (len(laid.environments), laid.left_out) == (12, 8)
    assert "team-19" in laid.environments


def test_components_stand_right_of_what_they_need_and_no_arrow_passes_behind_one():
    needs = {"db": [], "dns": [], "api": ["db"], "web": ["api", "db", "dns"], "lone": ["gone"]}
    laid = graph.layout(needs)
    x = {name: place[0] for name, place in laid.places.items()}
    assert x["db"] == x["dns"] == x["lone"] < x["api"] < x["web"]
    assert len(set(laid.places.values())) == len(needs)
    _, _, from_dns = laid.arrows  # that web needs db follows from the other two
    beside_api = f"{x['api'] - 8} {laid.places['api'][1] + graph.HEIGHT // 2}h"
    assert beside_api in laid.arrows[0]
    assert beside_api not in from_dns


def links(url, **spec):
    manifest = {
        "metadata": {"namespace": "a", "name": "b"},
        "spec": {"source": {"url": url}} | spec,
    }
    return Links.of(StackResource.proposed(manifest))


@pytest.mark.parametrize(
    ("url", "forge", "pull"),
    [
        ("git@github.com:ops/deploy.git", None, "https://github.com/ops/deploy/pull/7"),
        ("https://gitlab.com/a/b/c.git", None, "https://gitlab.com/a/b/c/-/merge_requests/7"),
        ("http://git.example:3000/a/b", "gitea", "http://git.example:3000/a/b/pulls/7"),
        ('https://git.example/a/"b', "gitea", "https://git.example/a/%22b/pulls/7"),
        ("https://git.example/a/b", None, ""),
    ],
)
def test_links_to_a_forge(url, forge, pull):
    found = links(url, forge=forge and {forge: {}})
    assert found.pull_request(7) == pull
    assert found.commit(COMMIT).endswith(f"/commit/{COMMIT}") == bool(pull)
    assert not found.commit(f"{COMMIT}-dirty")


@pytest.mark.parametrize(
    "url", ["javascript://a/%0Aalert(1)", "data:text/html,x", "file:///a", "/a"]
)
@pytest.mark.parametrize("forge", [None, {"gitea": {}}])
def test_only_http_and_https_are_linked(url, forge):
    found = links(url, forge=forge)
    for each in (found.repository, found.commit(COMMIT), found.pull_request(7)):
        assert each == "" or each.startswith("https://")
