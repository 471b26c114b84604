"""The HTTP headers in which protocol 2026-07-28 repeats parts of a call, for proxies to read."""

import re
from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from trunkline_protocols.a2a import exact
from trunkline_protocols.extension import Json

_PLAIN = re.compile(r"(?!=\?base64\?)([!-~]([ -~]*[!-~])?)?")
_TOKEN = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def headers_of(tool: Json, arguments: Json) -> dict[str, str]:
    return {"Mcp-Name": _value(tool["name"]), **dict(_marked(tool.get("inputSchema"), arguments))}


def _marked(schema: Any, given: Any) -> Iterator[tuple[str, str]]:
    """Each argument that its schema marks with `x-mcp-header`."""
    match schema, given:
        case {"properties": dict(fields)}, dict():
            for name in fields.keys() & given.keys():
                yield from _marked(fields[name], given[name])
        case {"x-mcp-header": str(name)}, str() | int() | float() if _TOKEN.fullmatch(name):
            plain = exact.plain(given)
            text = str(plain).lower() if isinstance(plain, bool) else str(plain)
            yield f"Mcp-Param-{name}", _value(text)


def _value(text: str) -> str:
    return text if _PLAIN.fullmatch(text) else f"=?base64?{b64encode(text.encode()).decode()}?="
