"""Writes each page, and names the entries that have no description."""

import sys

from scripts.reference_pages import api, commands, fleet_file, python, settings
from scripts.reference_pages.markdown import ROOT, undescribed

_NOTICE = "<!-- Written by scripts/reference. Edit the code's docstrings, and run that. -->"
_MODULES = {
    "python": python,
    "commands": commands,
    "fleet-file": fleet_file,
    "settings": settings,
    "api": api,
}


def pages() -> dict[str, str]:
    """Each page's text, by its path in the repository."""
    return {
        f"docs/reference/{name}.md": "\n\n".join([*filter(None, module.blocks()), _NOTICE]) + "\n"
        for name, module in _MODULES.items()
    }


def main() -> None:
    missing: list[str] = []
    for path, text in pages().items():
        (ROOT / path).write_text(text, encoding="utf-8")
        missing += undescribed(text)
    if missing:
        sys.exit("\n".join(["These need a docstring or a help text:", *dict.fromkeys(missing)]))


if __name__ == "__main__":
    main()
