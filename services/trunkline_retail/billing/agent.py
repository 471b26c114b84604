"""The `billing` agent."""

from pydantic import Field

from shop_rules.terms import Method, Record
from trunkline import Agent, Call
from trunkline_retail.billing import disputes
from trunkline_retail.billing.ledger import Authority, Entry, Kind, Transfer
from trunkline_retail.billing.tools import tools

agent = Agent("billing", "Payment methods, gift card balances, charges and refunds", tools=tools)


class Methods(Record):
    """A customer's ways to pay."""

    methods: tuple[Method, ...]

    def __str__(self) -> str:
        lines = [f"- {method} [{method.id}]" for method in self.methods]
        listing = "\n".join(["Your payment methods:", *lines])
        return listing if lines else "You have no payment methods."


@agent.skill(
    effect="read",
    examples=[
        "what is my gift card balance?",
        "how much is left on my gift card?",
        "which payment methods do I have?",
        "show my saved cards",
        "what cards do you have on file for me?",
        "is my PayPal linked to my account?",
        "list my ways to pay",
        "do I have any store credit?",
        "check the balance of my gift card",
        "which credit card is on my account?",
        "what are the last four digits of my visa?",
        "is there money in my wallet?",
        "我有哪些付款方式",
        "礼品卡还有多少余额",
    ],
)
async def methods(call: Call) -> Methods:
    """List the customer's saved payment methods, with the balance of each gift card."""
    return Methods(methods=await call.tool("list_methods"))


class Disputed(Record):
    """The order whose charge is disputed, if it is known."""

    order_id: str | None = Field(default=None, examples=["#W1000001"])


@agent.skill(effect="read", examples=disputes.EXAMPLES)
async def dispute(call: Call, disputed: Disputed) -> disputes.Finding:
    """Look into a charge that the customer disputes. It moves no money."""
    return await disputes.look_into(call, disputed.order_id)


@agent.skill(effect="write", needs_grant=True)
async def refund(call: Call, transfer: Transfer) -> Entry:
    """Record an approved refund in the ledger. Only `orders` may call this, with a grant."""
    return await _record(call, "refund", transfer)


@agent.skill(effect="write", needs_grant=True)
async def charge(call: Call, transfer: Transfer) -> Entry:
    """Record an approved charge in the ledger. Only `orders` may call this, with a grant."""
    return await _record(call, "charge", transfer)


async def _record(call: Call, kind: Kind, transfer: Transfer) -> Entry:
    authority = Authority.of(call.granted)
    made = await call.tool("record_entry", kind=kind, transfer=transfer, authority=authority)
    return Entry.model_validate(made)
