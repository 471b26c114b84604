"""Taking up the journalled turns that a replica was playing when it went."""

import sqlalchemy as sa
from dbos import DBOS

from trunkline.storage import Database
from trunkline.tasks.replicas import LIVING
from trunkline_protocols.errors import Unavailable


async def recover_turns(database: Database) -> None:
    """DBOS gives each to one living replica, and shuts out the old one if that still runs."""
    try:
        playing = await DBOS.list_workflows_async(
            status="PENDING", load_input=False, load_output=False
        )
        if players := {each.executor_id for each in playing if each.executor_id}:
            living = await database.run(lambda db: db.scalars(LIVING).all())  # after, to miss none
            if gone := players.difference(living):
                await DBOS.recover_workflows_async(sorted(gone))
    except sa.exc.OperationalError as error:
        raise Unavailable(f"the journal of {database.location.service} is unavailable") from error
