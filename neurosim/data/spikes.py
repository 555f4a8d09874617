"""Spike trains from tables, arrays and Neo objects."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurosim.data.files import counting_order
from neurosim.data.headings import COUNTER, TRIAL_NAME
from neurosim.data.layout import MISSING, NUMBER, all_match, matches
from neurosim.data.objects import in_floats, is_object, neo_members
from neurosim.data.tables import Column, Table, table_in
from neurosim.errors import InputError, concerning
from neurosim.network.arguments import whole_number
from neurosim.network.given import Spikes
from neurosim.units.dimension import TIME
from neurosim.units.quantity import finite, in_si, join, scalar_in_si

MOST_NEURONS = 10**7
_ROUNDING = 1e-9  # seconds; 300 ms and 0.3 s differ in their last bit
_NEURON_NAME = rf"(spike)?(neuron|cell|unit|cluster|sender|source|node|channel|electrode){COUNTER}|i|g?id"
_GROUP_NAME = (
    "(tetrode|shank|probe|pop|population|group|layer|area|region|animal|mouse|rat|subject|slice|file|"
    f"session|recording|run|block|epoch|condition|stim|stimulus){COUNTER}"
)
_HOW = "say what each column holds, as in columns='neuron, time', with - for one to leave out"

_Found = tuple[np.ndarray, np.ndarray, Sequence[Any]]  # neurons, seconds, and a label for each neuron


def read_spikes(
    source: Any,
    unit: Any = None,
    *,
    columns: str | Sequence[str] | None = None,
    size: int | None = None,
    start: Any = None,
    renumber: bool = False,
) -> Spikes:
    """Spikes for `net.spike_source`, `ns.apply_rule`, `ns.analysis` and `ns.plot.raster`.

    Args:
        source: A CSV, TSV or NPY file or a DataFrame; or Neo's SpikeTrain, a list of them, a Segment or a Block.
        unit: That of the times, unless the source states it. For counts of samples, one over their rate.
        columns: What each column holds, if the names do not say: "neuron", "time", or "-" to leave it out.
            "trains" alone means that each column has the times of one neuron, and "rows" that each row has.
        size: The number of neurons, if the last ones may be silent.
        start: The time in the source that becomes time 0. Earlier spikes are left out.
        renumber: Number the neurons that occur from 0 up, and keep the source's numbers as `.labels`.
    """
    with concerning("read_spikes"):
        with concerning("start"):
            origin = 0.0 if start is None else scalar_in_si(start, TIME)
        if is_object(source):
            neurons, times, labels = _from_neo(neo_members(source, "spiketrains", unit=unit, columns=columns))
        else:
            form = columns if isinstance(columns, str) else None
            with table_in(source, turned=form == "rows", empty_rows=True) as table:
                if form in ("trains", "rows"):
                    neurons, times, labels = _from_trains(table, unit)
                else:
                    neurons, times, labels = _from_rows(table, unit, columns, renumber)
        if size is None and isinstance(source, pd.DataFrame) and isinstance(labels, range):
            size = max(source.attrs.get("neurons", 0), len(labels))  # as `to_pandas` notes it
        size = whole_number(len(labels) if size is None else size, "size", least=len(labels), most=MOST_NEURONS)
    if start is not None:
        kept = times >= origin - _ROUNDING
        neurons, times = neurons[kept], np.maximum(times[kept] - origin, 0)
    order = _time_order(neurons, times)
    spikes = Spikes(neurons[order], join(times[order], TIME), size)
    spikes.labels = range(size) if isinstance(labels, range) else [*labels, *[None] * (size - len(labels))]
    return spikes


def _time_order(neurons: np.ndarray, times: np.ndarray) -> Any:
    """By time, then by neuron, so that the order of rows does not matter."""
    later, higher = np.diff(times), np.diff(neurons)
    if ((later > 0) | ((later == 0) & (higher >= 0))).all():
        return slice(None)
    return np.argsort(times + 1j * neurons)  # complex numbers sort by both parts, faster than lexsort does


def _from_neo(trains: list[Any]) -> _Found:
    times = []
    for number, train in enumerate(trains):
        with concerning(f"train {number}"):
            times.append(in_si(in_floats(train), TIME))
            if times[-1].ndim != 1:
                raise InputError(f"expected a row of times, got the shape {times[-1].shape}")
    labels = [getattr(train, "name", None) or number for number, train in enumerate(trains)]
    return _joined(times, labels)


def _from_trains(table: Table, unit: Any) -> _Found:
    """A column for each neuron. The shorter ones end in gaps."""
    trains, columns = [], [each for each in table.columns if each.kind == "row" or not each.holds_only_words]
    numbers = table.numbers(columns, gaps=True)
    _check_places(table, numbers)
    for column, times in zip(columns, numbers.T, strict=True):
        for row in np.flatnonzero(np.isnan(times[:-1]) & ~np.isnan(times[1:]))[:1]:
            raise InputError(f"{table.place(row, column)}: a value is missing inside the train")
        times = times[~np.isnan(times)]
        if len(times) > 1 and times[-1] == 0 and times.max() > 0:
            raise InputError(f"{column} ends in 0, which may be padding; pad with NaN, or sort the times")
        trains.append(_in_seconds(times, column, unit))
    return _joined(trains, [each.title or number for number, each in enumerate(columns)])


def _check_places(table: Table, numbers: np.ndarray) -> None:
    """Whether it is sure which neuron a time belongs to."""
    for place, column in enumerate(table.columns, 1) if table.separator else ():
        if not table.has_names and column.number != place:
            raise InputError(f"column {place} is empty; remove it, or write NaN into it if it is a silent neuron")
        if table.separator == " " and column.kind == "column" and column.cells.dtype == object and "" in column.cells:
            raise InputError(
                "its rows differ in length, and spaces do not tell which column has ended; pad them with NaN, "
                "or give columns='rows' if each row has the times of one neuron"
            )
    count, cells = numbers.shape[1], table.columns[0].cells if table.columns else np.empty(0)
    if table.separator == "\t" and count == 1 and cells.dtype == object and "," in "".join(cells):
        raise InputError(
            "its commas may be decimal marks or separators; give columns='time' for one train, "
            "or end short rows with commas"
        )
    if not table.has_names and count > 1 and numbers[:1].tolist() in ([[*range(count)]], [[*range(1, count + 1)]]):
        raise InputError(
            "the trains start with 0, 1, ... or 1, 2, ..., which may be the neurons' numbers; "
            "start each with a name instead, such as cell1"
        )


def _joined(trains: list[np.ndarray], labels: list[Any]) -> _Found:
    return np.repeat(np.arange(len(trains)), [len(each) for each in trains]), np.concatenate([[], *trains]), labels


def _in_seconds(times: np.ndarray, column: Column, unit: Any) -> np.ndarray:
    with np.errstate(over="ignore"):
        return finite(times * column.unit(unit, "unit", TIME).magnitude)


def _from_rows(table: Table, unit: Any, columns: Any, renumber: bool) -> _Found:
    """A row for each spike."""
    roles = _roles_by_name(table) if columns is None else table.by_role(columns, ["neuron", "time"])
    if columns is None and len(table.columns) == 1 and not roles["time"]:
        raise InputError(f"its only column is called {table.listed()}; if that holds times, give columns='time'")
    if len(roles["time"]) != 1 or len(roles["neuron"]) > 1:
        raise InputError(
            f"expected one column of times and at most one of neurons, but its columns are {table.listed()}; {_HOW}, "
            "or columns='trains' if each has the times of one neuron, or columns='rows' if each row has"
        )
    (time,), neuron = roles["time"], next(iter(roles["neuron"]), None)
    named = neuron is not None and _has_names(neuron)
    numbers = table.numbers([time] if neuron is None or named else [time, neuron])
    times = _in_seconds(numbers[:, 0], time, unit)
    if neuron is None:
        for row in np.flatnonzero((np.diff(times) < 0) & (np.diff(table.rows) > 1))[:1] if table.separator else ():
            raise InputError(
                f"the times start again after the empty row {table.rows[row] + 1}, so they may be those of several "
                "neurons or trials; add a column of neurons, or remove the empty row"
            )
        return np.zeros(len(times), np.intp), times, range(1)
    neurons, labels = _named(table, neuron) if named else _numbered(table, neuron, numbers[:, 1], renumber)
    return neurons, times, labels


def _roles_by_name(table: Table) -> dict[str, list[Column]]:
    if len(table.columns) == 1 and not table.columns[0].title:
        return {"time": table.columns, "neuron": []}
    times = [each for each in table.columns if each.heading.is_time]
    neurons = [each for each in table.columns if re.fullmatch(_NEURON_NAME, each.heading.name)]
    # To leave out a column that tells neurons or trials apart would pour their spikes into one train.
    for column in table.columns if len(times) == 1 else []:
        suspect = re.fullmatch(TRIAL_NAME, column.heading.name) if neurons else column is not times[0]
        if suspect and len(pd.unique(column.cells)) > 1:
            raise InputError(f"{column} may tell {'trials' if neurons else 'neurons or trials'} apart; {_HOW}")
        if len(neurons) == 1 and re.fullmatch(_GROUP_NAME, column.heading.name):
            cells = pd.DataFrame({"neuron": neurons[0].cells, "group": column.cells}).drop_duplicates()
            if not cells["neuron"].is_unique:
                raise InputError(f"{column} differs within a neuron, so it may tell neurons or trials apart; {_HOW}")
    return {"time": times, "neuron": neurons}


def _has_names(column: Column) -> bool:
    """Among numbers, a word is a slip and no name."""
    if column.cells.dtype != object or all_match(column.cells[:1], NUMBER):
        return False
    return not matches(pd.unique(column.cells), NUMBER).any()


def _named(table: Table, column: Column) -> tuple[np.ndarray, list[str]]:
    """In counting order, which puts cell2 before cell10."""
    codes, written = pd.factorize(column.cells)
    names = [unicodedata.normalize("NFC", each) for each in written]
    spellings: dict[str, str] = {}
    for code, name in enumerate(names):
        plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
        if plain in MISSING:
            fault = "a value is missing; fill it in, or remove the row"
        elif "\ufffd" in name:  # two names could differ in just that letter
            fault = f"a letter of {name!r:.60} cannot be read; save the table in UTF-8"
        elif not plain.isprintable():
            fault = f"{name!r:.60} has a character that does not show; remove it"
        elif plain in ("total", "sum", "mean", "average", "ms", "sec"):
            fault = f"{name!r} is no neuron; remove it"
        elif spellings.setdefault(plain, name) != name:
            fault = f"{name!r:.60} and {spellings[plain]!r:.60} may be one neuron; spell them alike, or further apart"
        else:
            continue
        raise InputError(f"{table.place(np.argmax(codes == code), column)}: {fault}")
    labels = sorted(set(names), key=counting_order)
    places = {name: place for place, name in enumerate(labels)}
    return np.array([places[name] for name in names])[codes], labels


def _numbered(table: Table, column: Column, numbers: np.ndarray, renumber: bool) -> tuple[np.ndarray, Sequence[int]]:
    for row in np.flatnonzero((numbers != np.floor(numbers)) | (numbers < 0) | (numbers >= 2**53))[:1]:
        cell = str(column.cells[row])
        raise InputError(f"{table.place(row, column)}: {cell!r:.60} is not a neuron's number, whole and from 0 up")
    neurons = numbers.astype(np.intp)
    if renumber:
        labels, neurons = np.unique(neurons, return_inverse=True)
        return neurons, labels.tolist()
    if (last := neurons.max(initial=-1)) >= MOST_NEURONS:
        raise InputError(
            f"{table.place(neurons.argmax(), column)}: neuron {last} is past the limit of {MOST_NEURONS:,}; "
            "renumber=True numbers them from 0"
        )
    return neurons, range(last + 1)
