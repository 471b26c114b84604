"""Read CSV files, as programs write them and as spreadsheets save them."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from charset_normalizer import from_bytes

from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import File

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50

Columns = Mapping[str, Sequence[str]]
"""Each column that is needed, with the headings that it may have, the best first."""


@dataclass(frozen=True)
class Row:
    """One row's cells, by column."""

    cells: dict[str, str]
    """The text of each cell, by the name of its column."""
    place: str
    """The file and line, for error messages."""


def read_rows(file: File, columns: Columns, name: str = "", *, otherwise: str = "") -> list[Row]:
    """Read a CSV file, in any common encoding and with any common delimiter.

    `columns` has the headings that each column may have. `name` is what errors call the file.
    `otherwise` is advice to add to the error for a file with other headings.
    """
    name = name or file.name or "the file"
    content = from_bytes(file.content or b"").best()
    if content is None:
        raise Invalid(f"{name} is not text; save it as CSV")
    if rows := list(_rows(name, str(content), columns, otherwise)):
        return rows
    raise Invalid(f"{name} has no rows under its header")


def _rows(name: str, content: str, columns: Columns, otherwise: str) -> Iterator[Row]:
    delimiter, header_line, header = _find_header(name, content, columns, otherwise)
    positions = _positions(header, columns)
    lines = islice(io.StringIO(content, newline=None), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"{name}, line {header_line + 1}"
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise Invalid(
                    f"{place} has {len(cells)} cells and the header has {len(header)}; "
                    "put a text that contains the delimiter in quotation marks"
                )
            if any(cell.strip() for cell in cells) and _names(cells) != header:
                cells += [""] * len(header)
                yield Row({key: cells[at].strip() for key, at in positions.items()}, place)
            place = f"{name}, line {header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise Invalid(f"{place}: {error}; check its quotation marks") from error


def _find_header(
    name: str, content: str, columns: Columns, otherwise: str
) -> tuple[str, int, list[str]]:
    """The header may stand under a title, and it shows which delimiter the file uses."""
    for number, line in enumerate(islice(io.StringIO(content, newline=None), HEADER_WITHIN), 1):
        for delimiter in DELIMITERS:
            header = _names(cell.strip().strip('"') for cell in line.split(delimiter))
            if len(_positions(header, columns)) == len(columns):
                return delimiter, number, header
    wanted = " and one named ".join(" or ".join(headings) for headings in columns.values())
    way_out = otherwise and f"; {otherwise}"
    raise Invalid(f"{name} needs a header row with one column named {wanted}{way_out}")


def _positions(header: list[str], columns: Columns) -> dict[str, int]:
    return {
        key: header.index(heading)
        for key, headings in columns.items()
        for heading in reversed(headings)
        if header.count(heading) == 1
    }


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]
