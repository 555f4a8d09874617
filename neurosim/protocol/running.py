"""Running a protocol, and saving what it found."""

import itertools
import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from neurosim.errors import InputError
from neurosim.network.arguments import drawn_seed
from neurosim.network.hardware import chosen_hardware, running_on
from neurosim.protocol.checks import Check, spoken
from neurosim.protocol.loading import Protocol
from neurosim.units.quantity import split


@dataclass
class Outcome:
    """What a protocol's `run` returns: headline numbers, checks, and the arrays that its figure needs."""

    results: dict[str, Any] = field(default_factory=dict)
    checks: list[Check] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)


class Run:
    """One run of a protocol."""

    def __init__(self, protocol: Protocol, seed: int, parameters: dict[str, Any], outcome: Outcome) -> None:
        self._protocol = protocol
        self.protocol = protocol.name
        self.seed = seed
        self.parameters = parameters
        self.results, self.checks, self.data = outcome.results, outcome.checks, outcome.data
        self.files: list[Path] = []

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.checks)

    def figure(self) -> Any:
        """Draw the protocol's figure; None if it has none."""
        return self._protocol.figure(self.data) if self._protocol.figure else None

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

    def save(self, folder: str | os.PathLike[str]) -> list[Path]:
        """Write NAME.json, NAME.npz (SI units) and NAME.png. Later runs become NAME-2 and so on."""
        record = claim_name(Path(folder), self.protocol)
        record.write_text(self.to_json() + "\n", encoding="utf-8")
        self.files = [record, record.with_suffix(".npz")]
        arrays = {name: array for key, value in self.data.items() for name, array in _arrays(key, value).items()}
        np.savez(self.files[-1], **arrays)
        if (figure := self.figure()) is not None:
            import matplotlib.pyplot as plt

            self.files.append(record.with_suffix(".png"))
            figure.savefig(self.files[-1], dpi=150)
            plt.close(figure)
        return self.files

    def __repr__(self) -> str:
        results = [f"  {key}: {spoken(value)}" for key, value in self.results.items()]
        passed = f"{sum(check.ok for check in self.checks)} of {len(self.checks)} checks passed"
        return "\n".join([f"{self.protocol}, seed {self.seed}", *results, *map(str, self.checks), passed])


def run_protocol(
    name: str | os.PathLike[str],
    /,
    *,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    precision: str | None = None,
    device: str | None = None,
    **parameters: Any,
) -> Run:
    """Run a library protocol or a .py file. With `out`, save its results and figure in that folder.

    `threads`, `precision` and `device` apply to the networks that the protocol makes without naming its own.
    """
    protocol = Protocol(name)
    with running_on(chosen_hardware(threads, precision, device)):
        return run_loaded(protocol, protocol.parameters(parameters), seed, out)


def run_loaded(protocol: Protocol, parameters: Any, seed: int | None, out: str | os.PathLike[str] | None) -> Run:
    seed = drawn_seed(seed)
    if out is not None:
        claim_name(Path(out), protocol.name).unlink()  # a folder that cannot be written must fail before the run
    outcome = checked_outcome(protocol.run(parameters, seed), protocol.path)  # type: ignore[misc]
    run = Run(protocol, seed, parameters._asdict(), outcome)
    if out is not None:
        run.save(out)
    return run


def checked_outcome(outcome: Any, origin: object) -> Outcome:
    if not isinstance(outcome, Outcome):
        raise InputError(f"{origin}: run must return an ns.Outcome, not {outcome!r:.80}")
    if not all(isinstance(check, Check) for check in outcome.checks):
        raise InputError(f"{origin}: each check must be an ns.Check")
    return outcome


def claim_name(folder: Path, name: str, suffix: str = ".json") -> Path:
    """Create a file under a name that no earlier run in the folder has."""
    for count in itertools.count(1):
        record = folder / f"{name}{f'-{count}' if count > 1 else ''}{suffix}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not any(record.with_suffix(other).exists() for other in (".npz", ".png")):
                record.touch(exist_ok=False)
                break
        except OSError as error:
            if not record.exists():
                raise InputError(f"cannot save results in {folder}: {error.strerror}") from None
    return record


def _arrays(key: str, value: Any) -> dict[str, Any]:
    """Whatever a run has made must be saved: what is no array goes in parts, or as text."""
    try:
        return {f"{key}_" if key in ("file", "allow_pickle") else key: split(value)[0]}  # savez's own arguments
    except InputError:
        if not isinstance(value, dict | list | tuple):
            return {key: np.asarray(value, str)}
    parts = value.items() if isinstance(value, dict) else enumerate(value)
    return {name: array for part, each in parts for name, array in _arrays(f"{key}_{part}", each).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return _plain((split(value)[0] if value.dtype.kind == "f" else value).tolist())
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    return None if isinstance(value, float) and not np.isfinite(value) else value
