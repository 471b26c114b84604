"""The Python page: the names in public.yaml, with their signatures and docstrings."""

import contextlib
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    ParamSpecArgs,
    ParamSpecKwargs,
    Union,
    get_args,
    get_origin,
    get_overloads,
)

import griffe
import yaml
from starlette.types import ASGIApp

from scripts.reference_pages.markdown import (
    anchor,
    described,
    docstring,
    member_docstring,
    path_of,
    source_of,
    table,
)

_OPENING = """\
# Python reference

These are all the Python names that a program may rely on. Any other name, module or attribute may
change in any release. The bundled services import nothing else, so you can copy any of them.

You can make an instance of a class that is shown with parameters, or of an error. Trunkline makes
the others, and you can import them for annotations.

| Module | Guide |
|---|---|
| [`trunkline`](#trunkline) | docs/how-to/write-an-agent.md |
| [`trunkline.words`](#trunklinewords) | docs/how-to/parse-text-yourself.md |
| [`trunkline.flows`](#trunklineflows) | docs/how-to/write-a-flow.md |
| [`trunkline.models`](#trunklinemodels) | docs/how-to/call-a-model.md |
| [`trunkline.routing`](#trunklinerouting) | docs/explanation/classifier.md |
| [`trunkline.evals`](#trunklineevals) | docs/how-to/evaluate-an-agent.md |
| [`trunkline.testing`](#trunklinetesting) | docs/how-to/test-an-agent.md |
| [`trunkline_caller`](#trunkline_caller) | docs/how-to/call-the-fleet.md |"""
_WIDTH = 96


def public_names() -> dict[str, dict[str, tuple[bool, list[str]]]]:
    """By module and name: whether users make one, and its public members."""
    listed = yaml.safe_load(Path(__file__).with_name("public.yaml").read_text(encoding="utf-8"))
    return {
        module: {
            name.removesuffix("()"): (name.endswith("()"), members or [])
            for name, members in names.items()
        }
        for module, names in listed.items()
    }


def blocks() -> Iterator[str]:
    yield described(_OPENING, "the page")
    for module, names in public_names().items():
        yield from (f"## `{module}`", docstring(module).partition("\n\n")[0])
        yield " · ".join(f"[`{name}`]({anchor(f'{module}.{name}')})" for name in names)
        for name, (made, members) in names.items():
            yield f"### `{module}.{name}`"
            yield from _entry(module, name, made, members)


def _entry(module: str, name: str, made: bool, members: list[str]) -> Iterator[str]:
    value, source = getattr(import_module(module), name), source_of(f"{module}.{name}")
    if isinstance(source, griffe.Attribute):
        is_private = re.search(r"\b_\w", str(source.value))
        yield _code(name if is_private else f"{name} = {source.value}")
    elif isinstance(source, griffe.Function):
        yield _function(name, value if inspect.isfunction(value) else inspect.unwrap(value))
    elif made:
        yield _code(_signature(f"class {name}", value, returns=False))
    else:
        is_error = issubclass(value, Exception)
        yield _code(f"class {name}({value.__base__.__name__})" if is_error else f"class {name}")
    yield docstring(source.path)
    members = _as_written(value, members)
    methods = [each for each in members if inspect.isroutine(getattr(value, each, None))]
    rows = (
        [f"`{each}`", f"`{_attribute_type(value, each)}`", member_docstring(value, each)]
        for each in members
        if each not in methods
    )
    yield table(["Attribute", "Type", "Meaning"], rows)
    for each in methods:
        yield from (f"#### `{name}.{each}`", _function(each, getattr(value, each)))
        yield member_docstring(value, each)


def _as_written(kind: Any, members: list[str]) -> list[str]:
    """In the order of the source, where one description may lead on from the last."""
    written = list(source_of(path_of(kind)).members) if members else []
    return sorted(members, key=lambda each: written.index(each) if each in written else -1)


def _code(text: str) -> str:
    return f"```py\n{text}\n```"


def _function(name: str, function: Callable[..., object]) -> str:
    word = "async def" if inspect.iscoroutinefunction(function) else "def"
    forms = get_overloads(function) or [function]
    return _code("\n".join(_signature(f"{word} {name}", each) for each in forms))


def _signature(head: str, function: Callable[..., object], *, returns: bool = True) -> str:
    signature, words = inspect.signature(function), list[str]()
    for each in signature.parameters.values():
        if each.name == "self" or each.name.startswith("_"):
            continue
        if each.kind == each.KEYWORD_ONLY and not any(word[0] == "*" for word in words):
            words.append("*")
        stars = str(each.replace(annotation=each.empty, default=each.empty))
        default = "" if each.default is each.empty else f" = {_value(each.default)}"
        words.append(f"{stars}: {_type(each.annotation)}{default}")
    tail = f" -> {_result(function)}" if returns else ""
    if len(line := f"{head}({', '.join(words)}){tail}") <= _WIDTH:
        return line
    return "\n".join([f"{head}(", *(f"    {word}," for word in words), f"){tail}"])


def _result(function: Callable[..., object]) -> str:
    """A generator that was made into a context manager is shown as what its caller gets."""
    written, body = _type(inspect.signature(function).return_annotation), inspect.unwrap(function)
    is_generator = inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body)
    if is_generator and function.__code__.co_filename == contextlib.__file__:
        return written.replace("Iterator", "ContextManager", 1)
    return written


def _value(default: object) -> str:
    is_plain = isinstance(default, str | int | float | tuple | list | dict | None)
    name = getattr(default, "__name__", "")
    return repr(default) if is_plain else name if name.isidentifier() else "..."


def _attribute_type(kind: Any, name: str) -> str:
    member = getattr(kind, name, None)
    if getter := getattr(member, "fget", None) or getattr(member, "func", None):
        return _type(inspect.signature(getter).return_annotation)
    has_fields = dataclasses.is_dataclass(kind) or hasattr(kind, "model_fields")
    if has_fields and (parameter := inspect.signature(kind).parameters.get(name)):
        return _type(parameter.annotation)
    annotation = getattr(source_of(path_of(kind)).members.get(name), "annotation", None)
    return described(annotation and str(annotation), f"the type of {path_of(kind)}.{name}")


def _type(kind: Any) -> str:
    """With aliases written out, and the same in every version of Python."""
    origin, inner = get_origin(kind), get_args(kind)
    if kind == ASGIApp:
        return "ASGIApp"
    if isinstance(kind, ParamSpecArgs | ParamSpecKwargs):
        return repr(kind)
    if origin is Annotated:
        return _type(inner[0])
    if origin in (Union, UnionType):
        return " | ".join(map(_type, inner))
    if origin:
        each = repr if origin is Literal else _type
        return f"{_type(origin)}[{', '.join(map(each, inner))}]" if inner else _type(origin)
    if isinstance(kind, list):
        return f"[{', '.join(map(_type, kind))}]"
    if kind in (None, NoneType, ...):
        return "..." if kind is ... else "None"
    name = getattr(kind, "__forward_arg__", None) or getattr(kind, "__name__", None) or str(kind)
    return re.sub(r"\btyping\.", "", name)
