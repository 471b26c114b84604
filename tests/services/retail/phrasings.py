"""Ways to say in plain text what a structured step says. The templates are model-written."""

import random

REASONS = {
    "no longer needed": [
        "no longer needed",
        "I no longer need it",
        "I don't need it anymore",
        "because it's not needed any more",
        "I changed my mind",
    ],
    "ordered by mistake": [
        "ordered by mistake",
        "I ordered it by mistake",
        "it was a mistake",
        "I placed it accidentally",
        "I didn't mean to order it",
    ],
}
ADDRESSES = [
    "{address1}, {address2}, {city}, {state} {zip}",
    "{address1}, {address2}, {city}, {state}, {zip}, USA",
    "{address1} {address2}, {city} {state} {zip}",
    "{address1} {address2} {city} {state} {zip}",
    "{address1}, {address2}, {city}, {state}, USA, {zip}",
    "\n{address1}\n{address2}\n{city}, {state} {zip}\n",
]
SENTENCES = {
    "cancel": [
        "cancel {order}, {reason}",
        "Please cancel order {order}. {reason}.",
        "{reason}, so cancel {order}",
        "I'd like to cancel my order {order} - reason: {reason}",
    ],
    "change_address": [
        "send {order} to {address}",
        "Change the shipping address of order {order} to {address}.",
        "The address on {order} is wrong, it should be {address}, thanks",
        "use {address} for order {order}",
    ],
    "change_default_address": [
        "I moved to {address}",
        "Change my default address to {address}.",
        "my new home address is {address}, please update my account",
    ],
    "change_payment": [
        "pay for {order} with {method} instead",
        "Change the payment method of order {order} to {method}.",
        "use {method} for {order}",
    ],
    "return_items": [
        "return {items} from {order}, refund to {method}",
        "I want to return {items} in order {order}. Please put the money on {method}.",
        "Order {order}: I'm sending back {items}; refund {method}",
        "return {items} from order {order} to {method}",
    ],
    "exchange_items": [
        "exchange {swaps} in {order}, use {method}",
        "In order {order}, I'd like to exchange {swaps}. Put any difference on {method}.",
        "{order}: swap {swaps} and pay with {method}",
    ],
    "change_items": [
        "change {swaps} in {order}, use {method}",
        "In my pending order {order}, please switch {swaps}. Charge {method} for the difference.",
        "modify {order}: {swaps}, paying with {method}",
    ],
}


def phrased(shop, user, skill, input, seed):
    """One way to say it. The same seed gives the same words."""
    pick = random.Random(seed).choice
    order = shop.orders.get(input.get("order_id"))
    blanks = {}
    if order:
        id = order.order_id
        blanks["order"] = pick([id, id[1:], id.lower(), id[1:].lower()])
    if "reason" in input:
        blanks["reason"] = pick(REASONS[input["reason"]])
    if "address" in input:
        blanks["address"] = pick(ADDRESSES).format(**input["address"]).replace(", ,", ",")
    if "payment_method_id" in input:
        blanks["method"] = pick(_methods(shop.users[user], order, input["payment_method_id"]))
    olds = [pick(_olds(order, id)) for id in input.get("item_ids", ())]
    blanks["items"] = _listed(olds)
    if "new_item_ids" in input:
        news = map(pick, map(_news, *_variants(shop, order, input)))
        pivot = pick(["to", "for"]) if skill == "change_items" else "for"
        blanks["swaps"] = _listed([f"{a} {pivot} {b}" for a, b in zip(olds, news, strict=True)])
    return pick(SENTENCES[skill]).format(**blanks)


def _methods(user, order, id):
    method, ways = user.payment_methods[id], [id]
    if method.source == "credit_card":
        ways += [f"the card ending {method.last_four}", f"my {method.brand.title()}"]
        ways += [f"my {method.brand} ending in {method.last_four}"]
    else:
        ways += ["my gift card", "the giftcard"] if method.balance is not None else ["PayPal"]
    if order.payment_history[0].payment_method_id == id:
        ways += ["the original payment method"]
    return ways


def _olds(order, id):
    item = next(item for item in order.items if item.item_id == id)
    ways = [f"item {id}", f"the {item.name} ({_labelled(item.options)})"]
    rivals = [other.name for other in order.items if other.item_id != id]
    if item.name not in rivals:
        ways += [f"the {item.name}", f"my {item.name.lower()}"]
        noun = item.name.split()[-1].lower()
        if noun not in f"{rivals} set kit maker machine cleaner".lower():
            ways += [f"the {noun}"]
    return ways


def _variants(shop, order, input):
    items = {item.item_id: item for item in order.items}
    olds = [items[id] for id in input["item_ids"]]
    pairs = zip(olds, input["new_item_ids"], strict=True)
    return olds, [shop.products[old.product_id].variants[id] for old, id in pairs]


def _news(old, new):
    changed = {
        option: value for option, value in new.options.items() if old.options[option] != value
    }
    ways = [f"item {new.item_id}", f"one with {_labelled(new.options)}"]
    ways += [f"the {', '.join(_adjectives(new.options))} one"]
    if changed and new.available:
        ways += [f"the {' '.join(_adjectives(changed))} one"]
        ways += [f"a {' '.join(_adjectives(changed))} {old.name.lower()}"]
        ways += [f"one with {' and '.join(f'{o} {v}' for o, v in changed.items())}"]
    return ways


def _adjectives(options):
    for option, value in options.items():
        if value in ("yes", "no", "none"):
            yield option if value == "yes" else f"no {option}"
        elif option in ("frame color", "lens color"):
            yield f"{value} {option.split()[0]}"
        else:
            yield f"size {value}" if option == "size" and len(value) < 4 else value


def _labelled(options):
    return ", ".join(f"{option}: {value}" for option, value in options.items())


def _listed(parts):
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))
