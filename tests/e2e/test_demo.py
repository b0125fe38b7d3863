"""`make demo`, away from a terminal."""

import sys

from asbuilt.sandbox.demo import named_to_restart
from tests.support import loop
from tests.support.commands import run


def test_every_claim_holds_and_nothing_stays(tools, tmp_path):
    demo = run(sys.executable, "-m", "asbuilt.sandbox.demo", loop.SHOP, env={"TMPDIR": tmp_path})
    demo.expect(0)
    assert "3 instances restart, 2 start, 1 keeps old configuration" in demo.out
    assert "✓ exactly those are gone: web-" in demo.out
    assert "✓ one series for each of the 8 live instances" in demo.out
    assert not list(tmp_path.iterdir())


def test_only_restart_rows_are_read_as_restarts():
    comment = (
        "| Deployment `web` | rolling restart, 3 → 5 | `image` | `web-7-x7k2p` `web-7-q9m4z` |\n"
        "| StatefulSet `cache` | **keeps old configuration** | `restart` changes | `cache-0` |\n"
    )
    assert named_to_restart(comment) == {"web-7-x7k2p", "web-7-q9m4z"}
