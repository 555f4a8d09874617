"""Saving a network while it runs: to the user's file, or to the journal of a protocol's run."""

import shutil
import time
import warnings
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from neurosim.engine.operation import NEVER
from neurosim.errors import InputError, concerning
from neurosim.io.hdf5 import checksum, read_tree
from neurosim.io.saving import reading, save
from neurosim.io.state import restore
from neurosim.network.arguments import path_of, period_in_steps
from neurosim.network.journal import USUAL_INTERVAL, Journal, journal
from neurosim.network.network import Network
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join

_PAYBACK = 20  # a checkpoint that is slow to write makes the wait so many times its own length
_WORTH_KEEPING = 0.1  # of the interval; a call that took less is simulated again
_SHARE_OF_DISK = 0.1  # of its free space, for the calls that have ended


def run(net: Network, steps: int, overshoot: float, checkpoint: Any, every: Any) -> None:
    """`net.run`, with checkpoints."""
    kept, end = journal.get(), net._clock.step + steps
    if kept:
        kept.calls += 1
    if checkpoint is None and every is None and kept:
        return _Call(net, end, overshoot, kept).run()
    with concerning("run"):
        path = path_of(checkpoint, "checkpoint")
        period = None if every is None else period_in_steps(every, net._clock.dt)
        if not path.exists():
            net.save(path)  # what cannot be written must fail now, and not after hours
        elif not _may_replace(net, path, bool(kept and kept.resuming)):
            return _Call(net, end, overshoot, kept).run()  # type: ignore[arg-type]
    pause = _Pause(net, lambda: net.save(path), period, USUAL_INTERVAL)
    try:
        net._run(steps, overshoot, pause)
    except KeyboardInterrupt:
        net.save(path)
        raise
    net.save(path)


def _may_replace(net: Network, path: Path, resuming: bool) -> bool:
    """A script that is started again must not write over the run that it was to resume."""
    tree = read_tree(path, arrays=False)
    with reading(path):
        step, seed, dt = int(tree["state"]["step"]), tree["outline"]["seed"], float(tree["outline"]["dt"])
    is_past = seed == net.seed and step <= net._clock.step
    if not (is_past or resuming):
        raise InputError(
            f"{path} holds a run that has reached t = {join(step * dt, TIME)} with the seed {seed}. "
            "Go on from it with ns.load, or delete it, or name another file"
        )
    return is_past


class _Pause:
    """Saves at each multiple of `period` steps; without one, after `interval` seconds."""

    def __init__(self, net: Network, save: Callable[[], None], period: int | None, interval: float) -> None:
        self._clock, self._save, self._period, self._interval = net._clock, save, period, interval
        self._saved_at, self._due = self._clock.step, time.monotonic() + interval

    def __call__(self) -> int:
        step, now = self._clock.step, time.monotonic()
        if step > self._saved_at and (step % self._period == 0 if self._period else now >= self._due):
            self._save()
            done = time.monotonic()
            self._saved_at, self._due = step, done + max(self._interval, _PAYBACK * (done - now))
        return (step // self._period + 1) * self._period if self._period else NEVER


class _Call:
    """One call of `net.run` in a protocol. When the protocol runs again, the call leaps to its checkpoint."""

    def __init__(self, net: Network, end: int, overshoot: float, kept: Journal) -> None:
        self._net, self._end, self._overshoot, self._kept = net, end, overshoot, kept
        self._start, self._number = net._clock.step, kept.calls

    @property
    def _path(self) -> Path:
        return self._kept.folder / f"{self._number}.h5"

    def run(self) -> None:
        net, kept, started = self._net, self._kept, time.monotonic()
        if kept.resuming and self._path.exists():
            self._leap()
        pause = _Pause(net, self._save, None, max(kept.interval, _PAYBACK * kept.cost))
        try:
            net._run(self._end - net._clock.step, self._overshoot, pause)
        except KeyboardInterrupt:
            self._save_if_worthwhile(started)
            raise
        self._save_if_worthwhile(started, has_ended=True)

    def _save_if_worthwhile(self, started: float, has_ended: bool = False) -> None:
        kept = self._kept
        if time.monotonic() - started < max(_WORTH_KEEPING * kept.interval, _PAYBACK * kept.cost):
            return
        self._save()
        used = sum(each.stat().st_size for each in kept.folder.glob("*.h5"))
        if has_ended and used and used > _SHARE_OF_DISK * shutil.disk_usage(kept.folder).free:
            self._path.unlink(missing_ok=True)

    def _save(self) -> None:
        """Nobody asked for it, so a failure must not cost the run."""
        kept, started = self._kept, time.monotonic()
        try:
            save(self._net, self._path, call=self._fingerprint())
        except (InputError, MemoryError) as error:
            if not kept.has_failed:
                warnings.warn(f"the run goes on without a new checkpoint: {error}", stacklevel=2)
            kept.has_failed = True
        kept.cost = time.monotonic() - started

    def _leap(self) -> None:
        tree = read_tree(self._path)
        with reading(self._path):
            if tree["call"] != self._fingerprint():
                raise InputError("the protocol has built another network this time. Does its seed decide everything?")
            restore(self._net, tree["state"], self._path.resolve().parent)

    def _fingerprint(self) -> list[int]:
        """Of all that stays the same throughout the call."""
        net = self._net
        head = [net.seed, net.precision, net._clock.dt, list(net._by_name())]
        total = zlib.crc32(
            ascii([*head, *((len(each), each._definition.targets) for each in net._components)]).encode()
        )
        for each in net._components:
            fixed = [key for key in each._definition.variables if not each._columns[key].changes]
            for key in [*fixed, *(["i", "j"] if each._definition.is_synapse else [])]:
                column = each._resolve(key)[0]
                total = checksum(column.data if column.timing else each._read(key), total)
        return [self._start, self._end, total]
