"""The one stopwatch that every benchmark uses."""

import sys
import time
from collections.abc import Callable, Iterable

from threadpoolctl import threadpool_limits


def best_time(
    function: Callable[[], object], repeats: int = 3, threads: Iterable[int] = (1, 2)
) -> float:
    """The shortest wall time of ``function``, in seconds, over repeats and thread counts."""
    best = float("inf")
    for count in threads:
        if torch := sys.modules.get("torch"):
            torch.set_num_threads(count)
        with threadpool_limits(count):
            for _ in range(repeats):
                start = time.perf_counter()
                function()
                best = min(best, time.perf_counter() - start)
    return best
