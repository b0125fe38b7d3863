"""Files and inputs in, desired objects out."""

import functools
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace

from asbuilt.blueprint.hints import Problems
from asbuilt.core import limits
from asbuilt.core.errors import InputError, Notice, Problem
from asbuilt.core.facts import ClusterFacts
from asbuilt.core.hooks import Hook, Moment
from asbuilt.core.objects import NAMESPACE, ObjectRef, StackId
from asbuilt.core.yaml_builder import TOO_MANY
from asbuilt.render import reached
from asbuilt.render.assemble import assemble
from asbuilt.render.confinement import check_confined
from asbuilt.render.context import Context
from asbuilt.render.desired import Desired, DesiredComponent, DesiredObject, Outputs, Revisions
from asbuilt.render.draft import Draft
from asbuilt.render.duplicates import with_shared_definitions
from asbuilt.render.files_read import FilesRead
from asbuilt.render.loaders import Drafter, open_drafter
from asbuilt.render.options import Inputs, RenderOptions
from asbuilt.render.parse_cache import ParseCache
from asbuilt.render.scopes import Scopes, defined_scopes
from asbuilt.render.source import Source, Tree

__all__ = ["Inputs", "RenderOptions", "Renderer", "Source"]


class Renderer:
    """Renders one revision. It remembers each component, so that what an apply writes, random
    values included, is what was planned."""

    def __init__(
        self,
        source: Source,
        stack: StackId,
        inputs: Inputs | None = None,
        facts: Callable[[], ClusterFacts] | None = None,
        options: RenderOptions | None = None,
        earlier: "Renderer | None" = None,
        drafter: Callable[[Context], Drafter] | None = None,
        cache: ParseCache | None = None,
    ) -> None:
        """`earlier` is of another revision, and lends what it has parsed. `drafter` reads the
        source in another way than its files call for."""
        self.source = source
        self.stack = stack
        self.files_read: FilesRead | None = None  # not known until a render succeeds
        self.inputs = inputs or Inputs()
        tree = Tree(source, earlier.context.tree if earlier else None, cache)
        self.context: Context = Context(
            tree, stack, facts and functools.cache(facts), options or RenderOptions()
        )
        self._open = drafter or (lambda context: open_drafter(context, source.path, self.inputs))
        self._cache = cache
        self._drafter: Drafter | None = None
        self._assembled: dict[str, tuple[object, DesiredComponent, list[Notice]]] = {}
        self._lock = threading.Lock()

    def render(
        self,
        outputs: Outputs | None = None,
        key: bytes | None = None,
        revisions: Revisions = lambda *_: 1,
    ) -> Desired:
        """An output that is absent from `outputs` is unknown. `key` is the stack's secret key;
        without it, whatever is named after a sensitive value is unknown too. Without `revisions`,
        each chart is rendered as an install."""
        with self._lock:
            self._drafter = self._drafter or self._open(self.context)
            problems = Problems()
            drafts = self._drafter.drafts(outputs or {}, key, revisions, problems)
            defined = defined_scopes(raw for draft in drafts for raw in draft.main.objects)
            scopes = Scopes(defined, self.context.facts)
            components, warnings = [], []
            for draft in drafts:
                with problems.gathering(draft.origin):
                    if self._assembled.get(draft.name, [None])[0] != (draft, defined):
                        noticed = list(draft.warnings)
                        with reached.hiding(draft, noticed):
                            component = assemble(draft, self.stack, scopes, noticed)
                        self._assembled[draft.name] = (draft, defined), component, noticed
                    components.append(self._assembled[draft.name][1])
                    warnings += self._assembled[draft.name][2]
            components = list(with_shared_definitions(components, warnings))
            _check_unique(components, problems)
            if confined := self.context.options.confined:
                check_confined(components, self.context.namespace, problems)
            problems.check()
            if self._cache:
                self._cache.save()
            self.files_read = self.context.tree.files_read()
            decrypted = frozenset[str]().union(*(draft.decrypted for draft in drafts))
            return Desired(
                tuple(components) if confined else _with_namespaces(components, drafts),
                tuple(dict.fromkeys(warnings)),
                frozenset().union(*(draft.secrets for draft in drafts)) - decrypted,
                files_read=self.files_read,
                decrypted=decrypted,
            )

    def touches(self, changed_paths: Iterable[str]) -> bool:
        """Whether a change to these paths of the repository could change the result."""
        return self.files_read is None or self.files_read.touches(changed_paths)


def _check_unique(components: list[DesiredComponent], problems: Problems) -> None:
    seen: dict[ObjectRef, DesiredObject] = {}
    for item in (item for component in components for item in component.objects):
        if (first := seen.setdefault(item.ref, item)) is not item:
            where = f" (component {first.component})" * (first.component != item.component)
            problems.add(
                f"{item.ref} is defined twice, first at {first.origin}{where}; remove one",
                item.origin,
            )
        if len(seen) > limits.OBJECTS:
            raise InputError(Problem(TOO_MANY, item.origin))
    hooks: dict[tuple[ObjectRef, Moment], Hook] = {}
    for component in components:
        for hook in component.hooks:
            if hook.ref in seen and not hook.gone_in_time:
                message = f"{hook.ref} is also a hook of component {component.name}; rename one"
                problems.add(message, seen[hook.ref].origin)
            if any(hooks.setdefault((hook.ref, at), hook) is not hook for at in hook.moments):
                problems.add(f"the hook {hook.ref} of component {component.name} is defined twice")


def _with_namespaces(
    components: list[DesiredComponent], drafts: list[Draft]
) -> tuple[DesiredComponent, ...]:
    """The first component that asks for a Namespace gets it, unless one renders it anyway."""
    present = {item.ref for component in components for item in component.objects}
    result = []
    for component, draft in zip(components, drafts, strict=True):
        ref = ObjectRef(*NAMESPACE, "", draft.namespace)
        if draft.create_namespace and ref not in present:
            present.add(ref)
            manifest = {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name}}
            item = DesiredObject(
                ref, manifest, draft.name, draft.origin, before_hooks=True, implied=True
            )
            component = replace(component, objects=(item, *component.objects))
        result.append(component)
    return tuple(result)
