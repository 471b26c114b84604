"""Settling which payment method pays, or is paid."""

from collections.abc import Sequence

from trunkline_retail.orders.dialogue.asking import Fields, ask, only
from trunkline_retail.orders.facts import Case
from trunkline_retail.orders.reading.methods import methods_named

_QUESTIONS = {
    "change_payment": "Which payment method should pay for the order instead?",
    "return_items": "Where should the refund go?",
}
_DIFFERENCE = "Which payment method should pay, or receive, the price difference?"


def named(case: Case, text: str) -> Fields:
    method_id = only(_fitting(case, text))
    return {"payment_method_id": method_id} if method_id else {}


async def which(case: Case, text: str, usable: Sequence[str]) -> str:
    """Only methods that the rules accept are offered. Another, if named, is refused by them."""
    fitting = _fitting(case, text)
    if fitting is None and len(usable) == 1 and case.action != "change_payment":
        return usable[0]

    def read(answer: str, choice: str | None) -> str | None:
        return choice or only(_fitting(case, answer))

    question = _QUESTIONS.get(case.action, _DIFFERENCE)
    choices = {method.id: str(method) for method in case.methods if method.id in usable}
    return await ask(case.call, question, choices, read)


def _fitting(case: Case, text: str) -> list[str] | None:
    history = case.order.payment_history
    original = history[0].payment_method_id if history else None
    fitting = methods_named(text, case.methods, original)
    if fitting and case.action == "change_payment":  # a change is to some other method
        return [id for id in fitting if id != original] or fitting
    return fitting
