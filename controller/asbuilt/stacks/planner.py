"""Plans a stack definition at a tree of its repository, with the rights of its target."""

import contextlib
import functools
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.hashing import digest
from asbuilt.core.objects import SECRET, SERVICE_ACCOUNT, Kind, Manifest, ObjectRef
from asbuilt.core.secret_data import texts_of
from asbuilt.core.urls import is_allowed
from asbuilt.git.clone import Clone
from asbuilt.kube.cluster import Cluster, Recall
from asbuilt.kube.errors import ApiError
from asbuilt.plan.deployed import unknown_plan
from asbuilt.plan.deployer import Rules
from asbuilt.plan.model import Plan
from asbuilt.plan.planner import Planned, PlanOptions, make_plan, plan_destroy
from asbuilt.record import store
from asbuilt.record.model import Record
from asbuilt.registry.verify import missing_images
from asbuilt.render.files_read import FilesRead
from asbuilt.render.renderer import Inputs, Renderer, RenderOptions, Source
from asbuilt.render.sops.keys import Keys
from asbuilt.stacks.claims import Answer, Answers
from asbuilt.stacks.deferral import deferring, with_doubts
from asbuilt.stacks.definition import StackDefinition, Target
from asbuilt.stacks.keys import keys_of
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.rendering import Rendering


class Access(Protocol):
    """The cluster as a target sees it."""

    def cluster(self, target: Target) -> Cluster: ...

    def facts(self, target: Target) -> ClusterFacts: ...

    def secret(self, target: Target, name: str) -> Manifest: ...

    def check_exists(self, target: Target) -> None: ...


@dataclass(frozen=True, slots=True)
class Prepared:
    """A definition with its Secrets read."""

    definition: StackDefinition
    settings: str
    inputs: Inputs = field(default_factory=Inputs, repr=False)
    unread: tuple[str, ...] = ()  # the input Secrets that a read-only account may not get
    deployed: "Prepared | None" = None  # as it runs, where a pull request edits the definition
    keys: Keys = field(default_factory=Keys, repr=False, compare=False)
    recall: Recall | None = field(default=None, repr=False, compare=False)  # only for a preview


class StackPlanner:
    def __init__(
        self,
        access: Access,
        cluster_name: str,
        allowed_hosts: tuple[str, ...],
        mirrors: Sequence[tuple[str, str]] = (),
    ) -> None:
        self._mirrors = mirrors
        self._access, self._cluster_name, self._allowed_hosts = access, cluster_name, allowed_hosts

    def settings(self, definition: StackDefinition) -> str:
        """Names the versions of the definition and its Secrets, and not their content."""
        return _settings(definition, self._secrets(definition))

    def prepare(self, definition: StackDefinition) -> Prepared:
        self._access.check_exists(definition.target)
        secrets = self._secrets(definition)
        read = {secret["metadata"]["name"]: secret for secret in secrets}
        given = (read[name] for name in definition.input_secrets if name in read)
        values = {key: text for secret in given for key, text in texts_of(secret).items()}
        inputs = definition.inputs_with(values)
        unread = tuple(name for name in definition.input_secrets if name not in read)
        keys = keys_of(definition, read.get(definition.key_secret))
        return Prepared(definition, _settings(definition, secrets), inputs, unread, keys=keys)

    def plan(
        self,
        stack: Prepared,
        clone: Clone,
        revision: str,
        answers: Answers,
        earlier: Rendering | None = None,
        *,
        reuse: bool = False,
    ) -> StackPlan:
        """For a commit to be applied. With `reuse`, `earlier` may stand in for a new render."""
        if stack.unread:
            return self._unknown(stack, revision)
        tree = clone.mirror.tree(revision)
        same = earlier and earlier.settings == stack.settings
        with self._renderer(stack, clone, tree, earlier, reuse=bool(reuse and same)) as renderer:
            reused = bool(earlier and earlier.renderer is renderer)

            def make(options: PlanOptions) -> StackPlan:
                planned = self._make(stack, clone, tree, renderer, options, reused=reused)
                alike = same and earlier and not earlier.touched(clone, revision)
                first = earlier.first_revision if earlier and alike else revision
                files = renderer.files_read or FilesRead()
                rendering = Rendering(revision, first, stack.settings, files, renderer)
                return StackPlan.of(planned, rendering)

            options = self._options(stack.definition, revision, answers)
            return deferring(make, replace(options, merged=options.access.limited), answers)

    def preview(
        self,
        stack: Prepared,
        clone: Clone,
        tree: str,
        head: str,
        deployed: str,
        answers: Answers,
        earlier: Rendering | None = None,
    ) -> StackPlan:
        """For a pull request, whose render sees no secret. `deployed` is the commit that runs, or
        empty if there is none to compare with."""
        if stack.unread:
            return self._unknown(stack, head)
        was, before = stack.deployed or stack, clone.mirror.tree(deployed) if deployed else tree
        with (
            self._renderer(stack, clone, tree, earlier, veiled=True) as renderer,
            self._renderer(was, clone, before, earlier, veiled=True) as old,
        ):
            options = replace(
                self._options(stack.definition, head, answers),
                baseline=old if deployed else None,
                full=stack.definition.full,
            )
            if stack.definition.observed:
                is_new = not (deployed and (old.source.root / old.source.path.lstrip("/")).exists())
                options = replace(
                    options, rules=Rules(), baseline=None if is_new else old, untrusted=True
                )
            planned = self._make(stack, clone, tree, renderer, options)
        files = renderer.files_read or FilesRead()
        found = StackPlan.of(planned, Rendering(head, head, stack.settings, files))
        return with_doubts(found, answers)

    def preview_destroy(self, definition: StackDefinition, answers: Answers) -> Plan:
        """For a pull request that removes the Stack."""
        if (found := self.plan_destroy(definition, answers)) is None:
            return Plan(self.cluster_of(definition), definition.id, "")
        return with_doubts(found.with_deletes or found, answers).plan

    def plan_destroy(self, definition: StackDefinition, answers: Answers) -> StackPlan | None:
        """None if the stack has nothing on record."""
        self._access.check_exists(definition.target)
        cluster = self._access.cluster(definition.target)
        if definition.access.limited or not store.stored_version(cluster, definition.id):
            return None

        def make(options: PlanOptions) -> StackPlan:
            return StackPlan.of(
                plan_destroy(cluster, definition.id, options), Rendering("", "", "")
            )

        return deferring(make, self._options(definition, "", answers), answers)

    def _secrets(self, definition: StackDefinition) -> list[Manifest]:
        found = []
        for name in definition.secrets:
            try:
                found.append(self._access.secret(definition.target, name))
            except ApiError as error:
                if error.code != 403 or not definition.access.limited:
                    raise
        return found

    def _unknown(self, stack: Prepared, revision: str) -> StackPlan:
        """Not even the names of such a Secret's inputs are known, so nothing can be rendered."""
        definition = stack.definition
        problems = (
            Problem(f"the input Secret {name} cannot be read; let the account `get` it")
            for name in stack.unread
        )
        plan = unknown_plan(self.cluster_of(definition), definition.id, None, problems, revision)
        files = FilesRead(folders=frozenset({posixpath.normpath(definition.path.strip("/"))}))
        rendering = Rendering(revision, revision, stack.settings, files)
        return StackPlan(replace(plan, access=definition.access), rendering, Record(definition.id))

    def cluster_of(self, definition: StackDefinition) -> str:
        """Another cluster goes by the name of its Secret."""
        return definition.target.kubeconfig or self._cluster_name

    def _options(self, definition: StackDefinition, revision: str, answers: Answers) -> PlanOptions:
        target = definition.target
        return PlanOptions(
            cluster_name=self.cluster_of(definition),
            revision=revision,
            access=definition.access,
            wanted_elsewhere=lambda ref: answers.wanted(ref).answer is Answer.YES,
            dropped_elsewhere=lambda ref: answers.dropped(ref).answer is Answer.YES,
            is_removed=answers.removed,
            existing_namespace="" if target.kubeconfig else target.namespace,  # the account's
        )

    @contextlib.contextmanager
    def _renderer(
        self,
        stack: Prepared,
        clone: Clone,
        tree: str,
        earlier: Rendering | None,
        *,
        veiled: bool = False,
        reuse: bool = False,
    ) -> Iterator[Renderer]:
        definition, access, target = stack.definition, self._access, stack.definition.target
        looks_up = definition.helm_lookup and not veiled
        last = earlier.renderer if earlier else None
        with clone.checkouts.of(tree) as root:
            source = Source(root, definition.path)
            if reuse and last and last.source == source and not looks_up:
                yield last
                return
            options = RenderOptions(
                allowed_hosts=self._allowed_hosts,
                veiled=veiled,
                lookup=(lambda: access.cluster(target).kubeconfig()) if looks_up else None,
                read_secret=lambda name: texts_of(access.secret(target, name)),
                mirrors=self._mirrors,
                target_namespace=definition.target_namespace,
                confined=definition.confined,
                # A pull request is told if its merge will lack a key, unless another tool has that.
                keys=Keys() if veiled and definition.observed else stack.keys,
            )
            offline = definition.access is AccessLevel.OFFLINE
            facts = None if offline else functools.partial(access.facts, target)
            yield Renderer(source, definition.id, stack.inputs, facts, options, earlier=last)

    def _make(
        self,
        stack: Prepared,
        clone: Clone,
        tree: str,
        renderer: Renderer,
        options: PlanOptions,
        *,
        reused: bool = False,
    ) -> Planned:
        definition = stack.definition
        cluster = self._access.cluster(definition.target)
        cluster = cluster.recalling(stack.recall) if stack.recall else cluster
        try:
            planned = make_plan(cluster, definition.id, renderer, options)
        except InputError:
            clone.checkouts.verify(tree)
            raise
        if not (reused and planned.plan.empty):
            read = renderer.files_read or FilesRead()
            clone.checkouts.verify(tree, read.files, read.folders)
        if planned.plan.errors:
            cluster.discovery.forget()  # it may only have missed a new API
        if definition.verify_images:
            return replace(planned, plan=self._with_image_warnings(cluster, planned.plan))
        return planned

    def _with_image_warnings(self, cluster: Cluster, plan: Plan) -> Plan:
        def read(kind: Kind, namespace: str, name: str) -> Manifest | None:
            return cluster.get(ObjectRef(*kind, namespace, name))

        notices = missing_images(
            (each.before for each in plan.objects if each.before),
            (each.after for each in plan.objects if each.after),
            lambda namespace, name: read(SECRET, namespace, name),
            lambda host: is_allowed(host, self._allowed_hosts),
            lambda namespace, name: read(SERVICE_ACCOUNT, namespace, name),
        )
        return replace(plan, warnings=(*plan.warnings, *notices))


def _settings(definition: StackDefinition, secrets: list[Manifest]) -> str:
    versions = [secret["metadata"]["resourceVersion"] for secret in secrets]
    return digest([definition.generation, versions])[:16]
