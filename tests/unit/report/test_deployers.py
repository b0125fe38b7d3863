"""What the views say where another tool deploys."""

from dataclasses import replace

import pytest

from asbuilt.core.errors import Origin, Problem
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.plan.deployed import unknown_plan
from asbuilt.plan.model import Action, Fate, InstanceFate, ObjectChange, Plan, WorkloadChange
from asbuilt.report import impact, markdown, text
from asbuilt.report.document import document

RELEASE = ObjectRef("helm.toolkit.fluxcd.io", "HelmRelease", "shop", "web")
WEB = ObjectRef("apps", "Deployment", "shop", "web")
NOTHING = Plan("prod", StackId("shop", "web"), "", foreign=True, deployer=RELEASE)
UNKNOWN = unknown_plan("prod", NOTHING.stack, RELEASE, [Problem("no chart", Origin("web.yaml", 7))])
SUSPENDED = replace(NOTHING, withheld="suspended, so nothing is deployed")


def doing(fate, size):
    pods = (InstanceFate("1", "web-5d9-x7k2p", "x7k2p", fate),)
    return replace(
        NOTHING,
        objects=(ObjectChange("main", "apps/v1", WEB, Action.UPDATE),),
        workloads=(WorkloadChange("main", WEB, 1, size, instances=pods, effect=fate),),
    )


RESTARTS, STOPS = doing(Fate.RESTARTED, 1), doing(Fate.REMOVED, 0)


@pytest.mark.parametrize(
    ("plans", "words"),
    [
        ([NOTHING], "no changes"),
        ([NOTHING, UNKNOWN], "what 1 deployer will restart is unknown"),
        ([RESTARTS, UNKNOWN], "1 instance restarts; what 1 deployer will restart is unknown"),
        ([STOPS, RESTARTS, STOPS], "1 instance stops"),
        ([SUSPENDED], "suspended, so nothing is deployed"),
        (
            [RESTARTS, SUSPENDED],
            "1 instance restarts; 1 deployer: suspended, so nothing is deployed",
        ),
    ],
)
def test_the_first_line(plans, words):
    assert impact.headline(*plans) == words


def test_no_view_takes_unknown_for_nothing():
    sections = [markdown.Section(UNKNOWN.stack, UNKNOWN)]
    views = (text.text(UNKNOWN), markdown.comment(sections, "prod"))
    for view in (*views, markdown.summary(sections)):
        assert "is unknown" in view
        assert "no instance" not in view
    assert all("web.yaml:7" in view for view in views)
    shown = document(UNKNOWN)
    assert shown["deployer"] == {"kind": "HelmRelease", "namespace": "shop", "name": "web"}
    assert (shown["unknown"], shown["workloads"][0]["effect"]) == (True, "unknown")


def test_each_deployer_of_a_stack_has_a_row():
    parent = RELEASE._replace(group="kustomize.toolkit.fluxcd.io", kind="Kustomization")
    parts = (RESTARTS, replace(SUSPENDED, deployer=parent))
    body = markdown.comment([markdown.Section(StackId("ops", "fleet"), parts=parts)], "prod")
    assert "| `HelmRelease shop/web` | 1 instance restarts" in body
    assert "| `Kustomization shop/web` | suspended" in body
    assert "`web-5d9-x7k2p`" in body
