"""What the two skills take and give. `str` of a result is its text for people."""

from typing import Literal

from pydantic import ConfigDict, Field

from shop_rules.terms import Amount, Method, Payment, Record, Status

Change = Literal[
    "cancel",
    "change_address",
    "change_payment",
    "change_items",
    "return_items",
    "exchange_items",
    "change_default_address",
]


class ItemFacts(Record):
    """What the rules need to know of an ordered item."""

    item_id: str
    product_id: str
    price: Amount


class VariantFacts(ItemFacts):
    """What the rules need to know of a catalogue's variant."""

    available: bool
    label: str = Field(default="", description="What to call it, for a person.")

    def __str__(self) -> str:
        return self.label or f"item {self.item_id}"


class OrderFacts(Record):
    """What the rules need to know of an order."""

    status: Status
    items: tuple[ItemFacts, ...] | None = None
    payment_history: tuple[Payment, ...] | None = None


class Request(Record):
    """As much of the change's input as is known so far."""

    reason: str | None = None
    item_ids: tuple[str, ...] | None = None
    new_item_ids: tuple[str, ...] | None = None
    payment_method_id: str | None = None


class Check(Record):
    """A change to be judged. The rules that need a fact which is left out become conditions."""

    action: Change | None = Field(
        default=None, description="Without one: can the order be changed at all?"
    )
    order: OrderFacts | None = None
    request: Request = Request()
    variants: tuple[VariantFacts, ...] | None = Field(
        default=None,
        description="The catalogue's entries for `new_item_ids`, and any alternatives.",
    )
    methods: tuple[Method, ...] | None = Field(
        default=None, description="All of the customer's payment methods."
    )


class Rule(Record):
    """One of the shop's rules, in words."""

    id: str
    text: str

    def __str__(self) -> str:
        return f"{self.text} (rule {self.id})"


class Verdict(Record):
    """Whether a change is allowed, and on which rule."""

    allowed: bool
    reason: str = Field(description="The fact that decided it.")
    rule: Rule = Field(description="The rule that forbids the action, or the one that permits it.")
    conditions: tuple[Rule, ...] = Field(
        default=(), description="Rules whose facts were not given."
    )
    allowed_changes: tuple[Change, ...] = Field(
        default=(), description="What the order is open to now."
    )
    usable_methods: tuple[str, ...] = Field(
        default=(), description="The methods that the rules accept."
    )
    alternatives: tuple[str, ...] = Field(
        default=(), description="What is in stock, if a new item is refused."
    )

    @property
    def grounds(self) -> str:
        stock = ["In stock:", *(f"- {each}" for each in self.alternatives)]
        return "\n".join([f"{self.reason}. {self.rule}", *(stock if self.alternatives else ())])

    def __str__(self) -> str:
        answer = "Yes, on the conditions below" if self.conditions else "Yes"
        lines = [f"{answer if self.allowed else 'No'}: {self.grounds}"]
        return "\n".join([*lines, *(f"- {condition}" for condition in self.conditions)])


class Question(Record):
    """A general question about the rules."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"question": "How do returns work?"}]}
    )

    question: str = Field(min_length=1, description="What would you like to know about the rules?")


class Answer(Record):
    """An answer to a general question, with its rules."""

    answer: str
    rule: Rule
    """The rule that the answer rests on."""
    related: tuple[Rule, ...] = ()

    def __str__(self) -> str:
        lines = [f"{self.answer} (rule {self.rule.id})", *(f"- {rule}" for rule in self.related)]
        return "\n".join(lines)
