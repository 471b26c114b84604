"""Each bundled comparison from its one command, on the processes and policies of its fleet."""

import json

import pytest

from tests.support.processes import trunkline
from trunkline.evals.revisit import read_conditions


@pytest.mark.parametrize(
    ("suite", "options"),
    [
        ("digest", ["--limit", 2]),
        pytest.param("complaints", ["--limit", 1, "--set", "size=200"], marks=pytest.mark.slow),
        pytest.param("travel", ["--limit", 4], marks=pytest.mark.slow),
    ],
)
def test_one_command_gives_the_report_and_the_record(tmp_path, suite, options):
    done = trunkline("compare", suite, *options, "--json", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    summary = json.loads(done.stdout)
    assert (summary["scripted"], summary["generated"]) == (True, True)
    assert [(e["crashed"], e["passed"] > 0) for e in summary["structures"].values()] == [
        (0, True)
    ] * 3
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert f"use {summary['choice']}, provisionally" in (tmp_path / "decision.md").read_text()
    assert read_conditions(tmp_path / "decision.md")
