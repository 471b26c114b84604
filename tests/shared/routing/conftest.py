"""A small shop to route for. Its examples are model-written and model-labelled."""

import pytest

from trunkline.routing import Classifier, Target, load_encoder
from trunkline_protocols.errors import Unavailable

SHOP = (
    Target(
        "orders.status",
        "Report where an order is.",
        (
            "where is my order?",
            "has my package shipped yet?",
            "track my parcel",
            "when will the delivery arrive?",
            "what is the status of #W1000001?",
            "我的订单在哪里",
            "包裹发货了吗",
        ),
    ),
    Target(
        "orders.cancel",
        "Cancel an order.",
        (
            "cancel my order",
            "cancel #W1000001, I ordered it by mistake",
            "I changed my mind, don't ship it",
            "call off the purchase and refund me",
            "I'd like a cancellation",
            "取消订单",
            "我要取消这个订单",
        ),
        "write",
    ),
    Target(
        "orders.return_items",
        "Return items that were delivered.",
        (
            "I want to return the boots",
            "give me a refund for the chair",
            "send back the broken lamp",
            "start a return",
            "I want my money back",
        ),
        "write",
    ),
    Target(
        "policy.answer",
        "Explain the shop's rules.",
        (
            "what is your return policy?",
            "what are the rules for cancelling?",
            "how do exchanges work?",
            "explain the rules on refunds",
        ),
    ),
    Target(
        "billing.methods",
        "List payment methods.",
        (
            "which payment methods do I have?",
            "what is my gift card balance?",
            "show my saved cards",
            "is my PayPal linked?",
            "礼品卡余额是多少",
        ),
    ),
)


@pytest.fixture(scope="session")
def encoder():
    try:
        return load_encoder()
    except Unavailable as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session", params=["encoder", "lexical"])
def any_encoder(request):
    """The default encoder, and then none."""
    return request.getfixturevalue("encoder") if request.param == "encoder" else None


@pytest.fixture(scope="session")
def shop():
    return SHOP


@pytest.fixture(scope="session")
def classifier(any_encoder):
    return Classifier(SHOP, encoder=any_encoder)
