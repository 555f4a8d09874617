"""A whole network in one file."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from neurosim.errors import InputError, concerning
from neurosim.io.hdf5 import damaged, read_tree, write_tree
from neurosim.io.outline import build, outline_of
from neurosim.io.state import restore, state_of
from neurosim.network.arguments import MAX_STEP, path_of, whole_number
from neurosim.network.hardware import chosen_hardware
from neurosim.network.network import Network
from neurosim.units.dimension import TIME
from neurosim.units.quantity import join


def save(net: Network, path: str | os.PathLike[str], **further: Any) -> None:
    path = path_of(path, "save: the file").resolve()  # a link stays a link
    write_tree(path, {"outline": outline_of(net), "state": state_of(net, path.parent), **further})


def load(path: str | os.PathLike[str], *, threads: int | None = None, device: str | None = None) -> Network:
    """The network that `net.save` wrote. It goes on exactly as that one would have; find its objects by name.

    `threads` and `device` are as for `Network`, and are not saved. Nothing in the file is ever run as code.
    """
    path, hardware = path_of(path, "load: the file"), chosen_hardware(threads, None, device)
    tree = read_tree(path)
    with reading(path):
        outline, state = tree["outline"], tree["state"]
        net = Network(
            join(outline["dt"], TIME), outline["seed"], hardware.threads, outline["precision"], hardware.device
        )
        net._clock.counter[0] = whole_number(state["step"], "the step", most=MAX_STEP)
        build(net, outline, state["objects"])
        restore(net, state, path.resolve().parent)
    return net


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """For a file whose checksums hold, but whose contents may not be as we write them."""
    try:
        with concerning(f"cannot load {path}"):
            yield
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        raise damaged(path, error) from None
