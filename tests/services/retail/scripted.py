"""A skill's dialogue with no fleet around it: the shop is in memory, and the answers are a list."""

from types import SimpleNamespace

from pydantic_core import to_jsonable_python

from shop_rules.checks import judge
from shop_rules.verdicts import Check
from trunkline import NotFound, Refused
from trunkline.dialogue import answers as kit
from trunkline.dialogue.choices import listed
from trunkline.words import Corrected
from trunkline_retail.orders.agent import agent


class Asked(Exception):
    """The dialogue asked one more question than there were answers."""


class ScriptedCall:
    def __init__(self, shop, user, text, answers, context, skill=""):
        self.text, self.context, self._skill = text, context, skill
        self._shop, self._user, self._answers = shop, shop.users[user], answers
        self._orders = {id: o for id, o in sorted(shop.orders.items()) if o.user_id == user}

    def assume(self, field, text):
        return None

    def carry(self, **fields):
        pass

    async def ask(self, question, choices, *, read):
        text = prompt = f"{question}\n{listed(choices)}"
        asked = kit.Asked(self._skill, question, choices, read)
        while self._answers:
            answer, meaning = asked.hear(self._answers.pop(0))
            if meaning is kit.Meaning.STOP:
                raise Refused("Stopped, as you asked.")
            if (value := asked.value_of(answer)) is not None:
                if meaning is kit.Meaning.UNCLEAR:
                    raise Asked(f"Is {answer} your answer?")
                return value
            prompt = f"Sorry. {text}"
        raise Asked(prompt)

    async def tool(self, name, order_id=None, product_ids=()):
        if order_id and order_id not in self._orders:
            raise NotFound(f"order {order_id} was not found")
        results = {
            "get_order": {"order": self._orders.get(order_id), "version": 1, "reserved": False},
            "list_orders": list(self._orders.values()),
            "get_products": [self._shop.products[id] for id in product_ids],
            "list_product_names": [product.name for product in self._shop.products.values()],
            "get_profile": {"address": self._user.address, "version": 1},
        }
        return to_jsonable_python(results[name])

    async def delegate(self, skill, input=None):
        if skill == "policy.check":
            return SimpleNamespace(data=to_jsonable_python(judge(Check.model_validate(input))))
        methods = list(self._user.payment_methods.values())
        return SimpleNamespace(data={"methods": to_jsonable_python(methods)})


async def understood(shop, user, skill, text, answers=(), *, given=None, context=None):
    """The skill's input, as JSON. Every one of the answers must be asked for."""
    left, skill = list(answers), agent.skills[skill]
    call = ScriptedCall(shop, user, text, left, context or {}, skill.name)
    fields = None
    while fields is None:
        try:
            fields = await skill.understand(call, given or {})
        except Corrected as corrected:
            call.text, given = corrected.text, corrected.kept
    assert not left, f"{left} answered nothing, and it understood {fields}"
    return skill.input.model_validate(fields, extra="forbid").model_dump(mode="json")
