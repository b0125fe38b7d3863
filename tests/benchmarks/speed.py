"""`make bench`: asbuilt and its peers, in turn, on one sandbox."""

import argparse
import compileall
import shlex
import signal
import time
import traceback
from pathlib import Path

import asbuilt
from asbuilt.sandbox.sandbox import Sandbox
from tests.benchmarks import (
    command_rows,
    controller_rows,
    distant_rows,
    expand_rows,
    fleet_rows,
    page_rows,
    pull_rows,
    ui_rows,
)
from tests.benchmarks.harness import Result, finish, say, timed
from tests.benchmarks.workload import Bench

# Rows with a cluster of their own come first, while the shared one is empty and quiet. In that,
# nothing is deleted, so those that fill the cluster come late. The corpus breaks discovery.
ROWS = {
    "fleet": fleet_rows.fleet,
    "pulls": pull_rows.pulls,
    "hanging": fleet_rows.hanging,
    "fleet-page": ui_rows.fleet_page,
    "imports": command_rows.imports,
    "plan-page": page_rows.plan_page,
    "first-apply": command_rows.first_apply,
    "diff": command_rows.diff,
    "requests": command_rows.requests,
    "distant": distant_rows.distant,
    "apply": command_rows.apply,
    "expand": expand_rows.expand,
    "webhook": controller_rows.webhook,
    "idle": controller_rows.idle,
    "scale": command_rows.scale,
    "corpus": command_rows.corpus,
}
AUDITED = {"requests", "idle"}


def positive(text):
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:12} {row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="default: all")
    parser.add_argument("--apps", type=positive, default=500, help="of four objects each (500)")
    parser.add_argument("--stacks", type=positive, default=1000, help="in the larger fleet (1000)")
    parser.add_argument(
        "--neighbours", type=positive, default=20, help="Stacks in `pulls`, and that hang (20)"
    )
    parser.add_argument("--pulls", type=positive, default=15, help="open pull requests (15)")
    parser.add_argument("--runs", type=positive, default=3, help="for each median (3)")
    parser.add_argument("--idle", type=positive, default=15, help="seconds to observe (15)")
    parser.add_argument("--limit", type=positive, default=900, help="seconds for each row (900)")
    parser.add_argument("--hold", action="store_true", help="keep the sandbox up, for profiling")
    options = parser.parse_intermixed_args()
    if unknown := set(options.rows) - ROWS.keys():
        parser.error(f"there is no row {', '.join(sorted(unknown))}; there are {', '.join(ROWS)}")
    if options.idle < 3 * controller_rows.POLL_SECONDS:
        parser.error(f"--idle must cover three polls of {controller_rows.POLL_SECONDS} s")
    return options


def main():
    options = parse()
    names = [name for name in ROWS if name in (options.rows or ROWS)]
    results = []
    compileall.compile_dir(Path(asbuilt.__file__).parent, quiet=1)  # as an install does
    with Sandbox(audit=not AUDITED.isdisjoint(names)) as sandbox:
        bench = Bench(
            sandbox,
            options.apps,
            options.stacks,
            options.runs,
            options.idle,
            options.neighbours,
            options.pulls,
        )
        note = f"{4 * options.apps:,} objects, medians of {options.runs}; {versions()}."
        for name in names:
            try:
                measure(name, bench, options.limit, results)
            except Exception:  # the other rows are still worth having
                traceback.print_exc()
                results.append(Result(name, "", "", "failed", met=False))
            except KeyboardInterrupt:
                results.append(Result(name, "", "", "interrupted", met=False))
                break
        try:
            finish(results, ("asbuilt", "Against"), note)
        finally:
            if options.hold:
                command = bench.edited("asbuilt").diff_command("--kubeconfig", sandbox.kubeconfig)
                say(f"\n{shlex.join(map(str, command))}\n\nPress Enter to stop the sandbox.")
                input()


class TookTooLongError(Exception):
    """No OSError, as TimeoutError is, which a client would take for a reason to try again."""


def measure(name, bench, limit, results):
    def give_up(*_):
        raise TookTooLongError(f"the row {name} took more than {limit} s; see --limit")

    say(name)
    began = time.monotonic()
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(limit)
    try:
        for result in ROWS[name](bench):
            results.append(result)
            say(f"  {result.title}: {result.figure or result.first}")
    finally:
        signal.alarm(0)
        say(f"  the row took {time.monotonic() - began:.0f} s")


def versions():
    kubectl = timed("kubectl", "version", "--client").out.split()[2]
    helm = timed("helm", "version", "--template", "{{.Version}}").out
    return f"kubectl {kubectl}, Helm {helm}"


if __name__ == "__main__":
    main()
