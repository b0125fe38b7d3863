"""The pages change nothing. Where there is something to do, they show the command."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.client.overview import Line
from asbuilt.client.steering import awaiting_approval
from asbuilt.core.objects import WORKLOADS
from asbuilt.instances.members import Member
from asbuilt.web.contents import Contents
from asbuilt.web.viewer import Viewer

_WORTH_A_RETRY = (
    ReadyReason.APPLY_FAILED, ReadyReason.PLAN_FAILED, ReadyReason.INVALID_SETTINGS,
    ReadyReason.SOURCE_UNAVAILABLE, ReadyReason.CLUSTER_UNAVAILABLE, ReadyReason.DESTROY_FAILED,
)  # fmt: skip


class Advice(NamedTuple):
    purpose: str
    command: str


def for_stack(viewer: Viewer, line: Line, stack: StackResource | None) -> Iterator[Advice]:
    asbuilt = partial(viewer.command, "asbuilt", stack=line.stack)
    if stack is None:
        if line.reason == ReadyReason.APPLY_FAILED:
            yield Advice("Mend its files, and apply them again", asbuilt("apply", "PATH"))
        return
    if plan := awaiting_approval(stack):
        command = asbuilt("approve", "--digest", plan["digest"])
        yield Advice("Let exactly the plan below through", command)
    if line.suspended or line.pin:
        yield Advice("Follow Git again", asbuilt("resume"))
    elif line.reason == ReadyReason.ROLLED_BACK:
        yield Advice("Push a fix, or try the failed commit again", asbuilt("resume"))
    if line.reason in _WORTH_A_RETRY:
        yield Advice("Once the cause is mended, try again at once", asbuilt("sync"))
    if line.reason == ReadyReason.APPLY_FAILED and line.revision and not line.suspended:
        yield Advice("Or return to the commit before", asbuilt("rollback"))
    if not stack.condition("Ready"):
        yield Advice("If no controller runs, start one", viewer.command("asbuilt", "run"))


def for_instance(viewer: Viewer, member: Member, contents: Contents) -> Iterator[Advice]:
    instance, place = member
    logs = ["kubectl", "logs", instance.pod, "-n", instance.namespace, "--all-containers"]
    if instance.restarts:
        command = viewer.command(*logs, "--previous", context=contents.context)
        yield Advice("Read what it wrote before its last restart", command)
    yield Advice("Read its log", viewer.command(*logs, context=contents.context))
    if contents.record and place.workload.type in WORKLOADS and not instance.terminating:
        words = ("asbuilt", "restart", place.component, "--uid", instance.uid)
        yield Advice("Replace it", viewer.command(*words, stack=place.stack))
