"""All that the page of one stack shows."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from asbuilt.api.reasons import ConditionType
from asbuilt.api.resource import StackResource
from asbuilt.client import history
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import STACK, Manifest, StackId
from asbuilt.kube.watched import WatchedCluster, is_forbidden
from asbuilt.plan.health import ComponentHealth, of_components
from asbuilt.plan.model import Fate
from asbuilt.report.impact import FATE_WORDS
from asbuilt.web import advice
from asbuilt.web.contents import Contents, read_contents, stack_resource
from asbuilt.web.fleet import serves
from asbuilt.web.graph import Graph, layout
from asbuilt.web.links import Links
from asbuilt.web.rollouts import Rollout, list_instances, rollouts
from asbuilt.web.summary import Summary, summary_of
from asbuilt.web.viewer import Viewer

_MOST_OBJECTS = 200
_PLAN_LINES = {
    "added": re.compile(r"  \+ "),
    "removed": re.compile(r"  - "),
    "risk": re.compile(r"  [!✗] "),
    "title": re.compile(r"\S"),
}
_DIFF_TITLE = re.compile("[-+~=±<] ")
_FATE_ROW = re.compile(f"^    ({'|'.join(FATE_WORDS.values())}) +([a-z0-9. -]+)$", re.MULTILINE)


class NotFoundError(AsbuiltError):
    """A link has outlived what it led to."""

    def __init__(self, message: str, within: StackId | None = None) -> None:
        super().__init__(message)
        self.within = within  # the stack that it was a part of, if that is still there


@dataclass
class StackPage:
    """A part that is not known has its reason in `unknown`, under its own name."""

    summary: Summary
    resource: StackResource | None
    contents: Contents
    links: Links
    advice: list[advice.Advice]
    unknown: dict[str, str] = field(default_factory=dict)
    components: dict[str, ComponentHealth] = field(default_factory=dict)
    graph: Graph | None = None
    rollouts: list[Rollout] = field(default_factory=list)
    lacks_a_right: bool = False
    caveat: str = ""  # why instances may be missing

    def note_unknown(self, part: str, error: AsbuiltError) -> None:
        self.unknown[part] = str(error)
        self.lacks_a_right |= is_forbidden(error)

    @property
    def pending(self) -> Manifest | None:
        return self.resource.status.get("pending") if self.resource else None

    @property
    def fates(self) -> dict[str, str]:
        """By a pod's name, what the pending plan says of it."""
        rows = _FATE_ROW.findall(self.pending["plan"]) if self.pending else ()
        alone = {FATE_WORDS[Fate.CANDIDATE]: "may stop"}
        return {pod: alone.get(fate, fate) for fate, pods in rows for pod in pods.split()}

    @property
    def history(self) -> list[Manifest]:
        """The latest first."""
        releases = self.contents.record.history if self.contents.record else ()
        found = map(history.document, reversed(releases))
        return [each | {"touched": list(history.touched(each, _MOST_OBJECTS))} for each in found]

    @property
    def warnings(self) -> Iterator[tuple[str, str]]:
        """From the conditions that `Ready` does not repeat."""
        for kind, title in (
            (ConditionType.COMMENTING, "Pull requests get no comments"),
            (ConditionType.NOTIFYING, "Notifications fail"),
        ):
            said = self.resource.condition(kind) if self.resource else {}
            if said.get("status") == "False":
                yield title, said.get("message", "")


def find_stack(
    viewer: Viewer, home: WatchedCluster, stack: StackId
) -> tuple[StackResource | None, Contents, str]:
    """Its Stack, its contents, and why it is not known whether it has a Stack."""
    resource, unknown = None, ""
    try:
        resource = stack_resource(home, stack) if serves(home, STACK) else None
    except AsbuiltError as error:
        if not is_forbidden(error):
            raise
        unknown = f"you may not list Stacks in {stack.namespace}"
    contents = read_contents(viewer, home, stack, resource)
    if not (resource or contents.record or contents.no_record):
        raise _no_such_stack(stack, unknown)
    return resource, contents, unknown


def _no_such_stack(stack: StackId, no_stack: str) -> NotFoundError:
    unsure = f", or it was never applied and {no_stack}" * bool(no_stack)
    return NotFoundError(f"There is no stack {stack}. It may have been destroyed{unsure}.")


def read_stack(viewer: Viewer, stack: StackId) -> StackPage:
    home = viewer.look()
    resource, contents, no_stack = find_stack(viewer, home, stack)
    if (summary := summary_of(viewer, home, stack, tracked=bool(resource))) is None:
        raise _no_such_stack(stack, no_stack)  # it has gone just now
    todo = list(advice.for_stack(viewer, summary.line, resource))
    page = StackPage(summary, resource, contents, Links.of(resource), todo)
    page.unknown = {
        "controller": no_stack,
        "record": contents.no_record,
        "health": "",
        "instances": contents.no_workloads,
    }
    page.lacks_a_right = bool(no_stack) or contents.forbidden
    cluster, record = contents.cluster, contents.record
    if cluster and record:
        page.graph = layout({name: each.needs for name, each in record.components.items()})
        try:
            page.components = {each.name: each for each in of_components(cluster, record)}
        except AsbuiltError as error:
            page.note_unknown("health", error)
    if cluster and not contents.no_workloads:
        try:
            listing = list_instances(cluster, stack, contents)
            page.rollouts = rollouts(cluster, listing.members, contents)
            page.caveat = listing.caveat
        except AsbuiltError as error:
            page.note_unknown("instances", error)
    return page


def plan_parts(plan: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """A Stack's status has its plan as text. This gives its paragraphs: a title if it is an
    object's diff, and the other lines, each with its kind."""
    for paragraph in plan.strip("\n").split("\n\n"):
        lines = paragraph.split("\n")
        title = lines.pop(0) if len(lines) > 1 and _DIFF_TITLE.match(paragraph) else ""
        yield title, [(_kind(line), line) for line in lines]


def _kind(line: str) -> str:
    return next((kind for kind, start in _PLAN_LINES.items() if start.match(line)), "")
