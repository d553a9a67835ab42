"""How the benchmarks take a time."""

import resource
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Timed(NamedTuple):
    value: Any
    clock_s: float
    cpu_s: float


def timed(function: Callable[..., Any], *arguments: Any, **options: Any) -> Timed:
    clock, cpu = time.perf_counter(), time.process_time()
    return Timed(function(*arguments, **options), time.perf_counter() - clock, time.process_time() - cpu)


def in_turns(*works: Callable[[], object], rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """The median seconds of each, by the clock and of the processor. Turns share a machine's load fairly."""
    clock_s, cpu_s = np.median([[timed(work)[1:] for work in works] for _ in range(rounds)], axis=0).T
    return clock_s, cpu_s


def least_cpu_s(work: Callable[[], object], rounds: int) -> float:
    """With the time of any command that it runs."""

    def now() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    times = [now()]
    for _ in range(rounds):
        work()
        times.append(now())
    return float(np.diff(times).min())
