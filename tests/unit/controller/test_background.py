"""The order in which Stacks' plans are made."""

from types import SimpleNamespace

from asbuilt.core.objects import StackId
from asbuilt.server.reconcile.background import Background
from asbuilt.server.reconcile.tasks import PlanTask
from asbuilt.server.runtime.inbox import CancelToken
from asbuilt.server.runtime.queue import WorkQueues


def test_a_plan_that_can_wait_comes_last_unless_it_is_hurried(eventually):
    planned, queues = [], WorkQueues()
    planning = SimpleNamespace(run=lambda task: planned.append(task.stack.id.name))
    inboxes = SimpleNamespace(post=lambda *_, **__: None)
    background = Background(planning, None, inboxes, queues, 1, lambda: 0.0)
    for name, urgent in (("first", True), ("waits", False), ("hurried", False), ("new", True)):
        task = PlanTask(SimpleNamespace(id=StackId("shop", name)))
        background.start(task, CancelToken(), urgent=urgent)
    for name in ("hurried", "without-a-task"):
        background.hurry(StackId("shop", name))
    queues.start()
    try:
        eventually(lambda: "waits" in planned)
    finally:
        queues.stop()
    assert planned == ["first", "new", "hurried", "waits"]
