"""Tells this checkout from other Git repositories, and gives the files of either."""

import contextlib
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json
from asbuilt.core.urls import split_url
from asbuilt.expand.fetching import Fetched, Fetcher
from asbuilt.expand.scope import FindLogin, GitRef, OciRef, ReadLogin
from asbuilt.expand.settings import Checkout, Settings
from asbuilt.git.identity import RepositoryId
from asbuilt.render.context import Context
from asbuilt.render.files_read import FilesRead
from asbuilt.render.source import Source, Tree

if TYPE_CHECKING:
    from asbuilt.expand.oci import Puller


class Here:
    """This checkout, for one deployer. It knows what the deployer has read of it."""

    here = True
    identity = "this checkout"

    def __init__(self, checkout: Checkout) -> None:
        self._checkout = checkout
        self._tree: Tree | None = None

    def tree(self, context: Context | None = None) -> Tree:
        if context:
            return context.tree
        self._tree = self._tree or Tree(self._checkout.source)
        return self._tree

    def commit(self) -> str:
        return self._checkout.commit

    def files_read(self) -> FilesRead:
        return self._tree.files_read() if self._tree else FilesRead()


class Other:
    here = False

    def __init__(self, identity: Json, fetch: Callable[[], Fetched], origin: Origin) -> None:
        self.identity, self._fetch, self._origin = identity, fetch, origin

    def tree(self, context: Context | None = None) -> Tree:
        return self._tree

    def commit(self) -> str:
        return self._fetched.commit

    @cached_property
    def _tree(self) -> Tree:
        return Tree(Source(self._fetched.root, "."))

    @cached_property
    def _fetched(self) -> Fetched:
        try:
            return self._fetch()
        except InputError as error:
            raise InputError(Problem(str(error), self._origin)) from None


class Repositories:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._fetcher = Fetcher(settings.cache, settings.options, settings.stack)
        self._own = {found for url in settings.urls if (found := _identity(url))}
        names = {"", "HEAD", *settings.branches}
        self._own_refs = names | {f"refs/heads/{name}" for name in settings.branches}

    def other(self, url: str, ref: GitRef, origin: Origin, login: FindLogin) -> Other | None:
        """None if this checkout is meant."""
        own = self._is_own(url)
        if own and not ref.pick and ref.name in self._own_refs:
            return None
        # Asked now, also of one that is never fetched: the base says where a login may go.
        read = login() if self._settings.options.allowed_hosts is not None else None

        def fetch() -> Fetched:
            if own and self._settings.git_folder:
                with contextlib.suppress(InputError):  # a shallow clone lacks most refs
                    return self._fetcher.local(self._settings.git_folder, ref)
            return self._fetcher.remote(url, ref, read(url) if read else {})

        return Other([digest(url), ref.name], fetch, origin)

    def artifact(
        self, url: str, ref: OciRef, origin: Origin, login: ReadLogin | None
    ) -> Other | None:
        """None if this checkout is meant."""
        if ref.moves and self._is_own(url):
            return None
        puller = self._puller

        def fetch() -> Fetched:
            return puller.pull(url, ref, login(url) if login else {})

        return Other([digest(url), ref.identity], fetch, origin)

    @cached_property
    def _puller(self) -> "Puller":
        from asbuilt.expand.oci import Puller  # its HTTP client is slow to load

        return Puller(self._settings, self._is_own)

    def _is_own(self, url: str) -> bool:
        return bool(self._own & {_identity(url), _identity(self._settings.options.mirrored(url))})

    def are_named_in(self, text: str) -> bool:
        """By its own path, or by an address that a mirror may turn into its own."""
        names = [each.path for each in self._own if each.path]
        for start, to in self._settings.options.mirrors:
            if _identity(to) in self._own:
                names.append(start.casefold())
        return any(name in text.casefold() for name in names)


def _identity(url: str) -> RepositoryId | None:
    """A remote's address may hold a token, as in CI."""
    parts = split_url(url)
    return parts and RepositoryId(parts.host, parts.repository.casefold())
