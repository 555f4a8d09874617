"""Starting workers and handing them points: the same on this machine and inside a Dask worker.

Each worker is a new interpreter with a pipe of its own. So it holds no stale module, never runs the
user's script again, and when it dies it is known at which point, and no other point is harmed.
"""

import contextlib
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
import time
from typing import Any

from neurosim.errors import InputError
from neurosim.sweeps.grid import Point
from neurosim.sweeps.job import Job
from neurosim.sweeps.records import Batch, failure

_BATCH_SECONDS = 0.2  # no new point starts in a batch after this, which bounds the finished work that can be lost
# Sums in linear algebra depend on the number of threads, and the order of a set on the hash seed.
_REPEATABLE = dict.fromkeys(
    ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PYTHONHASHSEED"), "1"
)
_BROKEN_PIPE = (EOFError, OSError, ValueError, pickle.UnpicklingError)


class Processes:
    """One worker for each thread that calls `run`."""

    def __init__(self, job: Job, threads_each: int) -> None:
        self._job = job
        self._environment = os.environ | _REPEATABLE | {"OMP_NUM_THREADS": str(threads_each), "MPLBACKEND": "Agg"}
        self._environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        self._workers: dict[int, subprocess.Popen[bytes]] = {}
        self._lock = threading.Lock()
        self._is_closed = False

    def run(self, points: list[Point]) -> Batch:
        """Run the first point, and as many more as fit in a short time."""
        worker = self._own_worker()
        records, inputs, deadline = [], {}, time.monotonic() + _BATCH_SECONDS
        for point in points:
            try:
                record, inputs = _ask(worker, point)
            except _BROKEN_PIPE:
                records.append(failure(f"its process {_fate(worker)}"))
                break
            records.append(record)
            if time.monotonic() > deadline:
                break
        return Batch(records, inputs)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        for worker in self._workers.values():
            worker.kill()
            _fate(worker)

    def _own_worker(self) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._is_closed:
                raise InputError("the sweep has ended")
            worker = self._workers.get(threading.get_ident())
            if worker is not None and worker.poll() is None:
                return worker
            command = [sys.executable, "-u", "-P", "-m", "neurosim.sweeps.worker"]
            worker = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=self._environment)
            self._workers[threading.get_ident()] = worker
        try:
            objection = _ask(worker, self._job)
        except _BROKEN_PIPE:
            objection = f"it {_fate(worker)} while starting"
        if objection:
            worker.kill()
            _fate(worker)
            raise InputError(f"a worker on {socket.gethostname()} cannot run this sweep: {objection}")
        return worker


def _ask(worker: Any, request: Any) -> Any:
    pickle.dump(request, worker.stdin)
    worker.stdin.flush()
    return pickle.load(worker.stdout)


def _fate(worker: Any) -> str:
    """Wait for a worker that is ending, and say how it did."""
    with contextlib.suppress(subprocess.TimeoutExpired):
        worker.wait(5)
    worker.kill()
    status = worker.wait()
    for pipe in (worker.stdin, worker.stdout):
        with contextlib.suppress(OSError):
            pipe.close()
    if status >= 0:
        return f"exited with status {status}"
    return f"died of signal {-status} ({signal.strsignal(-status)})" + ", perhaps out of memory" * (status == -9)
