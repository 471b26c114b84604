"""Settling which items a change is about, and what each is to become."""

from collections.abc import Sequence
from dataclasses import replace

from trunkline.words import Wish, Wishes, positions_in, settled
from trunkline_retail.domain.shop import Item
from trunkline_retail.orders import facts
from trunkline_retail.orders.dialogue.asking import Fields, ask, only
from trunkline_retail.orders.dialogue.correcting import ItemsSettled
from trunkline_retail.orders.facts import Case
from trunkline_retail.orders.plans import as_variant, places
from trunkline_retail.orders.reading.items import items_named
from trunkline_retail.orders.reading.options import variants_meant

_VERBS = {"change_items": "change", "return_items": "return", "exchange_items": "exchange"}


async def which(case: Case, text: str, given: Fields) -> Fields:
    catalogue = await facts.product_names(case.call)
    so_far = ItemsSettled(case, catalogue, method_id=given.get("payment_method_id"))
    reader = _Reader(so_far)
    items, heard = case.order.items, reader.read(text, case.order.items)
    if "item_ids" in given:
        said = {place: wish for wish in heard.wishes for place in wish.among}
        unnamed = Wish((), 1, heard.wanted)
        chosen = [(n, said.get(n, unnamed)) for n in places(items, given["item_ids"])]
    else:
        chosen = await reader.units(heard)
    fields: Fields = {"item_ids": [items[place].item_id for place, _ in chosen]}
    if case.replacing and "new_item_ids" not in given:
        fields["new_item_ids"] = await _replacements(case, chosen, so_far)
    return fields


class _Reader:
    def __init__(self, so_far: ItemsSettled) -> None:
        self._case = case = so_far.case
        self._catalogue = so_far.catalogue
        self._heed = so_far.at_items
        self._items = case.order.items
        self._verb = _VERBS[case.action]

    def read(self, text: str, items: Sequence[Item]) -> Wishes:
        case = self._case
        return items_named(text, items, case.products, self._catalogue, replacing=case.replacing)

    async def units(self, heard: Wishes) -> list[tuple[int, Wish]]:
        """Each chosen place in the order, with the wish that chose it."""
        wishes = heard.wishes
        if not (wishes or heard.absent or heard.names_any) and len(self._items) == 1:
            wishes = [Wish((0,), 1, heard.wanted)]
        if heard.absent or not wishes:
            order_id = self._case.order.order_id
            question = f"Which items of order {order_id} do you want to {self._verb}?"
            if heard.absent:
                question = f"That order has no {' and no '.join(heard.absent)}. {question}"
            wishes = await self._ask(question, range(len(self._items)))
            wishes = [_recalling(wish, heard) for wish in wishes]
        chosen: dict[int, Wish] = {}
        while wishes:
            wish, *wishes = wishes
            wish = replace(wish, among=tuple(n for n in wish.among if n not in chosen))
            if (sure := settled(wish, self._items)) is not None:
                chosen |= dict.fromkeys(sure, wish)
            elif wish.among:
                name = self._items[wish.among[0]].name
                narrower = await self._ask(f"Which {name} do you want to {self._verb}?", wish.among)
                wishes = [_recalling(each, Wishes([wish])) for each in narrower] + wishes
        return list(chosen.items())

    async def _ask(self, question: str, among: Sequence[int]) -> list[Wish]:
        offered = [self._items[place] for place in among]
        alike = len({item.name for item in offered}) == 1

        def read(answer: str, choice: str | None) -> list[Wish] | None:
            if numbers := [int(choice)] if choice else positions_in(answer, len(offered)):
                return [Wish((among[number - 1],), 1) for number in numbers]
            heard = self.read(answer, offered)
            if alike and not (heard.wishes or heard.names_any):
                heard = self.read(f"{offered[0].name} ({answer})", offered)  # "the blue one"
                heard.wishes = [replace(w, wanted="") for w in heard.wishes if w.told_apart]
            if heard.absent or not heard.wishes:
                return None
            return [replace(w, among=tuple(among[n] for n in w.among)) for w in heard.wishes]

        choices = {str(number): str(item) for number, item in enumerate(offered, start=1)}
        hint = " You may name several." if len(offered) > 1 else ""
        return await ask(self._case.call, question + hint, choices, read, self._heed)


def _recalling(wish: Wish, earlier: Wishes) -> Wish:
    """An answer says which item. What it is to become may have been said before the question."""
    if wish.says_what_for:
        return wish
    for first in earlier.wishes:
        if set(wish.among) <= set(first.among):
            return replace(first, among=wish.among, count=wish.count)
    return replace(wish, wanted=earlier.wanted)


async def _replacements(
    case: Case, chosen: list[tuple[int, Wish]], so_far: ItemsSettled
) -> list[str]:
    new_ids = []
    for place, wish in chosen:
        item = case.order.items[place]
        product = case.product_of(item)
        fitting = variants_meant(wish.wanted, item, product) if product else []
        new_id = wish.other_name or only(fitting)
        new_ids.append(new_id or await _ask_variant(case, item, fitting, so_far))
    return new_ids


async def _ask_variant(case: Case, item: Item, fitting: list[str], so_far: ItemsSettled) -> str:
    product = case.product_of(item)
    stocked = [
        variant
        for variant in (product.variants.values() if product else ())
        if variant.available and (variant.item_id != item.item_id or case.action != "change_items")
    ]
    if not (product and stocked):
        return item.item_id  # there is nothing to offer, and `policy` will say why
    offered = [variant for variant in stocked if variant.item_id in fitting] or stocked

    def read(answer: str, choice: str | None) -> str | None:
        return choice or only(variants_meant(answer, item, product, offered))

    choices = {variant.item_id: str(as_variant(item, variant)) for variant in offered}
    heed = replace(so_far, chosen=[item]).at_variant
    return await ask(case.call, f"What would you like instead of the {item}?", choices, read, heed)
