"""The generated pages of docs/reference say what the code does today."""

import re
from fnmatch import fnmatchcase

import pytest

from scripts.reference_pages import settings
from scripts.reference_pages.__main__ import pages
from scripts.reference_pages.api import other_routes
from scripts.reference_pages.markdown import ROOT, undescribed


@pytest.fixture(scope="module")
def generated():
    return pages()


def test_the_pages_are_current(generated):
    stale = [path for path, text in generated.items() if (ROOT / path).read_text("utf-8") != text]
    assert stale == [], "run scripts/reference, and commit what it writes"


def test_every_entry_has_a_description(generated):
    missing = [each for text in generated.values() for each in undescribed(text)]
    assert missing == [], "give each a docstring or a help text, and run scripts/reference"


def test_the_settings_are_those_that_the_source_names():
    listed = {name for group in settings.variables_listed().values() for name in group}
    ours = {name for name in listed if name.startswith("TRUNKLINE_")}
    assert ours == settings.variables_read(), "edit scripts/reference_pages/settings.yaml"


def test_every_route_outside_the_api_is_listed(generated):
    """`test_surface.py` holds that the record has each route that the gateway serves."""
    record = (ROOT / "tests/public/surface.txt").read_text("utf-8")
    routes = re.findall(r"(?m)^([A-Z]+) (/[^\s?]*)$", record)
    patterns = [path for each in other_routes() for path in each["paths"]]
    assert len(routes) > 100
    assert [
        (method, path)
        for method, path in routes
        if f"### `{method} {path}`" not in generated["docs/reference/api.md"]
        and not any(fnmatchcase(path, pattern) for pattern in patterns)
    ] == [], "edit scripts/reference_pages/other_routes.yaml"
