"""English words that say what a value is for, and the form in which words are compared."""

import re

_PHRASES = {
    "checkin": r"check(?:s|ed|ing)?(?: us| me)?[ -]?in(?:to)?",
    "checkout": r"check(?:s|ed|ing)?(?: us| me)?[ -]?out",
    "pickup": r"pick(?:s|ed|ing)?(?: \w+){0,3}?[ -]?up",
    "dropoff": r"drop(?:s|ped|ping)?(?: \w+){0,3}?[ -]?off",
    "bedroom": r"bed[ -]rooms?",
    "bathroom": r"(?:bath|rest|wash)[ -]?rooms?",
    "roundtrip": r"an? return (?:flight|ticket|trip|journey|fare)",
    "percent": r"per cent|percentage|pct",
}
_PHRASE = re.compile("|".join(rf"\b(?P<{word}>{said})\b" for word, said in _PHRASES.items()))
_IRREGULAR = {
    "people": "person",
    "children": "child",
    "left": "leave",
    "paid": "pay",
    "bought": "purchase",
    "born": "birth",
    "dob": "birth",
    "delivery": "deliver",
    "departure": "depart",
    "arrival": "arrive",
    "feet": "foot",
    "news": "news",
}


def stem(word: str) -> str:
    """One form for "tip", "tips" and "tipped". It need not be a word."""
    word = _IRREGULAR.get(word, word)
    word = re.sub(r"(?<=..)ies$", "y", word)
    word = re.sub(r"(?<=.[^su])s$", "", word)
    word = re.sub(r"(?<=...)(?:ing|ed|e)$", "", word)
    return re.sub(r"(?<=.)(.)\1(?=$|er$)", r"\1", word)


def words(text: str) -> list[str]:
    """The stems of a sentence or of a name, with "pick it up" as one word."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", text).lower().replace("%", " percent ")
    joined = _PHRASE.sub(lambda match: str(match.lastgroup), spaced)
    return [stem(word) for word in re.findall(r"[^\W\d]+", joined)]


def stems(listed: str) -> frozenset[str]:
    return frozenset(map(stem, listed.split()))


FUNCTION_WORDS = frozenset(
    """a about actually after again all also already altogether am an and another any anything
    are around as at be because been before between both but by can could did do does each either
    else even exactly for from had has have he her here him his how i if in instead into is it its
    just like ll m many may maybe me might much must my near no not now of off ok okay on only onto
    or our out over per please plus pls rather re really s seems shall she should since so some
    sounds sorry t than thank thanks that the their them then there these they this those though
    through thru till to together too under until up us ve via was we were what when where which
    while who will with within without work works would yeah yes you your""".split()
)
FILLER = stems(" ".join(FUNCTION_WORDS))
GENERIC = stems(
    """number num no nr n count quantity qty amount total value date time datetime item unit type
    kind id code email address user want need"""
)
"""In a field's name, these do not say what it is about."""

PEOPLE = stems(
    """person adult guest passenger pax traveler rider attendee participant diner visitor member
    ticket seat spot party group headcount occupant occupancy cover player ppl individual"""
)
CHILDREN = stems("child kid minor")
COMPANIONS = stems("friend other colleague coworker buddy mate companion relative")
MONEY = stems(
    """amount price cost total subtotal sum fee fare tip gratuity tax budget salary wage pay payment
    rent deposit balance refund charge credit money spend spent income revenue bill premium donation
    bid cash fund loan dollar euro cent usd eur gbp"""
)
MAIN_AMOUNT = stems("amount total price cost sum subtotal bill value")
MEASURES = {
    "weight": "kg kilo kilogram, g gram, lb pound, oz ounce, ton tonne",
    "distance": "km kilometer kilometre, mi mile mileage, m meter metre, cm, mm, ft foot, inch",
    "volume": "l liter litre, ml, gallon gal",
    "temperature": "c celsius, f fahrenheit",
    "storage": "kb, mb megabyte, gb gigabyte, tb terabyte",
    "rate": "percent",
    "term": "month, year yr",
}
"""By what is measured, each unit's names."""
UNITS = {
    name: unit
    for units in MEASURES.values()
    for unit in map(stems, units.split(","))
    for name in unit
}
ALIKE = (
    PEOPLE,
    CHILDREN,
    *map(
        stems,
        (
            "infant baby toddler",
            "bed bedroom br bhk",
            "bath bathroom",
            "bag baggage luggage suitcase",
            "star rating rated score",
            "stop layover connection stopover",
            "age old aged",
            "tip gratuity",
            "tax vat gst",
            "shipping postage deliver",
            "purchase buy order",
            "cc copy",
            "width wide",
            "height high tall",
            "weight weigh",
            "temperature degree thermostat",
            "discount off",
        ),
    ),
)
"""Words that people use for one another."""

STARTING = stems(
    """start begin commence checkin pickup collect outbound outward source origin sender earliest
    min minimum old original current"""
)
ENDING = stems(
    """end finish checkout dropoff return inbound expire expiry expiration due deadline destination
    target recipient receiver latest max maximum budget limit new"""
)
ARRIVING = stems("arrive checkin land")
LEAVING = stems("leave depart")

SECONDS = {
    name: seconds
    for names, seconds in {
        "second sec": 1,
        "minute min": 60,
        "hour hr h": 3600,
        "day night": 86_400,
        "week wk": 604_800,
        "fortnight": 1_209_600,
    }.items()
    for name in names.split()
}
"""Each unit of time, by its names."""
SPANS = {stem(name): seconds for name, seconds in SECONDS.items() if name != "min"}
"""The same in a field's name, where "min" is the least."""
