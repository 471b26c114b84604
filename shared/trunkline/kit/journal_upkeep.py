"""What is done to the journal from outside a turn: taking turns over, and deleting them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from dbos import DBOS

from trunkline.kit.runs import Turn
from trunkline.storage import Database, Location
from trunkline.tasks.replicas import LIVING
from trunkline_protocols.errors import Unavailable


async def recover_turns(database: Database) -> None:
    """DBOS gives each to one living replica, and shuts out the old one if that still runs."""
    with _journal_of(database):
        playing = await DBOS.list_workflows_async(
            status="PENDING", load_input=False, load_output=False
        )
        if players := {each.executor_id for each in playing if each.executor_id}:
            living = await database.run(lambda db: db.scalars(LIVING).all())  # after, to miss none
            if gone := players.difference(living):
                await DBOS.recover_workflows_async(sorted(gone))


async def delete_turns(database: Database, turns: Iterable[Turn]) -> None:
    """Each of these, and every turn of its task before it."""
    ids = [f"{turn.task_id}/{number}" for turn in turns for number in range(turn.number + 1)]
    with _journal_of(database):
        await DBOS.delete_workflows_async(ids)


def migrate_journal(location: Location) -> None:
    """Without launching DBOS, which would begin to play the turns in it."""
    engine = location.engine("journal")
    try:
        url = engine.url.render_as_string(hide_password=False)
        DBOS.migrate(url, schema=location.schema("journal"))
    finally:
        engine.dispose()


@contextmanager
def _journal_of(database: Database) -> Iterator[None]:
    try:
        yield
    except sa.exc.OperationalError as error:
        raise Unavailable(f"the journal of {database.location.service} is unavailable") from error
