"""Runs components side by side, each once all that it needs is ready."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from asbuilt.apply.component import ComponentRun
from asbuilt.apply.model import Failure, Phase, stops_everything
from asbuilt.apply.session import Session
from asbuilt.core.objects import Json
from asbuilt.render.desired import OutputKey, Outputs


class Graph:
    def __init__(self, session: Session) -> None:
        works = session.planned.components
        self.runs = {name: ComponentRun(session, work) for name, work in works.items()}
        self.failures: list[Failure] = []
        self.unfinished: set[str] = set()
        self._session = session
        self._done: set[str] = set()
        self._outputs: dict[OutputKey, Json] = {}
        self._stopped: BaseException | None = None
        self._awaited = _awaited(session)

    def run(self) -> None:
        waiting = dict(self.runs)
        running: dict[Future[Outputs], str] = {}
        # A component that waits holds its thread, so each may need one.
        with ThreadPoolExecutor(len(waiting) or 1, thread_name_prefix="component") as pool:
            while waiting or running:
                for name, run in list(waiting.items()):
                    needs = set(run.work.desired.needs) & self.runs.keys()
                    if self._stopped or needs & self.unfinished:
                        self._skip(name, needs & self.unfinished)
                    elif needs <= self._done:
                        awaited = name in self._awaited
                        running[pool.submit(run.run, dict(self._outputs), awaited=awaited)] = name
                    else:
                        continue
                    del waiting[name]
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    self._collect(running.pop(future), future)
        if self._stopped:
            raise self._stopped

    def _skip(self, name: str, causes: set[str]) -> None:
        self.unfinished.add(name)
        why = f"it needs {', '.join(sorted(causes))}" if causes else "the apply stopped"
        self._session.say(name, Phase.SKIPPED, why)

    def _collect(self, name: str, future: Future[Outputs]) -> None:
        error = future.exception()
        if error is None:
            self._outputs |= future.result()
            self._done.add(name)
            self._session.say(name, Phase.DONE, "ready" if name in self._awaited else "written")
            return
        self.unfinished.add(name)
        if stops_everything(error):
            self._stopped = self._stopped or error
            self._session.observer.cancel()
        else:
            self.failures.append(self._session.fail(name, error))
            if self._session.options.give_up:  # the others would only delay the rollback
                self._session.observer.cancel()


def _awaited(session: Session) -> set[str]:
    """All components; or without `wait`, those that something with work to do needs."""
    works = session.planned.components
    if session.options.wait:
        return set(works)
    awaited: set[str] = set()
    for name, work in reversed(list(works.items())):
        if name in awaited or work.changes:
            awaited.update(work.desired.needs)
        awaited.update(key.component for key in work.desired.reads)
    return awaited
