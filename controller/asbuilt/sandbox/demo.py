"""`make demo`: one pull request, from comment to metrics, with each claim checked.

What runs is read from the API server directly, so that asbuilt does not vouch for itself.
"""

import os
import re
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from asbuilt.core.errors import AsbuiltError, InputError
from asbuilt.core.objects import POD, STACK, Manifest, ObjectRef, dig
from asbuilt.sandbox.playground import Playground, playground
from asbuilt.sandbox.processes import WaitError, wait_for
from asbuilt.sandbox.repository import PullRequest

T = TypeVar("T")
NAME = "shop"  # of the stack, its namespace and its folder
CLUSTER = "sandbox"
TITLE = "Debug the storefront under more load"
EDITS = (
    ("blueprint.yaml", "LOG_LEVEL: info", "LOG_LEVEL: debug"),
    ("blueprint.yaml", "default: 3", "default: 5"),
    ("cache.yaml", "MAX_MEMORY: 64mb", "MAX_MEMORY: 128mb"),
)
_RESTART_ROW = re.compile(r"\| \w+ `[^`]+` \|[^|]*restart[^|]*\|[^|]*\|([^|]*)\|$", re.MULTILINE)


class Pod(NamedTuple):
    name: str
    uid: str


def named_to_restart(comment: str) -> set[str]:
    """The pods that a comment's table says will restart."""
    return {pod for pods in _RESTART_ROW.findall(comment) for pod in re.findall("`([^`]+)`", pods)}


class Demo:
    def __init__(self, place: Playground, sample: Path) -> None:
        self._place, self._sample = place, sample
        self._sandbox, self._repository = place.sandbox, place.repository
        self._cluster = place.sandbox.control_plane.connect()

    def run(self) -> None:
        before = self._deploy()
        pull, named = self._review(before)
        after = self._merge(pull, before, named)
        self._measure(after)

    def _deploy(self) -> set[Pod]:
        _heading(f"1. Push {self._sample}, and let the controller deploy it")
        commit = self._repository.push({NAME: self._sample}, message="Add the shop")
        track = ["track", self._repository.url, "--path", NAME, "-n", NAME, "--forge", "gitea"]
        track += ["--interval", "2s", "--token-file", str(self._place.token_file)]
        run = ["run", "--cluster-name", CLUSTER, "--listen", self._place.listen]
        program = [sys.executable, "-m", "asbuilt"]
        environment = self._sandbox.processes.environment() | {
            "KUBECONFIG": str(self._sandbox.kubeconfig),
            "PATH": f"{self._sandbox.tools}{os.pathsep}{os.environ['PATH']}",
        }
        print("$ asbuilt", *track, flush=True)
        if subprocess.run([*program, *track], env=environment).returncode:
            raise AsbuiltError("`asbuilt track` failed")
        print("$ asbuilt", *run, "&")
        self._controller = self._sandbox.processes.start("asbuilt", [*program, *run], environment)
        pods = self._pods_at(commit)
        _check(bool(pods), f"{len(pods)} instances run: {_names(pods)}")
        return pods

    def _review(self, before: set[Pod]) -> tuple[PullRequest, set[Pod]]:
        _heading("2. Open a pull request, and read the controller's comment")
        files: dict[str, str] = {}
        for name, old, new in EDITS:
            text = files.get(f"{NAME}/{name}") or (self._sample / name).read_text()
            if old not in text:
                raise InputError(f"the demo changes `{old}` in {self._sample / name}: put it back")
            files[f"{NAME}/{name}"] = text.replace(old, new, 1)
            print(f"{name}: {old} → {new}")
        pull = self._repository.propose(files, "more-load", TITLE)
        self._wait(
            lambda: dig(pull.statuses(), f"asbuilt/{CLUSTER}", "status") == "success",
            "a passing commit status",
        )
        comments = pull.comments()
        for comment in comments:
            print(f"\n{pull.page}\n")
            print("\n".join(f"  │ {line}" for line in comment["body"].splitlines()), end="\n\n")
        _check(len(comments) == 1, "there is one comment, and its commit status passes")
        _check(self._pods() == before, "no instance has been touched")
        names = named_to_restart(comments[0]["body"])
        named = {pod for pod in before if pod.name in names}
        _check(len(named) == len(names) > 0, f"it says that these restart: {_names(named)}")
        return pull, named

    def _merge(self, pull: PullRequest, before: set[Pod], named: set[Pod]) -> set[Pod]:
        _heading("3. Merge")
        after = self._pods_at(pull.merge())
        _check(before - after == named, f"exactly those are gone: {_names(before - after)}")
        print(f"  new:  {_names(after - before)}\n  kept: {_names(after & before)}")
        outcome = self._wait(
            lambda: re.search(r"\| ([^|]*Applied[^|]*) \|", pull.comments()[0]["body"]),
            "the comment to report the outcome",
        )
        _check(len(pull.comments()) == 1, f"the same comment now says: {outcome[1]}")
        return after

    def _measure(self, pods: set[Pod]) -> None:
        _heading("4. Ask Prometheus")
        query = "asbuilt_instance_info and on (uid) asbuilt_instance_ready == 1"

        def current() -> list[dict[str, str]] | None:
            series = [sample.labels for sample in self._sandbox.prometheus.query(query)]
            uids = sorted(labels["uid"] for labels in series)
            return series if uids == sorted(pod.uid for pod in pods) else None

        series = self._wait(current, "one series for each instance")
        print(f"{query}\n\n  {'uid':38}{'pod':24}{'revision':10}pull_request")
        for each in sorted(series, key=lambda labels: labels["pod"]):
            change = f"{each.get('revision', '')[:7]:10}{each.get('pull_request', '')}"
            print(f"  {each['uid']:38}{each['pod']:24}{change}".rstrip())
        print(f"\n✓ one series for each of the {len(pods)} live instances, and no other")

    def _pods_at(self, commit: str) -> set[Pod]:
        def applied() -> bool:
            status = self._status()
            ready = ("Ready", "True") in {(c["type"], c["status"]) for c in status["conditions"]}
            return ready and status.get("appliedRevision") == commit

        self._wait(applied, f"{commit[:7]} to be applied and ready")
        return self._pods()

    def _pods(self) -> set[Pod]:
        found = (pod["metadata"] for pod in self._cluster.items(POD, NAME))
        return {Pod(each["name"], each["uid"]) for each in found if "deletionTimestamp" not in each}

    def _status(self) -> Manifest:
        stack = self._cluster.get(ObjectRef(*STACK, NAME, NAME))
        return {"conditions": [], **(dig(stack, "status") or {})}

    def _wait(self, condition: Callable[[], T | None], what: str) -> T:
        def alive_and_true() -> T | None:
            self._controller.check()
            return condition()

        try:
            return wait_for(alive_and_true, what, 120)
        except WaitError as error:
            said = {each.get("message", "") for each in self._status()["conditions"]}
            raise AsbuiltError(
                f"{error}\nThe Stack says: {'; '.join(sorted(said))}\n"
                f"The controller runs, and {self._controller.last_words()}"
            ) from error


def _heading(text: str) -> None:
    print(f"\n{text}\n{'─' * len(text)}", flush=True)


def _names(pods: set[Pod]) -> str:
    return " ".join(sorted(pod.name for pod in pods))


def _check(holds: bool, claim: str) -> None:
    if not holds:
        raise AsbuiltError(f"this does not hold: {claim}")
    print(f"✓ {claim}", flush=True)


def main(sample: Path) -> int:
    held = False
    try:
        with playground() as place:
            Demo(place, sample).run()
            held = True
            if sys.stdin.isatty() and sys.stdout.isatty():
                _heading("Your turn: the controller is still running")
                print(
                    f"{place.directions()}\n\nChange {NAME}/, push a branch, open a pull request."
                )
                place.stay_up()
    except KeyboardInterrupt:
        return 0 if held else 130
    except AsbuiltError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
