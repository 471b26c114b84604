"""`trunkline audit`."""

import asyncio
import csv
import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import ValidationError
from typer import Argument, Option

from trunkline.cli.options import AsJson, as_operator
from trunkline.cli.output import inert, say
from trunkline_protocols.errors import Invalid

if TYPE_CHECKING:
    from trunkline.api.audit import Entry, Query
    from trunkline.client.connection import Profile

app = typer.Typer(help="Search, verify and export the log of decisions.", no_args_is_help=True)


@app.command()
@as_operator
def search(
    profile: "Profile",
    who: Annotated[str | None, Option(help="A user or an agent.")] = None,
    target: Annotated[str | None, Option(help="A skill, or an agent for all its own.")] = None,
    task: Annotated[str | None, Option(metavar="ID")] = None,
    allowed: Annotated[bool | None, Option("--allowed/--refused")] = None,
    since: Annotated[datetime | None, Option(help="In UTC.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show decisions, oldest first."""
    query = {"who": who, "target": target, "task": task, "allowed": allowed, "since": since}
    for entry in _entries(profile, query):
        behalf = "" if entry.for_whom == entry.who else f" for {entry.for_whom}"
        what = " ".join(filter(None, [entry.action, entry.target]))
        verdict = f"{'allowed' if entry.allowed else 'REFUSED'} by {entry.rule}"
        line = f"{entry.number}  {entry.time}  {entry.who or 'unknown'}{behalf}  {what}  {verdict}"
        say(entry.model_dump_json() if as_json else f"{line}  {entry.task}".rstrip())


@app.command()
@as_operator
def verify(
    profile: "Profile",
    file: Annotated[Path | None, Argument(help="An export, in place of the log.")] = None,
    head: Annotated[
        str | None, Option(metavar="HASH", help="A head noted earlier, which must be there.")
    ] = None,
) -> None:
    """Check the whole chain, here and not at the gateway, and print its head."""
    from trunkline.api import audit

    last = audit.verify(_exported(file) if file else _entries(profile, {}), head)
    say(f"{last.number} entries, unbroken. Head: {last.hash}" if last else "The log is empty.")


@app.command()
@as_operator
def export(
    profile: "Profile",
    as_csv: Annotated[bool, Option("--csv", help="For a spreadsheet.")] = False,
) -> None:
    """Write the whole log to standard output, as JSON lines that `verify` can check."""
    from trunkline.api.audit import Entry

    entries, table = _entries(profile, {}), csv.writer(sys.stdout)
    if as_csv:
        table.writerow(Entry.model_fields)
    for entry in entries:
        if as_csv:
            table.writerow(inert(str(value)) for _, value in entry)
        else:
            print(entry.model_dump_json(ensure_ascii=True))


def _entries(profile: "Profile", query: dict[str, Any]) -> Iterator["Entry"]:
    """From the gateway's API or, with --data, from its database, whether or not it is running."""
    from trunkline.api import audit

    def page(wanted: audit.Query) -> list[audit.Entry]:
        if profile.gateway:
            return asyncio.run(profile.api.audit(wanted))
        return _stored_page(profile.data, wanted)

    wanted = audit.Query(**{name: value for name, value in query.items() if value != ""})
    while entries := page(wanted):
        yield from entries
        wanted = wanted.model_copy(update={"after": entries[-1].number})


def _stored_page(data: Path, wanted: "Query") -> "list[Entry]":
    import sqlalchemy as sa

    from trunkline.config.values import GATEWAY
    from trunkline.fleet.folder import FleetFolder
    from trunkline.storage import Location
    from trunkline.storage.audit import page

    folder = FleetFolder(data)
    folder.issuer()  # which says so if no fleet has run here
    engine = Location.from_environment(GATEWAY, folder.gateway).engine("hops")
    try:
        with engine.connect() as db:
            return page(db, wanted)
    except sa.exc.DatabaseError as error:
        raise Invalid(f"cannot read the gateway's database: {error.orig}") from None
    finally:
        engine.dispose()


def _exported(file: Path) -> Iterator["Entry"]:
    from trunkline.api.audit import Entry

    try:
        with file.open(encoding="utf-8-sig") as lines:
            for number, line in enumerate(lines, start=1):
                try:
                    if line.strip():
                        yield Entry.model_validate_json(line)
                except ValidationError:
                    why = "verify takes what `audit export` writes without --csv"
                    raise Invalid(f"{file}, line {number}, is not an audit entry; {why}") from None
    except OSError as error:
        raise Invalid(f"cannot read {file}: {error.strerror}") from None
    except UnicodeError:
        raise Invalid(f"{file} is not UTF-8 text; save it as UTF-8") from None
