"""`approve --set`: letting a StackSet remove what it holds."""

from asbuilt.api.set_resource import SetResource
from asbuilt.cli.options import confirm
from asbuilt.client import steering
from asbuilt.core.errors import InputError, RefusedError
from asbuilt.core.objects import STACK, STACK_SET, ObjectRef
from asbuilt.kube.cluster import Cluster
from asbuilt.report.escape import visible

_ANSWER_SECONDS = 60.0


def approve_set(
    cluster: Cluster, name: str, namespace: str | None, digest: str | None, *, yes: bool
) -> None:
    found = _find(cluster, name, namespace or cluster.default_namespace)
    if not (_is_held(found) and (pending := found.status.get("pending"))):
        raise InputError(f"there is nothing to approve: {_state(found)}")
    print(_state(found))
    for each in pending["stacks"]:
        live = cluster.get(ObjectRef(*STACK, found.id.namespace, each))
        destroyed = live and live["spec"].get("deletionPolicy") == "destroy"
        print(f"  - Stack {each}: its objects {'are deleted' if destroyed else 'stay'}")
    if digest is not None and digest != pending["digest"]:
        raise RefusedError(
            f"the held removal, shown above, has the digest {pending['digest']} and not {digest}"
        )
    confirm("Remove these Stacks?", yes=yes or digest is not None)
    steering.approve(cluster, found, pending["digest"])

    def taken_up(now: SetResource) -> bool:
        return (
            not _is_held(now)
            or (now.status.get("pending") or {}).get("digest") != pending["digest"]
        )

    now = steering.wait(cluster, found, taken_up, _ANSWER_SECONDS)
    if _is_held(now):
        raise RefusedError("the removal changed meanwhile, and is still held; run `approve` again")
    print(f"approved {pending['digest']}\n{_state(now)}")


def _find(cluster: Cluster, name: str, namespace: str) -> SetResource:
    served = cluster.discovery.resource(STACK_SET)
    sets = {s["metadata"]["name"]: s for s in cluster.items(STACK_SET, namespace)} if served else {}
    if name not in sets:
        way_out = f"--set takes {', '.join(sets)}" if sets else "pick another with -n"
        raise InputError(f"there is no StackSet {name!r} in namespace {namespace}; {way_out}")
    return SetResource.of(sets[name])


def _is_held(found: SetResource) -> bool:
    return found.condition("Ready").get("reason") == "Held"


def _state(found: SetResource) -> str:
    ready = found.condition("Ready")
    return visible(f"{found.id}: {ready.get('reason', 'Unknown')}: {ready.get('message', '')}")
