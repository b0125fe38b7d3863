"""Requests side by side."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
THREADS = 8
_helpers = ThreadPoolExecutor(256, thread_name_prefix="helper")


def each(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Results in the order of `items`. After a failure, work that has not begun is dropped."""
    if len(items) < 2:
        return [work(item) for item in items]
    results: dict[int, R] = {}
    waiting = deque(enumerate(items))

    def drain() -> None:  # a future for each item would cost as much as a small request
        try:
            while job := _next(waiting):
                results[job[0]] = work(job[1])
        finally:
            waiting.clear()

    helpers = [_helpers.submit(drain) for _ in items[1:THREADS]]
    try:
        drain()
    finally:
        begun = [helper for helper in helpers if not helper.cancel()]
        wait(begun)
    for helper in begun:
        helper.result()
    return [results[at] for at in range(len(items))]


def begin(work: Callable[[], R]) -> Future[R]:
    """For reads only: a command that ends early does not wait for it."""
    future: Future[R] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, name="read-ahead", daemon=True).start()
    return future


def _next(waiting: deque[T]) -> T | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
