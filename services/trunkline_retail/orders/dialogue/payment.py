"""Settling which payment method pays, or is paid."""

from collections.abc import Callable, Sequence

from trunkline_retail.orders.dialogue.asking import Fields, ask, only
from trunkline_retail.orders.facts import Case
from trunkline_retail.orders.reading.methods import method_not_found, methods_named

_QUESTIONS = {
    "change_payment": "Which payment method should pay for the order instead?",
    "return_items": "Where should the refund go?",
}
_DIFFERENCE = "Which payment method should pay, or receive, the price difference?"


def named(case: Case, text: str) -> Fields:
    method_id = only(_fitting(case, text))
    return {"payment_method_id": method_id} if method_id else {}


def not_found(case: Case, text: str) -> str | None:
    return method_not_found(text, case.methods, _original(case))


async def which(case: Case, text: str, usable: Sequence[str], heed: Callable[[str], None]) -> str:
    """Only methods that the rules accept are offered. Another, if named, is refused by them."""
    if _fitting(case, text) is None and len(usable) == 1 and case.action != "change_payment":
        return usable[0]

    def read(answer: str, choice: str | None) -> tuple[str | None, str | None] | None:
        method_id, unknown = choice or only(_fitting(case, answer)), not_found(case, answer)
        return (method_id, unknown) if method_id or unknown else None

    question = _QUESTIONS.get(case.action, _DIFFERENCE)
    choices = {method.id: str(method) for method in case.methods if method.id in usable}
    method_id, unknown = None, not_found(case, text)
    while not method_id:
        preface = f'"{unknown}" was not found among your payment methods. ' if unknown else ""
        method_id, unknown = await ask(case.call, preface + question, choices, read, heed)
    return method_id


def _original(case: Case) -> str | None:
    history = case.order.payment_history
    return history[0].payment_method_id if history else None


def _fitting(case: Case, text: str) -> list[str] | None:
    original = _original(case)
    fitting = methods_named(text, case.methods, original)
    if fitting and case.action == "change_payment":  # a change is to some other method
        return [id for id in fitting if id != original] or fitting
    return fitting
