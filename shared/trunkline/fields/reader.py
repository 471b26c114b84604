"""Reading a request, or the answer to a question, into fields."""

import re
from collections.abc import Sequence

from trunkline.fields.field import Field, Kind
from trunkline.fields.results import Ambiguous, Found, Reading, Result, Setting

LONGEST = 4000
_SHAPES = {
    Kind.DECIMAL: r"(?<=[$€£])\d+(?:\.\d\d)?",
    Kind.DATE: r"\d{4}-\d\d-\d\d",
    Kind.EMAIL: r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+",
}


def read_request(text: str, fields: Sequence[Field], setting: Setting) -> dict[str, Result]:
    """What the text says of each field that it speaks of."""
    results: dict[str, Result] = {}
    for field in fields if len(text) <= LONGEST else ():
        shape = _SHAPES.get(field.kind) or field.pattern.removeprefix("^").removesuffix("$")
        shape = "|".join(re.escape(str(option)) for option in field.options) or shape
        found = sorted({m[0] for m in re.finditer(rf"(?<!\w)(?:{shape})(?!\w)", text) if m[0]})
        if len(found) == 1:
            results[field.name] = Found(found if field.many else found[0], found[0])
        elif found:
            results[field.name] = Ambiguous(tuple(Reading(each, each) for each in found), text)
    return results


def read_answer(
    text: str, asked: Field, others: Sequence[Field], setting: Setting
) -> dict[str, Result]:
    """The same, for the answer to a question about one field."""
    results = read_request(text, [asked, *others], setting)
    if asked.name not in results and (asked.kind is Kind.TEXT or text.replace(".", "").isdigit()):
        results[asked.name] = Found(text.strip(), text)
    return results
