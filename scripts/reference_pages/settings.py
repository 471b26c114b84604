"""The settings' page: each variable that the source names, with its entry in settings.yaml."""

import re
from collections.abc import Iterator
from pathlib import Path

import yaml

from scripts.reference_pages.markdown import ROOT, described, table
from trunkline.fleet.commands import BRIDGE, BRIDGE_KEY
from trunkline.kit.settings import _Variables

_OPENING = """\
# Settings

This page lists the environment variables that Trunkline's processes read. `trunkline up` sets
those that its processes need. What a fleet may do is in [the fleet file](fleet-file.md).

`<AGENT>` is an agent's name in capitals, with `_` for `-`. A variable marked "or a file" can be
kept out of the environment: set `NAME_FILE` to the path of a file that holds the value, and that
other users cannot read. It is an error to set both.

To run the processes yourself, see docs/how-to/deploy.md."""
_SOURCES = ("protocols", "shared", "services/trunkline_gateway")
_NOT_READ = {"TRUNKLINE_", "TRUNKLINE_CHECKOUT"}


def variables_read() -> set[str]:
    """The `TRUNKLINE_*` names in the source, and those that it puts together."""
    files = (file for each in _SOURCES for file in (ROOT / each).rglob("*.py"))
    source = "".join(file.read_text(encoding="utf-8") for file in files)
    named = set(re.findall(r"\bTRUNKLINE_[A-Z\d_]*", source))
    whole = named - {f"{name}_FILE" for name in named}
    endings = {*re.findall(r'\bvariable\([^()]*, "(\w+)"\)', source), BRIDGE, BRIDGE_KEY}
    return (
        {re.sub(r"_$", "_<NAME>", name) for name in whole - _NOT_READ}
        | {str(field.alias) for field in _Variables.model_fields.values()}
        | {f"TRUNKLINE_<AGENT>_{each}" for each in endings}
    )


def variables_listed() -> dict[str, dict[str, dict[str, str]]]:
    """By group and name."""
    text = Path(__file__).with_name("settings.yaml").read_text(encoding="utf-8")
    return dict(yaml.safe_load(text))


def public_variables() -> Iterator[str]:
    """Those of ours that users may rely on."""
    for group in variables_listed().values():
        for name, entry in group.items():
            if name.startswith("TRUNKLINE_") and not entry.get("internal"):
                yield from [name, f"{name}_FILE"] if entry.get("file") else [name]


def blocks() -> Iterator[str]:
    yield described(_OPENING, "the page")
    groups = variables_listed()
    for title, variables in groups.items():
        yield f"## {title}"
        yield table(["Variable", "Default", "Meaning"], map(_row, variables, variables.values()))
    listed = {name for group in groups.values() for name in group}
    for name in sorted(variables_read() - listed):
        yield described(None, f"{name} in scripts/reference_pages/settings.yaml")


def _row(name: str, entry: dict[str, str]) -> list[str]:
    written = f"`{name}`, or a file" if entry.get("file") else f"`{name}`"
    default = f"`{entry['default']}`" if "default" in entry else ""
    warning = " Do not set it." if entry.get("internal") else ""
    return [written, default, described(entry.get("is"), name) + warning]
