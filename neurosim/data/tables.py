"""Tables as people save them, and the numbers in them. What could be read in two ways is refused."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurosim.data.arrays import read_array
from neurosim.data.files import reading
from neurosim.data.headings import Heading, agreed_unit
from neurosim.data.layout import MISSING, NUMBER, all_match, check_size, matches, read_cells, read_lines
from neurosim.errors import InputError, concerning
from neurosim.units.dimension import Dimension

SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gdf", ".atf")
_MAYBE_THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}|[^.,]*"


class Column(NamedTuple):
    """Its cells are numbers, or text."""

    number: int
    title: str
    cells: np.ndarray
    kind: str = "column"  # what it is in the source

    def __str__(self) -> str:
        return f"{self.kind} {self.number}" + f" ({self.title!r:.60})" * bool(self.title)

    @property
    def heading(self) -> Heading:
        return Heading.of(self.title)

    @property
    def holds_only_words(self) -> bool:
        """Whether it has text, and none that starts like a number."""
        words = set(self.cells) if self.cells.dtype == object else set()
        return not any(re.match(r"\W*\d", each) for each in words) and any(w.lower() not in MISSING for w in words)

    def unit(self, given: Any, option: str, dimension: Dimension | None = None) -> Any:
        with concerning(self):
            return agreed_unit(self.heading.unit(dimension), given, option, dimension)


class Table:
    """Columns, and the number by which messages call each row: from 1 in a text file, else from 0."""

    def __init__(self, columns: list[Column], rows: Any, separator: str = "") -> None:
        self.columns, self.rows, self.separator = columns, rows, separator

    @classmethod
    def of_text(cls, path: Path, empty_rows: bool = False) -> "Table":
        """`empty_rows` allows them even in a table of one column."""
        body, rows, names, separator, first_row = read_cells(path)
        if len(names) == 1 and not empty_rows:
            for count in np.flatnonzero(rows != first_row + np.arange(len(rows)))[:1]:
                raise InputError(
                    f"row {first_row + count} is empty, which in a table of one column may be a missing value"
                )
        return cls([Column(*each) for each in zip(names.index, names, body.T, strict=True)], rows, separator)

    @classmethod
    def of_lines(cls, path: Path) -> "Table":
        """Each line as a column. If all start with a word, that is its name."""
        lines, separator = read_lines(path)
        named = int(not matches(lines[:, 0], f"(?i)({NUMBER}|nan?)?").any())
        columns = [Column(number, line[0] * named, line[named:]) for number, line in enumerate(lines, 1)]
        return cls(columns, range(named + 1, lines.shape[1] + 1), separator).turned()

    def turned(self) -> "Table":
        """For messages, when its columns are the rows of the source."""
        return Table([each._replace(kind="row") for each in self.columns], self.rows, self.separator)

    @classmethod
    def of_array(cls, array: np.ndarray) -> "Table":
        titles = array.dtype.names
        if array.ndim != 1 and (titles or array.ndim != 2 or not array.shape[1]):
            raise InputError(f"expected the shape (rows,) or (rows, columns), got {array.shape}")
        check_size(0, len(titles) if titles else array.shape[1] if array.ndim == 2 else 1)
        named = [(key, array[key]) for key in titles] if titles else [("", each) for each in np.atleast_2d(array.T)]
        for _, cells in named:
            if cells.dtype.kind not in "iuf" or cells.ndim != 1:
                raise InputError(f"expected real numbers, got the type {array.dtype!s:.80}")
        return cls([Column(number, *each) for number, each in enumerate(named)], range(len(array)))

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> "Table":
        frame = frame.reset_index(drop=not any(frame.index.names), allow_duplicates=True)
        columns = []
        for number, (title, series) in enumerate(frame.items()):
            if (cells := np.asarray(series)).dtype.kind not in "iuf":
                cells = np.array(["" if each is None else str(each).strip() for each in series], object)
                cells[series.isna()] = ""
            if title != "Unnamed: 0":  # an index that was written to a file and read back
                columns.append(Column(number, title if isinstance(title, str) else "", cells))
        return cls(columns, range(len(frame)))

    def place(self, row: Any, column: Column) -> str:
        return f"{column}, column {self.rows[row]}" if column.kind == "row" else f"row {self.rows[row]}, {column}"

    @property
    def has_names(self) -> bool:
        return any(each.title for each in self.columns)

    def listed(self) -> str:
        titles = [f"{each.title!r:.40}" for each in self.columns if each.title]
        return ", ".join(titles[:8]) + ", ..." * (len(titles) > 8) if titles else f"{len(self.columns)} without names"

    def by_role(self, roles: Any, known: Sequence[str]) -> dict[str, list[Column]]:
        """The columns, sorted by what the user says that each holds. "-" leaves one out."""
        roles = re.findall(r"[^,\s]+", roles) if isinstance(roles, str) else roles
        if not isinstance(roles, list | tuple) or not all(isinstance(r, str) and r in [*known, "-"] for r in roles):
            raise InputError(f"columns= takes {', '.join(known)} or - for each column, not {roles!r:.80}")
        if len(roles) != len(self.columns):
            raise InputError(f"columns= needs a word for each of the {len(self.columns)} columns, and has {len(roles)}")
        return {key: [each for each, role in zip(self.columns, roles, strict=True) if role == key] for key in known}

    def numbers(self, columns: Sequence[Column], gaps: bool = False) -> np.ndarray:
        """Finite floats, shaped (rows, columns). With `gaps`, a missing value is NaN."""
        values = np.empty((len(self.rows), len(columns)))
        marked: dict[str, list[Column]] = {",": [], ".": []}
        for place, column in enumerate(columns):
            values[:, place] = self._parsed(column, marked) if column.cells.dtype == object else column.cells
        self._check_marks(marked)
        for row, place in np.argwhere(np.isinf(values) if gaps else ~np.isfinite(values))[:1]:
            where, cell = self.place(row, columns[place]), str(columns[place].cells[row])
            if np.isnan(values[row, place]):
                raise InputError(f"{where}: a value is missing; fill it in, or remove the row")
            raise InputError(f"{where}: {cell!r:.60} is too large")
        return values

    def _parsed(self, column: Column, marked: dict[str, list[Column]]) -> np.ndarray:
        """It also notes the column under the decimal marks that it uses."""
        cells, text = column.cells, "".join(column.cells)
        for mark in filter(text.__contains__, marked):
            marked[mark].append(column)
        pointed: Any = np.frompyfunc(str.replace, 3, 1)(cells, ",", ".") if "," in text else cells
        # Of these characters, Python's float accepts nothing but plain numbers, so no pattern need be tried.
        if text.isascii() and not text.encode().translate(None, b"0123456789+-.,eE"):
            try:
                return np.where(cells == "", "nan", pointed).astype(float)
            except ValueError:
                pass
        plain = matches(cells, NUMBER)
        for row in np.flatnonzero(~plain):
            if cells[row].lower() not in MISSING:
                raise InputError(
                    f"{self.place(row, column)}: {cells[row]!r:.60} is not a plain number, "
                    "without unit or thousands separator"
                )
        return np.where(plain, pointed, "nan").astype(float)

    def _check_marks(self, marked: dict[str, list[Column]]) -> None:
        def first(mark: str) -> tuple[str, str]:
            column = marked[mark][0]
            return next((self.place(row, column), cell) for row, cell in enumerate(column.cells) if mark in cell)

        if marked[","] and marked["."]:
            (place, cell), (other_place, other) = first(","), first(".")
            raise InputError(f"{place} has {cell!r} but {other_place} has {other!r}; use one decimal mark and no other")
        # Semicolons come from countries where a point may group thousands.
        for mark in ",." if self.separator == ";" else ",":
            if marked[mark] and all(all_match(each.cells, _MAYBE_THOUSANDS) for each in marked[mark]):
                place, cell = first(mark)
                raise InputError(
                    f"{place}: the mark in {cell!r} may set off decimals or thousands; "
                    "save the table without thousands separators, or with another number of decimals"
                )


@contextmanager
def table_in(source: Any, turned: bool = False, empty_rows: bool = False) -> Iterator[Table]:
    """The table in a DataFrame or a file; if `turned`, with its rows as columns. Errors inside name the file."""
    if isinstance(source, pd.DataFrame):
        yield Table.of_frame(source.T.reset_index(drop=True)).turned() if turned else Table.of_frame(source)
        return
    with reading(source) as path:
        if not path.is_file() or path.suffix.lower() not in (*SUFFIXES, ".npy"):
            raise InputError(f"a table is read from a {', '.join(SUFFIXES)} or .npy file")
        if path.suffix.lower() == ".npy":
            yield Table.of_array(read_array(path).T).turned() if turned else Table.of_array(read_array(path))
        else:
            yield Table.of_lines(path) if turned else Table.of_text(path, empty_rows)
