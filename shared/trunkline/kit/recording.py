"""A turn's steps in DBOS, found again by their keys.

DBOS replays by position, which holds neither for sections that run at once nor after a deploy
that adds or moves a step. So a turn that is recovered reads all that it had written, skips those
positions, and only ever appends.
"""

import asyncio
import logging

import sqlalchemy as sa
from dbos import DBOS

from trunkline.backoff import Backoff
from trunkline.kit.steps import Recorder
from trunkline_protocols.extension import Json

log = logging.getLogger(__name__)


async def open_recorder() -> Recorder:
    """For the workflow that is running."""
    assert DBOS.workflow_id
    # An executor's thread is outside the workflow, where reading would itself be a step.
    written = await asyncio.get_running_loop().run_in_executor(
        None, DBOS.list_workflow_steps, DBOS.workflow_id
    )
    for _ in range(max((step["function_id"] for step in written), default=0)):
        DBOS.reserve_step()
    done = {step["function_name"]: step["output"] for step in written if step["output"]}
    return Recorder(done, _write)


async def _write(key: str, outcome: Json) -> None:
    async def step() -> Json:
        return outcome

    backoff = Backoff(longest=5)
    while True:
        try:
            await DBOS.run_step_async({"name": key}, step)
            return
        except sa.exc.OperationalError as error:  # the step has happened, so it must be recorded
            log.warning("the journal cannot be written, and will be tried again: %s", error.orig)
            await backoff.wait()
