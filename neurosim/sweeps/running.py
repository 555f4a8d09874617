"""A sweep from start to end: reuse the points that are kept, deal out the others, and keep them as they finish."""

import contextlib
import os
import queue
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from neurosim.compiler.cache import cache_folder
from neurosim.errors import InputError
from neurosim.network.arguments import whole_number
from neurosim.progress import Progress
from neurosim.sweeps.grid import Point, grid_of
from neurosim.sweeps.job import Job, job_for
from neurosim.sweeps.local import LocalPool
from neurosim.sweeps.records import Batch, failure
from neurosim.sweeps.result import Sweep
from neurosim.sweeps.store import Store

_LARGEST_BATCH = 2000


def sweep(
    experiment: str | os.PathLike[str] | Callable[..., Any],
    grid: Mapping[str, Any] | None = None,
    /,
    *,
    seeds: Any = 1,
    workers: int | None = None,
    cluster: Any = None,
    out: str | os.PathLike[str] | None = None,
    resume: bool = True,
    parameters: str | os.PathLike[str] | None = None,
    **values: Any,
) -> Sweep:
    """Run a library protocol, a .py protocol or a function for each combination of values and each seed.

    A parameter with a list or an array of values is swept, and one with a single value is held. Give them
    as keywords, or in the dict `grid`; both win over the TOML file `parameters`.
    `seeds` is a count, for the seeds 0, 1, ..., or a list.

    Points run in `workers` processes, by default one for each core; or on `cluster`, which is the address
    of a Dask scheduler, a cluster or a client. Finished points are kept, and are used again unless `resume`
    is false. With `out`, they are kept in that folder, and the table and plot are saved there.
    """
    if not isinstance(grid, Mapping | None) or not all(isinstance(name, str) for name in grid or ()):
        raise InputError(f"the grid must be a dict of names and their values, not {grid!r:.80}")
    for name in values.keys() & (grid or {}).keys():
        raise InputError(f"{name} is given twice")
    if workers is not None:
        workers = whole_number(workers, "workers", least=1, most=4096)
        if cluster is not None:
            raise InputError("workers counts local processes; a cluster uses all the workers that it has")
    plan = grid_of(experiment, {**(grid or {}), **values}, seeds, parameters)
    job, keys = job_for(plan)
    home = cache_folder() / "sweeps" if out is None else Path(out) / "points"
    store = Store(home / f"{plan.name}-{job.key[:24]}")
    kept = store.load() if resume else {}
    records = {point: kept[key] for point, key in keys.items() if key in kept}
    reused, missing = len(records), [point for point in keys if point not in records]
    if missing:
        pool = _pool(job, workers, cluster, len(missing))
        with contextlib.closing(pool), Progress(plan.name, len(keys)) as progress:
            for points, (found, inputs) in _deal(pool, missing):
                if conflicts := store.conflicts(inputs):
                    reason = f"{conflicts[0]} changed during the sweep, or differs on a worker"
                    found = [failure(reason)] * len(found)
                new = dict(zip(points, found, strict=False))
                if finished := {keys[point]: record for point, record in new.items() if not record.error}:
                    store.keep(finished, inputs)
                records |= new
                progress(len(records))
    result = Sweep(plan, {point: records[point] for point in keys}, reused)
    if out is not None:
        result.save(out)
    return result


def _pool(job: Job, workers: int | None, cluster: Any, points: int) -> Any:
    if cluster is None:
        return LocalPool(job, workers, points)
    from neurosim.sweeps.cluster import ClusterPool

    return ClusterPool(job, cluster)


def _deal(pool: Any, points: list[Point]) -> Iterator[tuple[list[Point], Batch]]:
    """Batches as they finish, and an empty one now and then, so that the progress bar appears.

    Quick points go in ever larger batches, which spread the cost of a task and a file. A worker hands back
    those that it did not reach in a short time, so slow points go one by one.
    """
    waiting, size = deque(points), 1
    running: dict[Any, list[Point]] = {}
    finished: queue.SimpleQueue[Any] = queue.SimpleQueue()
    while waiting or running:
        capacity = pool.capacity()
        while waiting and len(running) < capacity:
            share = -(-len(waiting) // capacity)
            offered = [waiting.popleft() for _ in range(min(size, share))]
            running[future := pool.submit(offered)] = offered
            future.add_done_callback(finished.put)
        try:
            future = finished.get(timeout=0.5)
        except queue.Empty:
            yield [], Batch([], {})
            continue
        offered = running.pop(future)
        batch = pool.collect(future, offered)
        count = len(batch.records)
        waiting.extendleft(reversed(offered[count:]))
        size = max(1, count) if count < len(offered) else min(max(size, 4 * count), _LARGEST_BATCH)
        yield offered, batch
