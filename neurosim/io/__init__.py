"""Networks and recordings in files, and in other libraries' forms."""

from neurosim.io.frames import to_pandas
from neurosim.io.neo import to_neo
from neurosim.io.nwb import to_nwb

__all__ = ["to_neo", "to_nwb", "to_pandas"]
