"""US addresses, as people type them into a sentence."""

import re
from string import capwords
from typing import NamedTuple

_POSTAL_CODES = """
AL Alabama, AK Alaska, AZ Arizona, AR Arkansas, CA California, CO Colorado, CT Connecticut,
DE Delaware, DC District of Columbia, FL Florida, GA Georgia, HI Hawaii, ID Idaho, IL Illinois,
IN Indiana, IA Iowa, KS Kansas, KY Kentucky, LA Louisiana, ME Maine, MD Maryland,
MA Massachusetts, MI Michigan, MN Minnesota, MS Mississippi, MO Missouri, MT Montana,
NE Nebraska, NV Nevada, NH New Hampshire, NJ New Jersey, NM New Mexico, NY New York,
NC North Carolina, ND North Dakota, OH Ohio, OK Oklahoma, OR Oregon, PA Pennsylvania,
RI Rhode Island, SC South Carolina, SD South Dakota, TN Tennessee, TX Texas, UT Utah, VT Vermont,
VA Virginia, WA Washington, WV West Virginia, WI Wisconsin, WY Wyoming, AS American Samoa,
GU Guam, MP Northern Mariana Islands, PR Puerto Rico, VI Virgin Islands
"""

STATES = {
    spelling.lower(): code
    for code, name in (entry.strip().split(" ", 1) for entry in _POSTAL_CODES.split(","))
    for spelling in (code, name, f"{code[0]}.{code[1]}.")
}


_STATE = "|".join(map(re.escape, sorted(STATES, key=len, reverse=True)))
_COUNTRY = r"(?:u\.?s\.?a?\.?|united states(?: of america)?)"
_ENDING = re.compile(
    rf"(?<=[ ,])(?P<state>{_STATE})[ ,.]+(?:{_COUNTRY}[ ,]+)?(?:zip(?: ?code)?(?: is)?:? )?"
    r"(?P<zip>\d{5}(?:-\d{4})?)(?![\w-])",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b(?:address ?2|city|state|zip(?: ?code)?|country) ?[:=]", re.IGNORECASE)
_PREAMBLE = re.compile(r".*(?:\b(?:to|from|is|be|address|order)\b|[:;!?]|\bw\d{7})", re.IGNORECASE)
_UNIT_NAME = r"suite|ste|apartment|apt|unit|floor|room|rm|building|bldg"
_UNIT = re.compile(
    rf"(?:\b(?:{_UNIT_NAME})\b\.? ?#?|#) ?(?:[a-z]?-?\d[\w-]*|[a-z]\b)|\b\d+(?:st|nd|rd|th) floor",
    re.IGNORECASE,
)
_HOUSE = re.compile(r"\b(?:\d+[a-z]?(?:-\d+)? +\w|p\.? ?o\.? box\b).*", re.IGNORECASE)
_KIND = (
    r"(?:street|avenue|ave|road|rd|drive|dr|lane|ln|boulevard|blvd|way|court|ct|place|pl|circle"
    r"|cir|terrace|parkway|pkwy|square|trail|loop|plaza|alley)\b\.?"
)
_STREET_THEN_CITY = re.compile(
    rf"(p\.? ?o\.? box \d+|\S+ (?:.*?\b(?:broadway|highway|hwy|route)\b(?: \d+)?"
    rf"|.+? (?:{_KIND}|st\b\.?))(?: {_KIND})?(?: [ns]?[ew]\b| [ns]\b)?) (.+)",
    re.IGNORECASE,
)
_FORMER = re.compile(r"\b(?:from|not|instead of|rather than|was|old address(?: is)?):? *$", re.I)


class UsAddress(NamedTuple):
    """A whole address. Its state is the two-letter code."""

    address1: str
    address2: str
    city: str
    state: str
    zip: str


def us_address_in(text: str) -> UsAddress | None:
    """The one whole address in the text, leaving aside any that is given as the old one."""
    text = re.sub(r"\s+", " ", re.sub(r",?\s*\n", ", ", _LABEL.sub(" ", text)))
    found, start = set(), 0
    for ending in _ENDING.finditer(text):
        before, start = text[start : ending.start()], ending.end()
        preamble = _PREAMBLE.match(before)
        address = _parsed(before[preamble.end() if preamble else 0 :], ending)
        if not _FORMER.search(re.sub(r"(?<![\w#])\d+\w? .*", "", before)):
            found.add(address)
    return found.pop() if len(found) == 1 else None


def has_street(text: str) -> bool:
    """Whether an address was typed, even one that is too incomplete to read."""
    street = rf"\b\d+\w? (?:[\w.]+ ){{0,4}}(?:{_KIND}|(?:st|broadway|highway)\b)|\b\d{{5}}\b"
    return bool(re.search(street, text, re.IGNORECASE))


def _parsed(lines: str, ending: re.Match[str]) -> UsAddress | None:
    units = _UNIT.findall(lines)
    house = _HOUSE.search(re.sub(r" in ", ",", _UNIT.sub(",", lines)))
    parts = [part.strip() for part in house[0].split(",") if part.strip(" .")] if house else []
    if len(parts) == 1 and (split := _STREET_THEN_CITY.fullmatch(parts[0])):
        parts = list(split.groups())
    if len(parts) < 2 or not re.fullmatch(r"(?:[^\W\d]|[ .'-]){2,40}", parts[-1]):
        return None
    street, *between, city = parts
    second_line, state = ", ".join([*between, *units]), STATES[ending["state"].lower()]
    return UsAddress(_cased(street), _cased(second_line), _cased(city), state, ending["zip"])


def _cased(typed: str) -> str:
    return capwords(typed) if typed.islower() else typed
