"""The fleet file's JSON Schema agrees with the code that reads one."""

import json
import re
from contextlib import nullcontext

import pytest
import yaml
from jsonschema import Draft202012Validator

from tests.support.processes import ROOT, trunkline
from trunkline.fleet.file import load_fleet
from trunkline_protocols.errors import Invalid


@pytest.fixture(scope="module")
def validator():
    schema = json.loads(trunkline("schema").stdout)
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_every_bundled_fleet_and_the_manuals_example_fit(validator):
    files = [*ROOT.glob("services/*/trunkline.yaml"), *ROOT.glob("services/*/*/trunkline.yaml")]
    example = re.search(
        r"```yaml\n(.*?)```", (ROOT / "docs/how-to/fleet-file.md").read_text(), re.DOTALL
    )[1]
    assert len(files) > 5
    for text in example, *(file.read_text() for file in files):
        validator.validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "good"),
    [
        ("{extends: retail, agents: {orders: {team: 42}}}", True),
        ("{extends: retail, budget: {max_depth: '${DEPTH:-3}', max_cost: 0.5}}", True),
        ("{extends: retail, budget: {max_depth: 0}}", False),
        ("{extends: retail, budgets: {}}", False),
        ("{extends: retail, routing: {rules: [{match: a}]}}", False),
        ("{extends: retail, agents: {orders: {tools: ftp}}}", False),
        ("{agents: {a: {team: x}}}", False),
        ("{agents: {a: {run: 'a:b', url: 'https://a.example.com'}}}", False),
        ("{agents: {a: {run: a.py}}}", False),
        ("{queues: {}}", False),
    ],
)
def test_the_schema_and_the_loader_give_one_verdict(validator, tmp_path, text, good):
    (file := tmp_path / "trunkline.yaml").write_text(text)
    assert validator.is_valid(yaml.safe_load(text)) == good
    with nullcontext() if good else pytest.raises(Invalid):
        load_fleet(file)


def test_a_keys_docstring_is_its_description(validator):
    assert "/metrics" in validator.schema["properties"]["public_metrics"]["description"]
