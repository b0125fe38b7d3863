"""The Stacks that a set gains, changes and loses with a pull request, and its new problems."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource, reader_id
from asbuilt.core.objects import dig
from asbuilt.git.clone import Clone
from asbuilt.review import rights
from asbuilt.review.affected import Candidate
from asbuilt.review.family import ELSEWHERE, Family, Finding, Found, KnownSet, Sponsor
from asbuilt.review.rights import Rights
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.sets.listing import folders_in
from asbuilt.stacks.sets.members import Member, Wanted, wanted_by
from asbuilt.stacks.sets.updates import in_line

_NAME_RIGHTS = (("serviceAccountName",), ("cluster",), ("source", "url"), ("source", "secretRef"))
_folders_in = functools.lru_cache(16)(folders_in)


def after_merge(known: KnownSet, family: Family) -> Iterator[Found]:
    """For a set that the pull request leaves as it is: only its folders can change."""
    if known.reading and known.reading[1].tree and known.reading[1].paths:
        sponsor = Sponsor(frozenset(), "", *known.reading)
        yield from _changes(known.resource, known, sponsor, family)


def after_edit(owner: SetResource, parent: Sponsor, family: Family) -> Iterator[Found]:
    """For a set that a parent Stack creates, or changes to this."""
    known, reader = family.sets.get(owner.id), owner.reader
    why = ""
    if owner.spec.generate.pull_requests:
        why = "its Stacks follow other pull requests"
    elif reader and not family.follows_base(reader):
        why = ELSEWHERE
    elif reader and known and known.reading and known.resource.reader:
        why = rights.refusal(reader, [Rights.of(known.resource.reader)], "it has now")
    elif reader:
        why = rights.refusal(reader, parent.granted, parent.whose)
    if why:
        yield Finding(reader_id(owner.id), unknown=why)
    else:
        yield from _changes(owner, known, parent, family)


def _changes(
    owner: SetResource, known: KnownSet | None, sponsor: Sponsor, family: Family
) -> Iterator[Found]:
    """What the base has wrong already, or has yet to bring about, is not this one's doing."""
    clone, merge = sponsor.clone, sponsor.merge
    before = _wanted(known.resource, clone, merge.base) if known else Wanted()
    after = _wanted(owner, clone, merge.tree)
    problems = [str(each) for each in after.problems if each not in before.problems]
    if known:
        granted = sponsor.granted | _granted(known, sponsor, family)
        sponsor = replace(sponsor, granted=granted, whose="its set's")
    for name, member in after.members.items():
        live, earlier = family.lookup(member.id), before.members.get(name)
        stack = _stack(member, owner, live)
        overdue = not live and StackDefinition.of(stack).is_under(merge.paths)
        if live and live.set != owner.id:
            if not earlier:
                problems.append(_taken(member))
        elif not earlier or earlier.spec != member.spec or overdue:
            yield family.written(stack, sponsor)
    # A set with a problem removes nothing, so whoever mends the last one sets those removals off.
    mended = after.complete and not before.complete
    for stack in known.stacks if known and not problems else ():
        name = stack.id.name
        if (mended or name in before.members) and name not in after.members and not stack.deleting:
            found = family.removed(stack.id, sponsor)
            if isinstance(found, Candidate) and not after.complete:
                found = replace(found, kept_until=f"this is mended: {after.problems[0]}")
            yield found
    yield Finding(reader_id(owner.id), tuple(problems))


def _wanted(owner: SetResource, clone: Clone, tree: str) -> Wanted:
    folders = _folders_in(clone.mirror, tree) if owner.spec.generate.folders else ()
    return wanted_by(owner.id, owner.spec, folders)


def _stack(member: Member, owner: SetResource, live: StackResource | None = None) -> StackResource:
    """As the set would write it."""
    spec = live.spec if live and not isinstance(live.parsed, str) else None
    steering = {"suspend": spec.suspend, "pin": spec.pin} if spec else {}
    return StackResource.proposed(in_line({"spec": steering}, member, owner.shard))


def _granted(known: KnownSet, sponsor: Sponsor, family: Family) -> frozenset[Rights]:
    """Those of its Stacks, and those that its merged spec spells out.

    Where a variable names an account, a new folder's name must not pick one.
    """
    owner, spec = known.resource, known.resource.spec
    found = {Rights.of(each) for each in known.stacks if each.id in family.following}
    parts = [spec.template.spec, *(each.spec for each in spec.overrides)]
    varies = any("${{" in str(dig(part, *path)) for part in parts for path in _NAME_RIGHTS)
    if owner.reader and known.reading and not varies:
        members = _wanted(owner, sponsor.clone, sponsor.merge.tree).members.values()
        spelt = {Rights.of(_stack(each, owner)) for each in members}
        own = Rights.of(owner.reader)
        found |= {e for e in spelt if {"repository", "credential"}.isdisjoint(e.unlike(own))}
    return frozenset(found)


def _taken(member: Member) -> str:
    where = member.item.folder or member.item.made_for
    return f"{where}: there is a Stack {member.id.name} that this set did not make; rename one"
