"""`Carried`: a field whose value goes on to the next request of the same conversation."""

from collections.abc import Iterable
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import GetJsonSchemaHandler

from trunkline.dialogue.references import goes_on
from trunkline.kit.context import RunContext
from trunkline_protocols.errors import Conflict, Refused, TrunklineError
from trunkline_protocols.extension import CARRIED_MARK, Json

T = TypeVar("T")


class _Mark:
    def __get_pydantic_json_schema__(self, schema: Any, handler: GetJsonSchemaHandler) -> Json:
        return {**handler(schema), CARRIED_MARK: True}


Carried: TypeAlias = Annotated[T, _Mark()]
"""Marks a field that goes on to the conversation's next request: `order_id: Carried[str]`."""


def assume(ctx: RunContext, name: str, text: str) -> Any:
    """The carried value, unless there is none or the text turns to something else."""
    value = ctx.turn.carried.get(name)
    if value is None or not goes_on(text, name, value, ctx.own_words):
        return None
    ctx.sources.note(name, "carried", value)
    return value


def leave(ctx: RunContext, names: Iterable[str], fields: Json) -> None:
    """A field that was left to its default is not what the conversation is about."""
    ctx.leaves.update({name: ctx.input.get(name) for name in names if name in fields})


def left_after(ctx: RunContext, error: TrunklineError) -> Json:
    """A refusal is about the thing that was named. Any other error may mean that there is none."""
    if not isinstance(error, Refused | Conflict):
        return dict.fromkeys(ctx.leaves)
    may_be_disowned = ctx.sources.assumed if ctx.turn.number else ()
    return ctx.leaves | dict.fromkeys(ctx.leaves.keys() & may_be_disowned)
