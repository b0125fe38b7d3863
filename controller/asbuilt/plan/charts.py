"""Fits a chart's render to what is deployed: its random values, and the order of its lists."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace

from asbuilt.core import fieldpath
from asbuilt.core.errors import Notice
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.hashing import digest, keyed_digest
from asbuilt.core.hooks import ON_UPDATE
from asbuilt.core.objects import SECRET, Json, Manifest, ObjectRef
from asbuilt.plan import draws, hook_state
from asbuilt.plan.draws import Field
from asbuilt.plan.health import vanishes
from asbuilt.plan.revisions import chart_state
from asbuilt.plan.work import ChartWork
from asbuilt.record.model import ChartState, Entry, Record
from asbuilt.render.desired import ChartFacts, DesiredComponent, DesiredObject, Generated
from asbuilt.render.varying import in_order_of, is_reordering

Live = Mapping[ObjectRef, Manifest | None]
Baseline = Callable[[], Iterable[DesiredObject]]

_POD_ANNOTATIONS: FieldPath = ("spec", "template", "metadata", "annotations")
_OWED = ""  # in place of a recipe, while a field's new value may not have been written
_UPGRADING = "upgrading"  # in place of the digest of any inputs
_SET_IT = "to keep it, give it to the chart as a value"
_REDRAWN = f"the random value in {{}} is drawn anew, because what goes into it changes; {_SET_IT}"
_MAYBE = (
    f"the random value in {{}} is drawn anew if a value that is not known yet changes; {_SET_IT}"
)
_GONE = "it was deleted, so the random value in {} is drawn anew; to keep the old one, restore it"
_STUCK = (
    "{} cannot be made to agree with a random value that stays as it is; "
    "give that value to the chart instead"
)
_UNRECORDED = (
    "an earlier asbuilt applied {} and kept no digest of its values, so a change that reaches "
    "only the chart's upgrade branches would not show; the next apply keeps one"
)
_UNTOLD = (
    "the generated value in {} stays, and it is not known whether what goes into it has changed; "
    "remove the field from the cluster to have it made again"
)


def with_first_checksums(component: DesiredComponent, record: Record) -> DesiredComponent:
    """With `lookup` on, a checksum of random values is random only in the first render. It stays
    until the chart is next upgraded, or the install would be followed by a restart."""
    state, chart = chart_state(record, component.name), component.chart
    if not (chart and state.recipes and chart.revision == state.revision):
        return component

    def kept(item: DesiredObject) -> DesiredObject:
        notes = fieldpath.get(item.manifest, _POD_ANNOTATIONS)
        paths = [(*_POD_ANNOTATIONS, name) for name in (notes if isinstance(notes, dict) else ())]
        paths = [p for p in paths if p not in item.unstable and _key(item.ref, p) in state.recipes]
        paths = [p for p in paths if p not in (each.path for each in item.unordered)]
        generated = (*item.generated, *(Generated(p, None, (), looked_up=True) for p in paths))
        return (
            replace(item, unstable=(*item.unstable, *paths), generated=generated) if paths else item
        )

    return replace(component, objects=tuple(map(kept, component.objects)))


def recipes_of(component: DesiredComponent, key: bytes) -> dict[str, str]:
    """What the record says of its generated fields, once it is applied."""
    return {
        _key(item.ref, each.path): keyed_digest(key, each.recipe)[:16]
        for item in (*component.objects, *component.hook_objects)
        for each in item.generated
        if each.recipe is not None and not each.unknown
    }


def items_to_read(component: DesiredComponent) -> list[DesiredObject]:
    items = (*component.objects, *component.hook_objects)
    return [item for item in items if (item.generated or item.unordered) and not _is_run(item)]


def fitted(
    component: DesiredComponent, chart: ChartFacts, record: Record, live: Live, baseline: Baseline
) -> tuple[DesiredComponent, ChartWork]:
    """`baseline` has the deployed revision's objects, where both have placeholders for secrets."""
    fitting = _Fitting(component, chart, record, live, baseline)
    hook_objects = tuple(map(fitting.settled, component.hook_objects))
    component = replace(
        component,
        objects=tuple(map(fitting.settled, component.objects)),
        hook_objects=hook_objects,
        hooks=tuple(item.hook for item in hook_objects if item.hook),
    )
    return component, fitting.work()


class _Fitting:
    def __init__(
        self,
        component: DesiredComponent,
        chart: ChartFacts,
        record: Record,
        live: Live,
        baseline: Baseline,
    ) -> None:
        self._record, self._live = record, live
        self._name, self._chart = component.name, chart
        self._before = chart_state(record, component.name)
        self._after = ChartState(chart.revision, keyed_digest(record.key, chart.inputs))
        # Of all components, since an object can move to another.
        states = (each.chart for each in record.components.values() if each.chart)
        self._recorded = {key: recipe for each in states for key, recipe in each.recipes.items()}
        self._items = (*component.objects, *component.hook_objects)
        self._owners = {
            _field(item, each, live.get(item.ref), record.entries.get(item.ref)): item
            for item in self._items
            for each in item.generated
        }
        self._recipes = {
            each: self._digest(each.generated.recipe)
            for each in self._owners
            if each.generated.recipe is not None and not each.generated.unknown
        }
        self._changed, self._untold = self._compare()
        self._unknown = self._unlike(baseline)
        fields = list(self._owners)
        self._sure = self._possible = draws.resolve(fields, self._changed)
        if self._unknown:
            self._possible = draws.resolve(fields, self._changed | self._unknown)

    def settled(self, item: DesiredObject) -> DesiredObject:
        if not (item.generated or item.unordered):
            return item
        live, values = None if _is_run(item) else self._live.get(item.ref), self._sure.values
        manifest, rewritten, unknown = item.manifest, [], []
        for each in (each for each, owner in self._owners.items() if owner is item):
            path = each.generated.path
            manifest = fieldpath.put(manifest, path, values.get(each, each.live))
            if each in self._unknown or (each in self._possible.values and each not in values):
                unknown.append(path)
            elif each in values and (live or each in self._changed):
                rewritten.append(path)
        for path, loose in item.unordered if live else ():
            own, theirs = fieldpath.get(manifest, path), fieldpath.get(live, path)
            if loose and isinstance(own, list) and isinstance(theirs, list):
                manifest = fieldpath.put(manifest, path, in_order_of(theirs, own, loose))
            elif is_reordering(manifest, own, theirs) and self._is_as_recorded(item, path):
                manifest = fieldpath.put(manifest, path, theirs)
        return replace(
            item,
            manifest=manifest,
            hook=item.hook and replace(item.hook, manifest=manifest),
            rewritten=tuple(rewritten),
            unknown=(*item.unknown, *unknown),
        )

    def work(self) -> ChartWork:
        values, recorded = self._sure.values, self._recorded
        done = {key: recorded[key] for key in map(self._key, self._owners) if key in recorded}
        for each, recipe in self._recipes.items():
            if each in values or each not in self._changed:  # else the change is still to come
                done[self._key(each)] = recipe
        orders = {
            _key(item.ref, path): self._digest(fieldpath.get(item.manifest, path))
            for item in self._items
            for path, loose in item.unordered
            if not (loose or item.unknown) and fieldpath.get(item.manifest, path) is not MISSING
        }
        owed = [each for each in values if each.live is not MISSING or each in self._changed]
        begun = done | {key: recorded.get(key, recipe) for key, recipe in orders.items()}
        begun |= {self._key(each): _OWED for each in owed}
        written = done | orders | {self._key(e): _OWED for e in owed if self._owners[e].hook}
        before = self._before
        if self._after.revision > before.revision:  # an upgrade that fails is still one next time
            before = replace(before, inputs=_UPGRADING)
        return ChartWork(
            replace(before, recipes=before.recipes | begun),
            replace(before, recipes=written),
            replace(self._after, recipes=done | orders),
            tuple(self._notices()),
        )

    def _compare(self) -> tuple[set[Field], list[Field]]:
        """The fields whose inputs have changed, and those of which that cannot be told."""
        changed = {
            each
            for each, recipe in self._recipes.items()
            if self._recorded.get(self._key(each), recipe) != recipe
        }
        present = [each for each in self._owners if each.live is not MISSING]
        new_inputs = self._before.inputs != self._after.inputs
        doubtful = [
            each
            for each in present
            if not (each.fixed or each.generated.unknown)
            and (self._key(each) not in self._recorded if each in self._recipes else new_inputs)
        ]
        fits = draws.still_fits(present) if doubtful else {}
        changed |= {each for each in doubtful if fits[each] is False}
        return changed, [each for each in doubtful if fits[each] is None and not each.checksum]

    def _unlike(self, baseline: Baseline) -> set[Field]:
        """Those that a placeholder reaches, unless the deployed revision has the same there."""
        unknown = [each for each in self._owners if each.generated.unknown and not each.fixed]
        deployed = {
            _key(item.ref, each.path): each.recipe
            for item in (baseline() if unknown else ())
            for each in item.generated
        }
        return {each for each in unknown if deployed.get(self._key(each)) != each.generated.recipe}

    def _notices(self) -> Iterator[Notice]:
        sure = self._sure
        groups = (
            ("regenerated", _REDRAWN, sure.redrawn),
            ("regenerated", _MAYBE, [e for e in self._possible.redrawn if e not in sure.redrawn]),
            ("regenerated", _GONE, list(filter(self._went_with_its_object, sure.values))),
            ("generated-unknown", _STUCK, sure.stuck),
            ("generated-unknown", _UNTOLD, [e for e in self._untold if e not in sure.values]),
        )
        for code, message, fields in groups:
            paths: dict[ObjectRef, list[str]] = defaultdict(list)
            for each in fields:
                paths[self._owners[each].ref].append(fieldpath.show(each.generated.path))
            for ref, shown in paths.items():
                yield Notice(code, f"{ref}: {message.format(', '.join(shown))}")
        state = self._record.components.get(self._name)
        unrecorded = state and state.substance and not self._before.inputs
        if unrecorded and self._chart.tells_upgrades and self._chart.revision == 1:
            yield Notice("upgrade-unknown", _UNRECORDED.format(self._name))

    def _went_with_its_object(self, each: Field) -> bool:
        ref = self._owners[each].ref
        entry = self._record.entries.get(ref)
        deleted = bool(entry and entry.uid and not entry.replacing and not self._live.get(ref))
        new = self._sure.values[each] == each.rendered
        return ref.type == SECRET and deleted and new and not each.passing

    def _is_as_recorded(self, item: DesiredObject, path: FieldPath) -> bool:
        """Two values that change places also look like another order."""
        recipe = self._digest(fieldpath.get(item.manifest, path))
        return bool(item.unknown) or self._recorded.get(_key(item.ref, path), recipe) == recipe

    def _key(self, each: Field) -> str:
        return _key(self._owners[each].ref, each.generated.path)

    def _digest(self, value: Json) -> str:
        return keyed_digest(self._record.key, value)[:16]


def _field(
    item: DesiredObject, generated: Generated, live: Manifest | None, entry: Entry | None
) -> Field:
    path = generated.path
    found = MISSING if _is_run(item) else fieldpath.get(live, path)
    if live is None and entry and entry.replacing:  # an apply stopped between delete and create
        found = entry.replacing.get(fieldpath.show(path), MISSING)
    only_at_install = item.hook is not None and not item.hook.runs_at(ON_UPDATE)
    ignored = any(fieldpath.overlaps(path, other) for other in item.ignored)
    return Field(
        generated,
        fieldpath.get(item.manifest, path),
        found,
        fixed=found is not MISSING and (generated.looked_up or only_at_install or ignored),
        passing=found is MISSING and (_is_run(item) or only_at_install or vanishes(item.manifest)),
    )


def _is_run(item: DesiredObject) -> bool:
    """A hook that is made afresh each time, so that what an earlier run left means nothing."""
    return item.hook is not None and not hook_state.lasts(item.hook)


def _key(ref: ObjectRef, path: FieldPath) -> str:
    return digest([ref, path])[:16]
