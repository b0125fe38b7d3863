"""Renders a chart with `helm template`."""

import bisect
import functools
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import Json
from asbuilt.core.yaml import dump, load_all
from asbuilt.render import programs
from asbuilt.render.context import Context
from asbuilt.render.draft import Raw
from asbuilt.render.helm.charts import Files, Gatherer
from asbuilt.render.helm.registry import helm_program
from asbuilt.render.manifests import objects_in

_VERSION_WITHOUT_CLUSTER = "v1.34.0"
_SOURCE = re.compile(r"# Source: [^/]*/(.*)")


@dataclass(frozen=True, slots=True)
class Run:
    values: Json = field(repr=False)
    repeat: bool = False  # a second opinion on the same values
    placeholders: bool = False  # which the chart's schema need not accept


@dataclass(frozen=True, slots=True)
class Result:
    objects: tuple[Raw, ...] = ()
    warnings: tuple[Notice, ...] = ()
    complaint: str = field(default="", repr=False)  # as Helm put it, so it may quote values


@dataclass(eq=False)
class Release:
    """Remembers its renders, so that random values stay the same from plan to apply."""

    context: Context
    chart: Files = field(repr=False)
    label: str  # what the chart's files are called after in messages
    origin: Origin
    name: str
    namespace: str
    value_files: Sequence[Json] = ()
    check_schema: bool = True
    _results: dict[bytes, Result] = field(default_factory=dict, repr=False)

    @classmethod
    def of(
        cls,
        context: Context,
        gatherer: Gatherer,
        chart: Files,
        label: str,
        origin: Origin,
        name: str,
        namespace: str,
        value_files: Sequence[Json] = (),
    ) -> Self:
        restricted = context.options.allowed_hosts is not None
        check_schema = not (restricted and gatherer.refers_outside(chart, origin))
        return cls(context, chart, label, origin, name, namespace, value_files, check_schema)

    def render(self, runs: Sequence[Run], apis: Iterable[str] = ()) -> list[Result]:
        apis = sorted(apis)
        keys = [canonical([run.values, run.repeat, run.placeholders, apis]) for run in runs]
        new = {key: run for key, run in zip(keys, runs, strict=True) if key not in self._results}
        if new:
            with (
                tempfile.TemporaryDirectory(prefix="asbuilt-") as home,
                ThreadPoolExecutor() as pool,
            ):
                command = self._prepare(Path(home), apis)
                results = pool.map(functools.partial(self._run, command, Path(home)), new.values())
                self._results.update(zip(new, results, strict=True))
        return [self._results[key] for key in keys]

    def failure(self, result: Result, secrets: Iterable[str] = ()) -> InputError:
        text = programs.cleaned(
            result.complaint, secrets, quoting="execution error" not in result.complaint
        )
        return InputError(Problem(f"helm: {text}", self.origin))

    def _prepare(self, home: Path, apis: list[str]) -> list[str]:
        program = helm_program(self.origin)
        try:
            for name, data in self.chart.items():
                (file := home / "chart" / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(data)
        except (OSError, ValueError) as error:
            raise InputError(Problem(f"cannot unpack the chart: {error}", self.origin)) from None
        facts = self.context.facts() if self.context.facts else None
        command = [program, "template", self.name, "./chart", f"--namespace={self.namespace}"]
        command += ["--include-crds", "--skip-tests"]
        command.append(f"--kube-version={facts.version if facts else _VERSION_WITHOUT_CLUSTER}")
        served = sorted({*apis, *(facts.api_versions if facts else ())})
        command += (f"--api-versions={api}" for api in served)
        for index, values in enumerate(self.value_files):
            (home / f"values-{index}.yaml").write_text(dump(values), encoding="utf-8")
            command.append(f"--values=values-{index}.yaml")
        options = self.context.options
        if options.lookup and not options.veiled:
            (home / "kubeconfig").write_text(dump(options.lookup()), encoding="utf-8")
            command.append("--dry-run=server")
            if _version(program) >= (3, 17):
                command.append("--take-ownership")  # or it objects to what is already applied
        return [*command, "--values=-"]

    def _run(self, command: list[str], home: Path, run: Run) -> Result:
        hosts = None if self.context.options.allowed_hosts is None else ()
        env = programs.environment(home, hosts, online="--dry-run=server" in command)
        env = {key: value for key, value in env.items() if not key.startswith("HELM_")}
        # In another time zone a date shows itself as unstable, even within the same second.
        env |= {"KUBECONFIG": str(home / "kubeconfig"), "TZ": "Etc/GMT-14" if run.repeat else "UTC"}
        if run.placeholders or not self.check_schema:
            if _version(command[0]) >= (3, 16):
                command = [*command, "--skip-schema-validation"]
            elif not self.check_schema:
                return Result(
                    complaint="the chart's schema refers to a URL; use Helm 3.16 or later"
                )
        try:
            output = programs.run(command, env, home, dump(run.values).encode())
            return self._parsed(output)
        except programs.ProgramError as error:
            return Result(complaint=error.complaint)
        except InputError as error:
            problems = (
                Problem(each.message, each.origin or self.origin) for each in error.problems
            )
            raise InputError(problems) from None

    def _parsed(self, output: bytes) -> Result:
        lines = output.decode(errors="replace").split("\n")
        sources = {
            number: Origin(f"{self.label}/{found[1]}")
            for number, line in enumerate(lines, start=1)
            if line.startswith("# Source: ") and (found := _SOURCE.match(line))
        }
        numbers = list(sources)

        def source(origin: Origin) -> Origin:
            index = bisect.bisect_right(numbers, origin.line)
            return sources[numbers[index - 1]] if index else self.origin

        try:
            documents = load_all(output, "")
        except InputError as error:
            first = error.problems[0]
            raise InputError(
                Problem(first.message, first.origin and source(first.origin))
            ) from None
        warnings: list[Notice] = []
        placed = (
            replace(
                document,
                origin=source(document.origin),
                duplicates=[(path, source(origin)) for path, origin in document.duplicates],
            )
            for document in documents
        )
        self.context.tree.charge(self.context.tree.root / self.label / self.name, len(output))
        return Result(tuple(objects_in(placed, warnings)), tuple(warnings))


@functools.cache
def _version(program: str) -> tuple[int, ...]:
    with tempfile.TemporaryDirectory(prefix="asbuilt-") as home:
        told = programs.run([program, "version", "--short"], os.environ, Path(home)).decode()
    return tuple(map(int, re.findall("[0-9]+", told)[:2]))
