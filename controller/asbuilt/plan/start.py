"""What a plan has in hand before it renders."""

from typing import NamedTuple

from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.work import PlanOptions
from asbuilt.record.model import Record
from asbuilt.render.desired import Desired, Renderable


class Start(NamedTuple):
    options: PlanOptions  # with no `rules` where asbuilt deploys the stack
    head: Renderable
    record: Record
    base: Desired | None  # None if there is none, or it does not render
    live: LiveObjects
