"""Plans a stack as the tool that deploys it would: whether it acts, and at which Helm revision."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Notice, Problem
from asbuilt.core.live import substance
from asbuilt.core.objects import SECRET, ObjectRef, StackId, labels
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError
from asbuilt.plan import unknowns
from asbuilt.plan.any_revision import AnyRevision
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.model import Action, Fate, Plan
from asbuilt.plan.operators import METADATA_ONLY
from asbuilt.plan.planner import make_plan
from asbuilt.plan.tool_renders import ToolRender
from asbuilt.plan.work import Planned, PlanOptions
from asbuilt.render.desired import Desired, Renderable

_MOST_NAMED = 10


def plan_deployed(
    cluster: Cluster,
    stack: StackId,
    deployer: ObjectRef | None,
    rules: Rules,
    head: Renderable | None,
    options: PlanOptions,
) -> Planned:
    """`head` is None for a deployer that is gone. Its render errors are raised."""
    base = options.baseline
    if options.access.limited and rules.tool is Tool.FLUX_HELM:
        head, base = head and AnyRevision(head), base and AnyRevision(base)
    if head is None:  # a delete waits for no sync, and Flux leaves what a suspended one has
        rules = replace(rules, prune=rules.prune and not rules.suspended)
        rules = replace(rules, suspended=False, manual=False)
    elif not rules.may_empty and not head.render(None, None, lambda *_: 1).objects:
        rules = replace(rules, manual=True)
    if options.merged:
        rules = replace(rules, reinstall="", suspended=False, manual=False)
    installs = rules.reinstall or (rules.deleted_first and base is None)
    found = 0 if installs or options.access.limited else _release_revision(cluster, rules)
    live = 0 if installs else found or int(base is not None)
    deployed = max(live, 1)
    options = replace(
        options, rules=rules, deployer=deployer, baseline=base and ToolRender(base, rules, deployed)
    )
    planned = make_plan(cluster, stack, ToolRender(head, rules, deployed), options)
    runs_charts = rules.tool is not Tool.OTHER and not options.merged
    if _is_overlooked(planned):
        rules = replace(rules, idle="it differs only in what `ignoreDifferences` names")
    elif head and runs_charts and _renders_anew(planned, head, base, deployed):
        revision = live + 1 if rules.tool is Tool.FLUX_HELM else 1
        planned = make_plan(cluster, stack, ToolRender(head, rules, revision, True), options)
    return replace(planned, plan=when(planned.plan, rules))


def unknown_plan(
    cluster_name: str,
    stack: StackId,
    deployer: ObjectRef | None,
    problems: Iterable[Problem],
    revision: str = "",
) -> Plan:
    """For a deployer that cannot be followed."""
    plan = Plan(cluster_name, stack, revision, deployer=deployer, foreign=True)
    notices = (Notice("not-followed", str(each)) for each in problems)
    return unknowns.with_unknown(plan, deployer, "it cannot be followed", *notices)


def _release_revision(cluster: Cluster, rules: Rules) -> int:
    """0 if the release is not there, or cannot be seen."""
    if not rules.release:
        return 0
    namespace, name = rules.release
    try:
        pages = cluster.pages(SECRET, namespace, labels="owner=helm", accept=METADATA_ONLY)
        found = [labels(item) for page in pages for item in page["items"]]
    except ApiError as error:
        if error.code != 403:
            raise
        return 0
    versions = (each.get("version", "") for each in found if each.get("name") == name)
    return max((int(each) for each in versions if each.isdecimal()), default=0)


def _renders_anew(
    planned: Planned, head: Renderable, base: Renderable | None, revision: int
) -> bool:
    """Whether the tool runs a chart again that then gives something else."""
    now = head.render(None, None, lambda *_: revision)
    varies = any(item.unstable or item.unordered for item in now.objects)
    if not (varies or any(each.chart and each.chart.tells_upgrades for each in now.components)):
        return False
    if not (planned.plan.empty or planned.plan.only_drift):
        return True
    try:
        return bool(base and _inputs(base.render(None, None, lambda *_: revision)) != _inputs(now))
    except InputError:
        return True


def _inputs(desired: Desired) -> list[str]:
    return [each.chart.inputs for each in desired.components if each.chart]


def _is_overlooked(planned: Planned) -> bool:
    """Whether there are differences, and none that would start a sync."""
    changing = [step for step in planned.steps if step.change]
    if len(changing) != len(planned.plan.objects) or not any(s.item.overlooked for s in changing):
        return False
    for step in changing:
        if step.action is not Action.UPDATE or not step.live or step.item.unknown:
            return False
        paths = step.item.overlooked
        sides = (step.live, step.preview.result)
        before, after = (reduce(fieldpath.drop, paths, substance(side)) for side in sides)
        if before != after:
            return False
    return not planned.plan.errors


def when(plan: Plan, rules: Rules) -> Plan:
    """The plan as it follows from a merge, where the tool does not simply go ahead."""
    who = str(plan.deployer or plan.stack)
    if plan.empty and not rules.idle:
        return plan
    if rules.suspended:
        going = (Fate.RESTARTED, Fate.REMOVED, Fate.UNKNOWN)
        names = [str(each.ref) for each in plan.workloads if each.effect in going]
        named = ", ".join(names[:_MOST_NAMED]) + " and more" * (len(names) > _MOST_NAMED)
        then = f"; once it is resumed, that reaches the instances of {named}" if names else ""
        notice = Notice("suspended", f"{who} is suspended, so the change waits{then}")
        return _withheld(plan, "suspended, so nothing is deployed", notice)
    if rules.idle:
        notice = Notice("not-deployed", f"{who} deploys nothing for this change: {rules.idle}")
        return _withheld(plan, "nothing is deployed", notice)
    if rules.manual:
        notice = Notice("manual-sync", f"{who} is synced by hand, so all this waits for that sync")
        return replace(plan, waits="once it is synced by hand", warnings=(notice, *plan.warnings))
    return plan


def _withheld(plan: Plan, words: str, notice: Notice) -> Plan:
    return Plan(
        plan.cluster, plan.stack, plan.revision,
        warnings=(notice,), deployer=plan.deployer, foreign=True, withheld=words,
        access=plan.access, unread=plan.unread,
    )  # fmt: skip
