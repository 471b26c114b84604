"""Reads the databases after a fault run, with plain SQL and none of Trunkline's code.

It believes only the shop's data file, and what the customers were told.
"""

import json
from collections import Counter, defaultdict
from decimal import Decimal

import psycopg

SIGN = {"payment": 1, "charge": 1, "billing.charge": 1, "refund": -1, "billing.refund": -1}
TASKS = ["gateway_hops.hops", "orders_tasks.tasks", "billing_tasks.tasks", "policy_tasks.tasks"]
UNDER_WAY = "SELECT id, state FROM {} WHERE state IN ('SUBMITTED', 'WORKING')"
PLAYING = "SELECT workflow_uuid FROM {}_journal.workflow_status WHERE status = 'PENDING'"
LEDGER = """SELECT order_id, user_id, payment_method_id, kind, cents, approval_id
            FROM billing_store.ledger JOIN billing_store.accounts USING (order_id)
            ORDER BY number"""


def cents(amount):
    return int(Decimal(str(amount)) * 100)


def unfinished(url):
    with psycopg.connect(url) as db:
        return [
            *(
                f"{table} has {row}"
                for table in TASKS
                for row in db.execute(UNDER_WAY.format(table))
            ),
            *(
                f"{service} is playing {turn}"
                for service in ("orders", "billing")
                for (turn,) in db.execute(PLAYING.format(service))
            ),
        ]


def problems(url, shop_file, told):
    with psycopg.connect(url) as db:
        ledger = [
            (order, user, method, SIGN[kind] * amount, approval)
            for order, user, method, kind, amount, approval in db.execute(LEDGER)
        ]
        return [
            *_tasks_are_as_told(db, told),
            *_money_moved_as_approved(ledger, told),
            *_orders_agree_with(ledger, db),
            *_gift_cards_agree_with(ledger, db, json.loads(shop_file.read_text())),
            *unfinished(url),
        ]


def _tasks_are_as_told(db, told):
    stored = dict(db.execute("SELECT id, state FROM gateway_hops.hops").fetchall())
    for each in told:
        if stored.get(each.task) != each.state:
            yield f"task {each.task} was {each.state}, and is stored as {stored.get(each.task)}"


def _money_moved_as_approved(ledger, told):
    moved = defaultdict(list)
    for order, _, method, amount, approval in ledger:
        if approval:
            moved[approval].append((order, method, amount))
    for each in told:
        for approval, effects in each.approvals.items():
            made = moved.pop(approval, [])
            due = [_transfer(effect) for effect in effects if effect.get("compensates") is None]
            if each.state == "COMPLETED" and made != due:
                yield f"task {each.task} was to move {due}, and moved {made}"
            if each.state != "COMPLETED" and sum(amount for *_, amount in made):
                yield f"task {each.task} was {each.state}, and moved {made}"
    for made in moved.values():
        yield f"no customer approved {made}"


def _transfer(effect):
    input = effect["input"]
    amount = SIGN[effect["skill"]] * cents(input["amount"])
    return input["order_id"], input["payment_method_id"], amount


def _orders_agree_with(ledger, db):
    entries = defaultdict(list)
    for order, _, method, amount, _ in ledger:
        entries[order].append((method, amount))
    orders = db.execute("SELECT order_id, reservation, document FROM orders_store.orders")
    for id, reservation, document in orders:
        order = json.loads(document)
        history = [
            (each["payment_method_id"], SIGN[each["transaction_type"]] * cents(each["amount"]))
            for each in order["payment_history"]
        ]
        price = sum(cents(item["price"]) for item in order["items"])
        due, paid = price * (order["status"] != "cancelled"), sum(n for _, n in entries[id])
        if history != entries[id]:
            yield f"order {id} records {history}, and the ledger {entries[id]}"
        if paid != due:
            yield f"order {id} costs {due} cents, and {paid} are paid"
        if reservation:
            yield f"order {id} is still reserved"


def _gift_cards_agree_with(ledger, db, shop):
    spent = Counter()
    for _, user, method, amount, approval in ledger:
        spent[user, method] += amount if approval else 0
    cards = (
        "SELECT user_id, id, balance_cents FROM billing_store.methods WHERE source = 'gift_card'"
    )
    for user, card, balance in db.execute(cards):
        due = cents(shop["users"][user]["payment_methods"][card]["balance"]) - spent[user, card]
        if balance != due:
            yield f"{card} of {user} holds {balance} cents, and should hold {due}"
