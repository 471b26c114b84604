"""An answer may correct the request. It is then taken or the task stops, and is never ignored."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from shop_rules.verdicts import Change
from trunkline import Refused
from trunkline.words import (
    Corrected,
    adds,
    described,
    has_second_thoughts,
    narrows,
    plain,
    restated,
)
from trunkline_retail.domain.shop import Item, Order
from trunkline_retail.orders.dialogue import payment
from trunkline_retail.orders.dialogue.asking import heed_withdrawal
from trunkline_retail.orders.facts import Case
from trunkline_retail.orders.reading import corrections
from trunkline_retail.orders.reading.items import items_named
from trunkline_retail.orders.reading.methods import MENTION
from trunkline_retail.orders.reading.options import variants_meant
from trunkline_retail.orders.reading.orders import split_address_source
from trunkline_retail.orders.reading.products import products_in


@dataclass(frozen=True)
class OrderSettled:
    """What every later answer is checked against, once the order is known."""

    order: Order
    action: Change
    catalogue: Sequence[str] = ()
    """Given where to name a product that the order lacks is to mean another order."""

    def heed(self, answer: str) -> None:
        if corrections.wants_something_else(answer, self.action):
            _stop()
        if others := corrections.orders_instead(answer, self.order.order_id, self.action):
            if len(others) > 1 or adds(answer):
                _stop()
            raise Corrected(answer, {"order_id": others[0]})
        heed_withdrawal(answer)
        if corrections.disowns(answer, self.order.order_id) or self._names_another_name(answer):
            _stop()

    def _names_another_name(self, answer: str) -> bool:
        held, (said, _) = {item.name for item in self.order.items}, split_address_source(answer)
        # "I bought a laptop elsewhere" is only a reason.
        marked = has_second_thoughts(answer)
        return any(
            held.isdisjoint(names) and (marked or said[:start].endswith("the "))
            for start, _, names in products_in(said, self.catalogue)
        )


@dataclass(frozen=True)
class ItemsSettled:
    """What later answers are checked against in a change that moves money, as far as is known."""

    case: Case
    catalogue: Sequence[str]
    chosen: Sequence[Item] = ()
    method_id: str | None = None

    def at_items(self, answer: str) -> None:
        OrderSettled(self.case.order, self.case.action).heed(answer)
        self._heed_method(answer)

    def at_variant(self, answer: str) -> None:
        # An option may have a product's name: "the laptop one", of a backpack's compartments.
        catalogue = self.catalogue if has_second_thoughts(answer) else ()
        OrderSettled(self.case.order, self.case.action, catalogue).heed(answer)
        self._heed_method(answer)
        if self._counts(answer).keys() - {item.name for item in self.chosen}:
            _stop()

    def at_payment(self, answer: str) -> None:
        OrderSettled(self.case.order, self.case.action, self.catalogue).heed(answer)
        said = restated(answer)
        marked, narrower = has_second_thoughts(answer), narrows(answer)
        named = self._counts(said) if self.chosen else {}
        repeats = named.items() <= Counter(item.name for item in self.chosen).items()
        new_items = bool(named) and (marked or narrower or not repeats)
        new_variant = self._describes_a_variant(said)
        if not (new_items or new_variant):
            if marked and corrections.goes_beyond_paying(answer):
                _stop()
            return
        if adds(answer) or (new_variant and len(self.chosen) > 1 and not narrower):
            _stop()  # it does not say what becomes of the rest of the request
        kept = {} if named else {"item_ids": [item.item_id for item in self.chosen]}
        raise Corrected(answer, {"order_id": self.case.order.order_id, **kept})

    def _heed_method(self, answer: str) -> None:
        same = payment.named(self.case, answer).get("payment_method_id") == self.method_id
        if self.method_id and MENTION.search(plain(answer)) and not same:
            _stop()

    def _counts(self, answer: str) -> dict[str, int]:
        """How many of each of the order's products are asked for. Of one set aside, none."""
        case, items = self.case, self.case.order.items
        heard = items_named(answer, items, case.products, self.catalogue, replacing=case.replacing)
        spoken = products_in(answer, {item.name for item in items}) if heard.names_any else []
        counts = {name: 0 for mention in spoken for name in mention.names}
        for wish in heard.wishes:
            name = items[wish.among[0]].name
            counts[name] = counts.get(name, 0) + (wish.count or 0)
        return counts

    def _describes_a_variant(self, said: str) -> bool:
        if not (self.case.replacing and corrections.goes_beyond_paying(said)):
            return False
        said = MENTION.sub("", said)
        return any(
            variants_meant(said, item, product) or wish or wish.unknown
            for item in self.chosen
            if (product := self.case.product_of(item))
            for wish in [described(said, [each.options for each in product.variants.values()])]
        )


def _stop() -> NoReturn:
    raise Refused(
        "That changes what you asked for, so I have stopped, and nothing is changed. "
        "Please send the whole request again."
    )
