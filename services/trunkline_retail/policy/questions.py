"""Finding the rules that answer a question."""

import re

from shop_rules.checks import TESTS, judge
from shop_rules.rulebook import BOOK, RULES
from shop_rules.terms import Status
from shop_rules.verdicts import Answer, Change, Check, OrderFacts
from trunkline.words import sides
from trunkline_retail.domain.language import change_named

TOPICS: dict[Change, str] = {
    "cancel": "cancelling an order",
    "change_address": "changing an order's address",
    "change_payment": "changing an order's payment method",
    "change_items": "changing an order's items",
    "return_items": "returning items",
    "exchange_items": "exchanging items",
    "change_default_address": "changing the default address",
}
_STATUSES = {each.status: each.words for each in BOOK.statuses}


def status_named(text: str) -> Status | None:
    """The state that a question supposes, unless it says "before" or "not" of it."""
    said = re.sub(r"\b(?:before|until)\b[^,.?]*", "", sides(text).affirmed)
    return next((s for s, words in _STATUSES.items() if re.search(rf"\b(?:{words})", said)), None)


def action_named(text: str) -> Change | None:
    """In "can a cancelled order be returned?", the cancelling is only the order's state."""
    status = status_named(text)
    rest = re.sub(_STATUSES[status], "", text, flags=re.IGNORECASE) if status else text
    return change_named(rest or text, delivered=status == "delivered")


def answer_to(question: str) -> Answer | None:
    action, status = action_named(question), status_named(question)
    named = [each for each in BOOK.subjects if re.search(rf"\b(?:{each.words})", question, re.I)]
    ids = [id for each in named for id in each.rules]
    if status and not ids:
        verdict = judge(Check(action=action, order=OrderFacts(status=status)))
        said = f"{'Yes' if verdict.allowed else 'No'}. {verdict.rule.text}"
        others = () if action else (RULES[next(iter(TESTS[c]))] for c in verdict.allowed_changes)
        return Answer(answer=said, rule=verdict.rule, related=(*verdict.conditions, *others))
    if ids:
        return _citing(ids)
    return about(action) if action else None


def about(action: Change) -> Answer:
    return _citing([id for id in RULES if id.startswith(f"{action}.")])


def _citing(ids: list[str]) -> Answer:
    first, *rest = (RULES[id] for id in dict.fromkeys(ids))
    return Answer(answer=first.text, rule=first, related=tuple(rest))
