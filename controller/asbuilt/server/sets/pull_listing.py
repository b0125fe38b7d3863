"""Which pull requests get a preview, and at which commit."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.api.stack_set import PullRequests
from asbuilt.core.errors import AsbuiltError, InputError, RefusedError
from asbuilt.core.objects import StackId
from asbuilt.forge.model import PullRequest
from asbuilt.server.reconcile.verdict import Verdict, blame
from asbuilt.server.repositories.repository import Repository
from asbuilt.server.sets.state import Listing
from asbuilt.stacks.sets.members import wanted_by
from asbuilt.stacks.sets.previews import pull_of


def list_pulls(
    owner: SetResource,
    rule: PullRequests,
    repository: Repository,
    own: Sequence[StackResource],
    request_replan: Callable[[StackId], None],
) -> Listing | None:
    """None until the forge has answered once."""
    listed = repository.listed
    with blame(ReadyReason.INVALID_SETTINGS):
        if repository.forge is None:
            raise InputError("previews need a forge; set template.spec.forge and source.secretRef")
    with blame(ReadyReason.FORGE_UNAVAILABLE):
        if listed.pulls is None:
            if listed.error:
                raise listed.error
            return None
    running = {pull_of(each): each for each in own if not each.deleting}
    labelled = (each for each in listed.pulls.values() if rule.label in each.labels)
    chosen: list[PullRequest] = []
    waiting = {}
    # No preview has to make room for another.
    for pull in sorted(labelled, key=lambda each: (each.number not in running, each.number)):
        if len(chosen) >= rule.max:
            waiting[pull.number] = f"the set {owner.id} has its limit of {rule.max} previews"
            continue
        stack = running.get(pull.number)
        ref = stack.spec.source.ref if stack else None
        at = (ref and ref.commit) or ""
        lost = bool(at and not repository.clone.find(at))  # with the cache
        try:
            _fetch_head(pull, rule.label, repository, deployed=at == pull.head)
            chosen.append(pull)
        except AsbuiltError as error:
            waiting[pull.number] = str(error)
            if at:
                chosen.append(replace(pull, head=at))
                with contextlib.suppress(AsbuiltError):  # its Stack then says so
                    repository.clone.ensure(at, "")
        if stack and lost and repository.clone.find(at):
            request_replan(stack.id)
    away = listed.error
    return Listing(
        wanted_by(owner.id, owner.spec, pulls=chosen),
        outdated=Verdict.of_error(away, ReadyReason.FORGE_UNAVAILABLE) if away else None,
        previewed=frozenset(each.number for each in chosen),
        waiting=waiting,
    )


def _fetch_head(pull: PullRequest, label: str, repository: Repository, *, deployed: bool) -> None:
    """A fork's is not even fetched until someone with write access has seen it."""
    assert repository.forge
    if pull.fork and not (deployed or repository.forge.vouched(pull, label)):
        raise RefusedError(
            f"it is from a fork, so a maintainer has to set the label `{label}` after each push"
        )
    repository.clone.ensure(pull.head, pull.head_ref)
