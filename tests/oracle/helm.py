"""The long run beside Helm: `make oracle`, or `python -m tests.oracle.helm --changes 100`."""

import os

from asbuilt.sandbox import programs
from asbuilt.sandbox.sandbox import Sandbox
from tests.oracle.beside_helm import BesideHelm
from tests.oracle.long_run import LongRun

run = LongRun(
    "Check applied charts against what Helm does.",
    changes=100,
    per_seed=10,
    failure="differences from Helm",
)
with Sandbox(audit=True) as sandbox:
    for parity, helm in enumerate((programs.CLIENTS, programs.HELM_3)):
        os.environ["PATH"] = f"{programs.fetch(helm)}{os.pathsep}{os.environ['PATH']}"
        run.walk(
            lambda folder, seed: BesideHelm(sandbox, folder, seed, lookup=seed % 3 == 0),
            [seed for seed in run.seeds if seed % 2 == parity],
        )
run.finish()
