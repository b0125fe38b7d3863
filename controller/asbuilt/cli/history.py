"""`history`: a stack's applies, with why each ran and who was behind it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from asbuilt.cli.instances import Format
from asbuilt.cli.options import Context, Kubeconfig, Namespace, StackName
from asbuilt.cli.tables import Output, print_json, print_lines, short, table, timestamp
from asbuilt.core.objects import Manifest, ObjectRef

if TYPE_CHECKING:
    from asbuilt.record.model import Attribution, Release

_HEAD = ["TIME", "REVISION", "OUTCOME", "CAUSE", "PULL REQUESTS", "AUTHOR", "APPROVER", "CHANGES"]
_OBJECTS_SHOWN = 5


def history(
    stack: StackName = None,
    namespace: Namespace = None,
    output: Output = Format.TEXT,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """List a stack's applies, the latest last: why each ran, for whom, and what it touched."""
    from asbuilt.cli.located import record_of

    releases = list(map(document, record_of(stack, namespace, kubeconfig, context).history))
    if output is Format.JSON:
        print_json(releases)
        return
    head, *rows = table(_HEAD, map(_row, releases))
    print(head)
    for row, release in zip(rows, releases, strict=True):
        print_lines([row, *(f"  {line}" for line in _beneath(release))])


def document(release: "Release") -> Manifest:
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


def people(by: "Attribution | None") -> Manifest:
    return {
        "cause": (by and by.cause) or None,
        "authors": by and list(by.authors),
        "approver": (by and by.approver) or None,
    }


def _named(ref: ObjectRef) -> Manifest:
    return dict(ref._asdict())


def _row(release: Manifest) -> list[str]:
    cells = [
        release["time"],
        short(release["revision"]),
        release["outcome"],
        release["cause"],
        " ".join(f"#{number}" for number in release["pullRequests"]),
        ", ".join(release["authors"] or ()),
        release["approver"],
        release["summary"] or "none",
    ]
    return [cell or "-" for cell in cells]


def _beneath(release: Manifest) -> Iterator[str]:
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
    yield from others[:_OBJECTS_SHOWN]
    if more := len(others[_OBJECTS_SHOWN:]) + (release["moreObjects"] or 0):
        yield f"and {more} more"
