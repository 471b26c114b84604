"""Which of the customer's payment methods is meant."""

import re
from collections.abc import Sequence

from shop_rules.terms import Method
from trunkline.words import plain

MENTION = re.compile(
    r"""\b(?:
        (?P<id>(?:credit_card|gift_card|paypal)_\w+)
      | (?P<original>
            (?:original|same)\ (?:form\ of\ )?(?:payment(?:\ method)?|method|way|source|account)
          | (?:original|same)(?=\ (?:credit\ |gift\ ?)?card|\ paypal|\ *$)
          | (?:card|method|way|how|whatever|what)\ (?:that\ )?(?:i|it\ was)
            \ (?:originally\ )?(?:paid|used)
          | where\ it\ came\ from )
      | (?P<gift_card>gift[ -]?(?:card|certificate|balance)s?|store\ credit|voucher)
      | (?P<paypal>pay[ -]?pal)
      | (?P<brand>visa|master[ -]?card|amex|american\ express|discover)(?:\ card)?
      | (?:end(?:ing|s)(?:\ (?:in|with))?|last\ (?:four|4)(?:\ digits)?(?:\ are)?|card|x{2,})
        [ :*.\#-]*(?P<digits>\d{4})
      | (?P<other>(?:an)?other|different)\ (?:credit\ )?card
      | (?P<credit_card>(?:credit|debit|bank)[ -]?card|(?:my|the)\ card(?!\ (?:i|that|it|\d+)\b))
      | (?P<foreign>cash|che(?:ck|que)(?=\W*$)|bank\ (?:account|transfer)|venmo|bitcoin|apple\ pay)
    )\b""",
    re.VERBOSE,
)
_BARE_DIGITS = re.compile(r"(?:^|(?<=visa)|(?<=mastercard))[ (*.x]*(\d{4})\b")
_UNWANTED = re.compile(
    r"(?:\b(?:not|dont|never|neither|nor|instead of|rather than|other than|except|anything but)"
    r"|n't|(?<!:)(?:^|\W)no(?= $))(?: (?:want|use|using|refund(?:ed)?|charged?|put|pay|send|go"
    r"|it|that|anything|money|back|to|on|onto|with|by|via|or|my|the|a))* $"
)
_FORMER = re.compile(
    r"\b(?:from|off|(?:paid|bought)(?: \w+){0,2} (?:with|by|using|via)) (?:\w+ )?$"
)


def methods_named(text: str, own: Sequence[Method], original: str | None) -> list[str] | None:
    """The ids that fit the words, or None if the text says nothing of a way to pay.

    An id that is typed out is given back even if it is not the customer's, for `policy` to refuse.
    """
    mentions = list(MENTION.finditer(_spelled_out(text)))
    if not mentions:
        return None
    mentions = [m for m in mentions if not _UNWANTED.search(_before(m))]
    # In "from my Visa to PayPal", only the second is asked for.
    mentions = [m for m in mentions if not _FORMER.search(_before(m))] or mentions
    fits = [_fitting(mention, own, original) for mention in mentions]
    if not fits or not all(fits):
        return []
    # "The Visa ending 2478" is one method twice over; "Visa or PayPal" is two.
    return sorted(set.intersection(*fits) or set.union(*fits))


def method_not_found(text: str, own: Sequence[Method], original: str | None) -> str | None:
    """The words for a method that is asked for, and that the customer does not have."""
    for mention in MENTION.finditer(_spelled_out(text)):
        aside = _UNWANTED.search(_before(mention)) or _FORMER.search(_before(mention))
        if not (aside or _fitting(mention, own, original)):
            return f"card ending {mention['digits']}" if mention["digits"] else mention[0]
    return None


def _spelled_out(text: str) -> str:
    return _BARE_DIGITS.sub(r" ending \1", plain(text).strip())


def _before(mention: re.Match[str]) -> str:
    """Less other mentions, so that "not my Visa ending 2478" negates both of its halves."""
    return re.sub(" +", " ", MENTION.sub("", mention.string[: mention.start()]))


def _fitting(mention: re.Match[str], own: Sequence[Method], original: str | None) -> set[str]:
    kind = mention.lastgroup or ""
    said = mention[kind]
    if kind == "id":
        return {next((method.id for method in own if method.id.lower() == said), said)}

    def fits(method: Method) -> bool:
        match kind:
            case "original":
                return method.id == original
            case "brand":
                return _letters(method.brand or "") == _letters(said)
            case "digits":
                return method.last_four == said
            case "other":
                return method.source == "credit_card" and method.id != original
            case _:
                return method.source == kind

    return {method.id for method in own if fits(method)}


def _letters(brand: str) -> str:
    return re.sub(r"\W", "", brand.lower()).replace("americanexpress", "amex")
