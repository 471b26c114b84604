"""What programs may rely on, a line for each promise. A release adds lines, and drops none."""

import ast
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
import typer
from starlette.routing import Mount

from scripts.reference_pages.python import public_names
from scripts.reference_pages.settings import public_variables
from tests.support.bare import Bare
from tests.support.processes import ROOT
from trunkline import cli
from trunkline.fleet.model import Fleet
from trunkline_gateway import app
from trunkline_gateway.api import create_api
from trunkline_protocols import extension

RECORD = Path(__file__).with_name("surface.txt")
BUNDLED = [
    *(ROOT / "services").glob("trunkline_retail/**/*.py"),
    *(ROOT / "services").glob("trunkline_examples/**/*.py"),
    *(ROOT / "services").glob("shop_rules/*.py"),
    *(ROOT / "services").glob("swaps/*/[!.]*/*.py"),
    *(ROOT / "shared/trunkline/cli/templates").glob("*.py.tmpl"),
]


def python():
    for module, names in public_names().items():
        for name, (made, members) in names.items():
            value = getattr(import_module(module), name)
            yield from thing(f"{module}.{name}", value, made)
            for member in members:
                yield from attribute(f"{module}.{name}", value, member)


def thing(name, value, made):
    yield name
    if made or inspect.isfunction(value):
        yield from parameters(name, value)
    if inspect.isclass(value) and issubclass(value, Exception):
        yield from (f"{name} is a {base.__name__}" for base in value.__bases__)


def attribute(name, kind, member):
    ours = [each for each in kind.__mro__ if each.__module__.startswith("trunkline")]
    declared = any(member in {*vars(each), *inspect.get_annotations(each)} for each in ours)
    assert declared or f"self.{member}" in inspect.getsource(kind.__init__), (name, member)
    yield f"{name}.{member}"
    if inspect.isroutine(method := getattr(kind, member, None)):
        yield from parameters(f"{name}.{member}", method)


def variables():
    return {"$" + name.replace("<AGENT>", "SHIPPING") for name in public_variables()}


def wire():
    """The extension's address, its header, and its keys in metadata."""
    constants = (value for name, value in vars(extension).items() if name.isupper())
    return {f"extension: {each}" for each in constants if isinstance(each, str)}


def parameters(name, function):
    if inspect.iscoroutinefunction(function):
        yield f"{name} is async"
    given = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    for position, each in enumerate(given):
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        place = f"{position}: " if each.kind <= each.POSITIONAL_OR_KEYWORD else ""
        if each.name[0] != "_":
            yield f"{name}({place}{stars}{each.name}{'' if each.default is each.empty else '=…'})"


def commands(name, command):
    yield name
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for position, each in enumerate(arguments):
        yield f"{name} {position}: {each.name.upper()}{'' if each.required else '=…'}"
    for each in command.params:
        if each not in arguments:
            yield from (f"{name} {flag}" for flag in [*each.opts, *each.secondary_opts])
    for word, beneath in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", beneath)


def routes(served):
    for route in served:
        methods = () if isinstance(route, Mount) else (route.methods or {"ANY"}) - {"HEAD"}
        if route.path not in ("/api/{rest:path}", "/agents"):
            yield from (f"{method} {route.path}" for method in methods)
    document = create_api().openapi()
    yield "GET /api/openapi.json"
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (name := f"{method.upper()} {path}")
            given = operation.get("parameters", ())
            yield from (f"{name}?{each['name']}" for each in given if each["in"] == "query")
            for model in re.findall(r"schemas/([\w-]+)", str(operation.get("requestBody"))):
                fields = document["components"]["schemas"][model]["properties"]
                yield from (f"{name} body {field}" for field in fields)


def keys(path, schema, root):
    if "$ref" in schema:
        schema = root["$defs"][schema["$ref"].rpartition("/")[2]]
    for key, inner in schema.get("properties", {}).items():
        yield f"{path}{key}"
        yield from keys(f"{path}{key}.", inner, root)
    for inner in schema.get("anyOf", ()):
        yield from keys(path, inner, root)
    for inner in schema.get("items"), schema.get("additionalProperties"):
        if isinstance(inner, dict):
            yield from keys(f"{path}*.", inner, root)


@pytest.mark.parametrize("module", public_names())
def test_a_module_exports_just_what_the_manual_lists(module):
    assert sorted(import_module(module).__all__) == sorted(public_names()[module])


def test_the_bundled_services_import_only_public_names():
    public = {f"{module}.{name}" for module, names in public_names().items() for name in names}
    ours = ("trunkline", "trunkline_protocols", "trunkline_gateway")
    private = [
        (file.name, name)
        for file in BUNDLED
        for name in imports(file.read_text(encoding="utf-8").replace("$", ""))  # as in a template
        if name.partition(".")[0] in ours and name not in public
    ]
    assert private == []


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            inside = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (inside + each.name for each in node.names)


async def test_nothing_public_has_gone_or_been_added_unrecorded(lab, monkeypatch, pytestconfig):
    served, application = [], app.application

    def watched(*arguments):
        served.extend((made := application(*arguments)).routes)
        return made

    monkeypatch.setattr(app, "application", watched)
    await lab.start(Bare("echo"), memory={"notes": {"owner": "echo"}})
    fleet = Fleet.model_json_schema()
    found = {
        *python(),
        *variables(),
        *wire(),
        *commands("$ trunkline", typer.main.get_command(cli.app)),
        *routes(served),
        *keys("trunkline.yaml: ", fleet, fleet),
    }
    recorded = set(RECORD.read_text(encoding="utf-8").splitlines())
    if pytestconfig.getoption("record_public"):
        recorded |= found
        RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded)), encoding="utf-8")

    assert sorted(recorded - found) == [], "these were promised, and programs may use them"
    assert sorted(found - recorded) == [], "if these are meant to be public, use --record-public"
