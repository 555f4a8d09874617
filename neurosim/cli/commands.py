"""What each command does. Each returns whether all went well."""

import ast
import contextlib
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from neurosim.cli.trials import trial_network
from neurosim.errors import InputError, concerning, unknown
from neurosim.language.checking import constant_value
from neurosim.language.library import library_files, load_model, read_table, without_set
from neurosim.network.arguments import drawn_seed, whole_number
from neurosim.network.hardware import chosen_hardware, running_on
from neurosim.protocol.folder import REPORT, RunFolder
from neurosim.protocol.loading import Protocol, protocol_files
from neurosim.protocol.run import redraw
from neurosim.protocol.running import HardwareChoices, Setup
from neurosim.units import ms


def list_command() -> bool:
    """List the protocols and models."""
    sections: dict[str, dict[str, str]] = {"Protocols": {}, "Neuron models": {}, "Synapse models": {}}
    for name, path in protocol_files().items():
        sections["Protocols"][name] = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
    for name, path in library_files().items():
        table = read_table(path)
        sections[f"{table['kind'].title()} models"][name] = table["summary"]
    for title, entries in sections.items():
        print(title, *(f"  {name:26}{summary.removesuffix('.')}" for name, summary in entries.items()), "", sep="\n")
    return True


def show_command(name: str) -> bool:
    """Show a protocol's parameters, or a model's equations and method."""
    path = _file(name)
    if path.suffix == ".py":
        protocol = Protocol(path)
        print(protocol.description, "\nParameters (change them with --set KEY=VALUE):", sep="\n")
        print(*(f"  {key} = {value}" for key, value in protocol.defaults.items()), sep="\n")
        return True
    model: Any = load_model(name)
    print(path.read_text(encoding="utf-8-sig"))
    equations = [each for each in model.variables.values() if each.kind == "differential"]
    if any("event-driven" in each.flags for each in equations):
        print("# Event-driven equations are solved exactly.")
    if any("event-driven" not in each.flags for each in equations):
        print(
            f"# Method: {model.method}"
            + (f", in steps of at most {model.max_step * 1e3:g} ms" if model.max_step else "")
        )
    return True


def run_command(
    name: str,
    changes: list[str],
    parameters: Path | None,
    seed: int | None,
    hardware: HardwareChoices,
    out: Path,
    as_json: bool,
    resume: bool,
    checkpoint_every: float,
) -> bool:
    """Run a protocol, or repeat a saved run. Print its results and checks, and save it in a folder of its own."""
    if not checkpoint_every > 0:
        raise InputError("--checkpoint-every must be a positive number of seconds, or inf for never")
    _without_windows()
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        if name not in protocol_files() and RunFolder(name).is_run:
            _announce_code(RunFolder(name))
        asked = name, _changes(changes), parameters, seed, hardware
        setup = Setup.resuming(out, *asked) if resume else Setup.of(*asked)
        if setup.unfinished:
            print(f"resuming {setup.unfinished.path}", file=sys.stderr)
        run = replace(setup, checkpoint_every=checkpoint_every).run(out)
        print(*run.notes if as_json else [run], f"saved {run.folder}; open {Path(run.folder or '', REPORT)}", sep="\n")
    if as_json:
        print(run.to_json())
    return run.ok


def plot_command(folder: Path, formats: list[str] | None, using: Path | None) -> bool:
    """Redraw the figure of a saved run, or of each run in a folder, without simulating."""
    _without_windows()
    if not (runs := RunFolder.within(folder)) or RunFolder(folder).is_run:
        _plot(RunFolder(folder), formats, using)
        return True
    if using is not None:
        raise InputError(f"--using is for one run, such as {runs[0].path}")
    failures = 0
    for each in runs:
        try:
            if each.has_data or each.finished:
                _plot(each, formats, None)
            else:
                print(f"{each.path} has not finished")
        except InputError as error:
            print(f"neurosim: {error}", file=sys.stderr)
            failures += 1
    if failures:
        raise InputError(f"{failures} of the {len(runs)} runs could not be drawn")
    return True


def _plot(folder: RunFolder, formats: list[str] | None, using: Path | None) -> None:
    if using is None:
        _announce_code(folder)
    files = redraw(folder, formats or ["png"], using)
    print(f"saved {', '.join(map(str, files))}" if files else f"{folder.path}: its protocol has no figure")


def _announce_code(folder: RunFolder) -> None:
    if (description := folder.description()).origin is not None:
        print(f"running the code in {folder.protocol_file(description)}", file=sys.stderr)


def _without_windows() -> None:
    import matplotlib

    matplotlib.use("Agg")


def sweep_command(
    name: str,
    changes: list[str],
    parameters: Path | None,
    seeds: int,
    seed: int,
    workers: int | None,
    cluster: str | None,
    out: Path,
    resume: bool,
) -> bool:
    """Run a protocol for each combination of values and each seed, and save a table and a plot."""
    from neurosim.sweeps import sweep

    _without_windows()
    grid = _changes(changes)
    if len(grid) < len(changes):
        raise InputError("a parameter is set twice; give all its values at once, as in --set tau=10ms,20ms")
    chosen = range(seed, seed + whole_number(seeds, "--seeds", least=1))
    result = sweep(
        name, grid, seeds=chosen, workers=workers, cluster=cluster, out=out, resume=resume, parameters=parameters
    )
    for traceback in list(result.tracebacks.values())[:1]:
        print(traceback, file=sys.stderr)
    print(f"{result}\nsaved {', '.join(map(str, result.files))}")
    return result.ok


def validate_command(
    name: str | None,
    changes: list[str],
    parameters: Path | None,
    seed: int | None,
    hardware: HardwareChoices,
    duration: str | None,
) -> bool:
    """Check that Brian2 gets the same spikes and variables."""
    from neurosim.bridge import validate

    if (changes or parameters) and (name is None or _file(name).suffix != ".py"):
        raise InputError("--set and --parameters change the parameters of a protocol, so name one")
    with concerning("--duration"):
        chosen = None if duration is None else constant_value(duration)
    seed, failed = drawn_seed(seed), []
    names = [name] if name else [*library_files(), *(each for each in protocol_files() if Protocol(each).network)]
    for each in names:
        with running_on(chosen_hardware(*hardware)):
            net, usual = _network(each, _changes(changes), parameters, seed)
            report = validate(net, usual if chosen is None else chosen)
        print(f"{each}: {report}", flush=True)
        if not report.ok:
            failed.append(each)
    print(
        f"seed {seed}: {len(names) - len(failed)} of {len(names)} agree with Brian2"
        + f"; not {', '.join(failed)}" * bool(failed)
    )
    return not failed


def _network(name: str, changes: dict[str, str], parameters: Path | None, seed: int) -> tuple[Any, Any]:
    """What to validate, and for how long by default."""
    if (path := _file(name)).suffix != ".py":
        return trial_network(path, without_set(name)[1], seed), 100 * ms
    protocol = Protocol(path)
    if protocol.network is None:
        raise InputError(f"{name} does not define network(p, seed), so there is nothing to compare")
    return protocol.network(protocol.parameters(changes, parameters), seed), 300 * ms


def copy_command(name: str, destination: Path) -> bool:
    """Copy a protocol or model to a file that you can edit."""
    source = _file(name)
    if destination.is_dir():
        destination /= source.name
    elif destination.suffix != source.suffix:
        raise InputError(f"{destination} must be a folder, or end in {source.suffix}")
    try:
        text = source.read_bytes()
        with destination.open("xb") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"cannot copy to {destination}: {error.strerror}") from None
    use = (
        f"run it with: neurosim run {destination}"
        if source.suffix == ".py"
        else "pass its path wherever a model's name goes"
    )
    if parameter_set := without_set(name)[1]:
        use += f", as {destination}:{parameter_set} for that set"
    print(f"wrote {destination}; edit it, and {use}")
    return True


def _file(name: str) -> Path:
    library = protocol_files() | library_files()
    if without_set(name)[1] is not None:
        load_model(name)  # only a model has sets, and it must have this one
        name = without_set(name)[0]
    if name.endswith((".py", ".toml")):
        return Path(name)
    if name not in library:
        raise unknown("protocol or model", name, library)
    return library[name]


def _changes(settings: list[str]) -> dict[str, str]:
    for each in settings:
        if "=" not in each:
            raise InputError(f"--set needs KEY=VALUE, such as tau=20ms, not {each!r}")
    return {key.strip(): value.strip() for key, _, value in (each.partition("=") for each in settings)}
