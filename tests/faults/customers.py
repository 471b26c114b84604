"""Customers who change their orders, try again when unanswered, and keep what they were told."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from tests.support.client import http
from trunkline import Principal

ENDED = {"COMPLETED", "REJECTED", "FAILED", "CANCELED"}


@dataclass
class Told:
    """All that a customer knows of one task."""

    task: str
    state: str = ""
    text: str = ""
    approvals: dict = field(default_factory=dict)
    """By id, the effects of each that the customer said yes to."""


def errands(chance, number):
    """For each of a customer's two pending orders, changes to make in turn. All move money."""
    cancel = ("orders.cancel", {"reason": "no longer needed"})
    swap = {"item_ids": ["1100000001"], "new_item_ids": ["1100000002"]}
    swap = ("orders.change_items", swap | {"payment_method_id": "gift_card_1002"})

    def pay_by(method):
        return "orders.change_payment", {"payment_method_id": method}

    small = [[cancel], [swap], [pay_by("gift_card_1002"), cancel], [pay_by("paypal_1003"), swap]]
    large = [[cancel], [pay_by("paypal_1003"), cancel]]  # these need a manager
    for order, choices in (f"#W{number}00001", small), (f"#W{number}00002", large):
        yield [(skill, input | {"order_id": order}) for skill, input in chance.choice(choices)]


class Customers:
    def __init__(self, site):
        self.told, self.retries = [], 0
        self._url, self._issuer = site.url, site.issuer

    async def change(self, user, skill, input):
        """A task that fails is asked for anew, as a person would."""
        for pause in range(1, 12):
            if (told := await self._see_through(user, skill, input)).state != "FAILED":
                break
            await asyncio.sleep(pause)
        return told

    async def _see_through(self, user, skill, input):
        task = await self._send(user, {"parts": [{"data": input}], "metadata": {"skillId": skill}})
        self.told.append(told := Told(task["id"]))
        while True:
            told.state = task["status"]["state"].removeprefix("TASK_STATE_")
            parts = task["status"].get("message", {}).get("parts", [])
            told.text = " ".join(part.get("text", "") for part in parts)
            approval = next((p["data"].get("approval") for p in parts if "data" in p), None)
            if told.state in ENDED:
                return told
            if approval and approval["id"] not in told.approvals:
                told.approvals[approval["id"]] = approval["effects"]
                task = await self._send(user, {"taskId": told.task, "parts": [{"text": "yes"}]})
                continue
            if approval:
                with suppress(httpx.TransportError):
                    async with self._as("morgan", "manager") as manager:
                        decision = {"decision": "approve"}
                        await manager.post(f"/api/approvals/{approval['id']}", json=decision)
            await asyncio.sleep(0.5)
            task = await self._call(user, "GetTask", {"id": told.task})

    async def _send(self, user, message):
        message |= {"messageId": str(uuid.uuid4()), "role": "ROLE_USER"}
        return (await self._call(user, "SendMessage", {"message": message}))["task"]

    async def _call(self, user, method, params):
        """The same request again, until it is answered. Any refusal but "later" is a fault."""
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        while True:
            with suppress(httpx.TransportError):
                async with self._as(user, "customer") as customer:
                    reply = await customer.post("/", json=request)
                if reply.status_code not in (502, 503, 504):
                    if "result" in (body := reply.json()):
                        return body["result"]
                    assert '"unavailable"' in reply.text, reply.text
            self.retries += 1
            await asyncio.sleep(0.5)

    def _as(self, subject, role):
        token = self._issuer.bearer(Principal(subject=subject, roles=(role,)))
        return http(self._url, token, {"A2A-Version": "1.0"})
