"""A pod's story as a document and in words, for `why` and the pages."""

from collections.abc import Iterator

from asbuilt.client import history
from asbuilt.client.pod_facts import PodFacts
from asbuilt.client.pod_story import Story
from asbuilt.core.objects import Manifest, dig
from asbuilt.core.wording import short, timestamp
from asbuilt.record.model import Provenance


def document(facts: PodFacts, story: Story) -> Manifest:
    instance, place = facts.instance, facts.place
    return {
        "pod": instance.pod,
        "namespace": instance.namespace,
        "uid": instance.uid,
        "stack": str(place.stack),
        "workload": str(place.workload),
        "created": timestamp(instance.created),
        "reason": str(story.reason),
        "ours": story.reason.ours,
        "message": " ".join(filter(None, (story.message, story.doubt))),
        "certain": story.reason.ours is not None and not story.doubt,
        "apply": story.release and history.document(story.release),
        "edit": {"managers": story.managers, "fields": story.edited} if story.edited else None,
        "template": story.origin and _template(story.origin),
        "upToDate": place.up_to_date,
        "containerRestarts": list(container_restarts(facts.pod)),
    }


def _template(origin: Provenance) -> Manifest:
    told = origin.details
    return {
        "revision": origin.revision or None,
        "pullRequests": list(told.pull_requests if told else filter(None, [origin.pull_request])),
        **history.people(told.by if told else None),
        "time": told and timestamp(told.time),
        "how": told and told.how,
        "fields": told
        and [{"path": f.path, "before": f.before, "after": f.after} for f in told.fields],
        "moreFields": told and told.more,
    }


def container_restarts(pod: Manifest) -> Iterator[Manifest]:
    for part in ("initContainerStatuses", "containerStatuses"):
        for each in dig(pod, "status", part) or ():
            ended = dig(each, "lastState", "terminated") or {}
            if count := each.get("restartCount"):
                last = {"reason": ended.get("reason"), "exitCode": ended.get("exitCode")}
                yield {"container": each["name"], "count": count} | last


def lines(found: Manifest) -> Iterator[str]:
    yield f"{found['pod']}, of {found['workload']}, was created at {found['created']}."
    yield "No change of ours started it. " * (found["ours"] is False) + found["message"]
    if apply := found["apply"]:
        yield f"That apply: {_change(apply)}"
    if edit := found["edit"]:
        yield f"Edited by {', '.join(edit['managers']) or 'someone'}:"
        yield from (f"  {path}" for path in edit["fields"])
    for each in found["containerRestarts"]:
        times = "once" if each["count"] == 1 else f"{each['count']} times"
        last = f", last after {each['reason']} with exit code {each['exitCode']}"
        last *= bool(each["reason"])
        yield f"Its container {each['container']} has restarted {times}{last}."
    if template := found["template"]:
        yield ""
        verb = "was first seen at" if template["how"] == "found" else "is from"
        yield f"Its template {verb} {_change(template)}"
        yield from (f"  {line}" for line in changed_fields(template))
    if found["upToDate"] is False:
        yield "Its workload has a newer template by now."


def _change(change: Manifest) -> str:
    revision, numbers = change["revision"], change["pullRequests"]
    parts = [f"commit {short(revision)}" if revision else "files outside Git"]
    if numbers:
        parts.append(f"pull request{'s' * (len(numbers) > 1)} {' '.join(f'#{n}' for n in numbers)}")
    parts += [f"by {', '.join(change['authors'])}"] if change["authors"] else []
    parts += [f"approved by {change['approver']}"] if change["approver"] else []
    when = ", ".join(filter(None, (change["cause"], change["time"])))
    return ", ".join(parts) + (f" ({when})" if when else "")


def changed_fields(template: Manifest) -> Iterator[str]:
    if template["fields"] is None:
        yield "its author and fields are not known, since an earlier asbuilt applied it"
        return
    for each in template["fields"]:
        path = each["path"].removeprefix("spec.template.").removeprefix("spec.")
        old, new = ("(absent)" if each[at] is None else each[at] for at in ("before", "after"))
        yield f"{path} changed" if each["before"] == each["after"] else f"{path}: {old} → {new}"
    if more := template["moreFields"]:
        count = f"{'and ' * bool(template['fields'])}{more} field{'s' * (more > 1)}"
        yield f"{count} that the record does not keep"
