"""From the bytes of a table to its cells and their names. What could be read in two ways is refused."""

import codecs
import io
import itertools
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurosim.data.headings import Heading, as_unit
from neurosim.errors import InputError
from neurosim.network.capacity import check_room

MOST_BYTES = 500 * 10**6
MOST_CELLS = 10**8
MOST_COLUMNS = 100_000
MISSING = {"", "na", "n/a", "#n/a", "nan", "-nan", "null", "none", "?", "-", "--", "."}
NUMBER = r"[+-]?+(?:[0-9]++(?:[.,][0-9]++|\.)?+|[.,][0-9]++)(?:[eE][+-]?[0-9]++)?+"
_WHOLE = r"[+-]?[0-9]+"
_HEAD = 1000  # rows with something in them that decide the layout
_HEAD_BYTES = 10**6
_PLAIN_FROM = 200_000  # bytes
_SPOILED_NUMBER = r"(?i)[\W_]*+\d[\W\d]*|[+-]?inf(inity)?|#[A-Z/0]+[!?]|##+"
_BYTES_FOR_A_CELL = 130  # as a Python string


class Cells(NamedTuple):
    """Rows and columns count from 1, as in a spreadsheet."""

    body: np.ndarray  # text, or numbers
    rows: np.ndarray
    names: pd.Series  # by the column's number
    separator: str
    first_row: int  # the one under the header, filled or not


def read_cells(path: Path) -> Cells:
    text = _text(path)
    head = re.sub(rb"(?m)^# +(?=[A-Za-z_\x80-\xff])", b"", text[:_HEAD_BYTES])  # numpy.savetxt puts # before its header
    if (separator := _separator(head)) == " ":
        head = re.sub(rb" ([(\[])", rb"\1", head)  # "time (ms)" is one name
    text = head + memoryview(text)[_HEAD_BYTES:]
    return _plain_numbers(text, separator) or _laid_out(text, separator)


def read_lines(path: Path) -> tuple[np.ndarray, str]:
    """The cells of a file without a header, whose lines differ in length; and the separator. Comments are left out."""
    text = re.sub(rb"(?m)^#.*\n?", b"", _text(path)).rstrip()
    unquoted = re.sub(rb'"[^"]*"', b"", text)
    separator = next((mark for mark in ";\t|," if mark.encode() in unquoted), " ")
    if not text:
        raise InputError("it holds no plain numbers")
    return _cells(text, separator), separator


def _plain_numbers(text: bytes, separator: str) -> Cells | None:
    """A long table with nothing else under its header need not become a string for each cell."""
    if len(text) <= _PLAIN_FROM or separator == ";":  # beside semicolons, a point may group thousands
        return None
    try:
        head = _laid_out(text[: text.rfind(b"\n", 0, _PLAIN_FROM)], separator)
    except InputError:
        return None
    body = text.split(b"\n", head.first_row - 1)[-1].rstrip(b"\n")
    if not len(head.rows) or body.translate(None, b"0123456789+-.eE\n " + separator.encode()):
        return None
    count, width = body.count(b"\n") + 1, head.names.index[-1]
    check_size(count, width)
    check_room(24 * count * width, 0)
    try:
        numbers = np.loadtxt(io.BytesIO(body), delimiter=None if separator == " " else separator, ndmin=2)
    except ValueError:
        return None
    if numbers.shape != (count, width) or not all(pd.Index(each).is_unique for each in numbers.T[: -len(head.names)]):
        return None
    return head._replace(body=numbers[:, -len(head.names) :], rows=head.first_row + np.arange(count))


def _laid_out(text: bytes, separator: str) -> Cells:
    cells = _cells(text, separator)
    filled = cells != ""
    rows = np.flatnonzero(filled.any(axis=1))
    start, names = _header(cells[rows[:_HEAD]])
    above, header_row, rows = rows[:start], rows[start - 1] + 1, rows[start:]
    if np.sum(matches(cells[above[:-1]], f"({NUMBER})?").all(axis=1)) > 1:
        raise InputError(f"there are rows of numbers above the header, row {header_row}; keep one table in a file")
    header = pd.Series(names, range(1, len(names) + 1), object)
    used = filled[rows].any(axis=0)
    if list(header.index[header != ""]) == [1] and used.sum() > 1:
        if separator in ", " and all_match(cells[rows, 0], _WHOLE):
            raise InputError(
                f"row {header_row} has one name, so row {rows[0] + 1} may hold several numbers, or one with a "
                "decimal comma or thousands separator; write plain numbers, or name every column"
            )
        header[:] = ""  # it was a title
    if separator == " " and len(rows) and (header != "").sum() > used.sum():
        raise InputError(
            f"row {header_row} has {(header != '').sum()} words for {used.sum()} columns; "
            "join the words of a name, as in spike_time, or remove that row"
        )
    used |= (header != "").to_numpy()
    body, header, rows = cells[np.ix_(rows, used)], header[used], rows + 1

    if (header == "").all():
        _refuse_numbered_header(body, rows[0])
    else:
        if header.iloc[0] in ("", "Unnamed: 0") and len(header) > 1 and _is_index(body[:, 0]):
            body, header = body[:, 1:], header.iloc[1:]
        for column in np.flatnonzero(header == ""):
            row = np.argmax(body[:, column] != "")
            raise InputError(
                f"row {rows[row]}, column {header.index[column]}: {body[row, column]!r:.60} has no name in the "
                f"header, row {header_row}; name every column, and quote numbers that hold the separator"
            )
    return Cells(body, rows, header, separator, header_row + 1 if start else rows[0])


def matches(cells: np.ndarray, pattern: str) -> np.ndarray:
    return np.frompyfunc(re.compile(pattern).fullmatch, 1, 1)(cells).astype(bool)


def all_match(cells: np.ndarray, pattern: str) -> bool:
    return all(map(re.compile(pattern).fullmatch, cells.flat))


def check_size(rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(f"it has more than the {MOST_COLUMNS:,} columns that a table may have")
    if rows * columns > MOST_CELLS:
        raise InputError(f"{rows:,} rows of {columns:,} are more than the {MOST_CELLS:,} cells that a table may have")


def _text(path: Path) -> bytes:
    """In UTF-8, with plain line ends."""
    if (size := path.stat().st_size) > MOST_BYTES:
        raise InputError(f"it has {size / 1e6:,.0f} MB, and a table may have {MOST_BYTES / 1e6:g} MB; save it as .npy")
    text = path.read_bytes()
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        text = text.decode("utf-16", errors="replace").encode()
    if b"\0" in text:
        raise InputError("it is not text in UTF-8, or in UTF-16 with a byte-order mark; save it as CSV")
    for written, plain in {"\ufeff": "", "\r\r\n": "\n", "\r\n": "\n", "\r": "\n", "−": "-"}.items():
        if written.encode()[:1] in text:  # a search for one byte is many times quicker
            text = text.replace(written.encode(), plain.encode())
    return text


def _separator(head: bytes) -> str:
    """Commas come late, because they may be decimal marks. Lines without a number may be titles or names."""
    head = re.sub(rb'"[^"]*"', b"0", head)
    numbered = (line for line in head.split(b"\n") if re.search(rb"(?<![\w.])\.?\d", line))
    lines = list(itertools.islice(numbered, _HEAD))[::-1] or [re.sub(rb" +", b"", head)]
    lines = lines[: max(len(lines) // 2, 1)]  # titles are on top, and in a short table they may outnumber the rest
    for mark in ";\t|, ":
        if 2 * sum(mark.encode() in line.strip(b" ") for line in lines) > len(lines):
            return mark
    return "\t"  # one column


def _cells(text: bytes, separator: str) -> np.ndarray:
    rows, mark = text.count(b"\n") + 1, separator.encode()
    check_size(rows - 1, 1)
    if separator == " ":
        width = max((len(line.split(None, MOST_COLUMNS)) for line in io.BytesIO(text)), default=1)
    else:
        check_size(rows - 1, 1 + int(text.count(mark) / rows + 1e-3))  # the mean width takes no pass over the lines
        width = 1 + max(map(bytes.count, io.BytesIO(text), itertools.repeat(mark)), default=0)
    check_size(rows - 1, width)
    check_room(_BYTES_FOR_A_CELL * rows * width, 0)
    try:
        cells = pd.read_csv(
            io.BytesIO(text),
            sep=r"\s+" if separator == " " else separator,
            names=range(width),
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            encoding_errors="replace",  # numbers are ASCII in every code page, so this can only spoil a name
        )
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
        raise InputError(f"it is not a table; look for a stray quotation mark ({str(error).strip()})") from None
    return np.frompyfunc(str.strip, 1, 1)(cells.to_numpy(object))


def _header(head: np.ndarray) -> tuple[int, np.ndarray]:
    """How many of the first rows come before the body, and the names that they give the columns."""
    numbers = matches(head, NUMBER).sum(axis=1)
    if not numbers.any():
        if len(head) == 1 and _is_header(head[0]):
            return 1, head[0]
        example = f"; its last row has {max(head[-1], key=len)!r:.60}" if len(head) else ""
        raise InputError(f"it holds no plain numbers{example}")
    # A title may hold a number too, so the header is the last row of words above the first full row.
    first_full = int(np.argmax(numbers >= np.median(numbers[numbers > 0])))
    worded = [row for row in range(first_full) if _is_header(head[row])]
    while len(worded) > 1 and _is_spoiled_sample(head[worded[-1]], head[worded[-2]], head[first_full:]):
        worded.pop()
    if not worded:
        return 0, np.full(head.shape[1], "", object)
    names = head[worded[-1]]
    if len(worded) > 1 and _gives_units(names, above := head[worded[-2]]):
        names = np.array([*map(_with_unit, above, map(as_unit, names))], object)
    return worded[-1] + 1, names


def _is_header(row: np.ndarray) -> bool:
    if list(row[row != ""]) == [str(each) for each in range((row != "").sum())] and row[0] == "":
        return True  # as pandas writes an array with its index
    values = matches(row, _SPOILED_NUMBER) | matches(row, NUMBER)
    return not values.any() and not all(each.lower() in MISSING and each != "nA" for each in row)


def _is_spoiled_sample(row: np.ndarray, above: np.ndarray, below: np.ndarray) -> bool:
    """Such as "3 mV, 4 mV", "about 3" or "cell a, NaN" under the real header."""
    filled, used = row != "", (below != "").any(axis=0)
    if not np.array_equal(above != "", used | filled) or _gives_units(row, above):
        return False
    numeric = r"[+-]?[.,]?\d.*|.* \d+\.\d+|NaN|nan|NA|[nN]/[aA]" if used.sum() > 1 else r"(?s)(.*\W)?\d.*"
    return bool(matches(row, numeric).any() or (used & ~filled)[1:].any() or (below == row)[:, filled].any())


def _gives_units(row: np.ndarray, above: np.ndarray) -> bool:
    """A lone capital is no evidence: A and V are names as often as units."""
    return any(re.fullmatch("s|..+", as_unit(each)) for each in row) and (above[row != ""] != "").all()


def _with_unit(name: str, unit: str) -> str:
    if Heading.of(name).unit() is None:
        return f"{name} ({unit})" if unit else name
    if unit and Heading("", unit).unit() != Heading.of(name).unit():
        raise InputError(f"the column {name!r:.60} has another unit, {unit}, under its name")
    return name


def _is_index(column: np.ndarray) -> bool:
    numbered = "".join(column).isdigit() and all(column)
    return pd.Index(column, object).is_unique and (numbered or not matches(column, f"({NUMBER})?").any())


def _refuse_numbered_header(body: np.ndarray, row: int) -> None:
    width = body.shape[1]
    numbered = list(body[0]) == [str(each) for each in range(width)]
    if numbered and (width > 1 or not all_match(body, _WHOLE)):
        raise InputError(
            f"row {row} counts from 0, so it may be a header or a sample; delete it, or put a row of names above it"
        )
