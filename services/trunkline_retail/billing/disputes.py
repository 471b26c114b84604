"""A disputed charge: what the ledger shows and, if that does not settle it, a person."""

import re
from contextlib import suppress
from typing import Any

from shop_rules.terms import Amount, Record, dollars, total
from trunkline import Call, Conflict, Packet
from trunkline.words import sides
from trunkline_retail.billing.ledger import Entry
from trunkline_retail.domain.language import order_ids
from trunkline_retail.domain.references import names_something_else

EXAMPLES = [
    "I was charged twice",
    "you charged me twice for my order",
    "I want to dispute a charge",
    "there is a charge on my statement that I don't recognise",
    "I was overcharged",
    "you billed me the wrong amount",
    "there is a duplicate charge on my card",
    "I have a billing dispute",
    "this charge is wrong",
    "why was I double billed for it?",
    "the amount on my bank statement is higher than my receipt",
    "I never authorized this charge",
    "我被重复扣款了",
    "这笔扣款不对",
]

_NOTES, _LATEST = "disputes", "latest-order"
_WANTS_A_PERSON = re.compile(r"\b(person|human|someone|manager|escalate)\b")
_DONE = re.compile(
    r"\W*((ok|okay|no)\W+)?((thanks|thank you|that.?s all|that is all|bye)\W*)+", re.I
)


class Finding(Record):
    """What the ledger shows for a disputed order."""

    order_id: str | None = None
    entries: tuple[Entry, ...] = ()
    net_paid: Amount | None = None
    handed_over: bool = False
    """Billing has just taken the conversation, and keeps it until the customer leaves."""

    def __str__(self) -> str:
        if self.net_paid is None:
            return "You are welcome. Your next message goes to whoever is best for it."
        charges = sum(entry.kind == "charge" for entry in self.entries)
        leaving = ' Say "that\'s all" to leave billing.' if self.handed_over else ""
        return "\n".join(
            [
                f"This is billing. Our ledger has {charges} charge{'s' * (charges != 1)} for "
                f"{self.order_id}, and {dollars(self.net_paid)} paid after any refunds:",
                *(f"- {entry}" for entry in self.entries),
                f'If your statement differs, say "I want to talk to a person".{leaving}',
            ]
        )


async def look_into(call: Call, order_id: str | None) -> Finding:
    if _DONE.fullmatch(call.text[:100]):
        await call.release()
        return Finding()
    text = call.text[:2000]
    typed = order_ids(text) or order_ids(order_id or "")
    if _WANTS_A_PERSON.search(sides(text).affirmed):
        finding = await _finding(call, typed[0]) if len(typed) == 1 else None
        await call.handoff("queue:disputes", _packet(finding), when="asks-for-a-person")
    meant = typed if typed or call.packet else _under_discussion(text, call.history)
    latest = await call.memory.get(_NOTES, _LATEST)
    if len(meant) == 1:
        order_id = meant[0]
    else:
        last_time = f" Your last dispute was about {latest.value}." if latest else ""
        question = f"This is billing.{last_time} Which order is it about?"
        order_id = await call.ask(question, read=_one_id)
    finding = await _finding(call, order_id)
    with suppress(Conflict):  # another dispute is later still
        version = latest.version if latest else 0
        await call.memory.put(
            _NOTES, _LATEST, order_id, kind="fact", source="the ledger", version=version
        )
    return finding


def _under_discussion(text: str, history: list[dict[str, Any]]) -> list[str]:
    """The orders in this conversation's last reply, unless the message turns to something else."""
    replies = [str(turn["text"]) for turn in history if turn["role"] == "agent"]
    return order_ids(replies[-1][:2000]) if replies and not names_something_else(text) else []


async def _finding(call: Call, order_id: str) -> Finding:
    entries = tuple(map(Entry.model_validate, await call.tool("list_entries", order_id=order_id)))
    return Finding(
        order_id=order_id,
        entries=entries,
        net_paid=total(e.paid for e in entries),
        handed_over=bool(call.packet),
    )


def _one_id(answer: str) -> str | None:
    typed = order_ids(answer[:2000])
    return typed[0] if len(typed) == 1 else None


def _packet(finding: Finding | None) -> Packet:
    """It names an order only if the customer did. Staff can read the rest for themselves."""
    if finding is None:
        return Packet(goal="Settle the customer's complaint", ask="Find out what it is about")
    return Packet(
        goal="Settle the customer's dispute over a charge",
        facts={"order_id": finding.order_id, "net_paid": str(finding.net_paid)},
        actions=tuple(f"found in the ledger: {entry}" for entry in finding.entries),
        questions=("Does the customer's statement differ from the ledger?",),
        ask="Compare the two with the customer",
    )
