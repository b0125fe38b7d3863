"""Which of a chart's generated values stay, and what the others become. Pure.

A field whose inputs have changed is written again around the draws that the cluster holds. Only if
it cannot be is a draw given up, and then in every field that shares it.
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from asbuilt.core.fieldpath import MISSING
from asbuilt.core.objects import Json
from asbuilt.render import derived, patterns
from asbuilt.render.desired import Generated
from asbuilt.render.patterns import Drawn, Encoded, Pattern, Term
from asbuilt.render.varying import text_of


@dataclass(frozen=True, eq=False)
class Field:
    generated: Generated
    rendered: Json = field(repr=False)  # with this render's draws
    live: Json = field(repr=False)  # or MISSING
    fixed: bool = False  # it keeps its live value, whatever changes
    passing: bool = False  # of an object that is made for one run: no draw is given up for it

    @property
    def pattern(self) -> Pattern:
        return self.generated.pattern

    @cached_property
    def draws(self) -> frozenset[str]:
        return frozenset(patterns.draws(self.pattern))

    @cached_property
    def fresh(self) -> dict[Term, str] | None:
        """This render's draws. None if the chart alters them beyond what a pattern can follow."""
        return _match(self.pattern, self.rendered) if self.draws else None

    @property
    def checksum(self) -> bool:
        """It only has to move when what it covers does, so its value need agree with nothing."""
        in_metadata = self.generated.path[-2:-1] in (("annotations",), ("labels",))
        hashes = (each.function in patterns.HASHES for each in patterns.terms(self.pattern))
        return in_metadata and (self.fresh is None or all(hashes))


@dataclass(frozen=True, slots=True)
class Outcome:
    values: Mapping[Field, Json] = field(repr=False)  # of the fields that are written
    redrawn: Sequence[Field]  # their live value holds a random one that is given up
    stuck: Sequence[Field]  # they should follow a draw that stays, and cannot


def still_fits(fields: Sequence[Field]) -> dict[Field, bool | None]:
    """Whether each live value could have come from today's inputs, for want of a record."""
    found = {each: _match(each.pattern, each.live) for each in fields}
    everywhere = _merged(filter(None, found.values()))
    verdicts: dict[Field, bool | None] = {}
    for each, own in found.items():
        if each.fresh is None:
            verdicts[each] = None if _stable_words(each) <= _words(each.live) else False
        elif own is None:  # a lone value may have been set by hand
            verdicts[each] = None if _lone_term(each.pattern) else False
        else:
            said = {derived.agrees(term, text, everywhere | own) for term, text in own.items()}
            verdicts[each] = False if False in said else None if None in said else True
    return verdicts


def resolve(fields: Sequence[Field], changed: Collection[Field]) -> Outcome:
    present = [each for each in fields if each.live is not MISSING]
    kept = [each for each in present if each.fixed or each not in changed]
    due = [each for each in fields if each not in kept]
    if not due:
        return Outcome({}, (), ())
    fresh = _merged(each.fresh for each in fields if each.fresh)
    held: dict[Term, str] = {}
    for each in present:
        if each in due and each.fresh:
            held |= patterns.search(each.pattern, text_of(each.live) or "")
    held |= _merged(_held_by(each) for each in kept)
    fixed = {draw for each in kept if each.fixed for draw in each.draws}
    given_up: set[str] = set()
    while True:
        drawn = {t: text for t, text in held.items() if given_up.isdisjoint(patterns.draws((t,)))}
        staying = {draw for each in kept if not each.checksum for draw in each.draws}
        staying = (staying | {term.id for term in drawn}) - given_up
        values = {each: _written(each, drawn, staying, fresh) for each in due}
        stuck = [each for each in due if values[each] is MISSING]
        more = {
            draw
            for each in stuck
            if not each.passing and fixed.isdisjoint(each.draws)
            for draw in each.draws
        }
        if more <= given_up:
            break
        given_up |= more
        due += (each for each in kept if each.draws & given_up)
        kept = [each for each in kept if each not in due]
    for each in stuck:
        if each.live is MISSING:
            values[each] = each.rendered
        else:
            del values[each]
    redrawn = [each for each in values if each.live is not MISSING and _loses(each, staying)]
    return Outcome(values, redrawn, stuck)


def _written(each: Field, drawn: dict[Term, str], staying: Collection[str], fresh: Drawn) -> Json:
    """Its new value, or MISSING if that needs a draw that stays and cannot be read back."""
    if each.draws.isdisjoint(staying):
        return each.rendered
    if each.fresh is not None and all(fresh.get(t) == text for t, text in each.fresh.items()):
        for term in patterns.terms(each.pattern):
            _supply(term, drawn, staying, fresh)
        if (text := patterns.fill(each.pattern, drawn)) is not None:
            return text.split("\0") if isinstance(each.rendered, list) else text
    return each.rendered if each.checksum else MISSING


def _supply(term: Term, drawn: dict[Term, str], staying: Collection[str], fresh: Drawn) -> None:
    if term in drawn:
        return
    text = None
    if patterns.draws((term,)).isdisjoint(staying):
        text = fresh.get(term)
    elif term.derived and term in fresh and derived.agrees(term, fresh[term], fresh):
        for argument in term.arguments:
            for inner in patterns.terms(patterns.parse(str(argument))):
                _supply(inner, drawn, staying, fresh)
        text = derived.computed(term, drawn)
    if text is not None:
        drawn[term] = text


def _held_by(each: Field) -> Drawn:
    if each.fresh is None:
        return {}
    text = text_of(each.live) or ""
    if (found := patterns.match(each.pattern, text)) is not None:
        return found
    if term := _lone_term(each.pattern):  # someone has set it by hand, and that is the value now
        text = patterns.decoded(text) if isinstance(each.pattern[0], Encoded) else text
        return {term: text.removesuffix("\n")} if text else {}
    return patterns.search(each.pattern, text)


def _loses(each: Field, staying: Collection[str]) -> bool:
    """A new salt or a later time loses nothing."""
    if each.checksum:
        return False
    if each.fresh is None:
        return bool(each.draws) or each.generated.recipe is None
    readable = [term for term in patterns.terms(each.pattern) if not term.derived]
    return any(term.id not in staying for term in readable)


def _lone_term(pattern: Pattern) -> Term | None:
    first, *rest = pattern
    if rest not in ([], ["\n"]) or isinstance(first, str):
        return None
    return first if isinstance(first, Term) else _lone_term(first.inner)


def _match(pattern: Pattern, value: Json) -> dict[Term, str] | None:
    text = text_of(value)
    return None if text is None else patterns.match(pattern, text)


def _merged(matches: Iterable[Drawn]) -> dict[Term, str]:
    """The first value of each term."""
    return {term: text for each in reversed(list(matches)) for term, text in each.items()}


def _stable_words(each: Field) -> set[str]:
    """Those that all renders have, and so are no part of a draw."""
    inner = each.pattern
    if len(inner) == 1 and isinstance(inner[0], Encoded):
        inner = inner[0].inner
    traced = " ".join(part for part in inner if isinstance(part, str))
    return _words(each.rendered) & _words(each.generated.recipe) & _words(traced)


def _words(value: Json) -> set[str]:
    text = text_of(value) or ""
    return set(re.findall(r"\w+", patterns.decoded(text) or text))
