"""How much a call to a model reserves, given what is left of each budget. It has no I/O."""

from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from trunkline.fleet.models import UNPRICED_MILLIONTHS
from trunkline.models.prices import Pricing, Tokens
from trunkline_gateway.admission.budgets import Room
from trunkline_gateway.spending import in_millionths
from trunkline_protocols.errors import OverBudget

_LEAST_OUTPUT = 16
"""OpenAI takes no lower limit."""


@dataclass(frozen=True, kw_only=True)
class Need:
    """What a request may use. Only its provider can count its input, so that is a range."""

    least_input: int
    """A budget must have this much for the request to be sent."""
    most_input: int
    output: int
    """For each of its replies."""
    is_own_limit: bool
    """The request set `output` itself, so it gets that or is refused."""
    replies: int = 1
    dearer: frozenset[str] = frozenset()
    """The fields of `Tokens` that its input may be billed as, beside plain input."""
    price: Pricing | None

    def millionths(self, used: Tokens) -> int:
        if self.price is None:
            return (used.input + used.output) * UNPRICED_MILLIONTHS
        return in_millionths(self.price(used))


class Reservation(NamedTuple):
    """What is set aside for a call, and the limit of output that it is sent with."""

    tokens: Tokens
    millionths: int
    limit: int


class Crowded(OverBudget):
    """A call that would fit, but for what other calls in flight have reserved."""

    def __init__(self, refusal: OverBudget, rooms: list[Room]) -> None:
        super().__init__(str(refusal), rule=refusal.rule)
        self.used = [room.used for room in rooms]


def reservation_for(need: Need, rooms: list[Room]) -> Reservation:
    """The one that it would get with no other call in flight. Raises if that does not fit now."""
    wanted = _sized(need, need.most_input, need.output)
    if not _full(rooms, wanted):
        return wanted
    alone = [replace(room, used=room.used - room.held, held=0) for room in rooms]
    if _full(alone, wanted):
        wanted = _largest(need, alone)
    if room := _full(rooms, wanted):
        detail = "calls in flight have reserved the rest"
        raise Crowded(room.refusal(_amount(room, wanted), detail), rooms)
    return wanted


def _largest(need: Need, rooms: list[Room]) -> Reservation:
    """It takes all that is left of the tightest budget, so no other call runs beside it."""

    def fits(input: int, output: int) -> bool:
        return not _full(rooms, _sized(need, input, output))

    fewest = need.output if need.is_own_limit else min(need.output, _LEAST_OUTPUT)
    smallest = _sized(need, need.least_input, fewest)
    if room := _full(rooms, smallest):
        raise room.refusal(_amount(room, smallest), _why_so_much(need, room, fewest))
    output = _last(fewest, need.output, lambda output: fits(need.least_input, output))
    input = _last(need.least_input, need.most_input, lambda input: fits(input, output))
    return _sized(need, input, output)


def _why_so_much(need: Need, room: Room, output: int) -> str:
    output *= need.replies
    why = f"this call needs {need.least_input} tokens for input and {output} for output"
    if room.unit == "cost" and need.price is None:
        why += f", at {UNPRICED_MILLIONTHS} a million since the model's entry has no `price`"
    return why


def _sized(need: Need, input: int, limit: int) -> Reservation:
    plain = Tokens(input, limit * need.replies)
    dearest = replace(plain, reasoning=plain.output, **dict.fromkeys(need.dearer, input))
    return Reservation(plain, max(map(need.millionths, (plain, dearest))), limit)


def _full(rooms: list[Room], wanted: Reservation) -> Room | None:
    """Of several, a budget over time, since a new request would not help with that."""
    return next((r for r in reversed(rooms) if r.used + _amount(r, wanted) > r.most), None)


def _amount(room: Room, wanted: Reservation) -> int:
    return wanted.millionths if room.unit == "cost" else wanted.tokens.input + wanted.tokens.output


def _last(low: int, high: int, fits: Callable[[int], bool]) -> int:
    """The largest number that fits, given that `low` does."""
    return low + bisect_left(range(low + 1, high + 1), True, key=lambda each: not fits(each))
