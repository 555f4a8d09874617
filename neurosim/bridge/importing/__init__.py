"""A Brian2 network, as it stands, rebuilt from our objects.

`census` lists what Brian2 would run. Each group becomes a draft of a model, to which each piece of its
work adds. The drafts are then built, and `ordering` puts their work in Brian2's order.
"""

from neurosim.bridge.importing.importer import from_brian2

__all__ = ["from_brian2"]
