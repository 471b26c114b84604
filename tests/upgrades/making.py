"""One task of each kind, left as an upgrade might find it. Each is a different customer's."""

import asyncio
from dataclasses import dataclass

from a2a.types import Part

from tests.support.bare import parts
from tests.support.client import Client, Seen
from tests.support.shop import COPIES, customer, rows
from tests.support.waiting import PATIENCE, eventually

PICTURE = bytes(range(256)) * 1000
LONG = "0123456789abcdef" * 1_100_000
"""Longer than `limits.reply_bytes`."""


async def outsider(turn):
    """An agent without the kit."""
    match turn.text:
        case "draw":
            await turn.task.add_artifact([Part(raw=PICTURE, filename="a.png")], name="picture")
            await turn.task.add_artifact(parts("one"), "story")
            await turn.task.add_artifact(parts("two"), "story", append=True)
            await turn.answer("drawn", {"size": 2.5, "title": "猫"})
        case "long":
            await turn.answer(LONG)
        case "measure":
            await turn.answer("measured", {"mean": "NaN", "count": 0})
        case "break":
            await turn.task.failed(turn.task.new_agent_message(parts("it broke")))
        case "ask":
            await turn.ask("Which colour?")
        case "sign in":
            await turn.task.requires_auth(turn.task.new_agent_message(parts("Sign in first")))
        case said:
            await turn.answer(f"heard {said}")


def writing_nan(app):
    """As Python's `json` would. The SDK will not."""

    async def wrapped(scope, receive, send):
        async def unquoted(event):
            if "body" in event:
                event = event | {"body": event["body"].replace(b'"NaN"', b" NaN ")}
            await send(event)

        await app(scope, receive, unquoted)

    return wrapped


@dataclass
class Left:
    """A task, as its owner last saw it."""

    owner: Client
    task: Seen


def cancelling(owner, order, **options):
    text = f"cancel {order}, I ordered it by mistake"
    return owner.send(text, skill="orders.cancel", **options)


def two_changes(owner):
    return owner.send(
        "change my default address to 12 oak st austin tx 78701. "
        f"Also cancel {owner.small}, I ordered it by mistake"
    )


def moved(fleet, order_id):
    query = "SELECT kind, cents FROM ledger WHERE order_id = :id AND number > 0 ORDER BY number"
    return rows(fleet, "billing", "store", query, {"id": order_id})


async def trace_of(owner, task):
    return (await owner.api("GET", f"/api/tasks/{task.id}/trace")).raise_for_status().json()


async def _refunded(owner):
    asked = await cancelling(owner, owner.small, id="the request")
    return await owner.send("yes", task=asked, id="the answer")


async def _not_a_number(owner):
    task = await owner.send("measure", skill="outside.run", immediately=True)

    async def ended():  # the task itself cannot be read
        return (await trace_of(owner, task))["hops"][0]["state"] != "WORKING"

    await eventually(ended)
    return task


async def _long_history(owner):
    """Longer than `limits.history_bytes`."""
    task = await cancelling(owner, owner.small)
    for _ in range(5):
        task = await owner.send("hm " * 330_000, task=task)
    return task


async def _in_a_queue(owner):
    await owner.send(f"I was charged twice for {owner.small}", skill="billing.dispute")
    return await owner.send("I want to talk to a person")


async def _then(owner, asking, answer):
    return await owner.send(answer, task=await asking)


async def _cancelled(owner):
    return await owner.cancel(await cancelling(owner, owner.small))


def _large_refund(owner):
    return _then(owner, cancelling(owner, owner.large), "yes")


def _outside(text):
    return lambda owner: owner.send(text, skill="outside.run")


def _changing_payment(owner):
    change = {"order_id": owner.small, "payment_method_id": "gift_card_1002"}
    return owner.send(data=change, skill="orders.change_payment")


_KINDS = {
    "refunded": ("COMPLETED", _refunded),
    "artifacts": ("COMPLETED", _outside("draw")),
    "long result": ("COMPLETED", _outside("long")),
    "not a number": ("WORKING", _not_a_number),
    "against the rules": ("REJECTED", lambda owner: cancelling(owner, owner.delivered)),
    "denied": ("REJECTED", lambda owner: _then(owner, cancelling(owner, owner.small), "no")),
    "failed": ("FAILED", _outside("break")),
    "cancelled": ("CANCELED", _cancelled),
    "routing question": ("INPUT_REQUIRED", lambda owner: owner.send("qwerty zxcvb")),
    "read's question": ("INPUT_REQUIRED", lambda owner: owner.send("where is my order?")),
    "write's question": ("INPUT_REQUIRED", lambda owner: owner.send(f"cancel {owner.small}")),
    "flow's question": ("INPUT_REQUIRED", lambda owner: owner.send("go", skill="diary.keep")),
    "outsider's question": ("INPUT_REQUIRED", _outside("ask")),
    "sign-in": ("AUTH_REQUIRED", _outside("sign in")),
    "owner's approval": ("INPUT_REQUIRED", lambda owner: cancelling(owner, owner.small)),
    "long history": ("INPUT_REQUIRED", _long_history),
    "manager's approval": ("INPUT_REQUIRED", _large_refund),
    "first of two": ("INPUT_REQUIRED", two_changes),
    "second of two": ("INPUT_REQUIRED", lambda owner: _then(owner, two_changes(owner), "yes")),
    "held": ("INPUT_REQUIRED", lambda owner: owner.send("delete it", skill="guarded.run")),
    "queue": ("INPUT_REQUIRED", _in_a_queue),
    "mid-saga": ("INPUT_REQUIRED", _changing_payment),
    "approved": ("INPUT_REQUIRED", _large_refund),
    "approved, then cancelled": ("INPUT_REQUIRED", _large_refund),
    "denied by a manager": ("INPUT_REQUIRED", _large_refund),
    "withdrawn": ("REJECTED", lambda owner: _then(owner, _large_refund(owner), "no")),
}


async def make_tasks(fleet):
    """By kind. It leaves `orders` dead, in the middle of a saga."""
    left = {}
    for number, (kind, (state, make)) in zip(COPIES, _KINDS.items(), strict=False):
        owner = customer(fleet, number)
        left[kind] = Left(owner, task := await make(owner))
        assert task.state == state, (kind, task)

    denied = left["denied by a manager"]
    path, dana = f"/api/approvals/{denied.task.approval['id']}", fleet.client("dana", "manager")
    (await dana.api("POST", path, json={"decision": "deny"})).raise_for_status()
    denied.task = await denied.owner.ended(denied.task)

    (fleet.folder / "die-at").write_text("after billing.charge")
    saga = left["mid-saga"]
    saga.task = await saga.owner.send("yes", task=saga.task, immediately=True)
    assert await asyncio.to_thread(fleet.processes["orders"].wait, PATIENCE) == -9

    for each in left["approved"], left["approved, then cancelled"]:
        (await fleet.client("morgan", "manager").decide(each.task.approval)).raise_for_status()
        each.task = await each.owner.get(each.task)
    each.task = await each.owner.cancel(each.task)
    return left
