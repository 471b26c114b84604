"""A typed field of a skill's input, as its JSON Schema describes it."""

import re
from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, auto
from typing import Any

from trunkline.config.schemas import resolved
from trunkline_protocols.extension import Json


class Kind(Enum):
    """What a field holds or, for a list, what each of its items is."""

    DECIMAL = auto()
    FLOAT = auto()
    INTEGER = auto()
    DATE = auto()
    TIME = auto()
    DATETIME = auto()
    DURATION = auto()
    BOOLEAN = auto()
    EMAIL = auto()
    CHOICE = auto()
    PATTERN = auto()
    TEXT = auto()
    OTHER = auto()
    """An object, or a union of types: it is not read from words."""


NUMBERS = (Kind.DECIMAL, Kind.FLOAT, Kind.INTEGER)
CALENDAR = (Kind.DATE, Kind.TIME, Kind.DATETIME)

_FORMATS = {
    "decimal": Kind.DECIMAL,
    "date": Kind.DATE,
    "time": Kind.TIME,
    "date-time": Kind.DATETIME,
    "duration": Kind.DURATION,
    "email": Kind.EMAIL,
}
_TYPES = {"number": Kind.FLOAT, "integer": Kind.INTEGER, "boolean": Kind.BOOLEAN}
_UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


@dataclass(frozen=True)
class Field:
    """One value that words may state."""

    name: str
    kind: Kind
    description: str = ""
    required: bool = True
    many: bool = False
    """It is a list."""
    schema: Json = field(default_factory=dict, hash=False)
    """The keywords of the value or, for a list, of an item: bounds, `enum`, `pattern`."""
    items: tuple[int, int | None] = (0, None)
    """The fewest and the most items of a list."""

    @classmethod
    def from_schema(
        cls, name: str, schema: Json, root: Json | None = None, *, required: bool = True
    ) -> "Field":
        """From one of the `properties` of `root`, which is needed to follow a `$ref`."""
        outer = own = without_null(schema, root or {})
        if many := outer.get("type") == "array" and "items" in outer:
            own = without_null(outer["items"], root or {})
        description = str(outer.get("description", ""))
        items = (outer.get("minItems", 0), outer.get("maxItems"))
        return cls(name, _kind(name, own), description, required, many, own, items)

    @property
    def label(self) -> str:
        """Its name in words."""
        return self.name.replace("_", " ").replace(".", " ")

    @property
    def options(self) -> tuple[Any, ...]:
        listed = self.schema.get("enum", [self.schema["const"]] if "const" in self.schema else [])
        return tuple(option for option in listed if option is not None)

    @property
    def is_numeric(self) -> bool:
        """A choice among numbers is too."""
        digits = [re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", str(option)) for option in self.options]
        return self.kind in NUMBERS or (bool(digits) and all(digits))

    @property
    def is_currency(self) -> bool:
        is_text = self.kind in (Kind.TEXT, Kind.PATTERN, Kind.CHOICE) and not self.many
        return is_text and bool(re.search(r"currency(?:_?code)?$", self.name, re.I))

    @property
    def is_quantified(self) -> bool:
        """Reading it takes finding the text's numbers, amounts and dates."""
        return self.is_numeric or self.is_currency or self.kind in (*CALENDAR, Kind.DURATION)

    @property
    def pattern(self) -> str:
        return _UUID if _is_uuid(self.schema) else str(self.schema.get("pattern", ""))

    def bound(self, *keywords: str) -> Decimal | None:
        """The value of the first of these keywords that it has."""
        return next((Decimal(str(self.schema[k])) for k in keywords if k in self.schema), None)


def without_null(schema: object, root: Json) -> Json:
    """The schema with its `$ref` followed, and `X | None` made `X`."""
    own = resolved(schema, root)
    if isinstance(types := own.get("type"), list):
        own["anyOf"] = [{"type": each} for each in own.pop("type")] if types else []
    members = [resolved(each, root) for each in own.get("anyOf", ())]
    members = [each for each in members if each.get("type") != "null"]
    rest = {keyword: value for keyword, value in own.items() if keyword != "anyOf"}
    if [each.get("type") for each in members] == ["number", "string"]:  # pydantic's Decimal
        return members[0] | rest | {"type": "string", "format": "decimal"}
    return members[0] | rest if len(members) == 1 else own


def _kind(name: str, schema: Json) -> Kind:
    if "enum" in schema or "const" in schema:
        return Kind.CHOICE
    if kind := _FORMATS.get(str(schema.get("format"))) or _TYPES.get(str(schema.get("type"))):
        return kind
    if schema.get("type") != "string":
        return Kind.OTHER
    if "pattern" in schema or _is_uuid(schema):
        return Kind.PATTERN
    # pydantic's EmailStr needs another package, so an address is often a plain `str`.
    is_address = re.search(r"e_?mail(?:_?address(?:es)?|s)?$", name, re.I)
    return Kind.EMAIL if is_address else Kind.TEXT


def _is_uuid(schema: Json) -> bool:
    return str(schema.get("format")).startswith("uuid")
