"""What each history adds up to."""

import pytest

from asbuilt.core.objects import StackId
from asbuilt.instances.deploys import Deploys
from tests.support.history import release
from tests.support.instances import samples

SHOP = StackId("prod", "shop")
FAILED = release("b", "failed")  # from 90 to 100
NAMES = (
    "deploys_total", "rollbacks_total", "deploy_lead_seconds_sum", "deploy_lead_seconds_count",
    "deploy_recovery_seconds_sum", "deploy_recovery_seconds_count",
)  # fmt: skip


@pytest.mark.parametrize(
    ("history", "counted"),
    [
        # applied, failed, cancelled; rollbacks; the lead's sum and count; the recovery's
        ([], (0, 0, 0, 0, 0, 0, 0, 0)),
        ([release("a"), release("b", cause="push", time=130)], (2, 0, 0, 0, 110, 2, 0, 0)),
        ([release("a", cause="commit"), release("a", cause="settings")], (2, 0, 0, 0, 0, 0, 0, 0)),
        ([release("a", cause="repair"), release("a", summary="")], (0, 0, 0, 0, 0, 0, 0, 0)),
        ([release("a", time=50)], (1, 0, 0, 0, 0, 1, 0, 0)),  # the committer's clock is ahead
        ([release("a", "cancelled"), release("b")], (1, 0, 1, 0, 40, 1, 0, 0)),
        ([FAILED, release("b", "cancelled"), FAILED], (0, 1, 0, 0, 0, 0, 0, 0)),
        ([FAILED, release("b", time=200, summary="")], (0, 1, 0, 0, 0, 0, 110, 1)),
        (
            [FAILED, release("a", cause="rollback", time=120), release("c", time=300)],
            (1, 1, 0, 1, 240, 1, 30, 1),
        ),
        (
            [FAILED, release("a", cause="repair"), release("c", "failed"), release("d", time=300)],
            (1, 2, 0, 0, 240, 1, 210, 1),
        ),
        ([release("a", "failed", cause=""), release("b", time=160)], (1, 0, 0, 0, 100, 1, 60, 1)),
    ],
)
def test_deploys_are_counted_from_the_history(history, counted):
    deploys = Deploys()
    for length in range(1, len(history) + 1):
        deploys.count(SHOP, history[:length], committed=60)

    text = b"".join(deploys.families([SHOP]))

    assert tuple(s.value for name in NAMES for s in samples(text, f"asbuilt_{name}")) == counted
