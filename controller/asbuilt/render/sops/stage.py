"""The stage of rendering that opens encrypted files, around any way of reading a folder.

Where there are such files, the folder is drafted a second time, with stand-ins for their values.
The fields in which the two drafts differ are those that the values reach: sensitive ones if the
first draft had the plaintext, and unknown ones if it had stand-ins too.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from asbuilt.blueprint.hints import Problems
from asbuilt.core.errors import InputError, Origin, Problem
from asbuilt.render.context import Context
from asbuilt.render.desired import Outputs, Revisions
from asbuilt.render.draft import Draft, Rendering
from asbuilt.render.sops.ciphertext import refuse_ciphertext
from asbuilt.render.sops.files import StandIns
from asbuilt.render.sops.keys import Keys, NoKeys
from asbuilt.render.sops.names import is_hashed, with_keyed_names
from asbuilt.render.sops.opener import Opener
from asbuilt.render.varying import identity_of

if TYPE_CHECKING:
    from asbuilt.render.loaders import Drafter

Open = Callable[[Context], "Drafter"]


class _Side:
    """The folder as one opener shows it."""

    def __init__(self, context: Context, open_drafter: Open, opener: Opener) -> None:
        self.opener = opener
        self.error: InputError | None = None  # of the last call
        self._open = partial(open_drafter, replace(context, opener=opener))
        self._drafter: Drafter | None = None

    def drafts(self, outputs: Outputs, key: bytes | None, revisions: Revisions) -> list[Draft]:
        found, problems, self.error = [], Problems(), None
        try:
            self._drafter = self._drafter or self._open()
            found = self._drafter.drafts(outputs, key, revisions, problems)
            problems.check()
        except InputError as error:
            self.error = error
        return found


class Decrypting:
    def __init__(
        self, context: Context, open_drafter: Open, *, observed: bool = False, guarded: bool = True
    ) -> None:
        """What is only `observed` is planned with stand-ins where a key is lacking. Unless it is
        `guarded`, ciphertext passes as it would in the tool that deploys it."""
        options = context.options
        self._context, self._open = context, open_drafter
        self._observed, self._guarded = observed, guarded
        self._keys = options.keys
        if options.allowed_hosts is not None and type(self._keys) is Keys and not options.veiled:
            self._keys = NoKeys("the controller never uses keys of its own")
        self._start(decrypts=not options.veiled)

    def _start(self, *, decrypts: bool) -> None:
        keys = Keys() if self._observed and not decrypts else self._keys

        def side(stand_ins: StandIns | None) -> _Side:
            return _Side(self._context, self._open, Opener(keys, stand_ins, decrypts=decrypts))

        self._decrypts = decrypts
        self._main = side(None if decrypts else StandIns.MAIN)
        self._others = [side(StandIns.OTHER), side(StandIns.OTHER_BUT_BOOLEANS)]
        self._finished: dict[str, tuple[object, Draft]] = {}

    def drafts(
        self, outputs: Outputs, key: bytes | None, revisions: Revisions, problems: Problems
    ) -> list[Draft]:
        drafts, opener = self._main.drafts(outputs, key, revisions), self._main.opener
        if opener.lacks_a_key and self._observed and self._decrypts:
            self._start(decrypts=False)
            return self.drafts(outputs, key, revisions, problems)
        if opener.refusals:
            raise InputError(opener.refusals)
        others = self._traced(drafts, outputs, key) if opener.files else {}
        if self._main.error:
            if not drafts:
                raise self._main.error
            with problems.gathering():
                raise self._main.error
        for draft in drafts:
            other, before = others.get(draft.name), len(problems)
            if self._finished.get(draft.name, [None])[0] != (draft, other, key):
                if self._guarded:
                    refuse_ciphertext(draft, opener, problems)
                made_of = (draft, other, key) if len(problems) == before else None
                self._finished[draft.name] = made_of, self._finish(draft, other, key)
        return [self._finished[draft.name][1] for draft in drafts]

    def _traced(self, drafts: list[Draft], outputs: Outputs, key: bytes | None) -> dict[str, Draft]:
        """The other draft of each component. A message from that one can quote no value."""
        revisions = {each.name: each.chart.revision for each in drafts if each.chart}
        for side in self._others:
            others = side.drafts(outputs, key, lambda name, _: revisions.get(name, 1))
            if not side.error and list(map(_kinds, others)) == list(map(_kinds, drafts)):
                break
        files = list(self._main.opener.files)
        if self._decrypts and self._main.error and not side.error:
            message = (
                "a decrypted value is refused, and the message may quote it; to read that, decrypt "
                f"{', '.join(files[:5])} and run Helm or Kustomize yourself"
            )
            raise InputError(Problem(message, Origin(files[0])))
        if side.error and (self._main.error or not self._decrypts):
            error = side.error if self._decrypts else self._main.error or side.error
            note = " (placeholders stood in for encrypted values)"
            raise InputError(Problem(each.message + note, each.origin) for each in error.problems)
        return {each.name: each for each in others}

    def _finish(self, draft: Draft, other: Draft | None, key: bytes | None) -> Draft:
        opener = self._main.opener
        if opener.values:
            draft = replace(draft, decrypted=frozenset(opener.values))
        if not opener.files:
            return draft
        if not self._decrypts:
            assert other
            if (other.main, other.probes.steady) == (draft.main, draft.probes.steady):
                return replace(draft, undecrypted=True)
            steady = other.probes.steady_guessed or other.probes.steady
            probes = draft.probes._replace(steady_guessed=steady)
            guessed = other.guessed or other.main
            return replace(draft, guessed=guessed, probes=probes, undecrypted=True)
        masked = (other.masked or other.main) if other else _hollowed(draft)
        return with_keyed_names(replace(draft, masked=masked), key)


def _kinds(draft: Draft) -> list[str]:
    return sorted(raw.manifest["kind"] for raw in draft.main.objects)


def _hollowed(draft: Draft) -> Rendering:
    """For a program that takes no stand-in, so that any field may hold a value."""
    values = {each.lower() for each in draft.decrypted if len(each) >= 4}
    objects = []
    for raw in draft.main.objects:
        bare = identity_of(raw.manifest)
        for field, name in bare["metadata"].items():
            if is_hashed(name):
                bare["metadata"][field] = name[:-10] + "b" * 10
            elif any(each in str(name).lower() for each in values):
                bare["metadata"][field] = "reached"
        objects.append(replace(raw, manifest=bare))
    return Rendering(tuple(objects))
