import threading

import pytest

from asbuilt.core import parallel


def test_results_keep_the_order_of_the_items():
    assert parallel.each(lambda n: n * 2, range(100)) == list(range(0, 200, 2))


def test_work_that_was_begun_gives_its_result_or_its_failure():
    assert parallel.begin(lambda: 2).result() == 2
    with pytest.raises(ZeroDivisionError):
        parallel.begin(lambda: 1 / 0).result()


def test_items_do_run_side_by_side():
    together = threading.Barrier(parallel.THREADS, timeout=60)
    places = parallel.each(lambda _: together.wait(), range(parallel.THREADS))
    assert sorted(places) == list(range(parallel.THREADS))


def test_nested_work_ends_although_it_asks_for_more_threads_than_there_are():
    def leaves(depth):
        return sum(parallel.each(leaves, [depth - 1] * 8)) if depth else 1

    assert leaves(4) == 8**4


def test_a_failure_is_raised():
    with pytest.raises(ZeroDivisionError):
        parallel.each(lambda n: 1 / (n - 50), range(100))
