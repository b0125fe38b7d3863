import pytest

from asbuilt.core import parallel


def test_results_keep_the_order_of_the_items():
    assert parallel.each(lambda n: n * 2, range(100)) == list(range(0, 200, 2))


def test_work_that_was_begun_gives_its_result_or_its_failure():
    assert parallel.begin(lambda: 2).result() == 2
    with pytest.raises(ZeroDivisionError):
        parallel.begin(lambda: 1 / 0).result()


def test_a_failure_is_raised():
    with pytest.raises(ZeroDivisionError):
        parallel.each(lambda n: 1 / (n - 50), range(100))
