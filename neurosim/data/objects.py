"""Neo's objects, known by their attributes, so that reading them needs no import."""

import os
from typing import Any

import numpy as np
import pandas as pd
import quantities as pq

from neurosim.errors import InputError


def is_object(source: Any) -> bool:
    return not isinstance(source, str | os.PathLike | pd.DataFrame)


def neo_members(source: Any, kind: str, **unused: Any) -> list[Any]:
    """The spike trains or signals in a Block, a Segment or a list; or the one that `source` is."""
    for option in (key for key, value in unused.items() if value is not None):
        raise InputError(f"{option}= is for a file or a DataFrame; other data must carry their own units")
    if hasattr(source, "segments"):
        if len(source.segments) != 1:
            raise InputError(f"the Block has {len(source.segments)} segments; pass one of them")
        source = source.segments[0]
    source = getattr(source, kind, source)
    members = [source] if isinstance(source, np.ndarray) and source.dtype != object else source
    if not np.iterable(members) or not all(isinstance(each, pq.Quantity) for each in members):
        raise InputError(f"expected a file, a DataFrame or Neo objects, got {source!r:.80}")
    return list(members)


def in_floats(quantity: pq.Quantity) -> pq.Quantity:
    """Rigs often store 32 bits, and a change of unit in those would move a late spike by several steps."""
    if quantity.dtype.kind not in "iuf":
        raise InputError(f"expected real numbers, got the type {quantity.dtype}")
    return pq.Quantity(quantity.magnitude.astype(float, copy=False), quantity.dimensionality)
