"""Printing text that users and agents wrote."""

import re
import sys

import typer

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: str, colour: str | None = None, *, aside: bool = False, bold: bool = False) -> None:
    """Control characters are shown, not obeyed. An aside goes to standard error."""
    text = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
    encoding = sys.stdout.encoding or "utf-8"
    text = text.encode(encoding, "replace").decode(encoding)
    typer.secho(text, fg=colour, bold=bold or None, err=aside)


def inert(cell: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
