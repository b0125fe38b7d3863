"""Services that have pods now, and none after the plan."""

from collections.abc import Iterator

from asbuilt.core.errors import Notice
from asbuilt.core.objects import SERVICE, STATEFUL_SET, Manifest, dig
from asbuilt.plan.risks.codes import Risk
from asbuilt.plan.risks.population import Maker, Population, label_map, unchecked
from asbuilt.plan.risks.together import Shortage


def without_pods(pods: Population) -> Iterator[Notice]:
    """A new Service is never one of them: its pods may come from elsewhere, and later."""
    if not pods.settled:
        return
    losing = any(each.loses_labels or _loses_ordinals(each) for each in pods.changing)
    services, doubts = pods.selecting(SERVICE, others=losing)
    yield from doubts
    for ref, live, target in services:
        old, new = _selector(live), _selector(target)
        if not (old and new and (losing or old != new)) or pods.planned(new) != 0:
            continue
        why = "its new selector matches none" if old != new else "none of those it selects remain"
        if (now := pods.now(old)) is None:
            if pods.had(old):
                yield unchecked(
                    f"{ref} is left with no pods of this stack, because {why}; "
                    "whether it selects others is not known, since pods cannot be read"
                )
        elif now and pods.afterwards(new) == 0:
            message = f"{ref} is left with no pods, because {why}"
            if operated := pods.operated:
                yield unchecked(f"{message}, unless the operator of {operated} starts some")
            else:
                yield Shortage(Risk.SERVICE_WITHOUT_PODS.value, message, ref, new, lambda n: n > 0)


def _loses_ordinals(maker: Maker) -> bool:
    """A Service can select one pod of a StatefulSet, by its name."""
    return maker.ref.type == STATEFUL_SET and maker.shrinks


def _selector(service: Manifest | None) -> Manifest | None:
    labels = label_map(dig(service, "spec", "selector"))
    has_pods = labels and dig(service, "spec", "type") != "ExternalName"
    return {"matchLabels": labels} if has_pods else None
