"""The process in which points run. It reads a job and then points from stdin, and answers each on stdout."""

import os
import pickle
import queue
import random
import signal
import sys
import threading
import traceback
from typing import IO, Any

import numpy as np

from neurosim.errors import InputError
from neurosim.sweeps.files import Inputs
from neurosim.sweeps.grid import Point
from neurosim.sweeps.job import Job
from neurosim.sweeps.records import Record, failure, record_of


def serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the process that started this one
    requests: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(os.fdopen(os.dup(0), "rb"), requests), daemon=True).start()
    answers = os.fdopen(os.dup(1), "wb")
    # What a point prints or asks for must stay out of the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stderr.isatty = lambda: False  # type: ignore[method-assign]  # or each run would draw over the sweep's bar

    def answer(message: Any) -> None:
        pickle.dump(message, answers)
        answers.flush()

    inputs, job = Inputs(), requests.get()
    try:
        job.enter()
    except Exception as error:
        answer(str(error) if isinstance(error, InputError) else _summary(error))
        return
    answer(None)
    while True:
        answer((_run(job, requests.get(), inputs), inputs.digests))


def _listen(pipe: IO[bytes], requests: queue.SimpleQueue[Any]) -> None:
    """Ends this process with its parent, even in the middle of a point."""
    try:
        while True:
            requests.put(pickle.load(pipe))
    finally:
        os._exit(1)


def _run(job: Job, point: Point, inputs: Inputs) -> Record:
    try:
        experiment, values = job.fresh_experiment(), job.fresh_values(point)
        for value in values.values():
            if isinstance(value, str | os.PathLike) and os.path.isfile(value):
                inputs.note(os.path.abspath(value))  # a library such as h5py opens files unseen by Python
        # Code that draws from the global generators must not depend on the points before it.
        random.seed(point.seed)
        np.random.seed(point.seed % 2**32)  # noqa: NPY002
        return record_of(experiment(values, point.seed))
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return failure(_summary(error), traceback.format_exc())
    finally:
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            pyplot.close("all")


def _summary(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".removesuffix(": ")


if __name__ == "__main__":
    serve()
