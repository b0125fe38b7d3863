"""What the parts of one apply share."""

import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from asbuilt.apply.journal import Journal
from asbuilt.apply.model import ApplyOptions, Event, Failure, Phase
from asbuilt.apply.observer import Judge, Observer
from asbuilt.apply.pod_check import PodCheck
from asbuilt.core import parallel
from asbuilt.core.errors import AsbuiltError
from asbuilt.core.objects import SECRET, Manifest, ObjectRef, StackId, dig
from asbuilt.core.readiness import READY, Readiness, State
from asbuilt.instances.model import may_own_pods
from asbuilt.instances.read import Reader
from asbuilt.instances.trouble import troubles_of, why_unready
from asbuilt.kube.cluster import Cluster
from asbuilt.plan import refusals
from asbuilt.plan.work import Planned

_SHOWN = 5


@dataclass(frozen=True)
class Session:
    cluster: Cluster  # its writes need the Lease, and stop on a cancel
    planned: Planned
    options: ApplyOptions
    journal: Journal
    observer: Observer
    write_slots: threading.Semaphore = field(
        default_factory=lambda: threading.Semaphore(parallel.THREADS)
    )

    @property
    def stack(self) -> StackId:
        return self.planned.plan.stack

    def say(self, component: str, phase: Phase, message: str) -> None:
        self.options.on_event(Event(component, phase, message))

    def fail(self, component: str, error: BaseException) -> Failure:
        message = self.clean(str(error))
        self.say(component, Phase.FAILED, message.partition("\n")[0])
        return Failure(component, message)

    def clean(self, text: str) -> str:
        """Servers, operators and hooks can all repeat a secret in what they say."""
        secrets = (step for step in self.planned.steps if step.ref.type == SECRET)
        sides = [side for step in secrets for side in (step.live, step.item.manifest)]
        sides += [each.live for each in self.planned.removals if each.entry.ref.type == SECRET]
        hooks = [hook for work in self.planned.components.values() for hook in work.desired.hooks]
        hooks += [hook for farewell in self.planned.farewells for hook in farewell.hooks]
        sides += [hook.manifest for hook in hooks if hook.ref.type == SECRET]
        values = [value for side in sides for value in refusals.secret_values(side)]
        values += self.journal.secret_outputs()  # some came only after the plan
        return refusals.scrub(text, {*self.planned.secrets, *values})

    def wait(
        self, component: str, known: Mapping[ObjectRef, Manifest], judge: Judge
    ) -> dict[ObjectRef, Readiness]:
        pods, progress = PodCheck(self.planned.record), ""

        def tell() -> None:
            troubles = tuple(map(self.clean, pods.lines[:_SHOWN]))
            message = "; ".join(troubles) or progress
            self.options.on_event(Event(component, Phase.WAITING, message, troubles))

        def on_waiting(ref: ObjectRef, why: str) -> None:
            nonlocal progress
            self.journal.save()  # so that metrics and `status` know what has been written
            progress = self.clean(f"{ref}: {why}")
            if not pods.lines:
                tell()

        def inspect(awaited: list[Manifest]) -> dict[ObjectRef, Readiness]:
            staying = [each for each in awaited if "deletionTimestamp" not in each["metadata"]]
            before = pods.lines
            try:
                troubles = troubles_of(self.cluster, staying, self.options.pods_are_well)
                hopeless = pods.note(troubles, time.monotonic())
            except AsbuiltError as error:  # the rollout may succeed all the same
                hopeless, pods.lines = {}, (f"how the pods are doing is not known: {error}",)
            if pods.lines != before:
                tell()
            failed = hopeless.items() if self.options.give_up else ()
            return {ref: Readiness(State.FAILED, why) for ref, why in failed}

        return self.observer.wait(known, judge, on_waiting, inspect)

    def require(self, component: str, known: Mapping[ObjectRef, Manifest], judge: Judge) -> None:
        if stuck := self.wait(component, known, judge):
            lines = [self._stuck(known[ref], stuck[ref]) for ref in list(stuck)[:_SHOWN]]
            more = [f"and {len(stuck) - _SHOWN} more"] * (len(stuck) > _SHOWN)
            raise AsbuiltError("\n".join(lines + more))

    def require_gone(self, component: str, known: Mapping[ObjectRef, Manifest]) -> None:
        def judge(ref: ObjectRef, live: Manifest | None) -> Readiness:
            if live is None or live["metadata"]["uid"] != known[ref]["metadata"]["uid"]:
                return READY
            held = ", ".join(live["metadata"].get("finalizers") or ())
            return Readiness(State.PROGRESSING, f"its deletion waits for {held or 'the cluster'}")

        self.require(component, known, judge)

    def _stuck(self, live: Manifest, verdict: Readiness) -> str:
        ref = ObjectRef.of(live)
        failed = verdict.state is State.FAILED
        how = "failed" if failed else f"timed out after {self.options.timeout:g}s"
        lines = [f"{ref} {how}: {verdict.message}"]
        pods = Reader(self.cluster).of([live])[ref] if may_own_pods(ref) else []
        unready = [pod for pod in pods if not pod.ready and pod.trouble != "Completed"]
        lines += [f"  pod {pod.pod}: {why_unready(self.cluster, pod)}" for pod in unready[:_SHOWN]]
        subject = unready[0].ref if unready else ref
        scope = f" -n {subject.namespace}" if subject.namespace else ""
        advice = f"  see `kubectl describe {subject.kind.lower()}{scope} {subject.name}`; "
        advice += "then apply a fix" + ("" if failed else ", or allow more time")
        if unready and dig(live, "spec", "podManagementPolicy") == "OrderedReady":
            advice += (
                f". The fix reaches this pod only after `kubectl delete pod{scope} {subject.name}`"
            )
        return "\n".join([*lines, advice])
