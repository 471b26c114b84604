"""What a field takes, in words for the person who is asked for it."""

from decimal import Decimal

from trunkline.fields.field import NUMBERS, Field, Kind

_KINDS = {
    Kind.DECIMAL: ("an amount", "42.50"),
    Kind.FLOAT: ("a number", "2.5"),
    Kind.INTEGER: ("a whole number", "3"),
    Kind.DATE: ("a date", "14 March or tomorrow"),
    Kind.TIME: ("a time", "9:30 am or 18:00"),
    Kind.DATETIME: ("a date and a time", "14 March at 9:30 am"),
    Kind.DURATION: ("a length of time", "45 minutes or 2 days"),
    Kind.BOOLEAN: ("yes or no", ""),
    Kind.EMAIL: ("an email address", "name@example.com"),
    Kind.PATTERN: ("the exact code or reference", ""),
    Kind.TEXT: ("some text", ""),
    Kind.OTHER: ("a value", ""),
}
_BOUNDS = {
    "minimum": "of at least",
    "exclusiveMinimum": "above",
    "maximum": "of at most",
    "exclusiveMaximum": "below",
    "multipleOf": "in steps of",
}


def hint(field: Field) -> str:
    """A noun phrase, such as "a whole number from 1 to 9", to follow "I need"."""
    one = _one(field)
    if not field.many:
        return one
    fewest, most = field.items
    count = f"{max(fewest, 1)} or more" if most is None else f"{max(fewest, 1)} to {most}"
    return f"a list of {most if fewest == most else count}, each {one}"


def option_label(option: object) -> str:
    return str(option).replace("_", " ")


def _one(field: Field) -> str:
    if field.kind is Kind.CHOICE:
        return "one of " + ", ".join(map(option_label, field.options))
    what, example = _KINDS[field.kind]
    if limits := _range(field) if field.kind in NUMBERS else _length(field):
        return f"{what} {limits}"
    if isinstance(examples := field.schema.get("examples"), list) and examples:
        example = str(examples[0])
    return f"{what} such as {example}" if example else what


def _range(field: Field) -> str:
    bounds = {key: _plain(value) for key in _BOUNDS if (value := field.bound(key)) is not None}
    parts = []
    if "minimum" in bounds and "maximum" in bounds:
        parts.append(f"from {bounds.pop('minimum')} to {bounds.pop('maximum')}")
    parts += [f"{_BOUNDS[key]} {value}" for key, value in bounds.items()]
    return " and ".join(parts).replace("and of at", "and at")


def _length(field: Field) -> str:
    least, most = field.schema.get("minLength", 0), field.schema.get("maxLength")
    if most is None:
        return f"of at least {least} characters" if least > 1 else ""
    if least > 1:
        return f"of {least} characters" if least == most else f"of {least} to {most} characters"
    return f"of at most {most} characters"


def _plain(number: Decimal) -> str:
    return f"{number.normalize():f}"
