"""Refusing what cannot fit in memory, before it is allocated."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurosim.engine.arrays import index_type
from neurosim.errors import InputError
from neurosim.network.arguments import MAX_ELEMENTS
from neurosim.network.values import Distribution

if TYPE_CHECKING:
    from neurosim.network.projection import Projection

_SURELY_FITS = 2**27  # bytes; asking the system takes longer than building a small network
_WHILE_BUILDING = 14  # bytes for each synapse: a second copy of its indices, and one value in 64 bits
_VARIED = (str, Distribution, list, tuple)
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1 of cgroups, by controller: the files of the limit and the use, and the prefix in memory.stat.
_CGROUP_FILES = {"": ("max", "current", ""), "memory": ("limit_in_bytes", "usage_in_bytes", "total_")}


class Cost(NamedTuple):
    """The bytes for a synapse: those that it takes at once, and those that the first run adds."""

    now: int
    later: int


def bytes_for_a_synapse(projection: Projection, values: Mapping[str, Any]) -> Cost:
    definition = projection._definition
    pre, post = (np.dtype(index_type(len(each._owner))).itemsize for each in (projection.pre, projection.post))
    given = {**projection.model.initial, **values}
    varied = {key for key, value in given.items() if isinstance(value, _VARIED) or np.ndim(value)}
    changing = {*definition.targets, *definition.derivatives, *definition.restless} & definition.variables.keys()
    if "delay" not in varied:  # traces are then kept on the neurons
        changing -= definition.event_driven.keys() - {*definition.restless, "w"}
    fixed = 4 if projection._network.precision == "float32" else 8
    now = post + sum(1 if key == "delay" else 8 if key in changing else fixed for key in varied)
    by_target = (4 + pre) * bool(definition.blocks["post"])
    return Cost(now, 8 * len(changing - varied) + by_target)


def check_synapses(cost: Cost, promised: float, count: float) -> None:
    size = count * (cost.now + cost.later + _WHILE_BUILDING)
    if count > MAX_ELEMENTS:
        raise InputError(
            f"that makes {count:.3g} synapses, which need {size / 1e9:.3g} GB of memory; "
            f"a projection holds at most {MAX_ELEMENTS}"
        )
    check_room(size, promised)


def check_room(size: float, promised: float) -> None:
    """`promised` bytes will be taken by the objects that are already there."""
    if size + promised < _SURELY_FITS:
        return
    import psutil

    if size > (free := min([psutil.virtual_memory().available, *_room_in_cgroups()]) - promised):
        raise InputError(f"it needs {size / 1e9:.3g} GB of memory, and {max(free, 0) / 1e9:.3g} GB are left for it")


def _room_in_cgroups() -> Iterator[int]:
    """The bytes left under each limit that a container or a batch job sets, on this process or further up."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, own = line.split(":", 2)
        if controller in _CGROUP_FILES:
            limit, use, prefix = _CGROUP_FILES[controller]
            for group in (path := Path(own.lstrip("/")), *path.parents):
                with suppress(OSError, ValueError):  # a container sees only some groups, and "max" is no limit
                    most, used, counts = (
                        (_CGROUPS / controller / group / f"memory.{each}").read_text() for each in (limit, use, "stat")
                    )
                    sizes = dict(map(str.split, counts.splitlines()))
                    cached = sum(int(sizes.get(f"{prefix}{each}_file", 0)) for each in ("active", "inactive"))
                    yield int(most) - int(used) + cached  # the cache of files gives way
