"""Walks both commits, and tells which deployers a change concerns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

from asbuilt.core import parallel
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import Kind, ObjectRef, StackId
from asbuilt.expand import entry_path, inherited, skipping
from asbuilt.expand.followers import FOLLOWERS
from asbuilt.expand.objects import Live
from asbuilt.expand.origins import Origins
from asbuilt.expand.outlines import Outline
from asbuilt.expand.questions import Surroundings
from asbuilt.expand.repositories import Repositories
from asbuilt.expand.scope import Follower
from asbuilt.expand.settings import Commits, Settings
from asbuilt.expand.stacks import Expansion, Failing, Stack
from asbuilt.expand.walk import Node, Shared, Walk
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.render import programs
from asbuilt.render.desired import Renderable
from asbuilt.render.files_read import FilesRead


def expand(
    commits: Commits, settings: Settings, followers: Mapping[Kind, Follower] = FOLLOWERS
) -> Expansion:
    """Raises only if the path itself does not render, or the cluster does not answer."""
    live = Live(settings.cluster, limited=settings.access.limited)
    around = Surroundings(settings, live, Repositories(settings))
    shared = Shared(around, followers, commits.changed, compares=bool(commits.base))
    root, base = entry_path.rendered(commits.head, settings), None
    if root.problems:
        raise InputError(root.problems)
    if not (root.objects or commits.base):
        raise InputError(f"{commits.head.source.path} renders no objects; check the path")
    if commits.base:
        same = root.holds_at(commits.base.source, commits.changed)
        old_root = root if same else entry_path.rendered(commits.base, settings, may_lack=True)
        base = Walk(shared, commits.base, old_root, None, merged=True)
    both = _Comparison(shared, Walk(shared, commits.head, root, base, merged=False), base)
    while True:
        for walk in filter(None, (base, both.head)):
            walk.settle()
        # Suppliers come first, since what they render can decide whether another has changed.
        if not (more := set(both.suppliers()) or set(both.to_open())):
            return both.expansion()
        shared.opened.update(more)


@dataclass(frozen=True)
class _Comparison:
    shared: Shared
    head: Walk
    base: Walk | None

    @property
    def _old(self) -> Mapping[ObjectRef, Node]:
        return self.base.nodes if self.base else {}

    @cached_property
    def _origins(self) -> tuple[Origins, Origins | None]:
        return Origins(self.head), Origins(self.base) if self.base else None

    def _closed(self) -> Iterator[Node]:
        """Those that could be rendered, and are not."""
        for node in (*self._old.values(), *self.head.nodes.values()):
            if not node.recipe or node.recipe.elsewhere or node.rendered:
                continue
            if node.ref not in self.shared.opened and not self._is_covered(node.ref):
                yield node

    def suppliers(self) -> Iterator[ObjectRef]:
        """Those in this checkout that may have an object which another one reads or drops."""
        spared = [node for node in self._closed() if node.needs_render]
        if spared and self.base:
            kinds = skipping.sought_kinds(self.head, self.base)
            yield from (node.ref for node in spared if node.may_hold(kinds))

    def to_open(self) -> Iterator[ObjectRef]:
        lacking = any(
            not each.recipe and each.questions.missed for each in self.head.nodes.values()
        )
        foreign: dict[ObjectRef, Node] = {}
        for node in self._closed():
            builds = node.recipe and node.recipe.rules.tool is Tool.FLUX_KUSTOMIZATION
            may_supply = lacking and builds and not node.needs_render
            if may_supply or not self._is_unchanged(node.ref) or self._may_lead_here(node):
                yield node.ref
            elif node.questions.gave_other and self.shared.changed:
                foreign[node.ref] = node
        live, kinds = self.shared.around.live, self.shared.followers
        hiding = parallel.each(
            lambda node: skipping.may_hide_deployers(node, live, kinds), list(foreign.values())
        )
        yield from compress(foreign, hiding)

    def _may_lead_here(self, node: Node) -> bool:
        """Whether a chart is given a deployer to make, or our address to make one with."""
        if any(map(Outline(node.inputs).may_hold, self.shared.followers)):
            return True
        repositories = self.shared.around.repositories
        return not node.questions.gave_checkout and repositories.are_named_in(node.inputs.decode())

    def expansion(self) -> Expansion:
        stacks, unchanged, elsewhere = list(self._path_itself()), [], {}
        for ref in {**self.head.nodes, **self._old}:
            now, before = self.head.nodes.get(ref), self._old.get(ref)
            away = [each.recipe.elsewhere if each.recipe else "" for each in (now, before) if each]
            if all(away) or (away[0] and before and before.problems):
                elsewhere[ref] = away[0]
            elif self._is_unchanged(ref):
                unchanged.append(ref)
            elif not self._is_covered(ref):
                stacks.append(self._stack(ref, now, before))
        nodes = self.head.nodes.values()
        read = [self.head.root.files, *(files for node in nodes for files in _files(node))]
        if any(node.problems for node in nodes):  # it could have read anything
            read.append(FilesRead(folders=frozenset({"."})))
        files = FilesRead(
            frozenset().union(*(each.files for each in read)),
            frozenset().union(*(each.folders for each in read)),
        )
        wanted = frozenset(self.head.objects).union(
            each.found.ref for each in self.head.root.objects
        )
        return Expansion(tuple(stacks), tuple(unchanged), elsewhere, wanted, files)

    def _is_unchanged(self, ref: ObjectRef) -> bool:
        now, before = self.head.nodes.get(ref), self._old.get(ref)
        if not (now and before and now.recipe and before.recipe) or now.problems or before.problems:
            return False
        old, new = before.recipe, now.recipe
        if (before.inputs, old.rules, old.elsewhere) != (now.inputs, new.rules, new.elsewhere):
            return False
        if inherited.is_resumed(ref, self.head, self.base):
            return False
        if inherited.may_be_deleted(ref, self.head, self.base):
            return False
        return not self._is_touched(ref) or _builds_the_same(before, now)

    def _is_touched(self, ref: ObjectRef) -> bool:
        """Whether a file that it reads has changed."""
        nodes = filter(None, (self.head.nodes.get(ref), self._old.get(ref)))
        return any(each.touches(self.shared.changed) for node in nodes for each in _files(node))

    def _is_covered(self, ref: ObjectRef) -> bool:
        """Whether it is missing at the head only because its parent cannot be followed there."""
        if ref in self.head.nodes or not self.base:
            return False
        above = (self.head.nodes.get(each.ref) for each in self.base.ancestors(ref))
        return any(each and each.problems for each in above)

    def _path_itself(self) -> Iterator[Stack]:
        head, base = self.head, self.base
        now = entry_path.rest(head.root, head.objects)
        before = entry_path.rest(base.root, base.objects) if base else None
        if base and base.root is head.root:
            left = [{e.found.ref for e in head.root.objects} - set(w.objects) for w in (head, base)]
            if left[0] == left[1]:
                return
        if now or before:
            stack = self.shared.around.settings.stack
            old = (before or Failing()) if base else None
            yield Stack(stack, None, Rules(), now or Failing(), old)

    def _stack(self, ref: ObjectRef, now: Node | None, before: Node | None) -> Stack:
        stack = StackId(ref.namespace, ref.name)
        new, old = self._origins
        node, origins = (now, new) if now else (before, old)
        assert node
        assert origins
        if node.problems or not node.recipe:
            return Stack(stack, ref, problems=_placed(node, origins))
        rules = inherited.rules(ref, self.head, self.base, touched=self._is_touched(ref))
        moves = inherited.may_be_deleted(ref, self.head, self.base)
        return Stack(
            stack, ref, rules, _renderable(now, new), _renderable(before, old), moves=moves
        )


def _builds_the_same(before: Node, now: Node) -> bool:
    """A generated kustomization lists its whole folder, so any edit under it touches it."""
    if not (before.rendered and now.rendered and now.recipe):
        return False
    old, new = (
        [e.found.manifest for e in each.objects] for each in (before.rendered, now.rendered)
    )
    return now.recipe.rules.tool is Tool.FLUX_KUSTOMIZATION and canonical(old) == canonical(new)


def _files(node: Node) -> Iterator[FilesRead]:
    yield node.here.files_read()
    if node.recipe and node.recipe.files:
        yield node.recipe.files
    if node.rendered:
        yield node.rendered.files


def _renderable(node: Node | None, origins: Origins | None) -> Renderable | None:
    if node and origins and node.problems:
        return Failing(_placed(node, origins))
    return node.rendered.renderer if node and node.rendered else None


def _placed(node: Node, origins: Origins) -> tuple[Problem, ...]:
    """Its problems, each with the deployer's name, file and line."""
    found, problems = node.entry.found, []
    # What came out of a build has only its kustomization for a place, which would mislead.
    vague = {each.found.origin for each in node.questions.used if not each.found.origin.line}
    for each in node.problems:
        words = each.message if each.origin in (None, found.origin, *vague) else str(each)
        for origin in vague:
            words = words.removeprefix(f"{origin}: ")
        if node.secrets:
            words = programs.cleaned(words, node.secrets, quoting=False)
        problems.append(Problem(f"{found.ref}: {words}", origins.of(node)))
    return tuple(problems)
