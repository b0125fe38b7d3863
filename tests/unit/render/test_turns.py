"""The limit on renders at once."""

import threading
from contextlib import suppress

from asbuilt.render.turns import Turns


def arrival(turns):
    """An event that is set once another thread has had a turn."""
    had = threading.Event()

    def take():
        with turns.take():
            had.set()

    threading.Thread(target=take, daemon=True).start()
    return had


def test_one_more_waits_until_a_turn_ends_even_by_an_error():
    turns = Turns(2, patience=3600)
    with turns.take():
        with suppress(ValueError), turns.take():
            third = arrival(turns)
            assert not third.wait(0.1)
            raise ValueError
        assert third.wait(60)


def test_a_slow_turn_stops_counting_and_is_not_given_back_twice():
    turns = Turns(1, patience=0)
    with turns.take():
        assert arrival(turns).wait(60)
    turns._patience = 3600
    with turns.take():
        assert not arrival(turns).wait(0.1)
