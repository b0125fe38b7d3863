"""Runs `helm template` once, and reads what it prints."""

import bisect
import functools
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import dump, load_all
from asbuilt.render import programs
from asbuilt.render.context import Context
from asbuilt.render.draft import Raw
from asbuilt.render.helm.charts import Files, packed
from asbuilt.render.helm.registry import helm_program
from asbuilt.render.manifests import objects_in
from asbuilt.render.turns import RENDERS

_VERSION_WITHOUT_CLUSTER = "v1.34.0"
_SOURCE = re.compile(r"# Source: [^/]*/(.*)")
_UNPARSABLE = "templates/asbuilt-unparsable.yaml"
_UNPARSABLE_TEXT = b"asbuilt: ["


@dataclass(frozen=True, slots=True)
class Result:
    objects: tuple[Raw, ...] = ()
    warnings: tuple[Notice, ...] = ()
    complaint: str = field(default="", repr=False)  # as Helm put it, so it may quote values
    lacks_definitions: bool = False  # what is in `crds/` was not printed


@dataclass(frozen=True, slots=True)
class Invocation:
    chart: Files = field(repr=False)
    values: Sequence[Json] = field(repr=False)  # later ones win
    apis: Sequence[str]
    upgrade: bool = False
    lookup: bool = False
    check_schema: bool = True
    zone: str = "UTC"


@dataclass(frozen=True, slots=True)
class Flags:
    """Of a tool that runs plain `helm template`, where Helm adds its built-in APIs to the list."""

    kube_version: str = ""  # in place of the cluster's
    api_versions: tuple[str, ...] = ()  # in place of the cluster's
    parameters: tuple[str, ...] = field(default=(), repr=False)  # `--set=a=b`, `--set-string=a=b`
    file_parameters: tuple[tuple[str, str], ...] = field(default=(), repr=False)  # key and text
    check_schema: bool = True


@dataclass(frozen=True, slots=True)
class Template:
    context: Context
    label: str  # what the chart's files are called after in messages
    origin: Origin
    name: str
    namespace: str
    flags: Flags | None = None
    parameters: tuple[str, ...] = field(default=(), repr=False)  # the user's own `--set`

    @property
    def skips_schemas(self) -> bool:
        return _version(helm_program(self.origin)) >= (3, 16)

    def run(self, call: Invocation) -> Result:
        try:
            return self._parsed(self._output(call))
        except programs.ProgramError as error:
            if call.lookup and "unable to build kubernetes objects" in error.complaint:
                return self._unchecked(call, error.complaint)
            return Result(complaint=error.complaint)
        except InputError as error:
            problems = (
                Problem(each.message, each.origin or self.origin) for each in error.problems
            )
            raise InputError(problems) from None

    def failure(self, result: Result, secrets: Iterable[str] = ()) -> InputError:
        text = programs.cleaned(
            result.complaint, secrets, quoting="execution error" not in result.complaint
        )
        return InputError(Problem(f"helm: {text}", self.origin))

    def _unchecked(self, call: Invocation, complaint: str) -> Result:
        """With `lookup` on, Helm 4 checks the objects against the cluster, which may not have their
        CRDs yet. It prints them unchecked only when one file is no YAML, so it is given one."""
        broken = replace(call, chart=call.chart | {_UNPARSABLE: _UNPARSABLE_TEXT})
        output = self._output(broken, debug=True)
        if _UNPARSABLE_TEXT not in output:
            return Result(complaint=complaint)
        # Helm splits at any line that starts with ---, and only then parses.
        output = re.sub(rb"(?m)^---(?=\S)", b"---\n", output.replace(_UNPARSABLE_TEXT, b""))
        return replace(self._parsed(output), lacks_definitions=True)

    def _output(self, call: Invocation, *, debug: bool = False) -> bytes:
        program = helm_program(self.origin)
        facts = self.context.facts() if self.context.facts else None
        command = [program, "template", self.name, "./chart.tgz", f"--namespace={self.namespace}"]
        command += ["--include-crds", "--skip-tests"]
        command += ["--is-upgrade"] * call.upgrade + ["--debug"] * debug
        flags = self.flags or Flags()
        version = flags.kube_version or (facts.version if facts else _VERSION_WITHOUT_CLUSTER)
        command += [f"--kube-version={version}", *flags.parameters, *self.parameters]
        command += (f"--api-versions={api}" for api in flags.api_versions or call.apis)
        if not (call.check_schema and flags.check_schema) and self.skips_schemas:
            command.append("--skip-schema-validation")
        files = {"chart.tgz": packed(call.chart)}
        values = {
            f"values-{n}.yaml": dump(each).encode() for n, each in enumerate(call.values[:-1])
        }
        for index, (key, text) in enumerate(flags.file_parameters):
            if "=" in key or "," in key:  # Helm would read what follows as a file of this machine
                raise InputError("a file parameter's name may hold neither = nor a comma")
            files[f"parameter-{index}"] = text.encode()
            command.append(f"--set-file={key}=parameter-{index}")
        options = self.context.options
        if call.lookup and options.lookup:
            files["kubeconfig"] = dump(options.lookup()).encode()
            command.append("--dry-run=server")
            if _version(program) >= (3, 17):
                command.append("--take-ownership")  # or it objects to what is already applied
        with (
            RENDERS.take(),
            tempfile.TemporaryDirectory(prefix="asbuilt-") as folder,
            programs.folder_in_memory() as private,
        ):
            home = private if self.context.has_plaintext else Path(folder)
            programs.write(files, home, "the chart to Helm")
            programs.write(values, private, "the values to Helm")
            command += (f"--values={private / name}" for name in values)
            hosts = None if options.allowed_hosts is None else ()
            env = programs.environment(home, hosts, online=call.lookup)
            env = {key: value for key, value in env.items() if not key.startswith("HELM_")}
            env |= {"KUBECONFIG": str(home / "kubeconfig"), "TZ": call.zone}
            last = dump(call.values[-1]).encode()
            return programs.run([*command, "--values=-"], env, home, last, tolerant=debug)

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


def in_crds(raw: Raw) -> bool:
    """Whether it comes from a chart's `crds/`, and not from a template in a folder of that name."""
    before, found, _ = raw.origin.file.rpartition("/crds/")
    return bool(found) and not re.search(r"/templates(/(?!.*\bcharts/)|$)", before)


@functools.cache
def _version(program: str) -> tuple[int, ...]:
    with tempfile.TemporaryDirectory(prefix="asbuilt-") as home:
        told = programs.run([program, "version", "--short"], os.environ, Path(home)).decode()
    return tuple(map(int, re.findall("[0-9]+", told)[:2]))
