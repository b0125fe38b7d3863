"""What the long runs of `make oracle` share: seeds from the command line, and a tally."""

import argparse
import sys
import tempfile
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from asbuilt.core.errors import InputError
from asbuilt.sandbox import versions


class LongRun:
    """`failure` is what the tally calls a seed that goes wrong."""

    def __init__(self, description, *, changes, per_seed, failure):
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--changes", type=int, default=changes)
        parser.add_argument("--first-seed", type=int, default=100)
        arguments = parser.parse_args()
        try:
            print(f"Kubernetes {versions.chosen()}")
        except InputError as error:
            parser.error(str(error))
        first = arguments.first_seed
        self.seeds = range(first, first + max(arguments.changes // per_seed, 1))
        self._per_seed, self._failure, self._tally = per_seed, failure, Counter()

    def walk(self, new_walk, seeds):
        """`new_walk(folder, seed)` gives something with a `run(changes)` and a `tally`."""

        def one(seed):
            with tempfile.TemporaryDirectory() as folder:
                walk = new_walk(Path(folder), seed)
                try:
                    walk.run(self._per_seed)
                except Exception:
                    traceback.print_exc()
                    walk.tally[self._failure] += 1
            print(f"seed {seed}: {walk.tally['changes']} changes held", flush=True)
            return walk.tally

        with ThreadPoolExecutor(3) as pool:
            self._tally = sum(pool.map(one, seeds), self._tally)

    def finish(self, *shown_at_zero):
        for name in sorted({*self._tally, self._failure, *shown_at_zero}):
            print(f"{self._tally[name]:6} {name}")
        sys.exit(1 if self._tally[self._failure] else 0)
