"""The `supervisor` agent. It has no tools and no data, and no rights but to ask the others."""

import re
from dataclasses import replace

from shop_rules.terms import Record
from trunkline import Agent, Branch, Call, Packet, Result, Unavailable
from trunkline_retail.domain.language import order_ids
from trunkline_retail.domain.references import names_something_else
from trunkline_retail.supervisor.open_ended import work_out

agent = Agent("supervisor", "Answers several requests at once, through the specialists")

_DISPUTE = "billing.dispute"
_READS = {"orders.status", "orders.list", "orders.profile", "policy.answer", "billing.methods"}
_REFERS_BACK = re.compile(r"\b(it|its|that|this|them)\b", re.IGNORECASE)
_BRANCH_SECONDS = 60


class Answers(Record):
    """The specialists' answers, by the words of each request."""

    answers: dict[str, Result]
    missing: dict[str, Result] = {}

    def __str__(self) -> str:
        lines = [f"From {each.provenance.agent}: {each.text}" for each in self.answers.values()]
        lines += [f'No answer to "{asked}": {each.text}' for asked, each in self.missing.items()]
        return "\n\n".join(lines)


@agent.skill(
    effect="write", examples=["where is order #W1000001, and what is my gift card balance?"]
)
async def assist(call: Call) -> Answers:
    """Answer a message that has several requests in it, or pass a billing dispute to billing."""
    text = call.text.strip() or await call.ask("What can I do for you?")
    requests = [_in_full(request, text) for request in await call.route(text)]
    disputes = [request for request in requests if request.skill == _DISPUTE]
    others = [request for request in requests if request not in disputes]
    if call.model and any(request.skill is None for request in others):
        asked = " ".join(str(request.input) for request in others) if disputes else text
        answers = Answers(answers={asked: await work_out(call, asked)})
    else:
        answers = await _answered(call, others)
    if disputes:
        if answers.answers or answers.missing:
            await call.artifact("answers", str(answers), answers)
        await call.handoff(_DISPUTE, _packet(disputes, answers), when="billing-dispute")
    return answers


async def _answered(call: Call, requests: list[Branch]) -> Answers:
    if len(requests) == 1:  # its refusal is then ours, in its own words
        only = requests[0]
        return Answers(answers={str(only.input): await call.delegate(only.skill, only.input)})
    # Two changes go in order, or the first would make the second's approval stale.
    changes = sum(request.skill not in _READS for request in requests)
    gathered = await call.fan_out(
        {str(request.input): request for request in requests},
        need=min(1, len(requests)),
        limit=1 if changes > 1 else 8,
        seconds=_BRANCH_SECONDS,
    )
    answers = Answers(answers=gathered.results, missing=gathered.missing)
    for each in gathered.missing.values():  # a change that was refused has had its answer
        if each.status != "REJECTED" and each.provenance.skill not in {"", *_READS}:
            raise Unavailable(str(answers))
    return answers


def _in_full(request: Branch, message: str) -> Branch:
    """In "where is W1000001? cancel it", the second request needs the first one's order."""
    words, typed = str(request.input), order_ids(message)
    same_dispute = request.skill == _DISPUTE and not names_something_else(words)
    about_an_order = (request.skill or "").startswith("orders.") or same_dispute
    if about_an_order and len(typed) == 1 and not order_ids(words) and _REFERS_BACK.search(words):
        return replace(request, input=f"{words} (order {typed[0]})")
    return request


def _packet(disputes: list[Branch], answered: Answers) -> Packet:
    complaint = " ".join(str(dispute.input) for dispute in disputes)
    typed = order_ids(complaint)
    looked_up = [each.data.get("order_id") for each in answered.answers.values()]
    return Packet(
        goal="Settle the customer's dispute over a charge",
        facts={"order_id": typed[0]} if len(typed) == 1 and typed[0] in looked_up else {},
        actions=tuple(f"asked {each.provenance.skill}" for each in answered.answers.values()),
        questions=(complaint,),
        ask="Check the ledger, and take over the conversation",
    )
