import threading
import time

import cv2
import pytest

from itk_retina._util.threads import side_by_side


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setattr(cv2, "getNumThreads", lambda: 2)


def test_two_items_run_at_once():
    both = threading.Barrier(2, timeout=60)
    assert sorted(side_by_side(lambda _: both.wait(), "ab")) == [0, 1]


def test_nested_calls_keep_their_order_on_two_threads_at_most():
    def inner(item):
        time.sleep(0.001)
        threads.add(threading.get_ident())
        return item

    threads, rows = set(), [range(start, start + 5) for start in range(0, 40, 5)]
    assert side_by_side(lambda row: side_by_side(inner, row), rows) == list(map(list, rows))
    assert len(threads) <= 2


def test_the_earliest_error_is_raised_though_a_later_one_comes_first():
    def fail(item):
        if item:
            failed.set()
        failed.wait(60)
        raise ValueError(item)

    failed = threading.Event()
    with pytest.raises(ValueError, match="0"):
        side_by_side(fail, range(2))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_nothing_runs_on_after_an_error(error):
    def work(item):
        if not item:
            begun.wait(60)
            raise error
        begun.set()
        running.append(item)
        time.sleep(0.02)
        finished.append(item)

    begun, running, finished = threading.Event(), [], []
    with pytest.raises(error):
        side_by_side(work, range(200))
    assert 0 < len(finished) == len(running) < 199
