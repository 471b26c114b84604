"""Read labelled texts from CSV files, as programs write them and as spreadsheets save them."""

import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from trunkline.routing.corpus import Target
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.csv_files import Row, read_rows
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import File

_COLUMNS = {"text": ["text"], "label": ["label"]}


@dataclass(frozen=True)
class Labelled:
    """A text, with the skill that it should reach."""

    text: str
    label: str
    place: str = ""
    """The file and line, for error messages."""


def read_labelled(path: Path) -> list[Labelled]:
    return [_labelled(row) for row in read_rows(File.read(path), _COLUMNS, str(path))]


def _labelled(row: Row) -> Labelled:
    for column in _COLUMNS:
        if not row.cells[column]:
            raise Invalid(f"{row.place} has no {column}; fill it in, or remove the row")
    # Spreadsheets and keyboards alter what is typed, and "Cancel." is the same skill as "cancel".
    label = unicodedata.normalize("NFKC", row.cells["label"]).casefold().removesuffix(".")
    return Labelled(row.cells["text"], label, row.place)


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
