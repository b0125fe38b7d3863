"""A chart as a component, and the renders that reveal what its values and its draws reach."""

import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Self

from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.hashing import digest
from asbuilt.core.objects import Json
from asbuilt.core.yaml import load_all
from asbuilt.render.context import Context
from asbuilt.render.desired import ChartFacts, Revisions
from asbuilt.render.draft import Draft, Probes, Raw, Rendering, Variant
from asbuilt.render.given_files import read_given
from asbuilt.render.helm.charts import Files, Gatherer
from asbuilt.render.helm.release import Mode, Release, Run
from asbuilt.render.helm.rewriting import Chart, texts_in
from asbuilt.render.helm.template import Result, Template
from asbuilt.render.helm.uses import Uses
from asbuilt.render.manifests import MOST_WARNINGS, given_twice
from asbuilt.render.options import HelmValues
from asbuilt.render.sops.files import NOT_DECRYPTED, Encrypted
from asbuilt.render.source import CHART
from asbuilt.render.varying import identity_of

if TYPE_CHECKING:  # pydantic takes longer to load than a small chart to render
    from asbuilt.blueprint import model


class HelmComponent:
    def __init__(
        self,
        template: Template,
        gatherer: Gatherer,
        files: Files,
        value_files: Sequence[Json],
        warnings: Sequence[Notice],
    ) -> None:
        options, origin = template.context.options, template.origin
        restricted = options.allowed_hosts is not None
        check_schema = not (restricted and gatherer.refers_outside(files, origin))
        chart = Chart.of(files, partial(gatherer.unpacked, origin=origin))
        self._template, self._veiled, self._warnings = template, options.veiled, warnings
        self._release = Release(template, chart, value_files, check_schema)
        if template.context.opener:  # encrypting a file again makes no new chart
            clear = {name: data for name, data in files.items() if not Encrypted.of(data, name)}
            chart = replace(chart, files=clear)
        flags = astuple(template.flags) if template.flags else template.parameters
        self._digest = digest(
            [chart.digest, value_files, template.name, template.namespace, *flags]
        )

    @classmethod
    def of_folder(cls, context: Context, path: Path, given: HelmValues) -> Self:
        """A chart with no blueprint is released under the stack's name, unless it is given one."""
        warnings: list[Notice] = []
        gatherer, stack = Gatherer(context, None, warnings), context.stack
        origin = Origin(context.tree.name(path / CHART))
        name, label = given.release_name or stack.name, context.tree.name(path)
        template = Template(context, label, origin, name, context.namespace, None, given.parameters)
        values = []
        for file in given.files:
            called, data = read_given(context, path, file, "values", "helm.valuesFiles")
            values += values_in(context.opened(data, called), called, warnings)
        values += [dict(given.values)] if given.values else []
        return cls(template, gatherer, gatherer.local(path, origin), values, warnings)

    @classmethod
    def of_spec(
        cls,
        context: Context,
        folder: Path,
        spec: "model.Helm",
        name: str,
        namespace: str,
        place: Callable[..., Origin],
    ) -> Self:
        tree, origin = context.tree, place("chart")
        warnings: list[Notice] = []
        gatherer = Gatherer(context, spec.secret_ref.name if spec.secret_ref else None, warnings)
        if spec.repo and spec.version:
            chart = gatherer.remote(spec.repo, spec.chart, spec.version, origin)
            label = f"{spec.chart}-{spec.version}"
        else:
            path = tree.find(folder, spec.chart, origin)
            chart, label = gatherer.local(path, origin), tree.name(path)
        files = []
        for index, written in enumerate(spec.values_files):
            path = tree.find(folder, written, place("valuesFiles", index))
            data = tree.read(path, place("valuesFiles", index))
            files += values_in(context.opened(data, tree.name(path)), tree.name(path), warnings)
        template = Template(context, label, origin, spec.release_name or name, namespace)
        return cls(template, gatherer, chart, files, warnings)

    def add_to(
        self,
        draft: Draft,
        revisions: Revisions,
        values: Callable[[Variant], Json] = lambda _: {},
        apis: frozenset[str] = frozenset(),
        unknown: Sequence[tuple[str, str]] = (),
    ) -> Draft:
        """`draft` with the chart's objects in each of its renderings. `unknown` has the name and
        the placeholder of each output that is not known yet."""
        release, given = self._release, values(Variant.MAIN)
        other = values(Variant.DIGITS)
        masked = given if self._veiled else values(Variant.MASKED)
        guessing, hiding = other != given, masked != given
        passed = [*release.value_files, given, *self._template.parameters]
        uses = Uses.of(chain(release.chart.texts(), texts_in(passed)))
        inputs = digest([self._digest, values(Variant.REAL)])
        revision = revisions(draft.name, inputs)
        main = Run(given, uses, apis, uses.seen(revision), placeholders=guessing)
        main = replace(main, apis=apis | release.own_apis(main))
        guessed = replace(main, values=other, placeholders=True) if guessing else main
        hidden = replace(main, values=masked, placeholders=True) if hiding else main
        probe = replace(main, mode=Mode.STEADY) if uses.random else main
        first, steady, guess, mask = release.render([main, probe, guessed, hidden])
        if first.complaint and hiding:
            raise self._refusal(first, replace(hidden, placeholders=guessing), draft)
        if guess.complaint and guessing and not first.complaint:
            guessed = replace(guessed, values=values(Variant.LETTERS))
            [guess] = release.render([guessed])
        for result in (first, guess):
            if result.complaint:
                raise self._failure(result, draft, guessing)
        if guessing and unknown:
            self._check_objects_are_settled(first, guess, unknown)
        if mask.complaint:  # the chart takes no stand-in, so any field may hold the value
            mask = Result(tuple(map(_hollowed, first.objects)))

        def beside(result: Result, rendering: Rendering = draft.main) -> Rendering:
            return Rendering((*result.objects, *rendering.objects), rendering.edits)

        def probed(run: Run) -> Rendering | None:
            [result] = release.render([run])
            return None if result.complaint else beside(result)

        repeated, probes = None, Probes()
        if uses.may_seem_steady or steady.objects != first.objects:
            runs = self._probes(main, guessed)
            second, *_ = release.render([replace(main, repeat=True), *runs.values()])
            if second.complaint and hiding:
                raise self._refusal(second, replace(hidden, placeholders=guessing), draft)
            if second.complaint:
                raise self._failure(second, draft, guessing)
            repeated = beside(second)
            probes = Probes(**{name: probed(run) for name, run in runs.items()})
        return replace(
            draft,
            main=beside(first),
            repeated=repeated,
            guessed=draft.guessed and beside(guess, draft.guessed),
            masked=beside(mask) if hiding else None,
            probes=probes,
            chart=ChartFacts(inputs, revision, tells_upgrades=uses.phase or uses.revision),
            warnings=(*draft.warnings, *self._warnings, *first.warnings),
        )

    def _probes(self, main: Run, guessed: Run) -> dict[str, Run]:
        """By their names in `Probes`."""
        steady = replace(main, mode=Mode.STEADY)
        runs = {"steady": steady, "traced": replace(main, mode=Mode.TRACED)}
        if main.uses.hidden_calls:
            runs["steady_again"] = replace(steady, repeat=True)
        if guessed is not main:
            runs["steady_guessed"] = replace(guessed, mode=Mode.STEADY)
        if "lookup" in main.uses.functions and not self._release.looks_up:
            runs["finding"] = replace(main, mode=Mode.FINDING)
        return runs

    def _failure(self, result: Result, draft: Draft, guessing: bool) -> InputError:
        error = self._template.failure(result, draft.secrets)
        note = " (placeholders stood in for values that this render cannot know)" * guessing
        return InputError(Problem(each.message + note, each.origin) for each in error.problems)

    def _refusal(self, real: Result, masked: Run, draft: Draft) -> InputError:
        """A chart can put a value in its message in any form, so only one that it gave without
        seeing the sensitive values is passed on."""
        [result] = self._release.render([masked])
        if result.complaint:
            return self._template.failure(result)
        place = re.search(r"[\w./-]+/templates/[\w./-]+(:[0-9]+)?", real.complaint)
        where = f" in {place[0]}" if place and not any(s in place[0] for s in draft.secrets) else ""
        message = f"helm: the chart refuses a sensitive value{where}; its message may quote the "
        message += "value, so run `helm template` yourself to read it"
        return InputError(Problem(message, self._template.origin))

    def _check_objects_are_settled(
        self, first: Result, guess: Result, unknown: Sequence[tuple[str, str]]
    ) -> None:
        marks = [placeholder[:12] for _, placeholder in unknown]
        names = " ".join(
            str(raw.manifest["metadata"].get(key))
            for raw in first.objects
            for key in ("name", "namespace")
        )
        if any(mark in names for mark in marks) or (
            len(first.objects) != len(guess.objects) and not self._veiled
        ):
            outputs = ", ".join(name for name, _ in unknown)
            message = f"{outputs} would decide which objects this chart makes"
            raise InputError(Problem(f"{message}; use an input", self._template.origin))


def _hollowed(raw: Raw) -> Raw:
    return replace(raw, manifest=identity_of(raw.manifest))


def values_in(data: bytes, file: str, warnings: list[Notice]) -> list[Json]:
    documents = load_all(data, file)
    if not data.strip():  # as a failed export leaves it
        warnings.append(Notice("not-a-manifest", f"{file} is empty, so it sets no values"))
    for document in documents:
        warnings += (given_twice(*each) for each in document.duplicates[:MOST_WARNINGS])
        if not isinstance(document.value, dict):
            raise InputError(Problem("Helm's values are a map of keys", document.origin))
        if "sops" in document.value:
            raise InputError(Problem(f"this file {NOT_DECRYPTED}", document.origin))
    return [document.value for document in documents]
