"""A blueprint's `helm` component: its chart, and the renders that reveal what its values reach."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from asbuilt.blueprint import model
from asbuilt.blueprint.expressions import Reference
from asbuilt.core.errors import InputError, Notice, Origin, Problem
from asbuilt.core.objects import Json
from asbuilt.core.yaml import load_all
from asbuilt.render import placeholders
from asbuilt.render.context import Context
from asbuilt.render.draft import Draft, Raw, Rendering
from asbuilt.render.helm.charts import Gatherer
from asbuilt.render.helm.template import Release, Result, Run
from asbuilt.render.placeholders import Variant
from asbuilt.render.secrets import blanked


class HelmComponent:
    def __init__(
        self,
        context: Context,
        folder: Path,
        spec: model.Helm,
        name: str,
        namespace: str,
        place: Callable[..., Origin],
    ) -> None:
        tree, origin = context.tree, place("chart")
        self._veiled = context.options.veiled
        self._warnings: list[Notice] = []
        gatherer = Gatherer(
            context, spec.secret_ref.name if spec.secret_ref else None, self._warnings
        )
        if spec.repo and spec.version:
            chart = gatherer.remote(spec.repo, spec.chart, spec.version, origin)
            label = f"{spec.chart}-{spec.version}"
        else:
            path = tree.find(folder, spec.chart, origin)
            chart, label = gatherer.local(path, origin), tree.name(path)
        files = []
        for index, written in enumerate(spec.values_files):
            path = tree.find(folder, written, place("valuesFiles", index))
            files += _values_in(tree.read(path, place("valuesFiles", index)), tree.name(path))
        self._release = Release.of(
            context, gatherer, chart, label, origin, spec.release_name or name, namespace, files
        )

    def add_to(
        self,
        draft: Draft,
        values: Callable[[Variant], Json],
        apis: frozenset[str],
        unknown: Sequence[Reference],
    ) -> Draft:
        """`draft` with the chart's objects in each of its renderings."""
        main, other = values(Variant.MAIN), values(Variant.DIGITS)
        masked = main if self._veiled else values(Variant.MASKED)
        guessing, hiding = other != main, masked != main
        runs = [Run(main, placeholders=guessing), Run(main, repeat=True, placeholders=guessing)]
        runs.append(Run(other, placeholders=True) if guessing else runs[0])
        runs.append(Run(masked, placeholders=True) if hiding else runs[0])
        first, second, guess, mask = self._release.render(runs, apis)
        if first.complaint and hiding:
            raise self._refusal(first, Run(masked, placeholders=guessing), apis, draft)
        if guess.complaint and guessing and not first.complaint:
            [guess] = self._release.render([Run(values(Variant.LETTERS), placeholders=True)], apis)
        for result in (first, second, guess):
            if result.complaint:
                raise self._failure(result, draft, guessing)
        if guessing and unknown:
            self._check_objects_are_settled(first, guess, unknown)
        hidden = mask.objects
        if mask.complaint:  # the chart takes no stand-in, so any field may hold the value
            hidden = tuple(_hollowed(raw, draft.secrets) for raw in first.objects)

        def beside(objects: tuple[Raw, ...], rendering: Rendering) -> Rendering:
            return Rendering((*objects, *rendering.objects), rendering.edits)

        return replace(
            draft,
            main=beside(first.objects, draft.main),
            repeated=beside(second.objects, draft.main),
            guessed=draft.guessed and beside(guess.objects, draft.guessed),
            masked=beside(hidden, draft.main) if hiding else None,
            warnings=(*draft.warnings, *self._warnings, *first.warnings),
        )

    def _failure(self, result: Result, draft: Draft, guessing: bool) -> InputError:
        error = self._release.failure(result, draft.secrets)
        note = " (placeholders stood in for values that this render cannot know)" * guessing
        return InputError(Problem(each.message + note, each.origin) for each in error.problems)

    def _refusal(self, real: Result, masked: Run, apis: frozenset[str], draft: Draft) -> InputError:
        """A chart can put a value in its message in any form, so only one that it gave without
        seeing the sensitive values is passed on."""
        [result] = self._release.render([masked], apis)
        if result.complaint:
            return self._release.failure(result)
        place = re.search(r"[\w./-]+/templates/[\w./-]+(:[0-9]+)?", real.complaint)
        where = f" in {place[0]}" if place and not any(s in place[0] for s in draft.secrets) else ""
        message = f"helm: the chart refuses a sensitive value{where}; its message may quote the "
        message += "value, so run `helm template` yourself to read it"
        return InputError(Problem(message, self._release.origin))

    def _check_objects_are_settled(
        self, first: Result, guess: Result, unknown: Sequence[Reference]
    ) -> None:
        marks = [placeholders.unknown(each, Variant.MAIN)[:12] for each in unknown]
        names = " ".join(
            str(raw.manifest["metadata"].get(key))
            for raw in first.objects
            for key in ("name", "namespace")
        )
        if any(mark in names for mark in marks) or (
            len(first.objects) != len(guess.objects) and not self._veiled
        ):
            message = f"{', '.join(map(str, unknown))} would decide which objects this chart makes"
            raise InputError(Problem(f"{message}; use an input", self._release.origin))


def _hollowed(raw: Raw, secrets: frozenset[str]) -> Raw:
    head = {key: raw.manifest[key] for key in ("apiVersion", "kind", "metadata")}
    return replace(raw, manifest=blanked(head, secrets))


def _values_in(data: bytes, file: str) -> list[Json]:
    documents = load_all(data, file)
    for document in documents:
        if not isinstance(document.value, dict):
            raise InputError(Problem("Helm's values are a map of keys", document.origin))
        if "sops" in document.value:
            message = "this file has a sops key, and asbuilt cannot decrypt; use a sensitive input"
            raise InputError(Problem(message, document.origin))
    return [document.value for document in documents]
