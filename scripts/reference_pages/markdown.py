"""Docstrings, tables and links, as the pages have them."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
_PACKAGES = {
    "trunkline": "shared",
    "trunkline_protocols": "protocols",
    "trunkline_caller": "protocols",
    "trunkline_gateway": "services",
}


def described(text: str | None, what: str) -> str:
    """The text, with a link for each `docs/…` path. If it is empty, a mark for `undescribed`."""
    if not text:
        return f"(no description of {what})"
    return re.sub(r"(?<![\w/`])docs/([\w/-]+\.md)(#[\w-]+)?", _link, text)


def undescribed(page: str) -> list[str]:
    return re.findall(r"\(no description of ([^)]+)\)", page)


def _link(path: re.Match[str]) -> str:
    text = (ROOT / "docs" / path[1]).read_text(encoding="utf-8")
    titles = re.findall(r"(?m)^#+ (.*)", text)
    title = next((each for each in titles if anchor(each) == path[2]), titles[0])
    return f"[{title}](../{path[1]}{path[2] or ''})"


def anchor(title: str) -> str:
    return "#" + re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in cells) + " |"

    lines = [*map(line, rows)]
    return "\n".join([line(headings), "|---" * len(headings) + "|", *lines]) if lines else ""


@cache
def _sources() -> griffe.ModulesCollection:
    loader = griffe.GriffeLoader(search_paths=[ROOT / each for each in _PACKAGES.values()])
    for package in _PACKAGES:
        loader.load(package)
    return loader.modules_collection


def source_of(path: str) -> griffe.Object:
    """The definition of a name. Unlike the running object, it has its attributes' docstrings."""
    found: griffe.Object | griffe.Alias = _sources()[path]
    return found.final_target if isinstance(found, griffe.Alias) else found


def docstring(path: str) -> str:
    source = source_of(path)
    return described(source.docstring.value if source.docstring else None, source.path)


def path_of(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def member_docstring(kind: type, name: str) -> str:
    """From the nearest of the class and its bases that has one."""
    ours = [path_of(each) for each in kind.__mro__ if each.__module__.split(".")[0] in _PACKAGES]
    owners = [each for each in ours if name in source_of(each).members] or ours
    written = (source_of(each).members.get(name) for each in owners)
    text = next((each.docstring.value for each in written if each and each.docstring), None)
    return described(text, f"{owners[-1]}.{name}")
