"""How many programs render at once, so that together they fit the controller's memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    """A turn that lasts over `patience` seconds stops counting, so slow charts stall no others."""

    def __init__(self, count: int, patience: float) -> None:
        self._free, self._patience = threading.Semaphore(count), patience

    @contextmanager
    def take(self) -> Iterator[None]:
        once = threading.Lock()

        def give_back() -> None:
            if once.acquire(blocking=False):
                self._free.release()

        timer = threading.Timer(self._patience, give_back)
        timer.daemon = True
        self._free.acquire()
        try:
            timer.start()
            yield
        finally:
            timer.cancel()
            give_back()


# For the whole process: each worker may plan many charts, and each chart takes several renders.
RENDERS = Turns(6, patience=30)
