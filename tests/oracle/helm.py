"""The long run beside Helm: `make oracle`, or `python -m tests.oracle.helm --changes 100`."""

import argparse
import os
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from asbuilt.sandbox import programs
from asbuilt.sandbox.sandbox import Sandbox
from tests.oracle.beside_helm import BesideHelm

CHANGES_PER_SEED = 10


def main():
    parser = argparse.ArgumentParser(description="Check applied charts against what Helm does.")
    parser.add_argument("--changes", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=100)
    arguments = parser.parse_args()
    first = arguments.first_seed
    seeds = range(first, first + max(arguments.changes // CHANGES_PER_SEED, 1))

    def walk(seed):
        with tempfile.TemporaryDirectory() as folder:
            one = BesideHelm(sandbox, Path(folder), seed, lookup=seed % 3 == 0)
            try:
                one.run(CHANGES_PER_SEED)
            except Exception:
                traceback.print_exc()
                one.tally["differences from Helm"] += 1
        print(f"seed {seed}: {one.tally['changes']} changes agreed", flush=True)
        return one.tally

    tally, path = Counter(), os.environ["PATH"]
    with Sandbox(audit=True) as sandbox, ThreadPoolExecutor(3) as pool:
        for parity, helm in enumerate((programs.CLIENTS, programs.HELM_3)):
            os.environ["PATH"] = f"{programs.fetch(helm)}{os.pathsep}{path}"
            tally += sum(pool.map(walk, (s for s in seeds if s % 2 == parity)), Counter())
    for name in sorted({*tally, "differences from Helm"}):
        print(f"{tally[name]:6} {name}")
    sys.exit(1 if tally["differences from Helm"] else 0)


if __name__ == "__main__":
    main()
