"""The command line's grammar and exit statuses."""

import argparse
import os
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path

import neurosim
from neurosim.cli import commands
from neurosim.errors import NeurosimError, SimulationError
from neurosim.network.hardware import DEVICES, PRECISIONS, Hardware
from neurosim.network.journal import USUAL_INTERVAL
from neurosim.protocol.run import FORMATS


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="neurosim", description=neurosim.__doc__)
    parser.add_argument("--version", action="version", version=neurosim.__version__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str) -> argparse.ArgumentParser:
        function = getattr(commands, f"{name}_command")
        each = subparsers.add_parser(name, help=function.__doc__, description=function.__doc__)
        each.set_defaults(command=function)
        return each

    anything = "a protocol or model of the library, or your own .py or .toml file"
    command("list")
    command("show").add_argument("name", metavar="NAME", help=anything)
    run, plot, validate, sweep, copy = map(command, ("run", "plot", "validate", "sweep", "copy"))
    run.add_argument("name", metavar="NAME", help="a protocol of the library, your own .py file, or a run's folder")
    sweep.add_argument("name", metavar="NAME", help="a protocol of the library, or your own .py file")
    for each in (run, sweep):
        each.add_argument("--out", metavar="DIR", type=Path, default=Path("results"), help="default: results")
    run.add_argument("--json", dest="as_json", action="store_true", help="print only JSON, in SI units")
    run.add_argument("--resume", action="store_true", help="go on with this run where it was broken off")
    run.add_argument(
        "--checkpoint-every", metavar="SECONDS", type=float, default=USUAL_INTERVAL, help="of wall time; default: 60"
    )
    plot.add_argument("folder", metavar="DIR", type=Path, help="a run's folder, or one that holds runs")
    plot.add_argument("--format", dest="formats", choices=FORMATS, action="append", help="may repeat; default: png")
    plot.add_argument("--using", metavar="FILE", type=Path, help="draw with the figure(data) of this protocol file")
    validate.add_argument("name", metavar="NAME", nargs="?", help=f"{anything}; by default, the whole library")
    validate.add_argument("--duration", metavar="TIME", help="model time to compare, such as 2second")
    for each, example in ((run, "tau=20ms"), (validate, "tau=20ms"), (sweep, "tau=10ms,20ms")):
        each.add_argument(
            "--set", dest="changes", metavar="KEY=VALUE", action="append", default=[], help=f"such as {example}"
        )
        each.add_argument("--parameters", metavar="FILE", type=Path, help="a TOML file of values; --set wins")
    for each in (run, validate):
        each.add_argument("--seed", type=int, help="by default, one is drawn and shown")
        each.add_argument("--threads", metavar="N", type=int, help="by default, as many cores as help")
        each.add_argument("--precision", choices=PRECISIONS, help="default: float64")
        each.add_argument("--device", choices=DEVICES, help="default: cpu")
    sweep.add_argument("--seeds", metavar="N", type=int, default=1, help="how many for each combination; default: 1")
    sweep.add_argument("--seed", type=int, default=0, help="the first seed; default: 0")
    sweep.add_argument("--workers", metavar="N", type=int, help="local processes; by default, one for each core")
    sweep.add_argument("--cluster", metavar="ADDRESS", help="of a Dask scheduler, such as tcp://node1:8786")
    sweep.add_argument("--no-resume", dest="resume", action="store_false", help="run finished points again")
    copy.add_argument("name", metavar="NAME", help="a protocol or model of the library")
    copy.add_argument(
        "destination", metavar="TO", type=Path, nargs="?", default=Path(), help="a file or folder; default: here"
    )
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    """Returns 0 if all is well, 1 for a failed check or run, 2 for bad input, and 130 after Ctrl-C."""
    parser = _parser()
    parsed, rest = parser.parse_known_args(arguments)
    options = vars(parsed)
    if rest:
        hint = "; give each parameter as --set KEY=VALUE" * ("changes" in options)
        parser.error(f"unrecognized arguments: {' '.join(rest)}{hint}")
    if "device" in options:
        options["hardware"] = tuple(options.pop(key) for key in Hardware._fields)
    try:
        return 0 if options.pop("command")(**options) else 1
    except NeurosimError as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [
            f"{each.filename}, line {each.lineno}: "
            for each in frames
            if each.filename == str(Path(options.get("name") or ""))
        ]
        print(f"neurosim: {''.join(places[-1:])}{error}", file=sys.stderr)
        return 1 if isinstance(error, SimulationError) else 2
    except BrokenPipeError:  # a reader such as `head` has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        print("neurosim: interrupted" + "; to go on, add --resume" * ("checkpoint_every" in options), file=sys.stderr)
        return 130
