"""What a set of previews does beside writing its Stacks: their namespaces, and how they stand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from asbuilt.api.reasons import ReadyReason
from asbuilt.api.resource import StackResource
from asbuilt.api.set_resource import SetResource
from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import Kind, Manifest, dig
from asbuilt.kube.cluster import Cluster
from asbuilt.server.reconcile.verdict import Verdict
from asbuilt.server.runtime.conditions import printable
from asbuilt.server.sets.decide import SetDecision
from asbuilt.server.sets.execute import noting
from asbuilt.server.sets.namespaces import PreviewNamespaces
from asbuilt.server.sets.state import Listing
from asbuilt.stacks.definition import StackDefinition
from asbuilt.stacks.failures import is_terminal
from asbuilt.stacks.planner import Access
from asbuilt.stacks.sets.previews import pull_of

_INGRESS = Kind("networking.k8s.io", "Ingress")
_HTTP_ROUTE = Kind("gateway.networking.k8s.io", "HTTPRoute")
_MOST_URLS = 10
_MOST_PROBLEM_CHARACTERS = 400


class Previews:
    """`guard` raises once this process may no longer write."""

    def __init__(self, access: Access, guard: Callable[[], None]) -> None:
        self._access, self._guard = access, guard

    def prepare(
        self,
        owner: SetResource,
        listing: Listing,
        decision: SetDecision,
        own: Sequence[StackResource],
    ) -> tuple[SetDecision, dict[str, Verdict]]:
        """Leaves out of the decision the Stacks whose namespace is not to be had, and says why.

        A namespace goes only after its Stack has, so that one which stays keeps its objects.
        """
        assert owner.reader
        target, members = StackDefinition.of(owner.reader).target, listing.wanted.members
        self._access.check_exists(target)
        namespaces = PreviewNamespaces(self._access.cluster(target).guarded(self._guard), owner)
        settled = {each.id.name for each in own if each.ready} - {*decision.unborn}
        failed: dict[str, Verdict] = {}
        for name, member in members.items():
            if name in settled and namespaces.has(member.spec.target_namespace or ""):
                continue
            failures: list[Verdict] = []
            with noting(failures, member.item.made_for):
                if not namespaces.prepare(member):
                    why = f"{member.item.made_for}: its earlier namespace is still being deleted"
                    failures.append(Verdict(ReadyReason.APPLY_FAILED, why))
            failed |= {name: failures[0]} if failures else {}
        specs = [*(m.spec for m in members.values()), *(s.spec for s in own if pull_of(s))]
        for name in namespaces.unused({each.target_namespace or "" for each in specs}):
            failures = []
            with noting(failures, f"cannot delete the namespace {name}"):
                namespaces.delete(name)
            failed |= {f"namespace {name}": failures[0]} if failures else {}
        create, update = (
            tuple(each for each in some if each.id.name not in failed)
            for some in (decision.create, decision.update)
        )
        return replace(decision, create=create, update=update), failed

    def report(
        self, listing: Listing, own: Sequence[StackResource], failed: dict[str, Verdict]
    ) -> list[Manifest]:
        """For each labelled pull request, what its comment is to say."""
        wanted = listing.wanted
        stacks = {pull_of(each): each for each in own if not each.deleting}
        members = {
            each.item.pull.number: each for each in wanted.members.values() if each.item.pull
        }
        found = []
        for number in sorted({*(listing.previewed or ()), *listing.waiting}):
            stack, member = stacks.get(number), members.get(number)
            why = listing.waiting.get(number, "")
            if member and (failure := failed.get(member.id.name)):
                why = failure.message
            elif not (member or why):
                why = "; ".join(map(str, wanted.problems))
            elif stack and not why and stack.condition("Stalled"):
                why = stack.condition("Stalled")["message"]
            if stack or why:
                ready = stack if stack and stack.ready else None
                fields = {
                    "pullRequest": number,
                    "namespace": stack and stack.spec.target_namespace,
                    "revision": ready and ready.status.get("appliedRevision"),
                    "urls": stack and self._urls(stack),
                    "problem": printable(why, _MOST_PROBLEM_CHARACTERS),
                }
                found.append({key: value for key, value in fields.items() if value})
        return found

    def _urls(self, stack: StackResource) -> list[str]:
        target = StackDefinition.of(stack).target
        try:
            self._access.check_exists(target)  # anyone who may write Stacks can name a namespace
        except InputError:
            return []
        hosts = dict(_hosts(self._access.cluster(target), target.namespace))
        plain = sorted(host for host in hosts if isinstance(host, str) and "*" not in host)
        return [f"{'https' if hosts[host] else 'http'}://{host}" for host in plain[:_MOST_URLS]]


def _hosts(cluster: Cluster, namespace: str) -> Iterator[tuple[str, bool]]:
    """With whether each has TLS. A route's gateway is in another namespace, and most have it."""
    for ingress in _readable(cluster, _INGRESS, namespace):
        secured = [
            host for tls in dig(ingress, "spec", "tls") or () for host in tls.get("hosts") or ()
        ]
        for rule in dig(ingress, "spec", "rules") or ():
            host = rule.get("host") or "*"
            yield host, host in secured or f"*.{host.partition('.')[2]}" in secured
    for route in _readable(cluster, _HTTP_ROUTE, namespace):
        yield from ((host, True) for host in dig(route, "spec", "hostnames") or ())


def _readable(cluster: Cluster, kind: Kind, namespace: str) -> list[Manifest]:
    """What the preview's account cannot list, it cannot have made either."""
    try:
        return list(cluster.items(kind, namespace))
    except AsbuiltError as error:
        if not is_terminal(error):
            raise
        return []
