"""Works out the step for each desired object, asking the server only where it has to."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from asbuilt.core import fieldpath, marks, parallel
from asbuilt.core.errors import InputError, Notice, Problem, TemporaryError
from asbuilt.core.fieldpath import MISSING, FieldPath
from asbuilt.core.hashing import keyed_digest
from asbuilt.core.live import live_digest
from asbuilt.core.objects import (
    CRD,
    HPA,
    SECRET,
    WORKLOADS,
    Manifest,
    ObjectRef,
    dig,
    version_of,
)
from asbuilt.kube.cluster import Cluster
from asbuilt.kube.errors import ApiError, UnknownKindError
from asbuilt.plan import (
    changes,
    configuration,
    estimates,
    masking,
    notices,
    other_tools,
    refusals,
    removals,
    replacements,
    tool_marks,
    tool_renders,
)
from asbuilt.plan.configuration import CONFIG_HASH, CONFIG_KINDS, Config, Trigger
from asbuilt.plan.deployer import Rules
from asbuilt.plan.gather import LiveObjects
from asbuilt.plan.health import vanishes
from asbuilt.plan.intent import REPLICAS, Intent
from asbuilt.plan.model import Action, ObjectChange
from asbuilt.plan.other_stacks import OtherStacks
from asbuilt.plan.prerequisites import Prerequisites
from asbuilt.plan.preview import Preview, estimate, preview
from asbuilt.plan.schemas import Schemas
from asbuilt.plan.step_configs import configs_of
from asbuilt.plan.work import PlanOptions, Step
from asbuilt.record.model import ALL_CONTENT, Entry, Record
from asbuilt.render.desired import Desired, DesiredComponent, DesiredObject

_OWN_RULES = Rules()


class Stepper:
    """Serves one plan: it remembers what it has read, and the steps of unchanged renders."""

    def __init__(
        self,
        cluster: Cluster,
        record: Record,
        options: PlanOptions,
        live: LiveObjects | None = None,
    ) -> None:
        self.live = live or LiveObjects(cluster)
        self.autoscalers: dict[ObjectRef, Manifest] = {}  # by their target, after this plan
        self.baseline: Mapping[ObjectRef, DesiredObject] = {}
        self.base: Mapping[ObjectRef, DesiredObject] = {}  # where it stands in for the record
        self._cluster, self._record, self._options = cluster, record, options
        self._rules, self._limited = options.rules, options.access.limited
        self._known: dict[ObjectRef, tuple[DesiredObject, Step]] = {}
        self._other_stacks = OtherStacks(
            cluster, record.stack, options.dropped_elsewhere, options.is_removed
        )

    def compare_with(self, baseline: Mapping[ObjectRef, DesiredObject]) -> None:
        self.baseline = baseline
        self._known.clear()

    def steps(self, desired: Desired, only: str | None = None) -> dict[ObjectRef, Step]:
        """With `only`, just that component's, the configuration that it may read, and HPAs."""
        self._desired = {item.ref: item for item in desired.objects}
        self._components = {component.name: component for component in desired.components}
        self.secrecy = changes.Secrecy(
            self._record.key, bool(self._record.version), desired.secrets
        )
        self._decrypted = desired.decrypted
        self.schemas = Schemas(self._cluster, ((r, i.manifest) for r, i in self._desired.items()))
        self._prerequisites = Prerequisites(
            self._cluster, self._record.stack, self.schemas, self._desired, self._may_change,
            self._options.existing_namespace,
        )  # fmt: skip
        in_reach = cache(partial(upstream, self._components))
        items = [
            item
            for item in desired.objects
            if only in (None, item.component)
            or item.ref.type == HPA
            or (item.ref.type in CONFIG_KINDS and item.component in in_reach(only))
        ]
        self.live.read((item.ref, version_of(item.manifest)) for item in items)
        self._find_autoscalers(items)

        # Workloads come second, since their templates can follow the configuration that they read.
        steps = self._all([(item, None) for item in items if item.ref.type not in WORKLOADS])
        configs = {r: self._with_doubts(c) for r, c in configs_of(steps.values()).items()}
        reachable = cache(
            lambda name: {r: c for r, c in configs.items() if c.component in in_reach(name)}
        )
        workloads = [item for item in items if item.ref.type in WORKLOADS]
        steps |= self._all([(w, self._trigger(w, reachable(w.component))) for w in workloads])
        return {item.ref: steps[item.ref] for item in items}

    def _all(self, work: Sequence[tuple[DesiredObject, Trigger | None]]) -> dict[ObjectRef, Step]:
        open_steps = []
        for item, trigger in work:
            rendered, step = self._known.get(item.ref, (None, None))
            if step is None or rendered is not item or step.trigger != trigger:
                step = self._from_record(item, trigger)
                self._known[item.ref] = item, step
                if not (step.settled or step.passive or step.error):
                    open_steps.append(step)
        open_steps.sort(key=lambda step: step.ref.type != CRD)  # they take the server longest
        for step in parallel.each(self._from_server, open_steps):
            self._known[step.ref] = self._known[step.ref][0], step
        return {item.ref: self._known[item.ref][1] for item, _ in work}

    def _from_record(self, item: DesiredObject, trigger: Trigger | None) -> Step:
        """The step as far as it is known without a request."""
        ref, entry = item.ref, self._record.entries.get(item.ref)
        forbidden = self.live.forbidden.get(ref)
        live = None if forbidden else self.live[ref]
        intent = self._intent(item, live, trigger)
        desired = self._digest(intent)
        schema = self.schemas.fingerprint(item.manifest)
        unasked = Preview(live, live or item.manifest)
        foreign = notices.foreign_owner(live) if live and not self._rules else None
        said = (foreign,) if foreign else ()
        step = partial(
            Step, intent, preview=unasked, desired=desired, schema=schema, trigger=trigger,
            notices=said, unread=ref in self.live.unread,
        )  # fmt: skip
        same_intent = entry is not None and entry.desired == desired
        if self._rules and same_intent and live is None and self._cannot_exist(item):
            return step(passive=True)
        same_intent &= not (item.unknown or item.rewritten)
        if forbidden:
            return self._refused(step(), forbidden)
        if mark := tool_marks.unwritten_because(self._rules or _OWN_RULES, item.manifest, live):
            # An object that is only seeded is as it should be, until Git asks for something new.
            worth_saying = other_tools.hands_off(live) or other_tools.hands_off(item.manifest)
            told = (
                (other_tools.notice(ref, mark),)
                if worth_saying or (entry and not same_intent)
                else ()
            )
            return step(passive=True, notices=(*said, *told))
        going = live is None or "deletionTimestamp" in live["metadata"]
        if going and same_intent and vanishes(item.manifest):
            return step(preview=Preview(None, item.manifest), passive=True)
        if live is None:
            return step()
        if not self._rules and (conflict := self._other_stacks.conflict(live)):
            if intent.only_existence:
                return step(passive=True)
            if self._limited:  # only that stack's record tells whether it has let go
                return step(notices=(*said, Notice("may-fail", conflict)))
            return step(error=Problem(conflict, item.origin))
        follows = intent.forced or intent.item.unknown  # its configuration, which Git does not show
        if entry is None or follows or self._options.full or not same_intent:
            return step()
        return step(settled=(entry.schema, entry.live) == (schema, live_digest(live)))

    def _from_server(self, step: Step) -> Step:
        intent, item, entry = step.intent, step.item, self._entry(step)
        try:
            seen = self._preview(intent, step.live)
        except (ApiError, UnknownKindError, InputError) as error:
            return self._refused(step, error)
        if message := _irreplaceable(intent, seen):
            return replace(step, error=Problem(message, item.origin))
        secrets = self._secrets(step)
        seen = replace(seen, warnings=tuple(refusals.scrub(w, secrets) for w in seen.warnings))
        same_intent = entry is not None and entry.desired == step.desired and not item.rewritten
        change = changes.describe(intent, seen, entry, same_intent, self.secrecy)
        if change is None and seen.take_over and not same_intent and item.ref not in self.baseline:
            # Without this write, a field that Git now shares with a hand edit could never leave.
            note = "only the ownership of its fields changes"
            change = ObjectChange(
                item.component, item.manifest["apiVersion"], item.ref, Action.UPDATE, note=note
            )
        if change and not seen.live and item.ref in self.base and self._cannot_exist(item):
            between = Preview(self.base[item.ref].manifest, seen.result, unchecked=seen.unchecked)
            change = changes.describe(intent, between, entry, same_intent, self.secrecy)
        found: Iterable[Notice] = notices.about(intent, seen, entry, change)
        return replace(step, preview=seen, change=change, notices=(*step.notices, *found))

    def _entry(self, step: Step) -> Entry | None:
        """Nothing tells which fields of another deployer's object were filled with secrets."""
        entry = self._record.entries.get(step.ref)
        if not entry and self._options.untrusted and tool_marks.is_tracked(step.live):
            theirs = self._rules or self._limited  # or else the conflict is all that is shown
            return Entry(step.ref, step.item.component, hidden=ALL_CONTENT) if theirs else None
        return entry

    def _cannot_exist(self, item: DesiredObject) -> bool:
        """Its absence is no drift: its tool is not in the cluster, or its name is not known."""
        served = self._cluster.discovery.resource(item.ref.type)
        return not served or ("metadata", "name") in item.unknown

    def _refused(self, step: Step, error: Exception) -> Step:
        if (
            isinstance(error, ApiError)
            and error.code == 403
            and step.live
            and step.intent.only_existence
        ):
            return replace(step, passive=True)  # a namespace's admin cannot mark it
        reason = refusals.explain(error, step.item.manifest, self._secrets(step))
        if isinstance(error, ApiError) and refusals.is_outage(error):
            raise TemporaryError(f"the cluster could not check {step.ref}: {reason}") from error
        message = f"{step.ref}: {reason}{refusals.way_out(error)}"
        return replace(step, error=Problem(message, step.item.origin))

    def _secrets(self, step: Step) -> list[str]:
        """Admission can quote an object, as it is and as it would be."""
        sides = (step.live, step.item.manifest) if step.ref.type == SECRET else ()
        own = masking.hidden_values(step.item, step.live, self._entry(step))
        own.update(value for side in sides for value in refusals.secret_values(side))
        return [*self.secrecy.values, *self._decrypted, *own]

    def _preview(self, intent: Intent, live: Manifest | None) -> Preview:
        needs = self._components[intent.item.component].needs
        installed = self._record.components
        new = any(name not in installed or not installed[name].substance for name in needs)
        item = intent.item
        if self._limited and self._cluster.discovery.resource(
            item.ref.type, version_of(item.manifest)
        ):
            return estimates.estimate(intent, live)
        exists = live is not None and item.ref not in self.live.unread
        try:
            if why := self._prerequisites.missing(intent, exists=exists, after_new_component=new):
                return estimate(intent, live, why)
            return preview(self._cluster, intent, live)
        except ApiError as error:
            if why := self._prerequisites.excuse(intent, error):
                return estimate(intent, live, why)
            raise

    def _intent(
        self, item: DesiredObject, live: Manifest | None, trigger: Trigger | None
    ) -> Intent:
        if item.unknown and live is not None:
            same = [path for path in item.unknown if self._as_deployed(item, path, live)]
            unknown = tuple(path for path in item.unknown if path not in same)
            item = replace(item, unknown=unknown, unstable=(*item.unstable, *same))
        if trigger and trigger.pending and live is not None:
            item = replace(item, unknown=(*item.unknown, *trigger.pending))
        left_alone = item.ignored
        forced = tuple((path, fieldpath.get(item.manifest, path)) for path in item.rewritten)
        forced += trigger.forced if trigger else ()
        if item.ref.type in WORKLOADS and fieldpath.get(item.manifest, CONFIG_HASH) is MISSING:
            left_alone += (CONFIG_HASH,)
        if rules := self._rules:  # which writes `replicas` over an autoscaler's, too
            stack = self._record.stack
            left_alone += tool_marks.tracking(stack, item.manifest, live)
            base = self.base[item.ref].manifest if item.ref in self.base else None
            return Intent(item, stack, self.schemas.of, left_alone, forced, rules, base)
        if autoscaler := self.autoscalers.get(item.ref):
            left_alone += (REPLICAS,)
            new = "uid" not in autoscaler["metadata"] and not self.live[ObjectRef.of(autoscaler)]
            if new and dig(live, "spec", "replicas") == 0:  # an autoscaler never leaves zero
                forced += ((REPLICAS, autoscaler["spec"].get("minReplicas") or 1),)
        intent = Intent(item, self._record.stack, self.schemas.of, left_alone, forced)
        entry = self._record.entries.get(item.ref)
        if entry and entry.replacing and (live is None or "deletionTimestamp" in live["metadata"]):
            return replacements.inheriting(intent, entry.replacing)
        return intent

    def _as_deployed(self, item: DesiredObject, path: FieldPath, live: Manifest) -> bool:
        """Whether a veiled value is what the deployed revision has there, and so stays."""
        deployed = self.baseline.get(item.ref)
        if deployed is None or fieldpath.get(live, path) is MISSING:
            return False
        if path in item.unstable:  # its inputs differ, or it would not count as unknown
            return False
        return bool(fieldpath.get(deployed.manifest, path) == fieldpath.get(item.manifest, path))

    def _trigger(self, item: DesiredObject, configs: Mapping[ObjectRef, Config]) -> Trigger:
        entry = self._record.entries.get(item.ref)
        return configuration.trigger(
            item,
            configs,
            entry.config if entry else {},
            self._record.key,
            restart_on_change=self._components[item.component].restart_on_config_change,
        )

    def _with_doubts(self, config: Config) -> Config:
        """Where the live values are not the base's, only the record tells which were applied."""
        if not self._limited or (base := self.base.get(config.ref)) is None:
            return config
        free = configuration.data_keys((*base.unknown, *base.unstable, *base.ignored))
        moved = configuration.differing_keys(base.manifest, config.before) - free
        # Another's key counts only if the apply would take it away.
        written = config.asked | configuration.asked_keys(base)
        written |= configuration.differing_keys(config.before, config.after)
        return replace(config, unsure=moved & written)

    def _find_autoscalers(self, items: Sequence[DesiredObject]) -> None:
        scalable = (i.ref for i in items if i.ref.type in WORKLOADS or "replicas" in _spec(i))
        live = self.live.autoscalers({ref.namespace for ref in scalable if ref.namespace})
        theirs = [
            each
            for each in live
            if ObjectRef.of(each) not in self._desired
            and not removals.will_delete(self._record, each)
        ]
        ours = [item.manifest for item in items if item.ref.type == HPA]
        self.autoscalers = {scale_target(each): each for each in theirs + ours}

    def _digest(self, intent: Intent) -> str:
        if self._rules or self._limited:
            return tool_renders.asked(intent.item, self._record.key)
        return keyed_digest(self._record.key, [intent.own, intent.left_alone, intent.item.unstable])

    def _may_change(self, ref: ObjectRef) -> bool:
        entry = self._record.entries.get(ref)
        self.live.read([(ref, version_of(self._desired[ref].manifest))])
        live = self.live[ref]
        if entry is None or live is None:
            return True
        return entry.desired != self._digest(self._intent(self._desired[ref], live, None))


def _irreplaceable(intent: Intent, seen: Preview) -> str:
    """The error for an object that cannot change in place, and is not replaced either."""
    if not (seen.live and seen.immutable) or seen.recreated:
        return ""
    item, rules = intent.item, intent.rules
    stuck = f"{item.ref}: {', '.join(seen.immutable)} cannot change in place"
    if rules:
        fails = f"{stuck}, so {rules.tool} will fail. Undo the change, or use a new name"
        return "" if item.hook or tool_marks.may_replace(rules, item.manifest, seen.live) else fails
    if why := removals.kept_because(seen.live, item.manifest):
        return (
            f"{stuck}, and it is never replaced, because {why}. Undo the change, use a new name, "
            f'or annotate it `{marks.PRUNE}: "true"` to lose its content'
        )
    return ""


def upstream(components: Mapping[str, DesiredComponent], name: str) -> set[str]:
    """A component and all that it needs, however indirectly."""
    found, waiting = set(), [name]
    while waiting:
        if (current := waiting.pop()) not in found and current in components:
            found.add(current)
            waiting.extend(components[current].needs)
    return found


def scale_target(autoscaler: Manifest) -> ObjectRef:
    target = partial(dig, autoscaler, "spec", "scaleTargetRef")
    group = str(target("apiVersion") or "apps/v1").rpartition("/")[0]
    namespace = autoscaler["metadata"].get("namespace", "")
    return ObjectRef(group, str(target("kind")), namespace, str(target("name")))


def _spec(item: DesiredObject) -> Manifest:
    spec = item.manifest.get("spec")
    return spec if isinstance(spec, dict) else {}
