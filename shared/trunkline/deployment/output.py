"""The written files: their YAML, and a checksum by which a hand edit is noticed."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from string import Template
from typing import Any

import yaml

from trunkline.fleet.yaml_files import VARIABLE
from trunkline_protocols.errors import Invalid

ODD_BREAK = re.compile("[\x85\u2028\u2029]")
"""In a block, some parsers take these for the end of a line."""
_TEMPLATES = Path(__file__).with_name("templates")
_CHECKSUM = re.compile(r"^# Checksum, by which it notices a hand edit: (\w+)\n", re.MULTILINE)
_PLAIN = re.compile(r"(?![yYnN]$)(--)?[A-Za-z/][\w./@=-]*", re.ASCII)
"""All else is quoted. Go's parsers take `y` and `1e3` for a boolean and a number; ours does not."""


class _Template(Template):
    delimiter = "%"  # shell scripts and nginx have their own use for `$`


def from_template(name: str, /, **values: object) -> str:
    return _Template((_TEMPLATES / f"{name}.tmpl").read_text(encoding="utf-8")).substitute(values)


def as_yaml(*documents: object, variables_as_blocks: bool = False) -> str:
    """In a block, whatever line is later put in place of a variable is still only text."""

    class Dumper(yaml.SafeDumper):
        def ignore_aliases(self, data: Any) -> bool:
            return True

        def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
            super().increase_indent(flow, indentless=False)

    def text(dumper: Dumper, value: str) -> yaml.Node:
        block = "\n" in value or (variables_as_blocks and VARIABLE.search(value))
        style = (
            "|"
            if block and not ODD_BREAK.search(value)
            else None
            if _PLAIN.fullmatch(value)
            else '"'
        )
        return dumper.represent_scalar("tag:yaml.org,2002:str", str(value), style)

    def collection(dumper: Dumper, value: dict[Any, Any] | list[Any]) -> yaml.Node:
        is_mapping = isinstance(value, dict)
        items = value.values() if isinstance(value, dict) else value
        flat = not any(isinstance(each, dict | list) or "\n" in str(each) for each in items)
        one_line = flat and len(str(value)) <= 90 and not variables_as_blocks
        if is_mapping:
            return dumper.represent_mapping("tag:yaml.org,2002:map", value, one_line)
        return dumper.represent_sequence("tag:yaml.org,2002:seq", value, one_line)

    Dumper.add_representer(dict, collection)
    Dumper.add_representer(list, collection)
    Dumper.add_multi_representer(str, text)
    Dumper.add_representer(str, text)
    options: dict[str, Any] = {"sort_keys": False, "allow_unicode": True, "width": 1_000_000}
    return str(yaml.dump_all(documents, Dumper=Dumper, **options))


def write_all(folder: Path, files: Mapping[str, str], command: str, *, force: bool) -> None:
    """Nothing is written unless all can be."""
    try:
        edited = [name for name in files if not (force or _is_as_written(folder / name))]
        if edited:
            raise Invalid(
                f"these have been edited, or were not written by this command: {', '.join(edited)}."
                " Nothing was written. Keep your changes in compose.override.yaml or in a "
                "kustomize overlay, and give --force to replace them"
            )
        for name, text in files.items():
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(_stamped(text, command), encoding="utf-8", newline="\n")
            path.chmod(0o755 if text.startswith("#!") else 0o644)  # other users mount them
    except OSError as error:
        raise Invalid(f"cannot write {error.filename or folder}: {error.strerror}") from None


def _stamped(text: str, command: str) -> str:
    first = text[: text.index("\n") + 1] if text.startswith("#!") else ""
    one_line = "".join(c if c.isprintable() else "?" for c in command)
    head, rest = f"{first}# Written by: {one_line}\n", text.removeprefix(first)
    return f"{head}# Checksum, by which it notices a hand edit: {_checksum(head + rest)}\n{rest}"


def _is_as_written(path: Path) -> bool:
    if not path.exists():
        return True
    text = path.read_text(encoding="utf-8", errors="replace")
    found = _CHECKSUM.search(text)
    return bool(found and found[1] == _checksum(_CHECKSUM.sub("", text, count=1)))


def _checksum(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
