"""Plans of many stacks, built by hand, for the page."""

from dataclasses import replace

from asbuilt.core.errors import Notice
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.plan.model import Fate, WorkloadChange
from asbuilt.report.section import Obstacle, Section
from tests.support.plans import COMMIT, change, config, manifest, plan, upgrade

APPS = ("cart", "catalog", "checkout", "mailer", "payments", "reports", "search", "web", "wiki")


def section(planned, namespace, name, **rest):
    stack = StackId(namespace, name)
    objects, workloads = (
        tuple(replace(each, ref=each.ref._replace(namespace=namespace)) for each in part)
        for part in (planned.objects, planned.workloads)
    )
    planned = replace(planned, stack=stack, objects=objects, workloads=workloads)
    return Section(stack, planned, head=COMMIT, base="main", **rest)


def rolled(app, env):
    ids = [f"7d4b9c6f8-{env[:2]}{number}x{len(app)}" for number in range(3)]
    return section(upgrade(app, f"registry.example/web:2.{len(app)}", ids), env, app)


def forty():
    """36 that restart, and one each that is broken, unknown, risky and suspended."""
    sections = [rolled(app, env) for env in ("dev", "staging", "eu", "us") for app in APPS]
    release = ObjectRef("helm.toolkit.fluxcd.io", "HelmRelease", "infra", "ingress")
    unfollowed = WorkloadChange(
        "ingress", release, None, None, ("its chart cannot be fetched",), effect=Fate.UNKNOWN
    )
    claim = manifest("PersistentVolumeClaim", "data", spec={"storageClassName": "fast"})
    loss = Notice("data-loss", "PersistentVolumeClaim infra/data is deleted, with its data")
    flags = plan(change(config(mode="quiet"), config(mode="loud")), change(None, config("new")))
    error = "apps/ledger/ledger.yaml:12:3: `replicas` must be a number"
    return [
        *sections,
        Section(StackId("eu", "ledger"), errors=(error,), head=COMMIT, base="main"),
        section(plan(workloads=(unfollowed,), deployer=release), "infra", "ingress"),
        section(plan(change(claim, None), warnings=(loss,)), "infra", "database"),
        section(flags, "tools", "flags", obstacles=(Obstacle("suspended", "until Monday"),)),
    ]
