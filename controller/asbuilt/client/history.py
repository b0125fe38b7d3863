"""One apply of a stack's history, as `history` and the pages tell it."""

from collections.abc import Iterator

from asbuilt.core.objects import Manifest, ObjectRef
from asbuilt.core.wording import timestamp
from asbuilt.record.model import Attribution, Release


def document(release: Release) -> Manifest:
    """What an earlier asbuilt did not record is null."""
    told = release.details
    return {
        "time": timestamp(release.time),
        "revision": release.revision,
        "outcome": release.outcome,
        "pullRequests": list(release.pull_requests),
        "summary": release.summary,
        **people(told.by if told else None),
        "objects": told and [_named(each.ref) | {"action": each.action} for each in told.objects],
        "moreObjects": told and told.more,
        "undone": told and [
            _named(each.ref)
            | {"manager": each.manager or None, "fields": each.fields, "deleted": each.deleted}
            for each in told.undone
        ],
    }  # fmt: skip


def people(by: Attribution | None) -> Manifest:
    return {
        "cause": (by and by.cause) or None,
        "authors": by and list(by.authors),
        "approver": (by and by.approver) or None,
    }


def _named(ref: ObjectRef) -> Manifest:
    return dict(ref._asdict())


def touched(release: Manifest, most: int = 5) -> Iterator[str]:
    """The edits that it undid, and the first of its other objects."""

    def name(each: Manifest) -> str:
        return str(ObjectRef(*(each[part] for part in ObjectRef._fields)))

    undone, objects = release["undone"] or [], release["objects"] or []
    verb = "undid" if release["outcome"] == "applied" else "was to undo"
    for each in undone:
        edit = f"the edit by {each['manager']}" if each["manager"] else "a removal"
        what = f"{edit} in {name(each)}: {', '.join(each['fields'])}"
        yield f"{verb} {f'the deletion of {name(each)}' if each['deleted'] else what}"
    repaired = set(map(name, undone)) if release["cause"] == "repair" else set()
    others = [f"{each['action']} {name(each)}" for each in objects if name(each) not in repaired]
    yield from others[:most]
    if more := len(others[most:]) + (release["moreObjects"] or 0):
        yield f"and {more} more"
