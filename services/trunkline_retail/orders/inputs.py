"""What each skill takes. Which values the shop accepts is for `policy` to say."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, ConfigDict, Field

from shop_rules.terms import Name, Record
from trunkline import Carried
from trunkline.words import plain
from trunkline_retail.domain.shop import Address


def normal_order_id(typed: str) -> str:
    match = re.fullmatch(r"#?\s*w?[- ]?([0-9]+)", plain(typed).strip())
    return f"#W{match[1]}" if match else typed


OrderId = Annotated[Name, AfterValidator(normal_order_id)]
ItemIds = Annotated[tuple[Name, ...], Field(min_length=1, max_length=100)]
_ADDRESS = {"address1": "12 Oak Street", "city": "Austin", "state": "TX", "zip": "78701"}


def _example(**fields: Any) -> ConfigDict:
    """A whole input that the sample shop accepts from alice. The console's snippets send it."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


class OrderRef(Record):
    """One order, by its id."""

    order_id: Carried[OrderId] = Field(examples=["#W1000001"])


class Cancellation(OrderRef):
    """A request to cancel an order."""

    reason: Annotated[Name, AfterValidator(str.lower)] = Field(
        examples=["no longer needed", "ordered by mistake"]
    )


class NewAddress(Record):
    """A request to use another address."""

    model_config = _example(address=_ADDRESS)

    address: Address


class AddressChange(NewAddress, OrderRef):
    """A request to send an order elsewhere."""

    model_config = _example(order_id="#W1000001", address=_ADDRESS)


class PaymentChange(OrderRef):
    """A request to pay for an order in another way."""

    model_config = _example(order_id="#W1000001", payment_method_id="paypal_1003")

    payment_method_id: Name


class Return(OrderRef):
    """A request to send items back for a refund."""

    model_config = _example(
        order_id="#W1000003", item_ids=["1400000001"], payment_method_id="credit_card_1001"
    )

    item_ids: ItemIds = Field(description="An id appears once for each unit.")
    payment_method_id: Name = Field(description="Where the refund is to go.")


class Replacement(OrderRef):
    """A request to change or exchange items for other variants."""

    model_config = _example(
        order_id="#W1000002",
        item_ids=["1300000001"],
        new_item_ids=["1300000002"],
        payment_method_id="credit_card_1001",
    )

    item_ids: ItemIds = Field(description="An id appears once for each unit.")
    new_item_ids: ItemIds = Field(description="What replaces each of `item_ids`, in order.")
    payment_method_id: Name = Field(description="Pays or receives the price difference.")


class Exchange(Replacement):
    """A request to exchange delivered items for other variants."""

    model_config = _example(
        order_id="#W1000003",
        item_ids=["1400000001"],
        new_item_ids=["1400000002"],
        payment_method_id="credit_card_1001",
    )
