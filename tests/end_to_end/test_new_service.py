"""`trunkline new`, and its page of the manual, followed as it is printed."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.support.processes import ROOT, environment
from tests.support.waiting import PATIENCE
from trunkline.cli.new import new
from trunkline_protocols.errors import Invalid

PAGE = (ROOT / "docs/new-service.md").read_text()


def blocks(kind):
    return re.findall(rf"```{kind}\n(.*?)```", PAGE, re.DOTALL)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_manual_leads_from_nothing_to_a_call_through_the_gateway(here):
    def typed(line):
        program, *arguments = shlex.split(line)
        return [sys.executable, *{"python": [], "trunkline": ["-m", program]}[program], *arguments]

    def run(line):
        done = subprocess.run(typed(line), capture_output=True, timeout=PATIENCE, **outside)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    outside = {"env": environment({"PYTHONPATH": ""}), "text": True}
    (make, enter, test, up), asks = (block.splitlines() for block in blocks("sh"))
    assert re.findall(r"^  (.+)", run(make), re.MULTILINE) == [enter, test, up, *asks]
    os.chdir(enter.removeprefix("cd "))
    Path("tests/test_manual.py").write_text(*blocks("python"))
    assert "6 passed" in run(test)
    with subprocess.Popen(typed(up), stdout=subprocess.PIPE, **outside) as fleet:
        try:
            assert fleet.stdout.readline().startswith("ready ")
            assert [run(ask) for ask in asks] == ["Note 1: Buy milk\n"] * 2
        finally:
            fleet.send_signal(signal.SIGINT)
    assert fleet.returncode == 0


@pytest.mark.parametrize("name", ["a", "with-dashes_and-as-long-as-a-name-can-be"])
def test_what_it_writes_passes_ruff(here, name):
    new(name)
    for check in ["check"], ["format", "--check"]:
        subprocess.run([sys.executable, "-m", "ruff", *check], cwd=name, check=True)


def test_it_never_asks_an_index_for_trunkline_and_does_not_run_as_root(here):
    new("notes")
    project = tomllib.loads(Path("notes/pyproject.toml").read_text())["project"]
    assert "trunkline" not in str([project["dependencies"], project["optional-dependencies"]])
    image = Path("notes/Dockerfile").read_text()
    installed = re.findall(r"pip install --no-cache-dir (\S+)", image)
    assert installed == [".wheels/trunkline-*.whl", "."]
    assert re.findall(r"^USER (.+)", image, re.MULTILINE) == ["10001"]


@pytest.mark.parametrize(
    ("name", "why"),
    [
        ("Notes", "small letters"),
        ("../notes", "small letters"),
        ("", "small letters"),
        ("a" * 41, "up to 40"),
        ("gateway", "is not 'gateway'"),
        ("notes-", "ends with a letter"),
        ("import", "a meaning in Python"),
        ("off", "or in YAML"),
        ("email", "hide the Python module email"),
        ("trunkline-retail", "hide the Python module trunkline_retail"),
        ("pyyaml", "replace an installed package"),
        ("tests", "hide the Python module tests"),
    ],
)
def test_a_bad_name_is_refused(here, name, why):
    with pytest.raises(Invalid, match=why):
        new(name)
    assert not list(here.iterdir())


def test_it_never_overwrites(here):
    new("notes")
    Path("notes/policy.cedar").write_text("mine")
    with pytest.raises(Invalid, match="notes exists already"):
        new("notes")
    assert Path("notes/policy.cedar").read_text() == "mine"
