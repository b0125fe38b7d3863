"""The ConfigMaps and Secrets of a plan, as the pods that read them will find them."""

from collections.abc import Iterable

from asbuilt.core.objects import (
    SECRET,
    ObjectRef,
)
from asbuilt.plan import (
    configuration,
)
from asbuilt.plan.configuration import CONFIG_KINDS, Config
from asbuilt.plan.model import Action
from asbuilt.plan.work import Step


def configs_of(steps: Iterable[Step]) -> dict[ObjectRef, Config]:
    return {s.ref: _config(s) for s in steps if s.ref.type in CONFIG_KINDS and not s.passive}


def _config(step: Step) -> Config:
    before, after = step.live, step.preview.result
    unknown = configuration.data_keys(step.item.unknown)
    unread = step.unread and step.ref.type == SECRET
    return Config(
        step.ref,
        step.item.component,
        before=before,
        after=after,
        asked=configuration.asked_keys(step.item),
        unknown=unknown | configuration.differing_keys(before, after) if unread else unknown,
        replaced=step.action is Action.REPLACE,
        drift=bool(step.change and step.change.drift),
        unread=unread,
    )
