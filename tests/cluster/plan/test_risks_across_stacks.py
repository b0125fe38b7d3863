"""Pods that one stack loses, and another stack of the same change brings."""

from dataclasses import replace

from asbuilt.core.errors import Problem
from asbuilt.plan.risks.together import judged_together
from asbuilt.report.markdown import comment
from asbuilt.report.section import Obstacle, Section
from asbuilt.review.family import Family
from asbuilt.review.remarks import remarked
from tests.cluster.plan.test_risks import KEEP, budget, web
from tests.support import manifests as m

FRONT, OTHER = m.service(selector={"tier": "front"}), m.config_map("other")
NO_PODS, TOO_FEW, ELSEWHERE = "service-without-pods", "budget-cannot-hold", "pods-elsewhere"


def codes(plan, other):
    return [each.code for each in judged_together(plan, [plan, other]).warnings]


def test_a_successor_in_another_stack_counts(stack, new_stack_here):
    stack.apply(web(2), FRONT, budget(minAvailable=2))
    old, new = stack.plan(FRONT, budget(minAvailable=2)), new_stack_here("new")
    enough = new.plan(web(2, "next"))

    assert codes(old, enough) == [ELSEWHERE, ELSEWHERE]
    assert codes(old, new.plan(web(1, "next"))) == [ELSEWHERE, TOO_FEW]
    for useless in (
        new.plan(web(0, "next")),
        new.plan(web(2, "next", tier="back")),
        replace(enough, cluster="far"),
        replace(enough, errors=(Problem("refused"),)),
    ):
        assert codes(old, useless) == [NO_PODS, TOO_FEW]

    def said(*obstacles):
        both = {stack.id: Section(stack.id, old), new.id: Section(new.id, enough)}
        both[new.id] = replace(both[new.id], obstacles=obstacles)
        return comment(list(remarked(both, {}, Family(), 0).values()), "")

    assert NO_PODS not in said()
    assert f"{stack.namespace}/next" in said().partition("gets those of")[2].partition("\n")[0]
    assert NO_PODS in said(Obstacle("suspended", "for now"))


def test_a_service_that_its_own_stack_deletes_or_points_elsewhere(stack, new_stack_here):
    services = new_stack_here("services")
    stack.apply(KEEP, web())
    services.apply(OTHER, FRONT)
    gone = stack.plan(KEEP)

    assert codes(gone, services.plan(OTHER, FRONT)) == [NO_PODS]
    assert codes(gone, services.plan(OTHER, m.service(selector={"app": "web"}))) == [NO_PODS]
    assert codes(gone, services.plan(OTHER)) == []
    pointed = services.plan(OTHER, m.service(selector={"app": "next"}))
    assert codes(gone, pointed) == []
    assert codes(pointed, gone) == [NO_PODS]
    assert codes(pointed, stack.plan(KEEP, web(name="next"))) == [ELSEWHERE]
