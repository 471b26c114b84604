"""How an answer can take back an order, a kind of change or a way to pay."""

import re

from shop_rules.verdicts import Change
from trunkline.words import has_second_thoughts, plain, restated
from trunkline_retail.domain.language import ORDER_ID, order_ids
from trunkline_retail.orders.reading.methods import MENTION

_WITHDRAWS = re.compile(
    r"""\b(?:don'?t|do\ not|no\ need\ to|rather\ not)\ (?:want\ to\ )?
        (?:cancel|return|exchange|change|do)
        (?:\ (?:it|that|this|them|anything|(?:the|my)\ order|(?:order\ )?\#?w\d+))?
        (?=\ after\ all|\ any\ ?more|\ please|\ *(?:$|[,.;!]))
      | (?:^|\b(?:i'll|i\ will|i\ want\ to|i'd\ like\ to|just)\ )
        (?:keep|leave)\ (?:it|them|(?:the|my)\ order)(?:\ as\ (?:it\ )?is|\ after\ all)?\W*$""",
    re.VERBOSE,
)
_ANOTHER = re.compile(r"\b(?:(?:an)?other|different) order\b")
_COMPARED = re.compile(rf"\b(?:of|as|than|have|placed) (?:order )?(?:{ORDER_ID.pattern})")
_MEANT = re.compile(rf"\b(?:meant?|it's|it is|for|make that) (?:order )?(?:{ORDER_ID.pattern})")
_VERBS: dict[str, tuple[Change, ...]] = {
    "cancel": ("cancel",),
    "return": ("return_items",),
    "exchange": ("exchange_items", "change_items"),
}
_OF_PAYING = frozenset(
    "a back by can card charge difference for go i i'd i'll instead it just let's like make me "
    "money my of ok okay on pay please prefer put rather refund send thanks that the to use "
    "using via want with would you not only fine is original".split()
)


def withdraws(answer: str) -> bool:
    """In the shop's own terms, such as "don't return it". The kit knows the everyday ones."""
    return bool(_WITHDRAWS.search(restated(answer)))


def disowns(answer: str, order_id: str) -> bool:
    return order_id.removeprefix("#W") in plain(answer) and order_id not in order_ids(answer)


def orders_instead(answer: str, order_id: str, action: Change) -> list[str]:
    """Other orders that are named, unless as a reason ("a duplicate of…") or for their address."""
    said = _COMPARED.sub("", plain(answer))
    if action == "change_address" and not disowns(answer, order_id):
        said = " ".join(found[0] for found in _MEANT.finditer(said))
    return [id for id in order_ids(said) if id != order_id]


def wants_something_else(answer: str, action: Change) -> bool:
    """Another kind of change, or another order that it does not name."""
    said = plain(answer)
    verbs = re.findall(
        rf"\b({'|'.join(_VERBS)}) (?:it|them|the|my|both|everything|instead)\b", said
    )
    other_order = _ANOTHER.search(said) and action != "change_address"
    moved_on = bool(other_order) and has_second_thoughts(said)
    return moved_on or any(action not in _VERBS[verb] for verb in verbs)


def goes_beyond_paying(answer: str) -> bool:
    rest = re.sub(r"\b(?:the|that) +(?:\w+ )?one\b", "", MENTION.sub("", restated(answer)))
    return not _OF_PAYING.issuperset(re.findall(r"[a-z']+", rest))
