"""A JSON Schema for a fleet file as it is written: before `extends` and `${NAME}` are resolved."""

import ast
import inspect
from itertools import pairwise
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue

from trunkline.config.values import Section
from trunkline.fleet.entry import HandoffRule
from trunkline.fleet.model import Fleet
from trunkline.fleet.overlays import BY_NAME
from trunkline.fleet.sections import Rule
from trunkline.fleet.team_files import FileEntry, TeamFile
from trunkline_protocols.extension import Json

_VARIABLE = {"type": "string", "pattern": r"\$\{\w+(:-[^}]*)?\}"}
_REMOVED = {"type": "null", "description": "Removes it from the file that this one extends."}
_IN_LISTS = (Rule, HandoffRule)
"""Any other section may be partial, since it is merged with that of the file it extends."""


def fleet_schema() -> Json:
    schema = Fleet.model_json_schema(schema_generator=_AsWritten)
    about = "Another fleet file or a bundled fleet, which this file adds to."
    schema["properties"]["extends"] = {"type": "string", "description": about}
    placed = {"oneOf": [{"required": [key]} for key in ("run", "url", "mcp")]}
    whole = {
        "anyOf": [{"required": ["agents"]}, {"required": ["teams"]}],
        "properties": {"agents": {"additionalProperties": {"type": "object"} | placed}},
    }
    for name in schema["properties"].keys() & BY_NAME:
        section = schema["properties"][name]
        section["additionalProperties"] = {"anyOf": [section["additionalProperties"], _REMOVED]}
    top = {"title": "Trunkline fleet file", "if": {"required": ["extends"]}, "else": whole}
    return {"$schema": _AsWritten.schema_dialect} | schema | top


def team_file_schema() -> Json:
    schema = TeamFile.model_json_schema(schema_generator=_AsWritten)
    schema["$defs"][FileEntry.__name__]["required"] = ["url"]
    top = {"title": "Trunkline team file", "required": ["agents"]}
    return {"$schema": _AsWritten.schema_dialect} | schema | top


class _AsWritten(GenerateJsonSchema):
    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        made = super().generate_inner(schema)
        if schema["type"] in ("int", "float", "bool", "literal", "decimal") or "pattern" in made:
            return {"anyOf": [made, _VARIABLE]}
        if schema["type"] == "str":  # YAML reads `team: 42` as a number
            return made | {"type": ["string", "number"]}
        return made

    def model_schema(self, schema: Any) -> JsonSchemaValue:
        made = super().model_schema(schema)
        if not issubclass(schema["cls"], _IN_LISTS):
            made.pop("required", None)
        for name, text in _docstrings(schema["cls"]).items():
            made["properties"][name]["description"] = text
        return made

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _docstrings(section: type[Section]) -> dict[str, str]:
    """Pydantic's own option for this would read the source at every start of every process."""
    classes = [each for each in reversed(section.__mro__) if issubclass(each, Section)]
    return {
        ast.unparse(field.target): inspect.cleandoc(ast.literal_eval(after.value))
        for each in classes
        for node in ast.parse(inspect.getsource(each)).body
        for field, after in pairwise(ast.iter_child_nodes(node))
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }
