"""Every example and link in the manual agrees with the code, even one that cannot run alone."""

import ast
import re
from importlib import import_module
from itertools import takewhile

import jsonschema
import pytest
import typer
import yaml

from tests.support.manual import PAGES, blocks, command_lines, text_of
from tests.support.processes import ROOT
from trunkline import Call, cli
from trunkline.auth.rules import parse_policies
from trunkline.fleet.model import Fleet
from trunkline.fleet.schema import fleet_schema


def examples(kind):
    found = [block for page in PAGES for block in blocks(page, kind)]
    assert found
    return found


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", text_of(page))


def test_each_command_exists_and_takes_those_options():
    root, unknown = typer.main.get_command(cli.app), []
    for words in (words for block in examples("sh") for words in command_lines(block)):
        command = root
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        own = takewhile(lambda word: word != "--", words)  # the rest is another program's
        unknown += [word for word in own if word.startswith("--") and word not in flags]
    assert unknown == []


def test_python_uses_only_what_the_kit_has():
    for node in (node for block in examples("python") for node in ast.walk(ast.parse(block))):
        match node:
            case ast.ImportFrom(module, names) if module.startswith("trunkline"):
                assert {each.name for each in names} <= set(import_module(module).__all__)
            case ast.Attribute(ast.Name("call"), member):
                assert hasattr(Call, member)


def test_each_part_of_a_fleet_file_fits_the_schema():
    parts = [each for each in map(yaml.safe_load, examples("yaml")) if isinstance(each, dict)]
    ours = [each for each in parts if each.keys() <= {"extends", *Fleet.model_fields}]
    assert len(ours) > 10
    validator = jsonschema.Draft202012Validator(fleet_schema())
    for part in ours:
        validator.validate({"extends": "retail"} | part)


def test_each_policy_is_cedar():
    assert all(parse_policies(block, "the manual") for block in examples("cedar"))


@pytest.mark.parametrize("page", PAGES)
def test_each_link_leads_to_its_page_and_heading(page):
    for file, heading in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose_of(page)):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), file
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", prose_of(target).lower())
            assert heading in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles]


def test_the_readme_links_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in text_of("README.md")] == []
