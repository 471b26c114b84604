"""Questions whose answers are read in the shop's own terms."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from trunkline import Call, Refused
from trunkline.words import outright, readable
from trunkline_retail.orders.reading.corrections import withdraws

T = TypeVar("T")
Fields = dict[str, Any]


def heed_withdrawal(answer: str) -> None:
    if withdraws(answer):
        raise Refused("Stopped, as you asked.")


async def ask(
    call: Call,
    question: str,
    choices: Mapping[str, str],
    read: Callable[[str, str | None], T | None],
    heed: Callable[[str], None] = heed_withdrawal,
) -> T:
    """`read` gets the answer, and the choice if it is one outright. Its None asks again.

    `heed` sees any other answer first, and raises if it takes back what was settled before.
    """

    def reading(answer: str) -> T | None:
        if not (choice := outright(answer, choices)):
            heed(readable(answer))
        return read(readable(answer), choice)

    return await call.ask(question, choices, read=reading)


def only(candidates: list[T] | None) -> T | None:
    return candidates[0] if candidates and len(candidates) == 1 else None
