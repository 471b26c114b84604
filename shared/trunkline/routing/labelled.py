"""Read labelled texts from CSV files, as programs write them and as spreadsheets save them."""

import csv
import io
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from charset_normalizer import from_bytes

from trunkline.routing.classifier import Target
from trunkline_protocols.errors import Invalid

OUT_OF_SCOPE = "oos"
DELIMITERS = ",;\t|"
HEADER_WITHIN = 50


@dataclass(frozen=True)
class Labelled:
    text: str
    label: str
    place: str = ""
    """The file and line, for error messages."""


def read_labelled(path: Path) -> list[Labelled]:
    try:
        content = from_bytes(path.read_bytes()).best()
    except OSError as error:
        raise Invalid(f"cannot read {path}: {error.strerror}") from error
    if content is None:
        raise Invalid(f"{path} is not text; save it as CSV")
    if rows := list(_rows(path, str(content))):
        return rows
    raise Invalid(f"{path} has no rows under its header")


def _rows(path: Path, content: str) -> Iterator[Labelled]:
    delimiter, header_line, header = _find_header(path, content)
    lines = islice(io.StringIO(content, newline=None), header_line, None)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    place = f"{path}, line {header_line + 1}"
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells) and _names(cells) != header:
                yield _row(cells, header, place)
            place = f"{path}, line {header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise Invalid(f"{place}: {error}; check its quotation marks") from error


def _find_header(path: Path, content: str) -> tuple[str, int, list[str]]:
    """The header may stand under a title, and it shows which delimiter the file uses."""
    for number, line in enumerate(islice(io.StringIO(content, newline=None), HEADER_WITHIN), 1):
        for delimiter in DELIMITERS:
            header = _names(cell.strip().strip('"') for cell in line.split(delimiter))
            if header.count("text") == header.count("label") == 1:
                return delimiter, number, header
    raise Invalid(f"{path} needs a header row with one column named text and one named label")


def _names(cells: Iterable[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]


def _row(cells: list[str], header: list[str], place: str) -> Labelled:
    if any(cell.strip() for cell in cells[len(header) :]):
        raise Invalid(
            f"{place} has {len(cells)} cells and the header has {len(header)}; "
            "put a text that contains the delimiter in quotation marks"
        )
    row = dict(zip(header, (cell.strip() for cell in cells), strict=False))
    for column in ("text", "label"):
        if not row.get(column):
            raise Invalid(f"{place} has no {column}; fill it in, or remove the row")
    # Spreadsheets and keyboards alter what is typed, and "Cancel." is the same skill as "cancel".
    label = unicodedata.normalize("NFKC", row["label"]).casefold().removesuffix(".")
    return Labelled(row["text"], label, place)


def to_targets(
    rows: Iterable[Labelled], writes: Collection[str] = (), declared: Iterable[Target] = ()
) -> list[Target]:
    """A target for each label. Rows add to the examples of a skill that is `declared`."""
    targets = {each.skill.casefold(): each for each in declared}
    added: dict[str, list[str]] = {label: [] for label in targets}
    for row in rows:
        if row.label != OUT_OF_SCOPE:
            added.setdefault(row.label, []).append(row.text)
    writes = {label.casefold() for label in writes}
    if unknown := writes - added.keys():
        raise Invalid(f"no example has the label {min(unknown)}, so it cannot be a write")
    if not added:
        raise Invalid(f"every example is labelled {OUT_OF_SCOPE}; add some for each skill")
    joined = []
    for label, texts in added.items():
        target = targets.get(label, Target(label))
        effect = "write" if label in writes else target.effect
        joined.append(Target(label, target.description, (*target.examples, *texts), effect))
    return joined


def check_labels(rows: Iterable[Labelled], targets: Iterable[Target]) -> None:
    known = {target.skill.casefold() for target in targets} | {OUT_OF_SCOPE}
    for row in rows:
        if row.label not in known:
            close = get_close_matches(row.label, known, n=1)
            way_out = f"did you mean {close[0]}?" if close else f"use {OUT_OF_SCOPE} if none fits"
            raise Invalid(f"{row.place}: no skill has the label {row.label!r}; {way_out}")
