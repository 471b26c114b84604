"""A field that holds the currency of an amount, and one that is in a currency of its own."""

import re
from dataclasses import replace

from trunkline.fields.field import Field, Kind
from trunkline.fields.money import currency_names
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.results import Reading
from trunkline.fields.senses import Sense
from trunkline.fields.values import Read
from trunkline.fields.vocabulary import FUNCTION_WORDS

_COMMON = r"\b(?:usd|eur|gbp|chf|jpy|cny|inr|cad|aud|dollars|euros?|pounds|yen|rupees)\b|[$€£₹¥]"


def read_currency(
    passage: Passage, field: Field, amounts: list[Mention], *, asked: bool
) -> list[Read]:
    """From the amounts' signs or, in an answer, from a currency's name alone."""
    said = passage.plain.strip(" .!").removeprefix("in ")
    names = currency_names()
    codes = names.get(said) or names.get(said.removesuffix("s"))
    if not codes and re.fullmatch("[A-Z]{3}", passage.text.strip()):  # one that Babel lacks
        codes = (passage.text.strip(),)
    if asked and codes and said not in FUNCTION_WORDS:
        amounts = [Mention(Sort.MONEY, 0, len(passage.plain), (), currencies=codes)]
    options = {str(option).upper(): option for option in field.options}
    return [
        (
            replace(mention, sure=True, either=False),
            [
                Reading(options.get(code, code), code)
                for code in mention.currencies
                if code in options or field.kind is not Kind.CHOICE
            ],
        )
        for mention in amounts
        if mention.currencies and not mention.denied
    ]


def in_own_currency(sense: Sense, mention: Mention) -> Mention:
    """Without its value if it is "€40" and the field is `amount_usd`, or is "in dollars"."""
    about = f"{sense.field.label} {sense.field.description}".lower()
    names = currency_names()
    own = {
        code
        for said in re.findall(_COMMON, about)
        for code in names.get(said) or names[said.removesuffix("s")]
    }
    is_foreign = own and mention.currencies and own.isdisjoint(mention.currencies)
    return replace(mention, values=()) if is_foreign else mention
