"""A deployer, and what following it gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

from asbuilt.core.errors import InputError, Notice, Origin
from asbuilt.core.objects import Json, Manifest, ObjectRef
from asbuilt.expand.outlines import Outline
from asbuilt.plan.deployer import Rules
from asbuilt.render.context import Context
from asbuilt.render.desired import Revisions
from asbuilt.render.draft import Draft
from asbuilt.render.files_read import FilesRead
from asbuilt.render.loaders import Drafter


@dataclass(frozen=True, slots=True)
class Found:
    """An object as its parent renders it, or as the cluster has it."""

    ref: ObjectRef
    manifest: Manifest = field(repr=False)
    origin: Origin


Deployer = Found  # of a kind that has a follower


@dataclass(frozen=True, slots=True)
class Recipe:
    """What one deployer deploys. Making it renders nothing, and as a rule fetches nothing."""

    # All that decides the objects, but for the files of this checkout. It is only compared.
    inputs: Json = field(repr=False)
    # Fetches and renders. The context's tree is this checkout, at the commit that is followed.
    draft: Callable[[Context, Revisions], Draft] = field(repr=False)
    rules: Rules = field(default_factory=Rules)
    # The files of this checkout that `draft` reads: an empty `FilesRead` for a remote source.
    # None if only a render tells, or if the files may hold further deployers.
    files: FilesRead | None = None
    warnings: tuple[Notice, ...] = ()
    # Why nothing is deployed here, such as another cluster as its destination. It is not rendered.
    elsewhere: str = ""
    # For a tool that upgrades only when these change, whatever else does. None: at any change.
    trigger: Json = field(default=None, repr=False)
    # What names the installation. When this changes, the tool removes it and installs anew.
    installation: Json = None
    cascade: bool = True  # its objects go when the deployer itself is deleted
    # What spares a render, if it gives anything. It may fetch, and what it reads counts as read.
    outline: Callable[[], Outline | None] = field(default=lambda: None, repr=False)
    # The same recipe, where only fetched files tell its true `trigger` and `installation`.
    fetched: "Callable[[], Recipe] | None" = field(default=None, repr=False)
    # In place of `draft`, for what can have several components, as a blueprint has.
    drafter: Callable[[Context], Drafter] | None = field(default=None, repr=False)

    @classmethod
    def not_here(cls, why: str) -> Self:
        def draft(*_: object) -> Draft:
            raise InputError(why)

        return cls(why, draft, files=FilesRead(), elsewhere=why)
