"""Running batches on a Dask cluster.

Each thread of a Dask worker hands its points to a process of its own, so a point that crashes takes no
Dask worker with it, and a Dask worker that has run for days holds none of the user's old code.
"""

import contextlib
import pickle
import sys
import threading
import time
from concurrent.futures import CancelledError
from typing import Any

from neurosim.errors import InputError, SimulationError
from neurosim.sweeps.grid import Point
from neurosim.sweeps.job import Job
from neurosim.sweeps.local import thread_limit
from neurosim.sweeps.processes import Processes
from neurosim.sweeps.records import Batch, failure

try:
    import distributed
except ImportError:
    raise InputError("a sweep on a cluster needs Dask: pip install 'neurosim[dask]'") from None

_RECOUNT_SECONDS = 1.0
_lock = threading.Lock()
_processes: dict[tuple[str, str], Processes] = {}  # inside a Dask worker: by its address and the job's token


class ClusterPool:
    def __init__(self, job: Job, cluster: Any) -> None:
        self._owned = contextlib.ExitStack()
        try:
            if isinstance(cluster, str):
                distributed.comm.resolve_address(cluster)  # a client with a malformed address hangs when Python ends
            if not isinstance(cluster, distributed.Client):
                cluster = self._owned.enter_context(distributed.Client(cluster, set_as_default=False))
        except (OSError, TypeError, ValueError) as error:
            raise InputError(f"cannot connect to a Dask scheduler at {cluster!r:.80}: {error}") from None
        self._client, self._token = cluster, job.token
        # As a task, the job is sent once, and the scheduler can make it again if all who hold it die.
        self._job = cluster.submit(bytes, pickle.dumps(job), key=f"neurosim-job-{job.token}")
        self._running: set[Any] = set()
        self._count_threads()
        if not self._threads:
            print("neurosim: waiting for the cluster's first worker", file=sys.stderr)

    def capacity(self) -> int:
        """Twice the threads, so that none waits for its next batch. Workers come and go."""
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._count_threads()
        return 2 * max(1, self._threads)

    def submit(self, points: list[Point]) -> Any:
        # Dask would search a list for futures, element by element.
        future = self._client.submit(_run_batch, self._token, self._job, pickle.dumps(points), pure=False)
        self._running.add(future)
        return future

    def collect(self, future: Any, points: list[Point]) -> Batch:
        """A batch without records is tried again."""
        self._running.remove(future)
        try:
            return future.result()
        except distributed.KilledWorker:
            return Batch([failure("each Dask worker that ran it died")] if len(points) == 1 else [], {})
        except (CancelledError, OSError) as error:
            raise _lost(error) from None

    def close(self) -> None:
        with self._owned, contextlib.suppress(OSError):
            if self._client.status == "running":
                self._client.cancel([*self._running, self._job])
                self._client.run(_end_job, self._token, on_error="ignore")

    def _count_threads(self) -> None:
        if self._client.status != "running":
            raise _lost("the connection is closed")
        try:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        except OSError as error:
            raise _lost(error) from None


def _lost(reason: object) -> SimulationError:
    return SimulationError(f"the cluster failed ({reason}). Finished points are kept: run the sweep again")


def _run_batch(token: str, job: bytes, points: bytes) -> Batch:
    place = distributed.get_worker().address, token
    with _lock:
        if place not in _processes:
            _processes[place] = Processes(pickle.loads(job), thread_limit() or 1)
        processes = _processes[place]
    return processes.run(pickle.loads(points))


def _end_job(token: str, dask_worker: Any) -> None:
    with _lock:
        processes = _processes.pop((dask_worker.address, token), None)
    if processes is not None:
        processes.close()
