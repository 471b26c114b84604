"""Pydantic models as tables, for people who write or read them as YAML or JSON."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, JsonValue, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from scripts.reference_pages.markdown import anchor, docstring, member_docstring, path_of, table
from trunkline.config import values

_WORDS: Mapping[object, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    Decimal: "decimal",
    datetime: "time, in ISO 8601",
    Path: "path",
    SecretStr: "string, secret",
    NoneType: "null",
    Any: "any value",
    JsonValue: "any value",
    re.Pattern: "regular expression",
}
_CHECKED = {
    get_args(values.Url)[1]: "URL",
    get_args(values.UrlPattern)[1]: "URL pattern",
    get_args(values.Name)[1]: "name",
    get_args(values.Address)[1]: "`HOST:PORT`",
}
_BOUNDS = {"gt": "over {}", "ge": "at least {}", "le": "at most {}"}
_LENGTHS = {"min_length": "at least {}", "max_length": "at most {}"}


class Tables:
    """A table for each model that has been mentioned. A model's first mention gives its title."""

    def __init__(self, *, by_key: bool) -> None:
        """With `by_key`, a title is a path of keys, such as `agents.NAME`, and not a class."""
        self._by_key = by_key
        self._titles: dict[type[BaseModel], str] = {}

    def rows(self, model: type[BaseModel], key: str = "") -> Iterator[list[str]]:
        for name, field in model.model_fields.items():
            if not field.exclude:
                written = field.serialization_alias or name
                kind = self.type_of(field.annotation, f"{key}.{written}".lstrip("."), [field])
                yield [f"`{written}`", kind, _default(field), member_docstring(model, name)]

    def type_of(self, kind: Any, key: str = "", notes: Iterable[object] = ()) -> str:
        origin, inner, notes = get_origin(kind) or kind, get_args(kind), [*_flat(notes)]
        if origin is Annotated:
            return self.type_of(inner[0], key, [*notes, *inner[1:]])
        if origin in (Union, UnionType):
            shown = (each for each in inner if not (self._by_key and each is NoneType))
            return " or ".join(self.type_of(e, key, () if e is NoneType else notes) for e in shown)
        if origin is Literal:
            return " or ".join(f"`{_written(each)}`" for each in inner)
        if origin in (list, tuple, frozenset):
            words = f"list of {self.type_of(inner[0], f'{key}[]')}"
        elif origin in (dict, Mapping):
            words = f"map of {self.type_of(inner[1], f'{key}.NAME')}"
        elif isinstance(origin, type) and issubclass(origin, BaseModel):
            words = self._link(origin, key)
        else:
            words = next((w for check, w in _CHECKED.items() if check in notes), _WORDS[origin])
        bounds = _bounds(notes, _BOUNDS) or _length(notes, "character" if origin is str else "item")
        return f"{words} ({bounds})" if bounds else words

    def sections(self, level: str, headings: list[str]) -> Iterator[str]:
        """In the order of their titles, with those of the models that they mention."""
        tables: dict[type[BaseModel], str] = {}
        while model := next((each for each in self._titles if each not in tables), None):
            tables[model] = table(headings, self.rows(model, self._titles[model]))
        for model, title in sorted(self._titles.items(), key=lambda each: each[1]):
            yield from (f"{level} `{title}`", docstring(path_of(model)), tables[model])

    def _link(self, model: type[BaseModel], key: str) -> str:
        if model not in self._titles:
            title = key if self._by_key else model.__name__
            taken = title in self._titles.values()
            self._titles[model] = path_of(model).split(".", 2)[-1] if taken else title
        title = self._titles[model]
        return f"[{'section' if self._by_key else title}]({anchor(title)})"


def _bounds(notes: list[object], forms: Mapping[str, str]) -> str:
    limits = ((form, getattr(note, name, None)) for note in notes for name, form in forms.items())
    return ", ".join(form.format(f"{limit:,}") for form, limit in limits if limit is not None)


def _length(notes: list[object], unit: str) -> str:
    words = _bounds(notes, _LENGTHS).replace("at least 1, at most", "1 to")
    return words and f"{words} {unit}{'' if words.endswith(' 1') else 's'}"


def _flat(notes: Iterable[object]) -> Iterator[object]:
    for note in notes:
        yield from note.metadata if isinstance(note, FieldInfo) else [note]


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    default = field.get_default(call_default_factory=True)
    if default is None or default in ("", (), [], {}) or isinstance(default, BaseModel):
        return ""
    return f"`{_written(default)}`"


def _written(value: object) -> str:
    return json.dumps(to_jsonable_python(value)).replace('"', "")
