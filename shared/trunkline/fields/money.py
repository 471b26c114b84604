"""Finding amounts of money: a number with a currency's sign, code or name."""

import re
from collections import defaultdict
from decimal import Decimal
from functools import cache

from babel import Locale
from babel.numbers import get_currency_precision, get_territory_currencies

from trunkline.fields.numbers import unit_after
from trunkline.fields.numerals import QUANTITY, quantity_values, tidy
from trunkline.fields.passage import Mention, Passage, Sort
from trunkline.fields.vocabulary import FUNCTION_WORDS

_DOLLARS = "USD CAD AUD NZD SGD HKD"
_USUAL = {
    "$": f"{_DOLLARS} MXN",
    "dollar": _DOLLARS,
    "buck": _DOLLARS,
    "us$": "USD",
    "c$": "CAD",
    "au$": "AUD",
    "s$": "SGD",
    "pound": "GBP",
    "quid": "GBP",
    "sterling": "GBP",
    "¥": "JPY CNY",
    "元": "CNY",
    "块": "CNY",
    "rmb": "CNY",
    "円": "JPY",
    "원": "KRW",
    "kr": "SEK NOK DKK ISK",
    "kroner": "NOK DKK",
    "kronor": "SEK",
    "rs": "INR PKR LKR NPR",
    "rupee": "INR PKR LKR NPR",
    "fr": "CHF",
    "franken": "CHF",
    "franc": "CHF XOF XAF",
    "reais": "BRL",
    "zł": "PLN",
    "kč": "CZK",
    "rp": "IDR",
    "rm": "MYR",
    "₽": "RUB",
    "руб": "RUB",  # noqa: RUF001
    "₺": "TRY",
    "₴": "UAH",
    "₦": "NGN",
    "฿": "THB",
}
"""What people write that CLDR's English names and signs lack, or give to one country alone."""
_ALSO_WORDS = frozenset(
    "all try top cup mad bob pen gel sos mop bam cop rub ron won real sol mark gold som".split()
)
_SIGN = r"[a-z]{0,3}[$¢-¥฿₠-₿]|[^\W\d_]{1,12}"
_CENTS = r"cents?|pence|paise|p|c|¢"
_MINUS = r"(?:(?<![\w\0])(?<![\d\0] )-|minus |negative )"


@cache
def currency_names() -> dict[str, tuple[str, ...]]:
    """By each sign, code and name, the currencies in use today that it may stand for."""
    english, named = Locale("en"), defaultdict(list)
    in_use = {code for land in english.territories for code in get_territory_currencies(str(land))}
    for code in sorted(in_use):
        name = english.currencies.get(code, code).lower()
        for said in {code.lower(), english.currency_symbols.get(code, code).lower(), name}:
            named[said].append(code)
        if " " in name:
            named[name.split()[-1]].append(code)
    return {said: tuple(codes) for said, codes in named.items()} | {
        said: tuple(codes.split()) for said, codes in _USUAL.items()
    }


def find_money(passage: Passage, locale: Locale | None) -> list[Mention]:
    def read(match: re.Match[str]) -> Mention | None:
        return _amount(passage, match, locale)

    def cents(match: re.Match[str]) -> Mention:
        return Mention(Sort.MONEY, *match.span(), (Decimal(match[1]).scaleb(-2),))

    minus = rf"(?P<minus>{_MINUS})?"
    return [
        *passage.scan(
            rf"{minus}(?P<sign>{_SIGN})(?:(?<=\w)\.)? ?(?P<late>-)?{QUANTITY}(?P<m>m)?", read
        ),
        *passage.scan(rf"{minus}{QUANTITY}(?:[.,]-)?[ -]?(?P<sign>{_SIGN})(?P<tail>\d\d)?", read),
        *passage.scan(r"(\d{1,4}) ?(?:cents?|pence|¢)", cents),
        *passage.scan(r"(?<!at )([1-9]\d)p", cents),
    ]


def _amount(passage: Passage, match: re.Match[str], locale: Locale | None) -> Mention | None:
    parts, (start, end) = match.groupdict(), match.span()
    leads = match.start("sign") < match.start("numeral")
    codes = _codes(passage, *match.span("sign"))
    if leads:
        # In "5 € 3 times" and "20 dollars 50", the sign is the earlier number's.
        if not codes or (passage.follows(r"\d[\d.,]*k?", start) and not _is_next(passage, match)):
            return None
        if (len(match["sign"]) > 3 and match["sign"].isalpha()) or match["sign"] == "won":
            return None
    named, name_end = _name_after(passage, end if leads else match.start("sign"))
    if named and (not leads or set(named) & set(codes) or match["sign"] == "$"):
        codes, end = named, max(end, name_end)
    if not codes:
        return None
    values = quantity_values(match, locale)
    if len(values) == 2 and _groups_thousands(match, codes, leads):
        values = values[:1]
    if parts.get("m"):
        values = tuple(tidy(value * 10**6) for value in values)
    small, end = (parts["tail"], end) if parts.get("tail") else _cents_after(passage, end, leads)
    if small:
        values = tuple(value + Decimal(small).scaleb(-2) for value in values)
    if match["minus"] or parts.get("late"):
        values = tuple(-value for value in values)
    local = get_territory_currencies(locale.territory) if locale and locale.territory else ()
    codes = tuple(code for code in codes if code in local) or codes
    return Mention(Sort.MONEY, start, end, values, unit_after(passage, end), codes)


def _is_next(passage: Passage, match: re.Match[str]) -> bool:
    """In "March 3 $40", the sign touches the number after it, and not the one before."""
    spaced = passage.before(match.start(), 1) == " "
    return spaced and match.end("sign") == match.start("numeral")


def _codes(passage: Passage, start: int, end: int) -> tuple[str, ...]:
    said, names = passage.plain[start:end], currency_names()
    if said in _ALSO_WORDS | FUNCTION_WORDS and said != "won":
        return (
            names.get(said, ()) if passage.source(start, end).isupper() != _shouts(passage) else ()
        )
    if said.endswith("$") and said not in names:
        return names.get(said[:-1], names["$"])
    return names.get(said) or (names.get(said.removesuffix("s"), ()) if len(said) > 4 else ())


def _shouts(passage: Passage) -> bool:
    return passage.text.isupper() and len(passage.text.split()) > 2


def _name_after(passage: Passage, at: int) -> tuple[tuple[str, ...], int]:
    """A code or a full name from here, as in "$40 CAD" or "40 Canadian dollars"."""
    for length in (3, 2, 1):
        match = re.match(rf" ?([a-z]+(?: [a-z]+){{{length - 1}}})\b", passage.after(at))
        if match and (codes := _codes(passage, at + match.start(1), at + match.end(1))):
            return codes, at + match.end()
    return (), at


def _groups_thousands(match: re.Match[str], codes: tuple[str, ...], leads: bool) -> bool:
    """For "$1,234" and "1.234 €". The other way round, each may be a price of fuel."""
    if match["scale"] or any(get_currency_precision(code) == 3 for code in codes):
        return False
    if all(get_currency_precision(code) == 0 for code in codes):
        return True
    continental = not leads and match["sign"] in ("€", "kr", "zł", "kč", "₽", "₺")
    if match["sign"] in ("eur", "r$") and not leads:
        return False
    return ("." if continental or match["sign"] == "r$" else ",") in match["numeral"]


def _cents_after(passage: Passage, end: int, leads: bool) -> tuple[str, int]:
    """The end of "42 dollars and 5 cents", or of "42 dollars 50"."""
    rest = passage.after(end)
    if match := re.match(rf",?(?: and)? (\d\d?) ?(?:{_CENTS})(?![\w.]\w|\w)", rest):
        return match[1], end + match.end()
    match = re.match(r" (\d\d)(?![\w%]|[.,:/]\d)", rest)
    if match and not leads and not unit_after(passage, end + match.end()):
        return match[1], end + match.end()
    return "", end
