"""Running a protocol, for the first time or again from a run's folder."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

from neurosim.engine.gpu.card import card
from neurosim.errors import InputError, SimulationError, concerning
from neurosim.language.models import Model
from neurosim.network.arguments import drawn_seed
from neurosim.network.hardware import Hardware, chosen_hardware, running_on
from neurosim.network.journal import USUAL_INTERVAL, Journal, keeping
from neurosim.network.witness import noting_use
from neurosim.pages.text import table_of
from neurosim.protocol.checks import checked_outcome
from neurosim.protocol.description import Description, versions
from neurosim.protocol.folder import CHECKPOINTS, PARAMETERS, RESULTS, SOURCE, RunFolder
from neurosim.protocol.loading import Protocol, protocol_files
from neurosim.protocol.run import Run

FilePath = str | os.PathLike[str]
HardwareChoices = tuple[int | None, str | None, str | None]  # threads, precision and device; None for no choice


def run_protocol(
    name: FilePath,
    /,
    *,
    seed: int | None = None,
    out: FilePath | None = None,
    parameters: FilePath | None = None,
    resume: bool = False,
    threads: int | None = None,
    precision: str | None = None,
    device: str | None = None,
    **changes: Any,
) -> Run:
    """Run a library protocol or a .py file, or repeat the run that is saved in a folder.

    Keywords set the protocol's parameters, and win over those in the TOML file `parameters`. With `out`, the run
    gets a new folder in there; or with `resume`, it goes on in the one where it was broken off. `threads`,
    `precision` and `device` apply to the networks that the protocol makes without naming its own.
    """
    asked = name, changes, parameters, seed, (threads, precision, device)
    return (Setup.resuming(out, *asked) if resume else Setup.of(*asked)).run(out)


@dataclass
class Setup:
    """A run that is ready to start. All bad input that can be seen by now has been refused."""

    protocol: Protocol
    parameters: Any
    description: Description
    notes: list[str] = field(default_factory=list)
    original: RunFolder | None = None  # of a run that is repeated as it was
    unfinished: RunFolder | None = None  # of the run that this one goes on with
    checkpoint_every: float = USUAL_INTERVAL

    @classmethod
    def of(
        cls,
        name: FilePath,
        changes: Mapping[str, Any],
        file: FilePath | None = None,
        seed: int | None = None,
        hardware: HardwareChoices = (None, None, None),
    ) -> Self:
        if not isinstance(name, str | os.PathLike):
            raise InputError(f"expected a protocol's name, a .py file or a run's folder, got {name!r:.80}")
        if _is_folder(name):
            return cls.repeating(RunFolder(name), changes, file, seed, hardware)
        with running_on(chosen := chosen_hardware(*hardware)):
            protocol = Protocol(name)
        parameters = protocol.parameters(changes, file)
        return cls(protocol, parameters, Description.of(protocol, parameters._asdict(), drawn_seed(seed), chosen))

    @classmethod
    def repeating(
        cls,
        folder: RunFolder,
        changes: Mapping[str, Any] = {},
        file: FilePath | None = None,
        seed: int | None = None,
        hardware: HardwareChoices = (None, None, None),
    ) -> Self:
        """The run in `folder`, finished or not, with whatever is given anew. This runs a user's protocol file."""
        before = folder.description()
        with running_on(before.hardware), running_on(chosen := chosen_hardware(*hardware)):
            protocol = folder.protocol(before)
        given = protocol.values(changes, file)
        for value in given.values():  # a model file that is named again is meant as it is now
            protocol.sources.forget(value)
        kept = protocol.values({}, folder.path / PARAMETERS)
        with concerning(folder.path):
            for key in sorted(before.unsaved.keys() - given.keys()):
                raise InputError(f"no file could hold its {key}, {before.unsaved[key]}; give that parameter again")
            for each in before.inputs:
                if each.parameter not in given and each.parameter in kept and not before.has_copy(each):
                    kept[each.parameter] = each.found_for(kept[each.parameter])
        parameters = protocol.parameters({})._replace(**(kept | given))
        seed = before.seed if seed is None else drawn_seed(seed)
        description = Description.of(protocol, parameters._asdict(), seed, chosen)
        original = folder if not given and seed == before.seed else None
        return cls(protocol, parameters, description, _differences(folder, before, protocol), original)

    @classmethod
    def resuming(
        cls,
        out: FilePath | None,
        name: FilePath,
        changes: Mapping[str, Any],
        file: FilePath | None,
        seed: int | None,
        hardware: HardwareChoices,
    ) -> Self:
        """The run in the folder `name`; or else the latest in `out` that was started so and has not finished."""
        setup = cls.of(name, changes, file, seed, hardware)
        if _is_folder(name):
            folder = RunFolder(name)
            if not setup.original or hardware[1] not in (None, folder.description().hardware.precision):
                raise InputError(f"the run in {folder.path} can go on only with its own parameters, seed and precision")
        else:
            folder, asked = _unfinished_run(out, setup.description, seed, hardware[1]), setup.protocol.path
            setup = cls.repeating(folder, hardware=hardware)
            if not setup.protocol.path.samefile(asked):
                setup.notes.append(
                    f"{asked} has changed since the run began, so it went on with {setup.protocol.path}."
                )
        return replace(setup, original=None, unfinished=folder)

    def run(self, out: FilePath | None = None) -> Run:
        """With `out`, in a new folder. That stays after Ctrl-C or a failed simulation, and goes after other errors."""
        if self.unfinished:
            return self.run_into(self.unfinished)
        if out is None:
            return self._simulate(lambda: None)
        folder = RunFolder.claim(out, self.description)
        try:
            return self.run_into(folder)
        except Exception as error:
            if not isinstance(error, SimulationError):
                folder.abandon()
            raise

    def run_into(self, folder: RunFolder) -> Run:
        """In a folder that was claimed for this run, now or earlier."""
        journal = Journal(folder.path / CHECKPOINTS, self.checkpoint_every, resuming=self.unfinished is not None)
        with folder.occupied(), keeping(journal):
            run = self._run_in(folder)
            shutil.rmtree(journal.folder, ignore_errors=True)
        return run

    def _run_in(self, folder: RunFolder) -> Run:
        before = folder.description()
        if before.finished is not None:
            raise InputError(f"the run in {folder.path} has finished, and is never overwritten")
        now = self.description
        if now.seed != before.seed or any(now.sources.get(name, old) != old for name, old in before.sources.items()):
            raise InputError(f"the run in {folder.path} began with another seed or another version of its protocol")
        now.started, now.origin = before.started, before.origin
        now.sources |= before.sources
        now.model_files |= before.model_files
        run = self._simulate(lambda: folder.describe(now))
        run.save_into(folder)
        return run

    def _simulate(self, on_new_source: Callable[[], None]) -> Run:
        protocol, description = self.protocol, self.description
        if description.hardware.device == "cuda":
            card()  # a missing GPU is an error even if the protocol makes no network
        with running_on(description.hardware), protocol.sources.noting(on_new_source), noting_use() as used:
            outcome = checked_outcome(protocol.run(self.parameters, description.seed), protocol.path)  # type: ignore[misc]
        description.hardware, unused = _as_used(description.hardware, used.hardware)
        models = used.models.values()
        run = Run(description, self.parameters._asdict(), outcome, lambda: _distinct_tables(models), protocol)
        run.notes = self.notes + unused + (_comparison(run, self.original) if self.original else [])
        return run


def _is_folder(name: FilePath) -> bool:
    return name not in protocol_files() and os.path.isdir(name)


def _unfinished_run(out: FilePath | None, asked: Description, seed: int | None, precision: str | None) -> RunFolder:
    if out is None:
        raise InputError("to resume, name the run's folder, or give the `out` that it is in")
    folders = [each for each in RunFolder.within(out) if each.path.name.startswith(asked.protocol)]
    unfinished = [each for each in folders if not each.finished]
    for folder in reversed(unfinished):
        if asked.continues(folder.description(), seed, precision):
            return folder
    hint = f". To go on with another, name its folder, such as {unfinished[-1].path}" if unfinished else ""
    raise InputError(f"{out} holds no unfinished run of {asked.protocol} with these parameters{hint}")


def _as_used(asked: Hardware, used: set[Hardware]) -> tuple[Hardware, list[str]]:
    """A choice that no network took gives way to the default in the run's record, and to a note."""
    notes = []
    for kind in ("device", "precision"):
        choice, default = getattr(asked, kind), Hardware._field_defaults[kind]
        if choice != default and all(getattr(each, kind) != choice for each in used):
            asked = asked._replace(**{kind: default})
            notes.append(f"No network used the {kind} {choice}. Learners and slice experiments always use {default}.")
    return asked, notes


def _distinct_tables(models: Iterable[Model]) -> list[dict[str, Any]]:
    return list({repr(table): table for table in map(table_of, models)}.values())


def _differences(folder: RunFolder, before: Description, protocol: Protocol) -> list[str]:
    notes = [
        f"The first run had {name} {version}, and this one has {versions()[name]}."
        for name, version in before.versions.items()
        if versions().get(name, version) != version
    ]
    name = protocol.path.name
    if protocol.in_library and protocol.sources.files[name] != before.sources[name]:
        notes.append(f"The library's {protocol.name} has changed; the first run used {folder.path / SOURCE / name}.")
    return notes


def _comparison(run: Run, original: RunFolder) -> list[str]:
    try:
        first, second = (json.loads(text) for text in ((original.path / RESULTS).read_bytes(), run.to_json()))
        same = all(first[key] == second[key] for key in ("results", "checks"))
    except (OSError, ValueError, LookupError, TypeError):  # there is nothing to compare with
        return []
    return [f"The results and checks {'are exactly' if same else 'DIFFER from'} those in {original.path}."]
