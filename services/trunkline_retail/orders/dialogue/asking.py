"""Questions whose answers are read in the shop's own terms."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from trunkline import Call
from trunkline.choices import named
from trunkline_retail.language import readable

T = TypeVar("T")
Fields = dict[str, Any]

_YES = frozenset({"yes", "y", "yes please", "yeah", "yep", "ok", "okay", "sure", "that one"})


async def ask(
    call: Call,
    question: str,
    choices: Mapping[str, str],
    read: Callable[[str, str | None], T | None],
) -> T:
    """`read` gets the answer, and the choice if it is one outright. Its None asks again."""

    def reading(answer: str) -> T | None:
        agreed = len(choices) == 1 and answer.lower().strip(" .!") in _YES
        return read(readable(answer), next(iter(choices)) if agreed else named(answer, choices))

    return await call.ask(question, choices, read=reading)


def only(candidates: list[T] | None) -> T | None:
    return candidates[0] if candidates and len(candidates) == 1 else None
