"""A call's input and totals in Cedar: as types, as values, and at their best and their worst."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, InvalidOperation
from itertools import islice, product
from typing import Any

from trunkline.config.schemas import resolved
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json

_DECIMAL: Json = {"type": "Extension", "name": "decimal"}
_SCALARS: dict[str, Json] = {
    "string": {"type": "String"},
    "integer": {"type": "Long"},
    "boolean": {"type": "Boolean"},
    "number": _DECIMAL,
}
_WANTED = {
    "String": "text",
    "Long": "a whole number",
    "Boolean": "true or false",
    "Extension": "a decimal number",
    "Set": "a list",
    "Record": "an object",
}
_DEEPEST = 6
_PLACES = Decimal("0.0001")
_MOST_BETWEEN = 6
"""Each doubles the number of decisions."""


def input_type(schema: Json | None) -> Json:
    """Every attribute is optional: the gateway may see text alone, or part of the input."""
    found = _type(schema, schema or {}, 0)
    return found if found and found["type"] == "Record" else {"type": "Record", "attributes": {}}


def _type(given: object, root: Json, depth: int) -> Json | None:
    depth += isinstance(given, dict) and "$ref" in given
    if depth > _DEEPEST:
        return None
    schema = resolved(given, root)
    if "$ref" in schema:
        return _type(schema, root, depth)
    if isinstance(types := schema.get("type"), list):
        return _type({"anyOf": [schema | {"type": each} for each in types]}, root, depth)
    if "anyOf" in schema:
        options = [option for option in schema["anyOf"] if not _is_null(option)]
        return _type(options[0], root, depth) if len(options) == 1 else None
    if schema.get("format") == "decimal":
        return _DECIMAL
    if schema.get("type") == "array":
        element = _type(schema.get("items"), root, depth + 1)
        return element and {"type": "Set", "element": element}
    if schema.get("type") == "object":
        fields = schema.get("properties", {}).items()
        typed = {name: _type(field, root, depth + 1) for name, field in fields}
        attributes = {name: kind | {"required": False} for name, kind in typed.items() if kind}
        return {"type": "Record", "attributes": attributes}
    if "type" not in schema and {*map(type, schema.get("enum", ()))} == {str}:
        return _SCALARS["string"]
    return _SCALARS.get(str(schema.get("type")))


def _is_null(schema: object) -> bool:
    return isinstance(schema, dict) and schema.get("type") == "null"


def readings(kind: Json, input: Json, may_read: Callable[[str], bool]) -> Iterator[Json]:
    """The input in Cedar's form, in each way that must be allowed if it is to be.

    A Cedar decimal has four places. A number with more lies between two, and is read as each.
    """

    def down(path: str) -> str:
        between.add(path)
        return ROUND_FLOOR

    between: set[str] = set()
    yield _value(kind, input, "", down)
    if len(paths := sorted(filter(may_read, between))) > _MOST_BETWEEN:
        raise Invalid(f"over {_MOST_BETWEEN} fields that policy reads have over 4 decimal places")
    for ways in islice(product((ROUND_FLOOR, ROUND_CEILING), repeat=len(paths)), 1, None):
        rounding = defaultdict(lambda: ROUND_FLOOR, zip(paths, ways, strict=True))
        yield _value(kind, input, "", rounding.__getitem__)


def _value(kind: Json, value: Any, path: str, rounding: Callable[[str], str]) -> Any:
    """Raises rather than drop a mistyped field, which would slip past a rule about that field."""
    match kind["type"], value:
        case "Record", dict():
            return {
                name: _value(attribute, value[name], f"{path}.{name}".lstrip("."), rounding)
                for name, attribute in kind["attributes"].items()
                if value.get(name) is not None
            }
        case "Set", list():
            return [_value(kind["element"], item, path, rounding) for item in value]
        case ("String", str()) | ("Boolean", bool()):
            return value
        case "Long", int() if not isinstance(value, bool) and abs(value) < 2**63:
            return value
        case "Extension", str() | int() | float() if number := _decimal(value, path, rounding):
            return number
    raise Invalid(f"{path} must be {_WANTED[kind['type']]}")


def _decimal(value: object, path: str, rounding: Callable[[str], str]) -> str | None:
    try:
        given = Decimal(str(value))
        if (number := given.quantize(_PLACES)) != given:
            number = given.quantize(_PLACES, rounding(path))
    except InvalidOperation:
        return None
    return f"{number:f}" if number.is_finite() and abs(number) < 10**14 else None


CONTEXT = {"Var": "context"}


def assuming(part: str, rules: Json, *, allowed: bool) -> Json:
    """Each test of this part of the context is replaced by the outcome that favours `allowed`."""

    def assumed(rule: Json) -> Json:
        applies = (rule["effect"] == "permit") == allowed
        conditions = [
            each | {"body": _assuming(part, each["body"], (each["kind"] == "when") == applies)}
            for each in rule["conditions"]
        ]
        return rule | {"conditions": conditions}

    written = rules["staticPolicies"]
    return rules | {"staticPolicies": {name: assumed(rule) for name, rule in written.items()}}


def _assuming(part: str, test: Json, outcome: bool) -> Json:
    ((operator, sides),) = test.items()
    if operator in ("&&", "||"):
        return {operator: {side: _assuming(part, each, outcome) for side, each in sides.items()}}
    if operator == "!":
        return {operator: {"arg": _assuming(part, sides["arg"], not outcome)}}
    return {"Value": outcome} if _reads(part, test) else test


def _reads(part: str, node: object) -> bool:
    if isinstance(node, dict):
        if node.get("left") == CONTEXT and "attr" in node:
            return part in node["attr"]  # a name, or a path of names
        return node == CONTEXT or any(_reads(part, each) for each in node.values())
    return isinstance(node, list) and any(_reads(part, each) for each in node)


Path = tuple[str, ...]


def paths_read(node: object) -> set[Path]:
    """The fields of the input that a rule reads or tests for. The empty path is all of it."""
    if (path := _path_of(node)) is not None:
        return {path[1:]} if path[:1] in ((), ("input",)) else set()
    children = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    return {path for child in children for path in paths_read(child)}


def _path_of(node: object) -> Path | None:
    """From the context, if that is what the node is."""
    if node == CONTEXT:
        return ()
    step = (node.get(".") or node.get("has")) if isinstance(node, dict) else None
    if not isinstance(step, dict) or (above := _path_of(step.get("left"))) is None:
        return None
    return (*above, step["attr"]) if isinstance(step["attr"], str) else (*above, *step["attr"])


def actions_of(rule: Json) -> set[str] | None:
    """Those in its scope, or None if it is for any."""
    scope = rule["action"]
    actions = scope.get("entities", [scope["entity"]] if "entity" in scope else None)
    return {each["id"] for each in actions} if actions else None


_TOTALS = {".": {"left": CONTEXT, "attr": "totals"}}


def totals_in(node: object) -> Iterator[str]:
    """Each name that follows `context.totals`."""
    if isinstance(node, dict) and node.get("left") == _TOTALS and isinstance(node.get("attr"), str):
        yield node["attr"]
    elif isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from totals_in(child)


def totals_type(names: Iterable[str]) -> Json:
    return {"type": "Record", "attributes": dict.fromkeys(sorted(names), _DECIMAL)}
