"""Settling a new address: typed out, or one that the shop knows already."""

from collections.abc import Sequence
from dataclasses import dataclass

from trunkline import Call, NotFound
from trunkline.words import has_street
from trunkline_retail.domain.language import order_ids
from trunkline_retail.domain.shop import Address
from trunkline_retail.orders import facts
from trunkline_retail.orders.dialogue.asking import ask, heed_withdrawal, only
from trunkline_retail.orders.dialogue.correcting import OrderSettled
from trunkline_retail.orders.reading import addresses
from trunkline_retail.orders.reading.orders import orders_described, split_address_source
from trunkline_retail.orders.records import KeptOrder

_HOW = "Type it in full, such as 12 Oak Street, Apt 4, Austin, TX 78701"


async def new(
    call: Call, text: str, question: str, current: Address, changing: KeptOrder | None
) -> Address:
    """What is to replace `current` on that order or, without one, on the profile."""
    if typed := addresses.address_in(text):
        return typed
    order_id = changing.order_id if changing else None
    book = _Book(
        current=current,
        default=(await facts.profile(call)).address if order_id else None,
        orders=[order for order in await facts.orders(call) if order.order_id != order_id],
        catalogue=await facts.product_names(call),
        changing=order_id,
    )
    source = split_address_source(text)[1] if order_id else text
    if meant := book.meant(text, source):
        return meant
    known = {str(address): address for address in book.known}
    question = f"{question} {_HOW}{', or choose one:' if known else '.'}"

    def read(answer: str, choice: str | None) -> Address | None:
        if choice:
            return known[choice]
        if typed := addresses.address_in(answer):
            return typed
        # What the request's address lacked, such as its ZIP code, may be all that is answered.
        completed = addresses.address_in(f"{text.rstrip('. ')}, {answer}")
        return completed or book.meant(answer, answer)

    heed = heed_withdrawal
    if changing:
        heed = OrderSettled(changing, "change_address", book.catalogue).heed
    return await ask(call, question, {line: line for line in known}, read, heed)


@dataclass(frozen=True)
class _Book:
    """The addresses that a customer can refer to without typing them."""

    current: Address
    default: Address | None
    orders: Sequence[KeptOrder]
    catalogue: Sequence[str]
    changing: str | None

    @property
    def known(self) -> list[Address]:
        every = dict.fromkeys([self.default, *(order.address for order in self.orders)])
        return [address for address in every if address and address != self.current]

    def meant(self, text: str, source: str) -> Address | None:
        """`source` is the part of the text that may name an order to copy from."""
        if has_street(text):
            return None  # half an address is asked for again, and not completed from another
        if typed := [id for id in order_ids(source) if id != self.changing]:
            return only([self._address_of(id) for id in typed])
        if described := orders_described(source, self.orders, self.catalogue):
            return only(list({order.address for order in described}))
        if self.default and addresses.means_default(text):
            return self.default
        by_city = addresses.known_by_city(text, self.known)
        return addresses.with_new_unit(text, by_city or self.current) or by_city

    def _address_of(self, order_id: str) -> Address:
        for order in self.orders:
            if order.order_id == order_id:
                return order.address
        raise NotFound(f"order {order_id} was not found")
