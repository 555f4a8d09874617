"""One run of a protocol: what it found, and how that is saved and loaded."""

import base64
import functools
import json
import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.display import Displayed
from neurosim.errors import InputError
from neurosim.language.library import read_table
from neurosim.network.arguments import path_of
from neurosim.pages.text import spoken
from neurosim.protocol.archive import read_archive, write_archive
from neurosim.protocol.checks import Check, Outcome
from neurosim.protocol.description import Description, now
from neurosim.protocol.folder import DATA, FIGURE, MODELS, REPORT, RESULTS, SOURCE, RunFolder
from neurosim.protocol.loading import Protocol, protocol_files
from neurosim.units.quantity import split

FORMATS = ("png", "pdf", "svg")
_DPI = 150


class Run(Displayed):
    """One run of a protocol. `folder` is where it is saved, if anywhere, and `notes` are what its user should know."""

    def __init__(
        self,
        description: Description,
        parameters: dict[str, Any],
        outcome: Outcome,
        models: Callable[[], list[dict[str, Any]]],
        protocol: Protocol | None = None,
    ) -> None:
        self.description = description
        self.protocol, self.seed, self.parameters = description.protocol, description.seed, parameters
        self.results, self.checks, self.data = outcome.results, outcome.checks, outcome.data
        self.folder: Path | None = None
        self.notes: list[str] = []
        self._models, self._protocol = models, protocol

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    @functools.cached_property
    def models(self) -> list[dict[str, Any]]:
        """The models that its networks used, each as the table of a model's file."""
        return self._models()

    def figure(self, using: str | os.PathLike[str] | None = None) -> Any:
        """Draw the protocol's figure, or that of the protocol file `using`. None if there is none.

        A loaded run of a user's protocol needs `using`, because drawing runs that file's code.
        """
        protocol = self._protocol if using is None else Protocol(using)
        if protocol is None:
            if self.description.origin is not None:
                copy = Path(self.folder or "", SOURCE, Path(self.description.origin).name)
                raise InputError(
                    f"drawing this figure runs the code of {self.protocol}, so name its file, "
                    f"as in run.figure({str(copy)!r})"
                )
            protocol = Protocol(RunFolder(self.folder or "").protocol_file(self.description))
        with protocol.sources.noting():
            return protocol.figure(self.data) if protocol.figure else None

    def to_json(self) -> str:
        """Parameters, results and checks. Numbers are in SI units, and null if they are not finite."""
        checks = [
            {
                "name": f"{c.name} ({c.relation})",
                "value": c.value,
                "expected": c.expected,
                "source": c.source,
                "ok": c.ok,
            }
            for c in self.checks
        ]
        record = {"protocol": self.protocol, "seed": self.seed, "parameters": self.parameters}
        return json.dumps(_plain({**record, "results": self.results, "checks": checks}), indent=2, default=str)

    def save(self, out: str | os.PathLike[str]) -> Path:
        """Save the run in a new folder within `out`: NAME, or else NAME-2 and so on."""
        folder = RunFolder.claim(out, replace(self.description, finished=None))
        self.save_into(folder)
        return folder.path

    def save_into(self, folder: RunFolder) -> None:
        """The data go first, so that they outlive a fault in the figure."""
        import tomli_w

        self.folder = folder.path
        others = {"parameters": self.parameters, "results": self.results, "checks": self.checks, "notes": self.notes}
        with folder.writing(DATA) as file:
            self.notes = self.notes + _notes_on(write_archive(file, self.data, others))
        folder.write(RESULTS, f"{self.to_json()}\n".encode())
        for name, table in zip(_file_names(self.models), self.models, strict=True):
            folder.write(f"{MODELS}/{name}.toml", tomli_w.dumps(table, multiline_strings=True).encode())
        try:
            if self._protocol or self.description.origin is None:
                _save_figure(self.figure(), folder, ["png"])
        finally:
            self._save_report(folder)
            self.description.finished = self.description.finished or now()
            folder.describe(self.description)

    def _save_report(self, folder: RunFolder) -> None:
        from neurosim.pages.rendering import rendered

        image = folder.path / f"{FIGURE}.png"
        path = os.path.join(os.curdir, folder.path.name) if folder.path.is_absolute() else str(folder.path)
        figure = base64.b64encode(image.read_bytes()).decode() if image.is_file() else None
        path = shlex.quote(os.path.join(os.curdir, path) if path in protocol_files() or path[0] == "-" else path)
        commands = {verb: f"neurosim {verb} {path}" for verb in ("run", "plot")}
        context = {"description": self.description, "models": self.models, "figure": figure, "commands": commands}
        folder.write(REPORT, rendered("report.html", run=self, **context).encode(errors="replace"))

    def __repr__(self) -> str:
        results = [f"  {key}: {spoken(value)}" for key, value in self.results.items()]
        passed = f"{sum(check.ok for check in self.checks)} of {len(self.checks)} checks passed"
        passed = passed if self.checks else "no checks apply"
        return "\n".join([f"{self.protocol}, seed {self.seed}", *results, *map(str, self.checks), passed, *self.notes])


def load_run(folder: str | os.PathLike[str]) -> Run:
    """The run that was saved in a folder. No code from the folder runs."""
    saved = RunFolder(path_of(folder, "a run's folder"))
    description = saved.description()
    if description.finished is None and not saved.has_data:
        raise InputError(f"{saved.path} has no data, because its run has not finished")
    with saved.reading(DATA) as path:
        content = read_archive(path)
        outcome = Outcome(dict(content["results"]), [Check(**vars(x)) for x in content["checks"]], content["data"])
        parameters, notes = dict(content["parameters"]), content["notes"] + _notes_on(content["as_text"])
    files = sorted((saved.path.absolute() / MODELS).glob("[!.]*.toml"))
    run = Run(description, parameters, outcome, lambda: list(map(read_table, files)))
    run.folder, run.notes = saved.path, notes
    return run


def redraw(folder: RunFolder, formats: Iterable[str], using: Path | None = None) -> list[Path]:
    """Draw a saved run's figure again, and put it into the report. This runs the code of a user's protocol."""
    run = load_run(folder.path)
    run._protocol = folder.protocol(run.description, using)
    files = _save_figure(run.figure(), folder, formats)
    if any(each.suffix == ".png" for each in files):
        with folder.reading(MODELS):
            run._save_report(folder)
    return files


def _save_figure(figure: Any, folder: RunFolder, formats: Iterable[str]) -> list[Path]:
    if figure is None:
        return []
    import matplotlib.pyplot as plt

    figure = getattr(figure, "figure", figure)  # what ns.plot returns is an Axes
    if not hasattr(figure, "savefig"):
        raise InputError(f"figure(data) must return a Matplotlib figure, not {figure!r:.80}")
    try:
        for each in formats:
            with folder.writing(f"{FIGURE}.{each}") as file:
                figure.savefig(file, format=each, dpi=_DPI if each == "png" else 2 * _DPI)
    finally:
        plt.close(figure)
    return [folder.path / f"{FIGURE}.{each}" for each in formats]


def _notes_on(as_text: list[str]) -> list[str]:
    return [f"Saved only as text: {', '.join(as_text[:10])}{', ...' * (len(as_text) > 10)}."] if as_text else []


def _file_names(models: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    """Numbered in the order of use, because names may repeat."""
    for count, table in enumerate(models, 1):
        yield f"{count:02}-" + re.sub(r"\W+", "-", table.get("name", table["kind"]), flags=re.ASCII)[:80]


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain((split(value)[0] if value.dtype.kind == "f" else value).tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
