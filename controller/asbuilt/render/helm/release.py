"""One render of a chart, as `helm install` or `helm upgrade` would make it."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto

from asbuilt.core import parallel
from asbuilt.core.errors import InputError, Notice
from asbuilt.core.hashing import canonical
from asbuilt.core.objects import CONFIG_MAP, SECRET, Json, Manifest
from asbuilt.render import secrets
from asbuilt.render.draft import Raw
from asbuilt.render.helm import calls, stand_ins
from asbuilt.render.helm.rewriting import Chart, rewritten_values
from asbuilt.render.helm.template import Invocation, Result, Template
from asbuilt.render.helm.uses import Uses
from asbuilt.render.scopes import defined_api_versions
from asbuilt.render.varying import FOUND

_ASKS_FOR_PASSWORDS = re.compile(r"(?is)execution error at \([^)]*\):.*(password|secret)")


class Mode(StrEnum):
    REAL = auto()
    STEADY = auto()  # random functions give a value that follows from their arguments
    TRACED = auto()  # they give terms, which show where each draw ends up
    FINDING = auto()  # steady, and `lookup` finds the chart's own Secrets with marked values


@dataclass(frozen=True, slots=True)
class Run:
    values: Json = field(repr=False)
    uses: Uses
    apis: frozenset[str]  # beside the cluster's
    revision: int = 1
    mode: Mode = Mode.REAL
    repeat: bool = False  # a second opinion
    placeholders: bool = False  # which the chart's schema need not accept


@dataclass(eq=False)
class Release:
    """Remembers its renders, so that random values stay the same from plan to apply."""

    template: Template
    chart: Chart
    value_files: Sequence[Json] = field(repr=False)
    check_schema: bool
    _results: dict[bytes, Result] = field(default_factory=dict, repr=False)

    @property
    def looks_up(self) -> bool:
        options = self.template.context.options
        return bool(options.lookup) and not options.veiled

    def render(self, runs: Sequence[Run]) -> list[Result]:
        if not self.check_schema and not self.template.skips_schemas:
            complaint = "the chart's schema refers to a URL; use Helm 3.16 or later"
            return [Result(complaint=complaint) for _ in runs]
        new = {_key(run): run for run in runs}
        parallel.each(self._remembered, list(new.values()))
        return [self._results[_key(run)] for run in runs]

    def own_apis(self, run: Run) -> frozenset[str]:
        """Helm installs `crds/` first, and only then asks the cluster what it serves."""
        asks = calls.HAS in run.uses.functions and not self.template.flags
        if not (asks and self.chart.has_definitions):
            return frozenset()
        return frozenset(defined_api_versions(self._definitions(run)))

    def _remembered(self, run: Run) -> Result:
        if (key := _key(run)) not in self._results:
            self._results.setdefault(key, self._rendered(run))
        return self._results[key]

    def _rendered(self, run: Run) -> Result:
        if run.mode is Mode.FINDING:
            steady = self._remembered(replace(run, mode=Mode.STEADY))
            return self._once(run, stand_ins.finding(self._own(steady, marked=True)))
        return self._upgraded(run) if run.revision > 1 and run.uses.phase else self._once(run, {})

    def _upgraded(self, run: Run) -> Result:
        """An upgrade counts on finding what the install has made. Where `lookup` is off, it finds
        the Secrets and ConfigMaps of an install with the same values."""
        blind = "lookup" in run.uses.functions and not self.looks_up
        first = replace(run, revision=1)
        finding = stand_ins.finding(self._own(self._remembered(first))) if blind else {}
        result = self._once(run, finding)
        if result.complaint and (blind or _ASKS_FOR_PASSWORDS.search(result.complaint)):
            if self._remembered(first).complaint:
                return result
            lenient = self._once(run, finding | stand_ins.NO_REFUSALS)
            if lenient.complaint:
                return self._noting(self._remembered(first), "so it is rendered as an install")
            result = self._noting(lenient, "so its checks are skipped")
        if result.complaint or not blind:
            return result
        # What the chart leaves out because `lookup` finds it must not be deleted for that.
        installed = self._remembered(first)
        if missing := self._own(installed).keys() - self._own(result).keys():
            missing -= self._own(self._once(first, finding)).keys()
        kept = (raw for raw in installed.objects if self._name(raw) in missing)
        return replace(result, objects=(*result.objects, *kept))

    def _noting(self, result: Result, consequence: str) -> Result:
        message = f"{self.template.origin}: the chart refuses an upgrade for want of a value "
        message += (
            f"that only the cluster has, {consequence}; `helm template --is-upgrade` says why"
        )
        return replace(result, warnings=(*result.warnings, Notice("upgrade-refused", message)))

    def _once(self, run: Run, more: Mapping[str, str]) -> Result:
        real = run.mode is Mode.REAL
        bodies = dict(stand_ins.TRACED if run.mode is Mode.TRACED else stand_ins.STEADY)
        if real:
            bodies = {k: v for k, v in stand_ins.SORTED.items() if k in run.uses.functions}
        call = self._invocation(run)
        if (
            self.template.context.facts
            and not self.template.flags
            and calls.HAS in run.uses.functions
        ):
            bodies |= stand_ins.serving(call.apis)
        bodies |= more
        files = self.chart.rewritten(bodies, run.revision, everywhere=not real)
        values = call.values if real else rewritten_values(list(call.values), bodies)
        try:
            result = self.template.run(replace(call, chart=files, values=values))
        except InputError:
            if real:
                raise
            return Result(complaint="a stand-in made a manifest unreadable")
        if real and bodies and not more and "asbuilt" in result.complaint:
            # The message should be about the chart as it is written.
            files = self.chart.rewritten({}, run.revision, everywhere=False)
            result = self.template.run(replace(call, chart=files))
        if result.lacks_definitions:
            return Result((*self._definitions(run), *result.objects), result.warnings)
        return result

    def _definitions(self, run: Run) -> tuple[Raw, ...]:
        call = replace(self._invocation(run), chart=self.chart.without_templates())
        return self.template.run(replace(call, lookup=False, check_schema=False)).objects

    def _invocation(self, run: Run) -> Invocation:
        facts = self.template.context.facts
        return Invocation(
            self.chart.files,
            [*self.value_files, run.values],
            sorted({*run.apis, *(facts().api_versions if facts else ())}),
            upgrade=run.revision > 1,
            lookup=self.looks_up and run.uses.may_look_up,
            check_schema=self.check_schema and not run.placeholders and run.mode is Mode.REAL,
            # In another time zone a date shows itself as unstable, even within the same second.
            zone="Etc/GMT-14" if run.repeat and run.mode is Mode.REAL else "UTC",
        )

    def _own(self, result: Result, *, marked: bool = False) -> dict[str, Manifest]:
        """The Secrets and ConfigMaps, as `lookup` would return them."""
        found = {}
        for raw in _configuration(result.objects):
            manifest, mark = raw.manifest, FOUND
            if manifest["kind"] == SECRET.name:
                manifest, mark = secrets.settled_loosely(manifest), secrets.encoded(FOUND)
            if marked and isinstance(manifest.get("data"), dict):
                manifest = manifest | {"data": dict.fromkeys(manifest["data"], mark)}
            found[self._name(raw)] = manifest
        return found

    def _name(self, raw: Raw) -> str:
        metadata = raw.manifest["metadata"]
        namespace = metadata.get("namespace") or self.template.namespace
        return f"{raw.manifest['kind']}/{namespace}/{metadata.get('name')}"


def _configuration(objects: Iterable[Raw]) -> Iterable[Raw]:
    return (raw for raw in objects if raw.manifest["kind"] in (SECRET.name, CONFIG_MAP.name))


def _key(run: Run) -> bytes:
    placeholders = run.placeholders and run.mode is Mode.REAL
    return canonical(
        [run.values, sorted(run.apis), run.revision, run.mode, run.repeat, placeholders]
    )
