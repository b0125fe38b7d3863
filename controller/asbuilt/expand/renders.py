"""Renders recipes through the one renderer, and each only once."""

import logging
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import AsbuiltError, InputError, Problem
from asbuilt.core.objects import ObjectRef, StackId
from asbuilt.expand.model import Recipe
from asbuilt.expand.objects import Entry, entries
from asbuilt.expand.settings import Settings
from asbuilt.kube.errors import LoginError, UnreachableError
from asbuilt.plan.unknowns import DEPLOYERS
from asbuilt.render.context import Context
from asbuilt.render.desired import Desired, Outputs, Revisions
from asbuilt.render.draft import Draft, Variant
from asbuilt.render.files_read import FilesRead
from asbuilt.render.loaders import Drafter
from asbuilt.render.renderer import Renderer
from asbuilt.render.source import Source

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Rendered:
    renderer: Renderer
    objects: list[Entry] = field(default_factory=list)
    files: FilesRead = field(default_factory=FilesRead)
    problems: tuple[Problem, ...] = ()  # why there are no objects

    def holds_at(self, source: Source, changed: Collection[str]) -> bool:
        """Whether the same recipe gives this at `source` too."""
        if self.renderer.source == source:
            return True
        return not (self.problems or self.files.touches(changed))


def render(
    source: Source,
    stack: StackId,
    owner: ObjectRef | None,
    open_drafter: Callable[[Context], Drafter],
    settings: Settings,
) -> Rendered:
    drafts: list[Draft] = []
    renderer = Renderer(
        source, stack, None, settings.facts, settings.options,
        drafter=lambda context: _Keeping(open_drafter(context), drafts),
    )  # fmt: skip
    try:
        desired = renderer.render()
        _refuse_misspelt(desired)
    except Exception as error:
        return Rendered(renderer, problems=problems_of(error))
    return Rendered(renderer, list(entries(desired, drafts, owner)), desired.files_read)


def _refuse_misspelt(desired: Desired) -> None:
    """It would pass for an ordinary object, and all that it deploys would be left out."""
    spellings = {(group, kind.casefold()): kind for group, kind in DEPLOYERS}
    for item in desired.objects:
        kind = item.ref.kind
        if (right := spellings.get((item.ref.group, kind.casefold()), kind)) != kind:
            raise InputError(Problem(f"there is no kind {kind}; write {right}", item.origin))


def problems_of(error: Exception) -> tuple[Problem, ...]:
    """Raises what is no one deployer's fault."""
    if isinstance(error, InputError):
        return error.problems
    if isinstance(error, UnreachableError | LoginError):
        raise error
    if isinstance(error, AsbuiltError):
        return (Problem(str(error)),)
    # Only our own messages are known to hold no secret.
    log.debug("a deployer cannot be followed", exc_info=error)
    message = f"asbuilt met an unexpected {type(error).__name__}; check the fields' types"
    return (Problem(f"{message}, and report it if they are right"),)


@dataclass(frozen=True, slots=True)
class Fixed:
    draft: Draft

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        return [self.draft]


@dataclass(frozen=True, slots=True)
class _Keeping:
    drafter: Drafter
    kept: list[Draft]

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        self.kept[:] = drafts = self.drafter.drafts(outputs, key, revisions, problems)
        return drafts


class RecipeDrafter:
    """A parent can put sensitive or unknown values into a deployer. `others` are the recipes for
    other such values, and their objects show which fields those reach."""

    def __init__(
        self,
        recipe: Recipe,
        others: Callable[[], Mapping[Variant, Recipe]],
        secrets: frozenset[str],
        context: Context,
    ) -> None:
        self._recipe, self._others, self._secrets = recipe, others(), secrets
        self._context = context
        self._by_revision: dict[int, Draft] = {}

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        first = next(iter(self._by_revision.values()), None) or self._draft(revisions)
        if not (chart := first.chart):
            return [self._by_revision.setdefault(1, first)]
        self._by_revision.setdefault(chart.revision, first)
        revision = revisions(first.name, chart.inputs)
        if revision not in self._by_revision:
            same = replace(first, chart=replace(chart, revision=revision))
            self._by_revision[revision] = self._draft(revisions) if chart.tells_upgrades else same
        return [self._by_revision[revision]]

    def _draft(self, revisions: Revisions) -> Draft:
        # First, since a message from this one cannot quote a sensitive value.
        masked = self._other(Variant.MASKED, revisions)
        try:
            draft = self._recipe.draft(self._context, revisions)
        except InputError:
            if masked:
                raise InputError("a sensitive value is refused; the message may quote it") from None
            raise
        guessed = self._other(Variant.DIGITS, revisions)
        return replace(
            draft,
            guessed=(guessed.guessed or guessed.main) if guessed else draft.guessed,
            masked=(masked.masked or masked.main) if masked else draft.masked,
            secrets=draft.secrets | self._secrets,
            warnings=(*self._recipe.warnings, *draft.warnings),
        )

    def _other(self, variant: Variant, revisions: Revisions) -> Draft | None:
        recipe = self._others.get(variant)
        if not recipe or recipe.inputs == self._recipe.inputs:
            return None
        return recipe.draft(self._context, revisions)
