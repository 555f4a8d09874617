"""All that a worker needs to run a sweep's points just as this process would."""

import contextlib
import importlib
import os
import sys
import uuid
from dataclasses import dataclass
from typing import Any

from neurosim.errors import InputError, concerning
from neurosim.sweeps.files import installation, is_installed
from neurosim.sweeps.fingerprint import Fingerprints, resolved
from neurosim.sweeps.grid import Grid, Point
from neurosim.sweeps.parcel import Parcel


@dataclass
class Job:
    token: str  # differs for each call of `sweep`
    key: str  # the same for all sweeps that may share points
    experiment: Parcel
    axes: dict[str, list[Parcel]]
    installation: dict[str, str]
    imported_code: set[tuple[str, str]]
    folder: str
    import_path: list[str]

    def enter(self) -> None:
        """Make this process like the one that made the job, and refuse to go on if its code differs."""
        for name, version in installation().items():
            if version != self.installation[name]:
                raise InputError(f"it has {name} {version}, but the sweep was started with {self.installation[name]}")
        with contextlib.suppress(FileNotFoundError):  # a cluster need not share our files
            os.chdir(self.folder)
        sys.path[:0] = self.import_path
        fingerprints = Fingerprints()
        fingerprints([self.fresh_experiment(), [each.unpack() for axis in self.axes.values() for each in axis]])
        for name, _ in sorted(self.imported_code - fingerprints.imported_code):
            raise InputError(
                f"its {name} differs from the one that the sweep was started with. "
                "If that was edited after it was imported, reload its module or restart Python"
            )

    def fresh_experiment(self) -> Any:
        experiment, module_values = self.experiment.unpack()
        for (module, name), value in module_values.items():
            owner, _, attribute = name.rpartition(".")
            setattr(resolved(importlib.import_module(module), owner), attribute, value)
        return experiment

    def fresh_values(self, point: Point) -> dict[str, Any]:
        return {name: axis[i].unpack() for (name, axis), i in zip(self.axes.items(), point.choices, strict=True)}


def job_for(grid: Grid) -> tuple[Job, dict[Point, str]]:
    """The job, and for each point a key that names its values and seed, whatever else is in the grid."""
    fingerprints = Fingerprints()
    axes, digests = {}, []
    for name, values in grid.axes.items():
        with concerning(f"{grid.name}, {name}"):
            axes[name] = [Parcel(value) for value in values]
            digests.append([f"{name}={fingerprints(value)[:32]}" for value in values])
            if len(set(digests[-1])) < len(values):
                raise InputError("a value is given twice")
    keys = {
        point: " ".join([*sorted(axis[i] for axis, i in zip(digests, point.choices, strict=True)), str(point.seed)])
        for point in grid.points()
    }
    installed, folder = installation(), os.getcwd()
    # An experiment is a closure of ours around the user's code, so the walk goes on into that.
    key = fingerprints([grid.experiment, installed, folder, grid.folder])
    module_values = {place: value for place, value in fingerprints.module_values.items() if _can_be_copied(value)}
    with concerning(grid.name):
        experiment = Parcel((grid.experiment, module_values))
    path = [each for each in map(os.path.abspath, sys.path) if not is_installed(each)]
    return Job(uuid.uuid4().hex, key, experiment, axes, installed, fingerprints.imported_code, folder, path), keys


def _can_be_copied(value: Any) -> bool:
    """Otherwise a worker keeps what its own import made. A bare object is a marker, known by its identity."""
    try:
        return type(value) is not object and bool(Parcel(value))
    except InputError:
        return False
