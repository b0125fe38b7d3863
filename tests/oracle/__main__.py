"""The long run: `make oracle`, or `python -m tests.oracle --changes 500`."""

from functools import partial

from asbuilt.sandbox.sandbox import Sandbox
from tests.oracle.long_run import LongRun
from tests.oracle.walk import Walk

run = LongRun(
    "Check plans against what Kubernetes then does.",
    changes=500,
    per_seed=20,
    failure="mispredictions",
)
with Sandbox(audit=True) as sandbox:
    run.walk(partial(Walk, sandbox), run.seeds)
run.finish("candidate", "unknown")
