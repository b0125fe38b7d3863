"""The long run: `make simulate`, or `python -m tests.simulation --sequences 10000`."""

import argparse
import gc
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

    def totals(done):
        exercised = ", ".join(f"{count:,} {what}" for what, count in sorted(counts.items()))
        seconds = time.monotonic() - began
        return f"{done:,} sequences, {len(failed):,} failed, {seconds:.0f} s: {exercised}"

    with ProcessPoolExecutor(options.processes, None, gc.set_threshold, (100_000,)) as pool:
        for done, result in enumerate(pool.map(summarize, seeds, chunksize=20), 1):
            counts += result.counts
            if done % 500 == 0 and done < len(seeds):
                print(totals(done), flush=True)
            if result.failure:
                failed.append(result.seed)
                print(f"seed {result.seed}: {result.failure.splitlines()[0]}", flush=True)
    if failed:
        print(f"\n{simulate(failed[0]).story()}\n")
    print(totals(len(seeds)))
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
