"""The API's page, from the routes of `/api` and the models that they take and give."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from fastapi.dependencies.models import Dependant
from fastapi.routing import APIRoute
from pydantic import BaseModel

from scripts.reference_pages.fields import Tables
from scripts.reference_pages.markdown import anchor, described, table
from trunkline.api.operations import Refusal
from trunkline_gateway.api import ROUTERS

_OPENING = """\
# HTTP API

This page lists every route of the gateway: first those that follow a standard of their own, and
then the operations of `/api`, with the objects that they take and give.

Send a token as `Authorization: Bearer TOKEN`. With none, or a bad one, the reply is HTTP 401.
A role counts only when its user calls directly: an agent cannot borrow it.
Bodies are JSON. An operation that fails gives HTTP 4xx or 5xx, with a {refusal}.
In a path, `{{name}}` and `{{agent}}` are an agent's name, and `{{id}}` is the id of the task,
approval, call or key that the operation is about."""
_WHO = "Who may call: "
"""A paragraph that begins so is in the docstring of each route that checks its caller itself."""
_HEADINGS = ["Field", "Type", "Default", "Meaning"]


def other_routes() -> list[dict[str, Any]]:
    """Those outside `/api`, which follow specifications of their own."""
    text = Path(__file__).with_name("other_routes.yaml").read_text(encoding="utf-8")
    return list(yaml.safe_load(text))


def blocks() -> Iterator[str]:
    tables = Tables(by_key=False)
    routes = {
        f"{method} {route.path}": route
        for router in ROUTERS
        for route in router.routes
        if isinstance(route, APIRoute)
        for method in route.methods or ()
    }
    yield _OPENING.format(refusal=tables.type_of(Refusal))
    yield "## Standard routes"
    yield table(
        ["Route", "What", "Who may call"],
        (
            [", ".join(f"`{p}`" for p in each["paths"]), described(each["is"], "it"), each["who"]]
            for each in other_routes()
        ),
    )
    yield "## Operations"
    yield table(
        ["Operation", "Does"],
        ([f"[`{name}`]({anchor(name)})", _about(r).split("\n\n")[0]] for name, r in routes.items()),
    )
    for name, route in routes.items():
        yield f"### `{name}`"
        yield from _operation(route, tables)
    yield from ("## Objects", "A field that is not required may be left out.")
    yield from tables.sections("###", _HEADINGS)


def _operation(route: APIRoute, tables: Tables) -> Iterator[str]:
    parts = [*_with_dependencies(route.dependant)]
    who = route.description.partition(_WHO)[2] or next(filter(None, map(_checked_by, parts)), "")
    facts = {"Who may call": described(" ".join(who.split()), f"who may call {_path(route)}")}
    if route.body_field:
        facts["Body"] = tables.type_of(route.body_field.field_info.annotation)
    facts["Reply"] = tables.type_of(route.response_model)
    yield _about(route)
    yield "\n".join(f"- **{name}:** {fact}" for name, fact in facts.items())
    rows: list[list[str]] = []
    for each in (each for part in parts for each in part.query_params):
        model: Any = each.field_info.annotation
        assert issubclass(model, BaseModel), f"give {route.name} a model for its query"
        rows += tables.rows(model)
    yield table(["Query parameter", *_HEADINGS[1:]], rows)


def _about(route: APIRoute) -> str:
    return described(route.description.partition(_WHO)[0].strip(), _path(route))


def _path(route: APIRoute) -> str:
    return f"{route.endpoint.__module__}.{route.name}"


def _with_dependencies(part: Dependant) -> Iterator[Dependant]:
    yield part
    for each in part.dependencies:
        yield from _with_dependencies(each)


def _checked_by(part: Dependant) -> str:
    """Whom it lets in, if it is one of the checks that `role` and `serving` make."""
    maker = getattr(part.call, "__qualname__", "").partition(".")[0]
    if part.call and maker == "role":
        roles = inspect.getclosurevars(part.call).nonlocals["roles"]
        return f"a user with the role {' or '.join(f'`{each}`' for each in roles)}."
    return "an agent, with the `Trunkline-Parent` of its task." if maker == "serving" else ""
