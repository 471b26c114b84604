"""A skill's input as it is filled in: its fields, their values so far, and what is wrong."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from trunkline.fields import Ambiguous, Field, Found, Kind, without_null
from trunkline.kit.sources import Source, Sources
from trunkline_protocols.extension import CARRIED_MARK, Json

Path = tuple[str | int, ...]
_DEEPEST = 8


@dataclass(frozen=True)
class Slot:
    """A place in the input: one field, an object, or a list of objects."""

    path: Path
    schema: Json
    root: Json
    required: bool = True

    @property
    def name(self) -> str:
        return ".".join(str(part + 1) if isinstance(part, int) else part for part in self.path)

    @property
    def field(self) -> Field:
        return Field.from_schema(self.name, self.schema, self.root, required=self.required)

    @property
    def carried(self) -> bool:
        return bool(self.schema.get(CARRIED_MARK))

    @property
    def parts(self) -> list["Slot"]:
        """An object's own slots. A model that holds itself is followed only so far."""
        properties = self.schema.get("properties", {}) if len(self.path) < _DEEPEST else {}
        required = self.schema.get("required", ())
        return [self._inner(name, each, name in required) for name, each in properties.items()]

    def item(self, index: int) -> "Slot | None":
        """If it is a list of objects."""
        item = self._inner(index, self.schema.get("items"), True)
        return item if item.parts else None

    def leaves(self, *, needed: bool = True) -> Iterator["Slot"]:
        """The single fields in it, outside lists. Those of an optional object are optional."""
        for part in self.parts:
            if part.parts and part.schema.get("title") != self.schema.get("title"):
                yield from part.leaves(needed=needed and part.required)
            elif not (part.parts or part.item(0)):
                yield replace(part, required=needed and part.required)

    def _inner(self, key: str | int, schema: object, required: bool) -> "Slot":
        return Slot((*self.path, key), without_null(schema, self.root), self.root, required)


@dataclass
class Form:
    """The values so far, as JSON."""

    model: type[BaseModel]
    whole: Slot
    values: Json
    sources: Sources
    reads_optional: bool
    """False if a data part or the skill's own reading has decided the optional fields."""
    unsettled: dict[str, Found | Ambiguous] = field(default_factory=dict)
    """What was said of a field, and is ambiguous or does not fit."""
    filled: dict[str, Slot] = field(default_factory=dict)
    """What the kit has put in, in order. Only these may be changed."""
    declined: set[str] = field(default_factory=set)
    """The optional objects that the user does not want to give."""

    @property
    def fields(self) -> list[Field]:
        return [each for slot in self.whole.leaves() if (each := slot.field).kind is not Kind.OTHER]

    def open_to_words(self) -> list[Slot]:
        """The fields that a request or an answer may fill."""
        free = (slot for slot in self.whole.leaves() if not self.is_fixed(slot))
        return [slot for slot in free if slot.required or self.reads_optional]

    def has(self, slot: Slot) -> bool:
        return self.get(slot) is not ...

    def get(self, slot: Slot) -> Any:
        value: Any = self.values
        try:
            for part in slot.path:
                value = value[part]
        except (LookupError, TypeError):
            return ...
        return value

    def is_fixed(self, slot: Slot) -> bool:
        """It is in something that came whole: from the caller, or from the skill's own reading."""
        top = str(slot.path[0])
        return (
            top in self.values and self.sources.of.get(top) is not None and top not in self.filled
        )

    def changeable(self) -> list[Slot]:
        """All that a program did not give, with what was filled last at the end."""
        others = (slot for slot in self.whole.leaves() if slot.name not in self.filled)
        read = [slot for slot in others if self.sources.of.get(str(slot.path[0])) == "code"]
        return [*read, *self.filled.values()]

    def put(self, slot: Slot, value: Any, source: Source) -> bool:
        """False, with nothing changed, if the model does not take that value."""
        values = deepcopy(self.values)
        _place(values, slot.path, value)
        if any(_is_in(error, slot) for error in self.errors(values)):
            return False
        self.values = values
        self.unsettled.pop(slot.name, None)
        self.filled.pop(slot.name, None)
        self.filled[slot.name] = slot
        self.sources.note(slot.name, source, value)
        return True

    def take(self, slot: Slot, result: Found | Ambiguous, source: Source) -> None:
        if not (isinstance(result, Found) and self.put(slot, result.value, source)):
            self.unsettled[slot.name] = result

    def begin(self, slot: Slot) -> None:
        """An object or a list is there, even if nothing need go in it."""
        if not self.has(slot):
            _place(self.values, slot.path, {} if slot.parts else [])

    def errors(self, values: Json | None = None) -> list[ErrorDetails]:
        values = self.values if values is None else values
        try:
            self.model.model_validate(deepcopy(values), extra="forbid")
        except ValidationError as error:
            return error.errors()
        except (KeyError, TypeError, AttributeError):
            # A validator has looked at an earlier field, which is missing or is itself wrong.
            earlier = [part.name for part in self.whole.parts if part.name in values][:-1]
            errors = self.errors({name: values[name] for name in earlier}) if earlier else []
            return [error for error in errors if error["type"] != "missing"]
        return []


def _is_in(error: ErrorDetails, slot: Slot) -> bool:
    return error["loc"][: len(slot.path)] == slot.path


def _place(holder: Any, path: Path, value: Any) -> None:
    key, *rest = path
    if isinstance(key, int) and key == len(holder):
        holder.append({})
    if not rest:
        holder[key] = value
    elif isinstance(key, int):
        _place(holder[key], tuple(rest), value)
    else:
        _place(holder.setdefault(key, [] if isinstance(rest[0], int) else {}), tuple(rest), value)
