"""Asks the server what a write would do, and covers what a plain dry run gets wrong."""

from dataclasses import replace

from asbuilt.core import marks
from asbuilt.core.errors import TemporaryError
from asbuilt.core.live import substance
from asbuilt.core.objects import Manifest, version_of
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import dry_runs, ownership, services, three_way, tool_marks
from asbuilt.plan.deployer import Rules, Tool
from asbuilt.plan.dry_runs import only_if_absent, pinned
from asbuilt.plan.intent import Intent
from asbuilt.plan.objects import Preview

__all__ = ["Preview", "estimate", "only_if_absent", "pinned", "preview"]

_TRIES = 8


def preview(cluster: Cluster, intent: Intent, live: Manifest | None) -> Preview:
    """Raises ApiError if the server would refuse the object."""
    ref, version = intent.item.ref, version_of(intent.item.manifest)
    for _ in range(_TRIES):
        try:
            if live is None:
                manager = intent.rules.manager if intent.rules else marks.MANAGER
                reply = cluster.apply(intent.body(None), dry_run=True, manager=manager)
                if reply.body["metadata"].get("resourceVersion"):
                    raise dry_runs.MovedError
                return Preview(None, reply.body, warnings=reply.warnings)
            if live["metadata"].get("deletionTimestamp"):
                dry_runs.check_creation(cluster, intent.body(None), live)
                return Preview(live, intent.body(None))
            if intent.rules and ref in intent.rules.deleted_first:
                return Preview(
                    None, dry_runs.replacement(cluster, intent.body(None), live, []).result
                )
            body = intent.body(live)
            if intent.rules:
                return _by_tool(cluster, intent, intent.rules, body, live)
            seen = dry_runs.applied(cluster, body, live)
            finished = seen.rewrite or seen.immutable or intent.only_existence
            return seen if finished else _taken_over(cluster, body, seen)
        except dry_runs.MovedError:
            live = cluster.get(ref, version)
    raise TemporaryError(f"{ref} keeps changing while it is planned; try again")


def estimate(intent: Intent, live: Manifest | None, why: str) -> Preview:
    if intent.rules and intent.item.ref in intent.rules.deleted_first:
        live = None
    body = intent.body(live)
    if live and intent.rules:
        return Preview(live, three_way.patched(live, intent.base, body), unchecked=why)
    return Preview(live, ownership.merged_locally(live, body) if live else body, unchecked=why)


def _by_tool(
    cluster: Cluster, intent: Intent, rules: Rules, body: Manifest, live: Manifest
) -> Preview:
    """What another tool's write would give."""
    if rules.reinstall and intent.base and not tool_marks.is_kept_by_helm(live):
        return _recreation(cluster, body, live, rules.reinstall)
    manager, server_side = tool_marks.writer(rules, body, live)
    if server_side:
        seen = _applied_by(cluster, manager, intent.base, body, live)
    else:
        old = (rules.tool is not Tool.FLUX_HELM and three_way.last_applied(live)) or intent.base
        old = substance(live) if tool_marks.is_overwritten(rules, body, live) else old
        seen = _patched(cluster, body, live, three_way.patched(live, old, body))
    why = tool_marks.recreated_because(rules, body, live)
    if why and substance(seen.result) != substance(live):
        return _recreation(cluster, body, live, why)
    return replace(seen, rewrite=None, take_over=False)


def _applied_by(
    cluster: Cluster, manager: str, base: Manifest | None, body: Manifest, live: Manifest
) -> Preview:
    seen = dry_runs.applied(cluster, body, live, manager, base)
    if seen.rewrite or seen.immutable:
        return seen
    if base and not tool_marks.has_applied(manager, live):
        pruned = ownership.as_if_owned(seen.result, manager, base)
        if pruned != seen.result:
            seen = replace(_patched(cluster, body, live, pruned), warnings=seen.warnings)
    if seen.immutable or not tool_marks.takes_over_kubectl(manager, body):
        return seen
    return dry_runs.without(cluster, body, seen, ownership.without_kubectl(seen.result))


def _patched(cluster: Cluster, body: Manifest, live: Manifest, candidate: Manifest) -> Preview:
    if candidate == live:
        return Preview(live, live)
    if services.stops_being_headless(live, body):
        return dry_runs.replacement(cluster, body, live, ["spec.clusterIP"])
    return dry_runs.updated(cluster, body, live, candidate)


def _recreation(cluster: Cluster, body: Manifest, live: Manifest, why: str) -> Preview:
    return replace(dry_runs.replacement(cluster, body, live, [why]), recreated=why)


def _taken_over(cluster: Cluster, body: Manifest, plain: Preview) -> Preview:
    """The plain apply, less what only kubectl or an earlier tool has asked for."""
    merged = plain.result
    if not ownership.takeover_due(merged):
        return plain
    return dry_runs.without(cluster, body, plain, ownership.without_leftovers(merged))
