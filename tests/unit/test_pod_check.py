"""When an apply stops hoping for a new pod."""

import pytest

from asbuilt.apply.pod_check import PodCheck
from asbuilt.instances.model import Instance
from asbuilt.instances.trouble import Trouble
from asbuilt.record.model import Record, Release
from tests.support.plans import SHOP, ref

WEB = ref("Deployment", "web")
RECORD = Record(SHOP, history=(Release("a", 100.5, "applied"), Release("b", 300.0, "failed")))


def trouble(why, restarts=0, created=200.0, name="web-1", outdated=False):
    pod = Instance(name, name, "shop", "1", 1, None, WEB, restarts=restarts, created=created)
    return [Trouble(WEB, pod, why, outdated)]


PULL, QUOTA = trouble("ImagePullBackOff"), [Trouble(WEB, None, "FailedCreate: exceeded quota")]
CASES = {
    "three crashes": ({0: trouble("CrashLoopBackOff", 3)}, "crashed 3 times"),
    "even if it runs just now": ({0: trouble("NotReady", 3)}, "crashed 3 times"),
    "two, for however long": ({0: trouble("Error", 2), 90: trouble("Error", 2)}, ""),
    "no image for a minute": ({0: trouble("ErrImagePull"), 60: PULL}, "(ImagePullBackOff)"),
    "for less": ({0: PULL, 59: PULL}, ""),
    "with a break": ({0: PULL, 30: [], 40: PULL, 70: PULL}, ""),
    "in two pods by turns": ({0: PULL, 70: trouble("ImagePullBackOff", name="web-2")}, ""),
    "no quota for a minute": ({0: QUOTA, 60: QUOTA}, "(FailedCreate)"),
    "a pod from before the last good apply": ({0: trouble("Error", 9, created=99.0)}, ""),
    "a pod with the old template": ({0: trouble("Error", 9, outdated=True)}, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_hope_ends(case):
    looks, why = CASES[case]
    check = PodCheck(RECORD)
    *earlier, last = (check.note(troubles, now) for now, troubles in looks.items())

    assert not any(earlier)
    assert last[WEB].endswith(why) if why else not last


def test_pods_with_one_reason_share_a_line():
    check = PodCheck(RECORD)
    check.note([*trouble("Error: exit 1", 1), *trouble("Error: exit 2", name="web-2"), *QUOTA], 0)

    assert check.lines == (
        f"{WEB}: pod web-1: Error: exit 1 (restarts: 1), and 1 more like it",
        f"{WEB}: no pod can be made: FailedCreate: exceeded quota",
    )
