"""The fleet file's page, from the model that checks the file."""

from collections.abc import Iterator

from scripts.reference_pages.fields import Tables
from scripts.reference_pages.markdown import described, table
from trunkline.fleet.model import Fleet
from trunkline.fleet.schema import fleet_schema

_OPENING = """\
# The fleet file

This page lists every key of `trunkline.yaml`. An unknown or repeated key is an error.
To build on another file, or edit it while the gateway runs, see docs/how-to/fleet-file.md.

- In a title, `NAME` is a name that you choose, and `[]` is each item of a list.
- A value of the type "name" is up to 40 small letters, digits, `-` and `_`. It starts with a
  letter, and is not `gateway`.
- A URL pattern is a URL that covers the paths beneath it. Its host may begin with `*.`.
- A path is relative to the file that it is written in.
- In any value, `${NAME}` and `${NAME:-default}` read the environment, or the file that `NAME_FILE`
  names.
- A key with no default is unset or empty until you give it."""
_HEADINGS = ["Key", "Type", "Default", "Meaning"]


def blocks() -> Iterator[str]:
    tables = Tables(by_key=True)
    extends = ["`extends`", "string", "", fleet_schema()["properties"]["extends"]["description"]]
    yield from (described(_OPENING, "the page"), "## The top level")
    yield table(_HEADINGS, [extends, *tables.rows(Fleet)])
    yield from tables.sections("##", _HEADINGS)
