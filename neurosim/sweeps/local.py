"""Running batches on this machine."""

import os
from concurrent.futures import Future, ThreadPoolExecutor

from neurosim.sweeps.grid import Point
from neurosim.sweeps.job import Job
from neurosim.sweeps.processes import Processes
from neurosim.sweeps.records import Batch


class LocalPool:
    def __init__(self, job: Job, workers: int | None, points: int) -> None:
        from joblib import cpu_count  # which heeds affinity and container limits

        cores = min(cpu_count(), thread_limit() or cpu_count())
        self._size = min(workers or cores, points)
        self._processes = Processes(job, max(1, cores // self._size))
        self._threads = ThreadPoolExecutor(self._size)

    def capacity(self) -> int:
        return self._size

    def submit(self, points: list[Point]) -> Future[Batch]:
        return self._threads.submit(self._processes.run, points)

    def collect(self, future: Future[Batch], points: list[Point]) -> Batch:
        return future.result()

    def close(self) -> None:
        self._processes.close()
        self._threads.shutdown(cancel_futures=True)


def thread_limit() -> int:
    """From OMP_NUM_THREADS; 0 if it sets none."""
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return int(limit) if limit.isdecimal() else 0
