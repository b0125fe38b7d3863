"""`make bench`: asbuilt and its peers, in turn, on one sandbox."""

import argparse
import compileall
import shlex
import traceback
from pathlib import Path

import asbuilt
from asbuilt.core.errors import AsbuiltError
from asbuilt.sandbox.sandbox import Sandbox
from tests.benchmarks import command_rows, controller_rows, expand_rows
from tests.benchmarks.harness import Result, finish, say, timed
from tests.benchmarks.workload import Bench

# Nothing is deleted, so those that fill the cluster come late. The corpus breaks discovery.
ROWS = {
    "imports": command_rows.imports,
    "diff": command_rows.diff,
    "requests": command_rows.requests,
    "apply": command_rows.apply,
    "expand": expand_rows.expand,
    "webhook": controller_rows.webhook,
    "idle": controller_rows.idle,
    "stacks": controller_rows.stacks,
    "first-apply": command_rows.first_apply,
    "scale": command_rows.scale,
    "corpus": command_rows.corpus,
}
AUDITED = {"requests", "idle", "stacks"}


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
    parser.add_argument("--stacks", type=positive, default=1000, help="for the row `stacks` (1000)")
    parser.add_argument("--runs", type=positive, default=3, help="for each median (3)")
    parser.add_argument("--idle", type=positive, default=30, help="seconds to observe (30)")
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
        bench = Bench(sandbox, options.apps, options.stacks, options.runs, options.idle)
        for name in names:
            say(name)
            try:
                for result in ROWS[name](bench):
                    results.append(result)
                    say(f"  {result.title}: {result.figure or result.first}")
            except (AssertionError, AsbuiltError):  # the other rows are still worth having
                traceback.print_exc()
                results.append(Result(name, "", "", "failed its checks", met=False))
        note = f"{4 * options.apps:,} objects, medians of {options.runs}; {versions()}."
        try:
            finish(results, ("asbuilt", "Against"), note)
        finally:
            if options.hold:
                command = bench.edited("asbuilt").diff_command("--kubeconfig", sandbox.kubeconfig)
                say(f"\n{shlex.join(map(str, command))}\n\nPress Enter to stop the sandbox.")
                input()


def versions():
    kubectl = timed("kubectl", "version", "--client").out.split()[2]
    helm = timed("helm", "version", "--template", "{{.Version}}").out
    return f"kubectl {kubectl}, Helm {helm}"


if __name__ == "__main__":
    main()
