"""Answers a follower, and remembers the answers, since more may be rendered later."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Protocol

from asbuilt.core import fieldpath
from asbuilt.core.errors import InputError, Origin
from asbuilt.core.live import LAST_APPLIED
from asbuilt.core.objects import SECRET, Kind, ObjectRef
from asbuilt.core.secret_data import data_of, text_of
from asbuilt.expand.model import Found
from asbuilt.expand.objects import Entry, Live
from asbuilt.expand.repositories import Here, Repositories
from asbuilt.expand.scope import FindLogin, GitRef, OciRef, ReadLogin, Repository
from asbuilt.expand.secret_values import SecretValues
from asbuilt.expand.settings import Settings
from asbuilt.render.draft import Variant

Answer = list[Entry] | str  # or why there is none
Login = tuple[str, str, str]  # a Secret's namespace and name, and where it is sent


class Objects(Protocol):
    """What one commit has, as far as it is rendered."""

    def one(self, ref: ObjectRef) -> list[Entry]: ...

    def all(self, kind: Kind, namespace: str) -> list[Entry]: ...


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What is the same for both commits."""

    settings: Settings
    live: Live
    repositories: Repositories
    merged_logins: set[Login] = field(default_factory=set)


class Questions:
    """The `Scope` of one deployer."""

    def __init__(
        self,
        around: Surroundings,
        objects: Objects,
        here: Here,
        variant: Variant = Variant.MAIN,
        *,
        merged: bool = False,
    ) -> None:
        self._around, self._objects, self._here = around, objects, here
        self._variant, self._merged = variant, merged
        self._asked: list[tuple[Callable[[], list[Entry]], Answer]] = []
        self.destination = around.settings.destination
        self.gave_checkout = self.gave_other = self.gave_artifact = False
        self._named: set[ObjectRef] = set()
        self._listed: set[Kind] = set()

    @property
    def used(self) -> list[Entry]:
        return [each for _, answer in self._asked if isinstance(answer, list) for each in answer]

    @property
    def missed(self) -> bool:
        return any(not answer for _, answer in self._asked)

    @property
    def sought(self) -> set[Kind]:
        """The kinds for which more renders could give another answer."""
        answers = ((ref, _answer(partial(self._objects.one, ref))) for ref in self._named)
        return self._listed | {
            ref.type
            for ref, found in answers
            if isinstance(found, str) or all(each.is_live for each in found)
        }

    def still_hold(self) -> bool:
        return all(_answer(question) == answer for question, answer in self._asked)

    def find(self, ref: ObjectRef) -> Found | None:
        self._named.add(ref)
        found = self._ask(partial(self._objects.one, ref))
        return _without_data(found[0].seen(self._variant)) if found else None

    def deployer(self, ref: ObjectRef) -> Found:
        return self._ask(partial(self._objects.one, ref))[0].seen(self._variant)

    def find_all(self, kind: Kind, namespace: str) -> list[Found]:
        self._listed.add(kind)
        found = self._ask(partial(self._objects.all, kind, namespace))
        return [_without_data(each.seen(self._variant)) for each in found]

    def live(self, ref: ObjectRef) -> Found | None:
        try:
            entry = self._around.live.get(ref)
        except InputError:
            return None
        return _without_data(entry.found) if entry else None

    def secret(self, namespace: str, name: str) -> SecretValues | None:
        self._named.add(ref := ObjectRef(*SECRET, namespace, name))
        found = self._ask(partial(self._objects.one, ref))
        return _values(found[0], self._around.settings.options.veiled) if found else None

    def login(self, namespace: str, name: str, url: str) -> ReadLogin:
        around = self._around
        self._named.add(ref := ObjectRef(*SECRET, namespace, name))
        if self._merged:
            around.merged_logins.add((namespace, name, url))

        def read(_: str) -> Mapping[str, str]:
            # A pull request must not send a login to a place of its choice.
            known = (namespace, name, url) in around.merged_logins
            if around.settings.options.veiled and not known:
                return {}
            for ask in (partial(self._objects.one, ref), partial(_live, around.live, ref)):
                if isinstance(found := _answer(ask), list) and found:
                    values = _values(found[0], veiled=False)
                    if not values.encrypted:
                        return values.known
            return {}

        return read

    def repository(
        self, url: str, ref: GitRef, origin: Origin, login: FindLogin = lambda: None
    ) -> Repository:
        other = self._around.repositories.other(url, ref, origin, login)
        self.gave_other |= bool(other)
        return other or self.checkout()

    def artifact(
        self, url: str, ref: OciRef, origin: Origin, login: ReadLogin | None
    ) -> Repository:
        if not (other := self._around.repositories.artifact(url, ref, origin, login)):
            return self.checkout()
        self.gave_other = self.gave_artifact = True
        return other

    def checkout(self) -> Repository:
        self.gave_checkout = True
        return self._here

    def _ask(self, question: Callable[[], list[Entry]]) -> list[Entry]:
        self._asked.append((question, answer := _answer(question)))
        if isinstance(answer, str):
            raise InputError(answer)
        return answer


def _answer(question: Callable[[], list[Entry]]) -> Answer:
    try:
        return question()
    except InputError as error:
        return str(error)


def _live(live: Live, ref: ObjectRef) -> list[Entry]:
    return [entry] if (entry := live.get(ref)) else []


def _without_data(found: Found) -> Found:
    if found.ref.type != SECRET:
        return found
    metadata = found.manifest["metadata"]
    bare = {key: found.manifest[key] for key in ("apiVersion", "kind")} | {"metadata": metadata}
    return replace(found, manifest=fieldpath.drop(bare, ("metadata", "annotations", LAST_APPLIED)))


def _values(entry: Entry, veiled: bool) -> SecretValues:
    ref = entry.found.ref
    known, encrypted = {}, {}
    for key, value in data_of(entry.found.manifest).items():
        if value.startswith(b"ENC[") or any(
            fieldpath.overlaps(path, ("data", key)) for path in entry.unknown
        ):
            encrypted[key] = value.decode(errors="replace")
        else:
            known[key] = text_of(value, key, str(ref))
    return SecretValues(ref, known, encrypted, veiled)
