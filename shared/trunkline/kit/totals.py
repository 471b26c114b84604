"""A service's part in running totals: only it sees an input that came in words or in answers."""

import math
from contextlib import suppress
from functools import partial

from trunkline.api.people import InputReport
from trunkline.kit.context import RunContext
from trunkline.kit.gateway import PATIENCE_SECONDS
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import TrunklineError


async def have_counted(ctx: RunContext) -> None:
    """Before the skill begins. The gateway decides, since only it can make racing calls wait."""
    if not ctx.turn.hop.counted:
        return
    report = InputReport(input=ctx.input)
    client = ctx.session.client(ctx.turn, math.inf if ctx.granted else PATIENCE_SECONDS)
    key = derived_id(ctx.turn.task_id, "counted", report.model_dump_json())
    await ctx.run("count", key, partial(client.report_input, report), keep=True)


async def tell_if_written(ctx: RunContext) -> None:
    """Before a question or a refusal, after which the gateway might give the amount back."""
    if ctx.turn.hop.counted and ctx.ledger.tools_done():
        with suppress(TrunklineError):  # the task has ended, and its amount was not given back
            report = InputReport(input={}, written=True)
            await ctx.session.client(ctx.turn, math.inf).report_input(report)
