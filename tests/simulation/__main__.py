"""The long run: `make simulate`, or `python -m tests.simulation --sequences 10000`."""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

from tests.simulation.sequence import simulate, summarize


def main():
    parser = argparse.ArgumentParser(description="Drive the controller through random events.")
    parser.add_argument("--sequences", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--processes", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, help="replay this one sequence, and list its steps")
    parser.add_argument("--jobs", action="store_true", help="also list jobs that wrote nothing")
    options = parser.parse_args()
    if options.seed is not None:
        result = simulate(options.seed)
        print(result.story(jobs=options.jobs))
        return bool(result.failure)

    began, counts, failed = time.monotonic(), Counter(), []
    seeds = range(options.first, options.first + options.sequences)
    with ProcessPoolExecutor(options.processes) as pool:
        for result in pool.map(summarize, seeds, chunksize=20):
            counts += result.counts
            if result.failure:
                failed.append(result.seed)
                print(f"seed {result.seed}: {result.failure.splitlines()[0]}", flush=True)
    if failed:
        print(f"\n{simulate(failed[0]).story()}\n")
    print(", ".join(f"{count:,} {what}" for what, count in sorted(counts.items())))
    print(f"{len(seeds):,} sequences, {len(failed):,} failed, {time.monotonic() - began:.0f} s")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
