"""Checking a call's arguments against its tool's schema, which may be in any draft."""

import json
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaError, SchemaValidator, core_schema

from trunkline.config.schemas import resolved
from trunkline_gateway.admission.contracts import misfit
from trunkline_gateway.admission.request import Input
from trunkline_protocols.a2a import parts
from trunkline_protocols.errors import Invalid
from trunkline_protocols.extension import Json, SkillSpec

_LONGEST = 300
_BY_NAME = ("properties", "$defs", "definitions", "dependentSchemas")
_VALUES = ("const", "enum", "default", "examples", "required", "dependentRequired")
_UNBOUNDED = ("patternProperties", "unevaluatedItems", "unevaluatedProperties")


def check_arguments(tool: SkillSpec, input: Input) -> None:
    message, schema = input.stored_form.message, tool.input_schema or {}
    parts.check_one_object(message)
    whole = resolved(schema, schema)
    known = whole.get("properties", {})
    listed = f"its arguments: {', '.join(known)[:_LONGEST] or 'none'}"
    if input.files or (input.text.strip() and input.fields is None):
        raise Invalid(f"{tool.name} takes one data part, and no file ({listed})")
    data = (parts.to_json(part.data, float) for part in message.parts if part.HasField("data"))
    arguments, whose = next(data, {}), f"the input schema of {tool.name}"
    if not _takes_others(whole) and (unknown := sorted(arguments.keys() - known.keys())):
        raise Invalid(f"{tool.name} has no argument {unknown[0][:100]!r} ({listed})")
    try:
        problem = misfit(_checkable(json.dumps(schema)), arguments, whose=whose)
    except (TypeError, AttributeError, ArithmeticError):
        raise Invalid(f"these arguments cannot be checked against {whose}") from None
    if problem:
        why = problem.message  # which begins with the value, and ends with what is wrong with it
        why = why if len(why) <= _LONGEST else f"…{why[-_LONGEST:]}"
        where = problem.json_path[:_LONGEST]
        raise Invalid(f"bad arguments for {tool.name}: {where}: {why} ({listed})")


def _takes_others(schema: Json) -> bool:
    """JSON Schema lets any extra through, and a server may act on one that no rule has seen."""
    elsewhere = schema.keys() & {"allOf", "anyOf", "oneOf", "patternProperties", "if"}
    if "properties" not in schema or elsewhere:
        return True
    return schema.get("additionalProperties", False) is not False


@lru_cache(maxsize=1024)
def _checkable(written: str) -> Any:
    return _in_the_latest_draft(json.loads(written))


def _in_the_latest_draft(given: Any) -> Any:
    """Without what cannot be checked in bounded time, or exactly. That is left to the server."""
    if not isinstance(given, dict):
        return [*map(_in_the_latest_draft, given)] if isinstance(given, list) else given
    schema: Json = {}
    for key, value in given.items():
        if key in _BY_NAME and isinstance(value, dict):
            schema[key] = {name: _in_the_latest_draft(each) for name, each in value.items()}
        elif key not in _UNBOUNDED:
            schema[key] = value if key in _VALUES else _in_the_latest_draft(value)
    if "patternProperties" in given:
        schema.pop("additionalProperties", None)
    if "pattern" in schema and not _is_linear(schema["pattern"]):
        del schema["pattern"]
    if isinstance(schema.get("multipleOf"), float):  # in doubles, 0.07 is no multiple of 0.01
        del schema["multipleOf"]
    if isinstance(schema.get("items"), list):
        schema |= {"prefixItems": schema["items"], "items": schema.get("additionalItems", True)}
    for bound, exclusive in ("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum"):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)
    if schema.get("nullable") is True and isinstance(schema.get("type"), str):
        schema["type"] = [schema["type"], "null"]
    return schema


def _is_linear(pattern: str) -> bool:
    try:
        return bool(SchemaValidator(core_schema.str_schema(pattern=pattern)))
    except SchemaError:
        return False
