"""`trunkline audit`."""

import asyncio
import csv
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError
from typer import Argument, Option

from trunkline.cli.options import AsJson, as_operator
from trunkline.cli.output import inert, say
from trunkline_protocols.errors import Failed, Invalid

if TYPE_CHECKING:
    from sqlalchemy import Connection

    from trunkline.api.audit import Entry, Query
    from trunkline.client.connection import Profile

app = typer.Typer(help="Search, verify and export the log of decisions.", no_args_is_help=True)


@app.command()
@as_operator
def search(
    profile: "Profile",
    who: Annotated[str | None, Option(help="A user or an agent.")] = None,
    target: Annotated[str | None, Option(help="A skill, or an agent for all its own.")] = None,
    task: Annotated[str | None, Option(metavar="ID", help="Only this task's.")] = None,
    allowed: Annotated[
        bool | None, Option("--allowed/--refused", help="Only those with this outcome.")
    ] = None,
    since: Annotated[datetime | None, Option(help="At or after this time, in UTC.")] = None,
    until: Annotated[datetime | None, Option(help="Before this time, in UTC.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show decisions, oldest first."""
    from trunkline.api.audit import Query

    query = Query(who=who, target=target, task=task, allowed=allowed, since=since, until=until)
    for entry in _entries(profile, query, unsealed=True):
        behalf = "" if entry.for_whom == entry.who else f" for {entry.for_whom}"
        what = " ".join(filter(None, [entry.action, entry.target]))
        verdict = f"{'allowed' if entry.allowed else 'REFUSED'} by {entry.rule}"
        line = f"{entry.time}  {entry.who or 'unknown'}{behalf}  {what}  {verdict}  {entry.task}"
        say(entry.model_dump_json() if as_json else f"{entry.number or '-'}  {line}".rstrip())


@app.command()
@as_operator
def verify(
    profile: "Profile",
    file: Annotated[Path | None, Argument(help="An export, in place of the log.")] = None,
    head: Annotated[
        str | None, Option(metavar="HASH", help="A head noted earlier, which must be there.")
    ] = None,
) -> None:
    """Check the whole chain, here and not at the gateway.

    It prints the chain's head, and how many entries are not yet sealed into the chain.
    """
    from trunkline.api import audit

    last = audit.verify(_exported(file) if file else _entries(profile, audit.Query()), head)
    waiting = None if file else _count_unsealed(profile)
    unsealed = "" if waiting is None else f" {waiting} not yet sealed."
    if last:
        say(f"{last.number} entries, unbroken.{unsealed} Head: {last.hash}")
    else:
        say(f"The chain is empty.{unsealed}")


@app.command()
@as_operator
def export(
    profile: "Profile",
    as_csv: Annotated[bool, Option("--csv", help="Write CSV, for a spreadsheet.")] = False,
) -> None:
    """Write the whole chain to standard output, as JSON lines that `verify` can check."""
    from trunkline.api.audit import Entry, Query

    entries, table = _entries(profile, Query()), csv.writer(sys.stdout)
    if as_csv:
        table.writerow(Entry.model_fields)
    for entry in entries:
        if as_csv:
            table.writerow(inert(str(value)) for _, value in entry)
        else:
            print(entry.model_dump_json(ensure_ascii=True))
    if not profile.gateway and (left := _count_unsealed(profile)):
        say(f"{left} more are not yet sealed; a running gateway seals them", aside=True)


def _entries(profile: "Profile", query: "Query", *, unsealed: bool = False) -> Iterator["Entry"]:
    """From the gateway's API or, with --data, from its database, whether or not it is running.

    The gateway seals what is waiting before it answers. A reader of the database changes nothing.
    """
    if profile.gateway:
        yield from _pages(lambda wanted: asyncio.run(profile.api.audit(wanted)), query)
        return
    from trunkline.storage import audit

    with _database(profile.data) as db:
        yield from audit.search(db, query) if unsealed else _pages(partial(audit.page, db), query)


def _pages(page: Callable[["Query"], list["Entry"]], query: "Query") -> Iterator["Entry"]:
    while entries := page(query):
        yield from entries
        query = query.model_copy(update={"after": entries[-1].number})


def _count_unsealed(profile: "Profile") -> int | None:
    from trunkline.api.audit import Query

    if profile.gateway:
        with suppress(Failed):  # a gateway of an earlier release cannot say
            return asyncio.run(profile.api.audit_count(Query(after=2**63 - 1))).unsealed
        return None
    from trunkline.storage import audit

    with _database(profile.data) as db:
        return len(audit.unsealed(db, Query()))


@contextmanager
def _database(data: Path) -> Iterator["Connection"]:
    import sqlalchemy as sa

    from trunkline.config.values import GATEWAY
    from trunkline.fleet.folder import FleetFolder
    from trunkline.storage import Location

    folder = FleetFolder(data)
    folder.issuer()  # which says so if no fleet has run here
    engine = Location.from_environment(GATEWAY, folder.gateway).engine("hops")
    try:
        with engine.connect() as db:  # with no transaction to time out while a pager is open
            yield db.execution_options(isolation_level="AUTOCOMMIT")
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
