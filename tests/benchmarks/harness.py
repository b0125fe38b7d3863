"""Timing whole processes, and the table of results."""

import os
import platform
import re
import signal
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

CORES = len(os.sched_getaffinity(0))


class Result(NamedTuple):
    title: str
    first: str
    second: str = ""
    figure: str = ""
    target: str = ""
    met: bool = True


class Run(NamedTuple):
    seconds: float
    megabytes: float  # the process's peak
    out: str
    err: str


# A child's peak memory starts at its parent's, so the parent has to be small.
_STOPWATCH = """
import os, sys, time
began = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - began, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def timed(*command, code=0):
    """Runs a program from start to exit, and insists on its status."""
    words = [str(word) for word in command]
    with tempfile.NamedTemporaryFile("r") as report:
        with subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _STOPWATCH, report.name, *words],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            process_group=0,
        ) as done:
            try:
                out, err = done.communicate()
            finally:
                if done.poll() is None:  # the row was given up, and must not slow the next
                    os.killpg(done.pid, signal.SIGKILL)
        output = out[-2000:] + err[-2000:]
        assert done.returncode == code, f"{' '.join(words)} gave {done.returncode}:\n{output}"
        seconds, kilobytes = map(float, report.read().split())
    return Run(seconds, kilobytes * 1024 / 1e6, out, err)


def alternate(runs, **contenders):
    """Each contender's median Run. Each round begins with the next one, so none is always first."""
    names, results = list(contenders), {name: [] for name in contenders}
    for number in range(runs):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            results[name].append(contenders[name](number))
            say(f"  {name}: {results[name][-1].seconds:.2f} s")
    return {
        name: each[-1]._replace(
            seconds=statistics.median(run.seconds for run in each),
            megabytes=statistics.median(run.megabytes for run in each),
        )
        for name, each in results.items()
    }


def faster(title, ours, theirs, target=None):
    ratio = theirs.seconds / ours.seconds
    figures = f"{ours.seconds:.2f} s", f"{theirs.seconds:.2f} s", f"{ratio:.1f}x"
    if target is None:
        return Result(title, *figures)
    return Result(title, *figures, f"at least {target}x", ratio >= target)


def at_most(title, first, second, figure, limit, unit=""):
    shown = f"{figure:.1f}" if isinstance(figure, float) else str(figure)
    return Result(title, first, second, shown + unit, f"at most {limit:g}{unit}", figure <= limit)


def cpu_seconds(process):
    """With those of the children that it has waited for, such as Git. Linux only."""
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def memory_mb(process, field):
    """VmRSS for now, or VmHWM for the peak. Linux only."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(rf"{field}:\s+(\d+) kB", status)[1]) * 1024 / 1e6


def say(message):
    print(message, file=sys.stderr, flush=True)


def finish(results, columns, note=""):
    """Prints the results as Markdown, and exits with 1 if a target was missed."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    print(f"{CORES} cores of {processor}, Python {platform.python_version()}. {note}".strip())
    print(f"\n| Measure | {' | '.join(columns)} | Result | Target |\n|---|--:|--:|--:|---|")
    for *cells, target, met in results:
        print(f"| {' | '.join(cells)} | {target}{'' if met else ' (**missed**)'} |")
    sys.exit(0 if all(result.met for result in results) else 1)
