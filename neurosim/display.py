"""How a notebook comes to show an object as a summary."""

import importlib


class Displayed:
    def _repr_html_(self) -> str:
        return importlib.import_module("neurosim.pages.notebook").summary(self)
