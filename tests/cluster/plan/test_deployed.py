"""Plans of what another tool deploys, held against kubectl and Helm doing that tool's writes."""

import json
import shutil

import pytest

from asbuilt.apply.run import Apply
from asbuilt.cli.diff import renderer_for
from asbuilt.core import marks
from asbuilt.core.errors import InputError
from asbuilt.core.live import substance
from asbuilt.core.objects import ObjectRef
from asbuilt.plan.deployed import plan_deployed
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.model import Fate
from asbuilt.plan.work import PlanOptions
from asbuilt.report import impact, markdown, saved
from tests.support import charts, commands
from tests.support.manifests import (
    CONTAINER,
    annotated,
    config_map,
    edited,
    env,
    manifest,
    web,
    workload,
)
from tests.support.objects import ready_pods
from tests.support.planning import actions, chart, drift, fields, going, warnings
from tests.support.waiting import eventually

FLUX, HELM, ARGO = (Rules(each) for each in (Tool.FLUX_KUSTOMIZATION, Tool.FLUX_HELM, Tool.ARGO_CD))
AS_FLUX = ("--server-side", "--force-conflicts", "--field-manager=kustomize-controller")
AS_ARGO = ("--field-manager=argocd-controller",)


class Deployer:
    def __init__(self, stack, kubectl):
        self.stack, self._kubectl = stack, kubectl
        self.ref = ObjectRef("example.com", "Deployer", *stack.id)
        self._base = stack.folder.parent / "base" / stack.folder.name

    def kubectl(self, *arguments):
        return self._kubectl("-n", self.stack.namespace, *arguments)

    def deploy(self, flags=(), pods=1):
        self.kubectl("apply", "-f", self.stack.folder, *flags)
        self.merged(pods)

    def helm(self):
        stack = self.stack
        commands.run("helm", "upgrade", "-i", stack.id.name, *stack.arguments, code=0)
        self.merged()

    def merged(self, pods=1):
        shutil.rmtree(self._base, ignore_errors=True)
        shutil.copytree(self.stack.folder, self._base)
        ready_pods(self.stack.cluster, self.stack.namespace, pods)

    def planned(self, rules, *, gone=False, **options):
        stack = self.stack
        head, base = (
            renderer_for(stack.cluster, each, None, stack.namespace, None, None, False)[1]
            for each in (stack.folder, self._base)
        )
        options = PlanOptions(baseline=base, **options)
        head = None if gone else head
        return plan_deployed(stack.cluster, stack.id, self.ref, rules, head, options)

    def plan(self, rules, *manifests, **options):
        if manifests:
            self.stack.write(*manifests)
        return self.planned(rules, **options).plan


@pytest.fixture
def deployer(stack, kubectl):
    return Deployer(stack, kubectl)


@pytest.mark.parametrize(
    ("rules", "before", "then"),
    [(FLUX, AS_FLUX, AS_FLUX), (ARGO, AS_ARGO, AS_ARGO), (ARGO, (), AS_ARGO), (Rules(), (), ())],
    ids=["flux", "argo", "argo-not-installed", "kubectl"],
)
def test_a_field_that_leaves_git_goes_as_under_that_tool(stack, deployer, rules, before, then):
    stack.write(web(env=env(A="1", B="2", C="3"), args=["--old"]))
    deployer.deploy(before)
    added = {"op": "add", "path": "/spec/template/spec/containers/0/env/1"}
    stack.edit(web(), [added | {"value": env(INJECTED="x")[0]}], manager="injector")
    deployer.kubectl("rollout", "status", "deployment/web")
    ready_pods(stack.cluster, stack.namespace, 1)
    assert deployer.plan(rules).empty

    plan, pods = deployer.plan(rules, web(env=env(D="4", A="1", C="9"))), stack.pods()
    deployer.deploy(then)

    assert going(plan) == pods.keys()
    assert not plan.warnings
    assert not drift(plan)
    shown, real = plan.objects[0].after, substance(stack.live(web()))
    injected = {f"{CONTAINER}.env[name=INJECTED]": ...}  # where it stands is the server's choice
    assert "INJECTED" in str(shown)
    assert "INJECTED" in str(real)
    assert edited(shown, injected) == edited(real, injected)
    eventually(lambda: stack.pods().keys().isdisjoint(pods))


def test_where_flux_has_never_written_the_base_says_what_it_would_own(stack, deployer):
    stack.write(web(env=env(A="1", B="2")))
    deployer.deploy(("--server-side", "--field-manager=someone"))

    plan = deployer.plan(FLUX, web(env=env(A="1")))

    assert list(fields(plan)) == [f"{CONTAINER}.env[name=B]"]
    assert marks.STACK not in json.dumps(plan.objects[0].after)


def test_the_base_tells_drift_and_only_flux_takes_what_kubectl_added(stack, deployer):
    stack.write(web(), config_map())
    deployer.deploy(AS_FLUX)
    deployer.kubectl("set", "env", "deployment/web", "DEBUG=1")
    deployer.kubectl("label", "configmap/settings", "kustomize.toolkit.fluxcd.io/name=app")
    stack.write(web(), config_map(mode="loud"))

    flux, argo = deployer.plan(FLUX), deployer.plan(ARGO)

    assert drift(flux) == {f"{CONTAINER}.env[name=DEBUG]": "kubectl-set"}
    assert fields(argo) == {"data.mode": ("calm", "loud")}
    assert not argo.warnings


def test_what_leaves_git_is_deleted_by_that_tools_rules(stack, deployer):
    kept = annotated(config_map("kept"), "kustomize.toolkit.fluxcd.io/prune", "disabled")
    stack.write(web(), kept, config_map())
    deployer.deploy(AS_FLUX)
    stack.write(config_map())

    plan = deployer.plan(FLUX)
    assert actions(plan) == {"Deployment/web": "delete", "ConfigMap/kept": "orphan"}
    assert going(plan) == stack.pods().keys()
    assert impact.headline(plan) == "1 instance stops"
    assert set(actions(deployer.plan(ARGO)).values()) == {"delete"}
    assert len(deployer.plan(HELM, gone=True).objects) == 3
    assert not going(deployer.plan(Rules(Tool.ARGO_CD, prune=False)))
    moved = deployer.plan(FLUX, wanted_elsewhere=lambda ref: ref.kind == "Deployment")
    assert moved.fates == {Fate.UNKNOWN: 1}
    assert "moved" in warnings(moved)

    suspended = deployer.plan(Rules(Tool.FLUX_KUSTOMIZATION, suspended=True))
    assert impact.headline(suspended) == "suspended, so nothing is deployed"
    assert "Deployment" in warnings(suspended)["suspended"]
    assert not going(suspended)
    manual = deployer.plan(Rules(Tool.ARGO_CD, manual=True))
    assert impact.headline(manual) == "1 instance stops, once it is synced by hand"

    with pytest.raises(InputError, match="another tool"):
        Apply(stack.cluster, deployer.planned(FLUX)).run()
    with pytest.raises(InputError, match="another tool"):
        saved.save(plan)
    assert stack.live(web())


def test_a_pull_request_sees_no_value_of_another_deployers_object(stack, deployer):
    owner = {'metadata.labels["kustomize.toolkit.fluxcd.io/name"]': "other"}
    stack.put(edited(web(env=env(TOKEN="canary-1", KEY="canary-2")), owner))
    stack.write(config_map())
    deployer.merged()

    plan = deployer.plan(FLUX, config_map(), web(env=env(TOKEN="guess")), untrusted=True)

    assert going(plan) == stack.pods().keys()
    assert "canary" not in repr(plan)
    assert "canary" in repr(deployer.plan(FLUX))


def test_a_deleted_namespace_takes_pods_that_git_never_had(stack, deployer):
    stack.write(manifest("v1", "Namespace", stack.namespace))
    stack.put(workload("Deployment", "stranger"))
    deployer.merged()

    plan = deployer.plan(FLUX, gone=True)

    assert going(plan) == stack.pods().keys()
    assert "cascade" in warnings(plan)
    # Nor does it help them that another deployer wants them.
    wanted = deployer.plan(FLUX, gone=True, wanted_elsewhere=lambda ref: ref.kind == "Deployment")
    assert ("moved" in warnings(wanted), wanted.workloads) == (False, plan.workloads)


def test_only_force_replaces_and_a_reinstall_replaces_all(stack, deployer):
    database = edited(workload("StatefulSet", "db"), {"spec.serviceName": "db"})
    stack.write(database)
    deployer.deploy(AS_FLUX)

    reinstalled = deployer.plan(Rules(Tool.FLUX_HELM, reinstall="its chart is renamed"))
    assert going(reinstalled) == stack.pods().keys()
    assert reinstalled.objects[0].note == "its chart is renamed"
    stack.write(edited(database, {"spec.podManagementPolicy": "Parallel"}))
    assert "kustomize-controller will fail" in str(deployer.plan(FLUX).errors[0])
    forced = deployer.plan(Rules(Tool.FLUX_KUSTOMIZATION, force=True))
    assert actions(forced) == {"StatefulSet/db": "replace"}
    assert going(forced) == stack.pods().keys()


def test_an_upgrade_draws_random_values_anew_and_runs_hooks(stack, deployer):
    def write(mode):
        files = chart(
            web=charts.web(annotations="roll: {{ randAlphaNum 8 | quote }}"),
            settings=charts.config_map(mode=f'"{mode}"', revision=".Release.Revision"),
            setup=charts.job("setup", "post-install"),
        )
        stack.write_files(files)

    write("calm")
    deployer.helm()
    rules = Rules(Tool.FLUX_HELM, release=tuple(stack.id))
    assert deployer.plan(rules).empty

    write("loud")
    flux, argo, pods = deployer.plan(rules), deployer.plan(ARGO), stack.pods()
    deployer.helm()

    assert going(flux) == going(argo) == pods.keys()
    eventually(lambda: stack.pods().keys().isdisjoint(pods))
    assert fields(flux)["data.revision"] == ("1", stack.live(config_map(), "data.revision"))
    assert (len(flux.hooks), len(argo.hooks)) == (0, 1)
    assert not flux.warnings
    assert not drift(flux)


def test_a_deployer_that_is_not_followed_is_unknown(stack, deployer):
    def release(**values):
        return manifest("helm.toolkit.fluxcd.io/v2", "HelmRelease", "app", spec={"values": values})

    stack.write(release(size=1), config_map())
    deployer.merged(pods=0)
    assert list(actions(deployer.plan(Rules()))) == ["ConfigMap/settings"]

    plan = deployer.plan(Rules(), release(size=2), config_map())

    assert fields(plan) == {"spec.values.size": (1, 2)}
    assert "--expand" in warnings(plan)["not-expanded"]
    assert "unknown" in markdown.summary([markdown.Section(plan.stack, plan)])
    assert not deployer.plan(Rules(), expanded=True).unknown
    assert deployer.plan(Rules(), config_map()).unknown
