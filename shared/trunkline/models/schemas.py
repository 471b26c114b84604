"""Which JSON Schemas a provider's strict mode can enforce without changing what they mean."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from trunkline_protocols.extension import Json

_CHOICES = ("anyOf", "oneOf", "allOf")
_TYPED = {"type", "enum", "const", "$ref", *_CHOICES}


def is_closed(schema: Json) -> bool:
    """Whether it names every key and types every value. Strict mode turns a `dict` into `{}`."""
    return not any(map(_is_open, _nodes(schema)))


def is_flat(schema: Json) -> bool:
    """Whether it has no tuple and no recursion, which Anthropic's strict mode lacks too."""
    named = {f"#/$defs/{name}": each for name, each in schema.get("$defs", {}).items()}
    uses = {
        ref: {node["$ref"] for node in _nodes(each) if "$ref" in node}
        for ref, each in (named | {"#": schema}).items()
    }
    try:
        TopologicalSorter(uses).prepare()
    except CycleError:
        return False
    return not any("prefixItems" in node for node in _nodes(schema))


def _is_open(node: Json) -> bool:
    kinds = node.get("type", ())
    kinds = [kinds] if isinstance(kinds, str) else kinds
    if "object" in kinds:
        more = node.get("additionalProperties", "properties" not in node) is not False
        return more or "patternProperties" in node
    if "array" in kinds:
        return "items" not in node and "prefixItems" not in node
    return _TYPED.isdisjoint(node)


def _nodes(schema: Any) -> Iterator[Json]:
    if not isinstance(schema, dict):
        yield from [{}] if schema is True else []
        return
    yield schema
    inner = [schema.get("items")]
    for keyword in ("properties", "$defs", "definitions"):
        inner += schema.get(keyword, {}).values()
    for keyword in ("prefixItems", *_CHOICES):
        inner += schema.get(keyword, ())
    for each in inner:
        yield from _nodes(each)
