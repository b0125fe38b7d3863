"""Reads what a set's generator lists: the folders of a commit, or the open pull requests."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource, reader_id
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import SECRET, ObjectRef, StackId
from asbuilt.core.signers import Signers
from asbuilt.server.reconcile.attaching import attach
from asbuilt.server.reconcile.verdict import Verdict, blame
from asbuilt.server.repositories.polling import Polling
from asbuilt.server.repositories.registry import Repositories
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.repositories.signers import WAY_OUT, read_signers
from asbuilt.server.runtime.queue import Clock
from asbuilt.server.sets.pull_listing import list_pulls
from asbuilt.server.sets.state import Listing, SetState
from asbuilt.server.targets.all_watches import AllWatches
from asbuilt.stacks.definition import StackDefinition, home_of
from asbuilt.stacks.planner import Access
from asbuilt.stacks.sets.listing import folders_in
from asbuilt.stacks.sets.members import Wanted, wanted_by


class Lister:
    def __init__(
        self,
        access: Access,
        repositories: Repositories,
        polling: Polling,
        watches: AllWatches,
        wake: Callable[[StackId], None],
        request_replan: Callable[[StackId], None],
        clock: Clock,
    ) -> None:
        self._access, self._repositories, self._polling = access, repositories, polling
        self._watches, self._wake, self._clock = watches, wake, clock
        self._request_replan = request_replan

    def listing(
        self, owner: SetResource, before: SetState, own: Sequence[StackResource]
    ) -> Listing | None:
        """None until the first poll, which wakes the job."""
        with blame(ReadyReason.INVALID_SETTINGS):
            spec, reader = owner.spec, owner.reader
            if reader is None:
                self.forget(owner.id)
                return Listing(wanted_by(owner.id, spec))
            repository = self._attach(owner.id, reader)
            target, verify = StackDefinition.of(reader).target, reader.spec.source.verify
            signers = read_signers(self._access, target, verify) if verify else Signers()
        fetched = repository.fetched
        if fetched.tried_at is None:
            return None
        if rule := spec.generate.pull_requests:
            return list_pulls(owner, rule, repository, own, self._request_replan)
        with blame(ReadyReason.SOURCE_UNAVAILABLE):
            revision = listed_commit(reader, repository)
            if refusal := repository.refusal(reader.spec, revision, signers):
                message = f"{refusal}; {WAY_OUT}"
                return Listing(
                    Wanted(), outdated=Verdict(ReadyReason.UNVERIFIED, message, stalled=True)
                )
            outdated = _unavailable(fetched.error, ReadyReason.SOURCE_UNAVAILABLE)
            known = before.listing if before.owner.edition == owner.edition else None
            if not (known and known.revision == revision):
                folders = folders_in(repository.clone.mirror, revision)
                known = Listing(
                    wanted_by(owner.id, spec, folders), revision, None, frozenset(folders)
                )
        strays = (e for e in own if not e.deleting and e.id.name not in known.wanted.members)
        refusals = (self._refusal(each, reader, repository, revision) for each in strays)
        return replace(known, outdated=outdated or next(filter(None, refusals), None))

    def _refusal(
        self, stray: StackResource, reader: StackResource, repository: Repository, revision: str
    ) -> Verdict | None:
        """An override can give a Stack signers that its set lacks. Its removal needs them too."""
        verify = None if isinstance(stray.parsed, str) else stray.spec.source.verify
        if verify is None or verify == reader.spec.source.verify:
            return None
        try:
            signers = read_signers(self._access, home_of(stray), verify)
            if not (refusal := repository.refusal(stray.spec, revision, signers)):
                return None
            why = f"{refusal}; {WAY_OUT}"
        except AsbuiltError as error:
            why = f"its signers are not known: {error}"
        message = f"{stray.id.name} has source.verify, so nothing is removed: {why}"
        return Verdict(ReadyReason.UNVERIFIED, message, stalled=True)

    def forget(self, name: StackId) -> None:
        self._repositories.detach(reader_id(name))
        self._watches.forget(reader_id(name))

    def _attach(self, name: StackId, reader: StackResource) -> Repository:
        """The credential is read as the template's account, as a Stack would read it."""
        target, source = StackDefinition.of(reader).target, reader.spec.source
        secrets = filter(
            None, (source.secret_ref, source.verify.secret_ref if source.verify else None)
        )
        refs = [target.account_ref, *(ObjectRef(*SECRET, name.namespace, s.name) for s in secrets)]
        self._watches.follow(reader.id, {None: refs}, lambda: self._wake(name), since=self._clock())
        return attach(reader, self._access, self._repositories, self._polling)


def listed_commit(reader: StackResource, repository: Repository) -> str:
    """The one place where a set picks the commit whose folders it lists."""
    return repository.head_of(reader.spec)


def _unavailable(error: AsbuiltError | None, reason: ReadyReason) -> Verdict | None:
    return Verdict.of_error(error, reason) if error else None
