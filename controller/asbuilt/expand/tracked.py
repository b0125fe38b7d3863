"""Plans a Stack with `expand: true`: all that Flux or Argo CD deploys from its path."""

import contextlib
import functools
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from asbuilt.core.access import AccessLevel
from asbuilt.core.errors import Notice
from asbuilt.core.secret_data import texts_of
from asbuilt.expand.expansion import expand
from asbuilt.expand.planning import plan_expanded
from asbuilt.expand.settings import Checkout, Commits, Settings
from asbuilt.expand.stacks import Expansion
from asbuilt.git.clone import Clone
from asbuilt.plan.model import Plan
from asbuilt.plan.work import PlanOptions
from asbuilt.render.options import RenderOptions
from asbuilt.render.source import Source
from asbuilt.stacks.claims import Answers
from asbuilt.stacks.combined import combined
from asbuilt.stacks.model import StackPlan
from asbuilt.stacks.planner import Access, Prepared, StackPlanner
from asbuilt.stacks.progress import Progress, progress
from asbuilt.stacks.rendering import Rendering

# A version range, another repository or a live ConfigMap can move without a commit.
_FRESH_SECONDS = 300.0


@dataclass(frozen=True, slots=True)
class _Expanded(Rendering):
    # By the base that each is compared with; "" is none. A rollout brings many plans of one commit.
    expansions: dict[str, Expansion] = field(default_factory=dict, compare=False, repr=False)
    expires_at: float = 0.0


class ExpandingPlanner(StackPlanner):
    """Any other Stack is planned as ever. `cache` is for other Git repositories."""

    def __init__(
        self,
        access: Access,
        cluster_name: str,
        allowed_hosts: tuple[str, ...],
        mirrors: Sequence[tuple[str, str]],
        cache: Path,
    ) -> None:
        super().__init__(access, cluster_name, allowed_hosts, mirrors)
        self._cache = cache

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
        if stack.unread or not stack.definition.expand:
            return super().plan(stack, clone, revision, answers, earlier, reuse=reuse)
        rendering = _Expanded(
            revision, revision, stack.settings, expires_at=time.monotonic() + _FRESH_SECONDS
        )
        if reuse and isinstance(earlier, _Expanded) and time.monotonic() < earlier.expires_at:
            same = (earlier.revision, earlier.identity) == (revision, rendering.identity)
            rendering = earlier if same else rendering
        with self._merged(stack, clone, rendering) as expansion:
            found = self._planned(stack, expansion, replace(rendering, files=expansion.files))
        # What the server refuses of one deployer is that tool's trouble, and stops no comment.
        refused = (Notice("refused", str(each)) for each in found.plan.errors)
        plan = replace(found.plan, errors=(), warnings=(*refused, *found.plan.warnings))
        since = functools.partial(self._progress, stack, clone, rendering)
        return replace(found, plan=plan, progress_since=since)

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
        if stack.unread or not stack.definition.expand:
            return super().preview(stack, clone, tree, head, deployed, answers, earlier)
        with self._commits(stack, clone, tree, head, deployed) as commits:
            expansion = expand(commits, self._settings(stack, clone, veiled=True))
            rendering = Rendering(head, head, stack.settings, expansion.files)
            return self._planned(stack, expansion, rendering, untrusted=True)

    def _planned(
        self,
        stack: Prepared,
        expansion: Expansion,
        rendering: Rendering,
        *,
        untrusted: bool = False,
    ) -> StackPlan:
        cluster = self._access.cluster(stack.definition.target)
        name = self.cluster_of(stack.definition)
        access = stack.definition.access
        options = PlanOptions(name, rendering.revision, untrusted=untrusted, access=access)
        options = replace(options, merged=access.limited and not untrusted)
        parts = plan_expanded(cluster, expansion, options)
        parts = [(_with_elsewhere(plan, expansion), work) for plan, work in parts]
        if any(plan.errors for plan, _ in parts):
            cluster.discovery.forget()  # it may only have missed a new API
        if stack.definition.verify_images:
            parts = [(self._with_image_warnings(cluster, plan), work) for plan, work in parts]
        whole = combined(name, stack.definition.id, parts, rendering)
        return replace(whole, elsewhere=len(expansion.elsewhere))

    def _progress(self, stack: Prepared, clone: Clone, rendering: _Expanded, base: str) -> Progress:
        cluster = self._access.cluster(stack.definition.target)
        with self._merged(stack, clone, rendering, base) as expansion:
            options = PlanOptions(
                self.cluster_of(stack.definition),
                rendering.revision,
                merged=True,
                access=stack.definition.access,
            )
            parts = plan_expanded(cluster, expansion, options)
        return progress(parts, lambda ref: bool(cluster.discovery.resource(ref.type)))

    @contextlib.contextmanager
    def _merged(
        self, stack: Prepared, clone: Clone, rendering: _Expanded, base: str = ""
    ) -> Iterator[Expansion]:
        """A commit of the branch, which may see secrets. Its files stay meanwhile."""
        commit, known = rendering.revision, rendering.expansions
        with self._commits(stack, clone, clone.mirror.tree(commit), commit, base) as commits:
            found = known.get(base) or expand(commits, self._settings(stack, clone, veiled=False))
            yield found
        known[base] = found  # only once the checkouts are verified

    @contextlib.contextmanager
    def _commits(
        self, stack: Prepared, clone: Clone, tree: str, commit: str, base: str = ""
    ) -> Iterator[Commits]:
        path = stack.definition.path.lstrip("/") or "."
        trees = [tree, clone.mirror.tree(base)] if base else [tree]
        with contextlib.ExitStack() as held:
            head, *others = (held.enter_context(clone.checkouts.of(each)) for each in trees)
            old = next(
                (Checkout(Source(r, path), base) for r in others if (r / path).exists()), None
            )
            changed = clone.mirror.changed(base, tree) if base else ()
            yield Commits(Checkout(Source(head, path), commit), old, changed)
            for each in trees:
                clone.checkouts.verify(each)

    def _settings(self, stack: Prepared, clone: Clone, *, veiled: bool) -> Settings:
        """All is read as the Stack's own account, whatever account a deployer names."""
        definition, access = stack.definition, self._access
        target, offline = definition.target, definition.access is AccessLevel.OFFLINE
        looks_up = definition.helm_lookup and not veiled
        options = RenderOptions(
            allowed_hosts=self._allowed_hosts,
            veiled=veiled,
            lookup=(lambda: access.cluster(target).kubeconfig()) if looks_up else None,
            read_secret=lambda name: texts_of(access.secret(target, name)),
            mirrors=self._mirrors,
            target_namespace=definition.target_namespace,
            keys=stack.keys,
        )
        return Settings(
            definition.id,
            self._cache,
            stack.inputs,
            options,
            access.cluster(target),
            None if offline else functools.partial(access.facts, target),
            urls=(definition.url, *definition.other_urls),
            branches=(definition.branch or clone.mirror.default_branch,),
            git_folder=clone.mirror.folder,
            destination=definition.destination,
            access=definition.access,
        )


def _with_elsewhere(plan: Plan, expansion: Expansion) -> Plan:
    away = (
        (c.ref, expansion.elsewhere[c.ref]) for c in plan.objects if c.ref in expansion.elsewhere
    )
    notices = (Notice("not-planned", f"what {ref} deploys is left out: {why}") for ref, why in away)
    return replace(plan, warnings=(*plan.warnings, *notices))
