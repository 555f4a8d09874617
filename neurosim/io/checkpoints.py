"""Saving a network while it runs: to the user's file, and to the journal of a protocol's run."""

import shutil
import tempfile
import time
import warnings
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from neurosim.engine.operation import NEVER
from neurosim.errors import InputError, concerning
from neurosim.io.hdf5 import checksum, read_tree
from neurosim.io.outline import outline_of
from neurosim.io.saving import reading, save
from neurosim.io.state import restore
from neurosim.network.arguments import path_of, period_in_steps
from neurosim.network.inputs import SpikeSource
from neurosim.network.journal import USUAL_INTERVAL, Journal, journal
from neurosim.network.network import Network
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join

_PAYBACK = 20  # a checkpoint that is slow to write makes the wait so many times its own length
_WORTH_KEEPING = 0.1  # of the interval; a call that took less is simulated again
_MIGHT_BE_WORTH_IT = 0.01  # of the interval, by the pace of the network's last call
_SHARE_OF_DISK = 0.1  # of its free space, for the calls that have ended


def run(net: Network, steps: int, overshoot: float, checkpoint: Any, every: Any) -> None:
    """`net.run`, with checkpoints."""
    kept, end = journal.get(), net._clock.step + steps
    keepers: list[_Keeper] = []
    if checkpoint is not None or every is not None:
        with concerning("run"):
            period = None if every is None else period_in_steps(every, net._clock.dt)
            keepers.append(_UsersFile(net, path_of(checkpoint, "checkpoint"), period, bool(kept and kept.resuming)))
    if kept:
        kept.calls += 1
        if (kept.resuming and kept.file.exists()) or kept.expected(net, steps) > _MIGHT_BE_WORTH_IT * kept.interval:
            keepers.append(_Call(net, end, kept))
    steps, started = end - net._clock.step, time.monotonic()
    try:
        net._run(steps, overshoot, (lambda: min(each.pause() for each in keepers)) if keepers else None)
    except KeyboardInterrupt:
        for each in keepers:
            each.finish(has_ended=False)
        raise
    if kept:
        kept.note(net, steps, time.monotonic() - started)
    for each in keepers:
        each.finish(has_ended=True)


class _Keeper(ABC):
    """Saves at each multiple of `period` steps; without one, after `interval` seconds."""

    def __init__(self, net: Network, period: int | None, interval: float) -> None:
        self._net, self._period, self._interval = net, period, interval
        self._saved_at, self._due = net._clock.step, time.monotonic() + interval

    def pause(self) -> int:
        """Gives the step by which it must be called again."""
        step, now = self._net._clock.step, time.monotonic()
        if step > self._saved_at and (step % self._period == 0 if self._period else now >= self._due):
            self._save()
            done = time.monotonic()
            self._saved_at, self._due = step, done + max(self._interval, _PAYBACK * (done - now))
        return (step // self._period + 1) * self._period if self._period else NEVER

    @abstractmethod
    def _save(self) -> None: ...

    def finish(self, has_ended: bool) -> None:
        self._save()


class _UsersFile(_Keeper):
    def __init__(self, net: Network, path: Path, period: int | None, resuming: bool) -> None:
        super().__init__(net, period, USUAL_INTERVAL)
        self._path, self._reached = path, 0
        if not path.exists():
            net.save(path)  # what cannot be written must fail now, and not after hours
            return
        tree = read_tree(path, arrays=False)
        with reading(path):
            outline, self._reached = tree["outline"], int(tree["state"]["step"])
            is_same = outline["seed"] == net.seed and all(
                each["name"] in net for each in outline["objects"] if "routines" in each
            )
            reached = f"t = {join(self._reached * outline['dt'], TIME)} with the seed {outline['seed']}"
        # A script that is started again must not write over the run that it was to resume.
        if not is_same or (self._reached > net._clock.step and not resuming):
            raise InputError(
                f"{path} holds {'a' if is_same else 'another'} run that has reached {reached}. "
                "Go on from it with ns.load, or delete it, or name another file"
            )
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None

    def _save(self) -> None:
        if self._net._clock.step >= self._reached:
            self._net.save(self._path)


class _Call(_Keeper):
    """One call of `net.run` in a protocol. When the protocol runs again, the call leaps to its checkpoint."""

    def __init__(self, net: Network, end: int, kept: Journal) -> None:
        self._kept, self._path = kept, kept.file
        self._call = {"start": net._clock.step, "end": end, **_fingerprint(net)}
        if kept.resuming and self._path.exists():
            try:
                self._leap(net)
            except InputError as error:
                raise InputError(f"{error}. To simulate that part again, delete {self._path}") from None
        super().__init__(net, None, max(kept.interval, _PAYBACK * kept.cost))
        self._started = time.monotonic()

    def _leap(self, net: Network) -> None:
        tree = read_tree(self._path)
        with reading(self._path):
            if any(tree["call"].get(key, value) != value for key, value in self._call.items()):
                raise InputError("the protocol has built another network this time, so its seed does not decide all")
            restore(net, tree["state"], self._path.resolve().parent)

    def finish(self, has_ended: bool) -> None:
        kept = self._kept
        if time.monotonic() - self._started < max(_WORTH_KEEPING * kept.interval, _PAYBACK * kept.cost):
            return
        self._save()
        used = sum(each.stat().st_size for each in kept.folder.glob("*.h5"))
        if has_ended and used and used > _SHARE_OF_DISK * shutil.disk_usage(kept.folder).free:
            self._path.unlink(missing_ok=True)

    def _save(self) -> None:
        """Nobody asked for it, so a failure must not cost the run."""
        kept, started = self._kept, time.monotonic()
        try:
            save(self._net, self._path, call=self._call)
        except (InputError, MemoryError) as error:
            if not kept.has_failed:
                warnings.warn(f"the run goes on without a new checkpoint: {error}", stacklevel=2)
            kept.has_failed = True
        kept.cost = time.monotonic() - started


def _fingerprint(net: Network) -> dict[str, int]:
    """Checksums of all that decides a call. A GPU repeats the values that change only to rounding."""
    try:
        sums = {"fixed": _checksum_of(outline_of(net), 0), "changing": 0}
    except InputError:  # it cannot be saved either, and that is said when it is tried
        return {}
    for each in net._components:
        planned = each._timetable.pending() if isinstance(each, SpikeSource) else ()
        sums["fixed"] = _checksum_of([each.learning, planned], sums["fixed"])
        for key in [*each._definition.variables, *(["i", "j"] if each._definition.is_synapse else [])]:
            column = each._resolve(key)[0]
            kind = "changing" if column.changes else "fixed"
            sums[kind] = checksum(column.data if column.timing else each._read(key), sums[kind])
        if each._definition.is_synapse:
            each._wiring.compact()
    return {"fixed": sums["fixed"]} if net._memory.on_gpu else sums


def _checksum_of(node: Any, before: int) -> int:
    if not isinstance(node, dict | list | tuple):
        return checksum(node if hasattr(node, "dtype") else ascii(node), before)
    for child in node.items() if isinstance(node, dict) else node:
        before = _checksum_of(child, before)
    return before
