"""Makes one draft of several, and keeps what each chart's other renders reveal."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain

from asbuilt.core.errors import InputError
from asbuilt.core.hashing import digest
from asbuilt.render.desired import ChartFacts, Revisions
from asbuilt.render.draft import Draft, Probes, Raw, Rendering

# From the objects of each part, those of the whole.
Through = Callable[[Sequence[tuple[Raw, ...]]], tuple[Raw, ...]]


def _joined(parts: Sequence[tuple[Raw, ...]]) -> tuple[Raw, ...]:
    return tuple(chain.from_iterable(parts))


def combined(
    draft: Draft, parts: Sequence[Draft], revisions: Revisions, through: Through = _joined
) -> Draft:
    """`draft` with the objects of `parts`, whose charts were rendered as installs."""
    main = through([part.main.objects for part in parts])

    def beside(objects: tuple[Raw, ...], own: Rendering = draft.main) -> Rendering:
        return Rendering((*objects, *own.objects), own.edits)

    def other(found: list[Rendering | None], own: Rendering = draft.main) -> Rendering | None:
        if not any(found):
            return None
        pairs = zip(found, parts, strict=True)
        return beside(through([(each or part.main).objects for each, part in pairs]), own)

    def probe(name: str) -> Rendering | None:
        found = [getattr(part.probes, name) for part in parts]
        filled = [each or part.probes.steady for each, part in zip(found, parts, strict=True)]
        try:
            return other(filled) if any(found) else None
        except InputError:  # a stand-in can make a name that a patch does not find
            return None

    probed = all(part.probes.steady and part.probes.traced for part in parts if part.repeated)
    guessed = other([part.guessed for part in parts], draft.guessed or draft.main)
    charts = [part.chart.inputs for part in parts if part.chart]
    inputs = digest(charts)
    return replace(
        draft,
        main=beside(main),
        repeated=other([part.repeated for part in parts]),
        guessed=guessed or (draft.guessed and beside(main, draft.guessed)),
        masked=other([part.masked for part in parts]),
        probes=Probes(*map(probe, Probes._fields)) if probed else Probes(),
        chart=ChartFacts(inputs, revisions(draft.name, inputs), False) if charts else None,
        warnings=(*draft.warnings, *(each for part in parts for each in part.warnings)),
        secrets=draft.secrets.union(*(part.secrets for part in parts)),
    )
