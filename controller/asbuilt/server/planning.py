"""Making a Stack's plan from a tree of its mirror, as its service account."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from asbuilt.api.resource import StackResource
from asbuilt.core.errors import InputError
from asbuilt.core.hashing import digest
from asbuilt.core.objects import SECRET, SERVICE_ACCOUNT, Kind, Manifest, ObjectRef
from asbuilt.instances.metrics import Step
from asbuilt.kube.cluster import Cluster
from asbuilt.plan.model import Plan
from asbuilt.plan.planner import Planned, PlanOptions, make_plan
from asbuilt.registry.verify import missing_images
from asbuilt.render import renderer as rendering
from asbuilt.render.renderer import Inputs, Renderer, RenderOptions
from asbuilt.server.moves import Inquiry
from asbuilt.server.repositories.repository import Source
from asbuilt.server.shared import Shared
from asbuilt.server.targets.accounts import texts_of


@dataclass(frozen=True, slots=True)
class Workbench:
    """One Stack with its inputs, ready to be planned at any tree."""

    shared: Shared
    stack: StackResource
    source: Source
    inputs: Inputs
    settings: str  # names the versions of the spec and the input Secrets, not their content

    @classmethod
    def prepare(cls, shared: Shared, stack: StackResource, source: Source) -> "Workbench":
        spec = stack.spec
        shared.accounts.check_exists(stack)
        secrets = [shared.accounts.secret(stack, each.secret_ref.name) for each in spec.inputs_from]
        values = {key: text for secret in secrets for key, text in texts_of(secret).items()}
        versions = [secret["metadata"]["resourceVersion"] for secret in secrets]
        inputs = Inputs(spec.input_files, values, spec.inputs)
        return cls(shared, stack, source, inputs, digest([stack.generation, versions])[:16])

    @property
    def cluster(self) -> Cluster:
        return self.shared.accounts.of(self.stack)

    @contextlib.contextmanager
    def renderer(
        self, tree: str, *, veiled: bool = False, reuse: Renderer | None = None
    ) -> Iterator[Renderer]:
        """Good while the block lasts, and afterwards only for `touches` and `reuse`."""
        accounts, stack = self.shared.accounts, self.stack
        looks_up = stack.spec.helm_lookup and not veiled
        with self.source.checkouts.of(tree) as root:
            files = rendering.Source(root, stack.spec.source.path)
            if reuse and reuse.source == files and not looks_up:
                yield reuse
                return
            options = RenderOptions(
                allowed_hosts=self.shared.settings.allowed_hosts,
                veiled=veiled,
                lookup=(lambda: accounts.of(stack).kubeconfig()) if looks_up else None,
                read_secret=lambda name: texts_of(accounts.secret(stack, name)),
            )
            facts = functools.partial(accounts.facts, stack)
            tracked = self.shared.stacks.get(stack.id)
            deployed = tracked.look.renderer if tracked and tracked.look else None
            yield Renderer(files, stack.id, self.inputs, facts, options, earlier=deployed)

    def plan(
        self,
        renderer: Renderer,
        tree: str,
        revision: str,
        inquiry: Inquiry,
        baseline: Renderer | None = None,
        *,
        reused: bool = False,
    ) -> Planned:
        options = PlanOptions(
            cluster_name=self.shared.settings.cluster_name,
            revision=revision,
            baseline=baseline,
            wanted_elsewhere=inquiry.wanted_elsewhere,
            dropped_elsewhere=inquiry.dropped_elsewhere,
        )
        with self.shared.metrics.step(Step.PLAN, self.stack.id):
            try:
                planned = make_plan(self.cluster, self.stack.id, renderer, options)
            except InputError:
                self.source.checkouts.verify(tree)
                raise
            if not (reused and planned.plan.empty):
                self.source.checkouts.verify(tree)
        if planned.plan.errors:
            self.cluster.discovery.forget()  # it may only have missed a new API
        if self.stack.spec.verify_images:
            return replace(planned, plan=self._with_image_warnings(planned.plan))
        return planned

    def _with_image_warnings(self, plan: Plan) -> Plan:
        def read(kind: Kind, namespace: str, name: str) -> Manifest | None:
            return self.cluster.get(ObjectRef(*kind, namespace, name))

        allowed = {host.lower() for host in self.shared.settings.allowed_hosts}
        notices = missing_images(
            (each.before for each in plan.objects if each.before),
            (each.after for each in plan.objects if each.after),
            lambda namespace, name: read(SECRET, namespace, name),
            lambda host: bool({host.lower(), host.lower().rpartition(":")[0]} & allowed),
            lambda namespace, name: read(SERVICE_ACCOUNT, namespace, name),
        )
        return replace(plan, warnings=(*plan.warnings, *notices))


def objects_of(planned: Planned) -> dict[ObjectRef, str]:
    """All that the stack describes, with each one's component."""
    return {step.ref: name for name, work in planned.components.items() for step in work.steps}
