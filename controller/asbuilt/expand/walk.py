"""Follows the deployers of one commit, to any depth."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial

from asbuilt.core import parallel
from asbuilt.core.errors import InputError, Problem
from asbuilt.core.hashing import canonical, digest
from asbuilt.core.objects import Kind, ObjectRef, StackId
from asbuilt.expand import renders, settings
from asbuilt.expand.model import Recipe
from asbuilt.expand.objects import Entry
from asbuilt.expand.outlines import Outline
from asbuilt.expand.questions import Questions, Surroundings
from asbuilt.expand.renders import RecipeDrafter, Rendered
from asbuilt.expand.repositories import Here
from asbuilt.expand.scope import Follower
from asbuilt.expand.settings import Checkout
from asbuilt.render.draft import Variant

_ROUNDS = 8


@dataclass(slots=True)
class Node:
    """A deployer at one commit."""

    entry: Entry
    questions: Questions
    here: Here
    recipe: Recipe | None = None
    inputs: bytes = b""  # the recipe's, as JSON: to Python, `true` equals 1
    rendered: Rendered | None = None
    problems: tuple[Problem, ...] = ()
    outline: Callable[[], Outline | None] = lambda: None

    @property
    def ref(self) -> ObjectRef:
        return self.entry.found.ref

    @property
    def needs_render(self) -> bool:
        """Whether its recipe leaves open what it reads of this checkout, and what it holds."""
        return bool(self.recipe and self.recipe.files is None and self.questions.gave_checkout)

    def may_hold(self, kinds: Collection[Kind]) -> bool:
        outline = self.outline()
        return outline is None or any(map(outline.may_hold, kinds))

    @property
    def is_suspended(self) -> bool:
        return bool(self.recipe and self.recipe.rules.suspended)

    @property
    def secrets(self) -> frozenset[str]:
        return frozenset().union(*(each.secrets for each in self.questions.used))


@dataclass(frozen=True, slots=True)
class Shared:
    """Between the walks of both commits."""

    around: Surroundings
    followers: Mapping[Kind, Follower]
    changed: Collection[str]
    compares: bool = False  # there is a base, so some deployers may be skipped
    # Those to render though they need not hold deployers, such as a chart that has changed.
    opened: set[ObjectRef] = field(default_factory=set)
    renders: dict[tuple[ObjectRef, str], list[Rendered]] = field(default_factory=dict)


class Walk:
    """A deployer may refer to an object that another has yet to render. So the walk is repeated,
    with the last round's objects at hand, until every answer still holds at its end."""

    def __init__(
        self, shared: Shared, checkout: Checkout, root: Rendered, base: "Walk | None", merged: bool
    ) -> None:
        self.checkout, self.root = checkout, root
        self.nodes: dict[ObjectRef, Node] = {}
        self.objects: dict[ObjectRef, Entry] = {}  # those that deployers render
        self._shared, self._base, self._merged = shared, base, merged
        self._own = {each.found.ref: each for each in root.objects}
        self._earlier: dict[ObjectRef, Entry] = {}
        self._earlier_nodes: dict[ObjectRef, Node] = {}

    def settle(self) -> None:
        for _ in range(_ROUNDS):
            self._earlier, self.objects = self.objects, {}
            self._earlier_nodes, self.nodes = self.nodes, {}
            self._round()
            self._earlier, self._earlier_nodes = {}, {}
            unsettled = [node for node in self.nodes.values() if not node.questions.still_hold()]
            if not unsettled:
                return
        for node in unsettled:
            node.problems = (Problem("what it reads changes with what it renders, in a cycle"),)

    def ancestors(self, ref: ObjectRef) -> list[Node]:
        """The deployer that renders this object, the one that renders that, and so on."""
        chain: dict[ObjectRef, Node] = {}
        while (entry := self.objects.get(ref)) and entry.owner and entry.owner not in chain:
            chain[ref := entry.owner] = self.nodes[entry.owner]
        return list(chain.values())

    def one(self, ref: ObjectRef) -> list[Entry]:
        entry = self.objects.get(ref) or self._earlier.get(ref) or self._own.get(ref)
        if not entry and not self._is_deleted(ref):
            entry = self._shared.around.live.get(ref)
        return [entry] if entry else []

    def all(self, kind: Kind, namespace: str) -> list[Entry]:
        live = [each.found.ref for each in self._shared.around.live.all(kind, namespace)]
        refs = {*live, *self._own, *self._earlier, *self.objects}
        listed = sorted(
            ref for ref in refs if ref.type == kind and namespace in ("", ref.namespace)
        )
        return [entry for ref in listed for entry in self.one(ref)]

    def _is_deleted(self, ref: ObjectRef) -> bool:
        """Whether the live object, which this commit does not render, goes with the change."""
        if not self._base:
            return False
        above = self._base.ancestors(ref)
        for node in above:
            now = self.nodes.get(node.ref)
            stays = node.ref in self.objects or node.ref in self._own
            if stays and not (now and now.rendered and not now.problems):
                return False  # what it renders is not known, or not yet
        if above and (recipe := above[0].recipe):
            return recipe.rules.prune and not recipe.rules.suspended
        return ref in self._base._own

    def _round(self) -> None:
        waiting = self._deployers(self.root.objects)
        if len(waiting) > settings.DEPLOYERS:
            raise InputError(_too_many())
        while waiting:
            wave = [self._follow(ref) for ref in waiting]
            self.nodes.update((node.ref, node) for node in wave)
            due = [node for node in wave if self._is_due(node)]
            parallel.each(self._render, due)
            found: dict[ObjectRef, None] = {}
            for node in due:
                found |= dict.fromkeys(self._take_objects(node, len(found)))
            # What these have rendered may be what another one lacked.
            failed = (node for node in self.nodes.values() if not node.recipe)
            waiting = [*found, *(node.ref for node in failed if due and _may_work_now(node))]

    def _deployers(self, entries: list[Entry]) -> list[ObjectRef]:
        return [each.found.ref for each in entries if each.found.ref.type in self._shared.followers]

    def _follow(self, ref: ObjectRef) -> Node:
        earlier = self._earlier_nodes.get(ref)
        if earlier and earlier.recipe and earlier.questions.still_hold():
            return replace(earlier, rendered=None, problems=())
        here = Here(self.checkout)
        questions = Questions(self._shared.around, self, here, merged=self._merged)
        node = Node(self.one(ref)[0], questions, here)
        try:
            deployer = questions.deployer(ref)
            if len(self.ancestors(ref)) >= settings.DEPTH:
                raise InputError(f"it is nested past the limit of {settings.DEPTH} deployers")
            recipe = self._shared.followers[ref.type](deployer, questions)
            node.inputs, node.recipe = canonical(recipe.inputs), recipe
            node.outline = cache(partial(_outline, recipe))
        except Exception as error:
            node.problems = renders.problems_of(error)
        return node

    def _is_due(self, node: Node) -> bool:
        if not node.recipe or node.recipe.elsewhere:
            return False
        shared = self._shared
        if node.ref in shared.opened:
            return True
        return node.needs_render and (not shared.compares or node.may_hold(shared.followers))

    def _render(self, node: Node) -> None:
        shared, source, ref, recipe = self._shared, self.checkout.source, node.ref, node.recipe
        assert recipe
        # What it read to resolve its inputs can differ between the commits too.
        side = str(source.root) * node.here.files_read().touches(shared.changed)
        twins = [list(each.twins.values()) for each in node.questions.used if each.twins]
        known = shared.renders.setdefault((ref, digest([node.inputs.decode(), twins, side])), [])
        node.rendered = next(
            (each for each in known if each.holds_at(source, shared.changed)), None
        )
        if not node.rendered:
            drafter = partial(RecipeDrafter, recipe, partial(self._others, node), node.secrets)
            own = None if node.entry.twins else recipe.drafter
            stack = StackId(ref.namespace, ref.name)
            node.rendered = renders.render(
                source, stack, ref, own or drafter, shared.around.settings
            )
            known.append(node.rendered)
        node.problems = node.rendered.problems

    def _others(self, node: Node) -> dict[Variant, Recipe]:
        recipes = {}
        for variant in {variant for each in node.questions.used for variant in each.twins}:
            scope = Questions(self._shared.around, self, node.here, variant)
            recipes[variant] = self._shared.followers[node.ref.type](
                scope.deployer(node.ref), scope
            )
        return recipes

    def _take_objects(self, node: Node, found: int) -> Iterator[ObjectRef]:
        """Gives the deployers among them that are new."""
        objects = node.rendered.objects if node.rendered else []
        # One that deploys itself is how Flux and Argo CD are installed, and no cycle.
        children = [ref for ref in self._deployers(objects) if ref != node.ref]
        above = [each.ref for each in self.ancestors(node.ref)]
        if above and above[0].kind == "ApplicationSet":
            above = above[1:]  # nor is a set, one of whose Applications installs it
        new = [ref for ref in children if ref not in self.nodes]
        if again := next((ref for ref in above if ref in children), None):
            chain = [*reversed(above[: above.index(again) + 1]), node.ref, again]
            message = f"deployers deploy each other in a cycle: {' -> '.join(map(str, chain))}"
            node.problems = (Problem(f"{message}; remove one from the other's path"),)
        elif len(self.nodes) + found + len(new) > settings.DEPLOYERS:
            node.problems = (Problem(_too_many()),)
        if not node.problems:
            for entry in objects:
                self.objects.setdefault(entry.found.ref, entry)
            yield from new


def _outline(recipe: Recipe) -> Outline | None:
    try:
        return recipe.outline()
    except Exception as error:
        renders.problems_of(error)
        return None  # the render will say what is wrong


def _may_work_now(node: Node) -> bool:
    return not node.questions.still_hold()


def _too_many() -> str:
    return f"there are more deployers than the limit of {settings.DEPLOYERS:,}; expand less"
