"""A small fleet for tests of people's work: a refund that needs a manager, a chat, and a queue."""

from tests.support.bare import Bare

REASONS = [{"value": "unwanted", "label": "No longer needed"}]


class Refunds(Bare):
    """It refunds each order once, and finds that out only after the approval, as a shop does."""

    def __init__(self):
        super().__init__("refunds", self._refund)
        self.paid, self._orders = [], {}

    async def _refund(self, turn):
        order = self._orders.setdefault(turn.task.task_id, turn.text.split()[-1])
        if not (decision := (turn.data or {}).get("decision")):
            if order == "something" and turn.text != "unwanted":
                return await turn.ask("Why?", {"choices": REASONS})
            proposal = {"action": "", "input": {"order": order}, "approver": "manager"}
            return await turn.ask(f"Refund {order}?", {"approval": proposal})
        if not decision["approved"] or order in self.paid:
            why = decision["reason"] or f"{order} was refunded already."
            return await turn.task.reject(turn.task.new_agent_message([{"text": why}]))
        path = f"/api/approvals/{decision['approval']}/commit"
        (await (await turn.gateway()).api("POST", path)).raise_for_status()
        self.paid.append(order)
        return await turn.answer(f"Refunded {order}.")


async def note(turn):
    await turn.answer(f"Noted: {turn.text}")


async def start_desk(lab, **fleet):
    rules = [{"match": "^refund", "skill": "refunds.run"}, {"match": "^note", "skill": "notes.run"}]
    await lab.start(
        Refunds(),
        Bare("notes", note),
        agents={"notes": {"skills": {"run": {"effect": "read"}}}},
        routing={"rules": rules},
        queues={"help": {"role": "support"}},
        **fleet,
    )
    return lab.agents["refunds"]


async def awaiting_a_manager(client, order, **options):
    asked = await client.send(f"refund {order}", skill="refunds.run", **options)
    return await client.send("yes", task=asked)
