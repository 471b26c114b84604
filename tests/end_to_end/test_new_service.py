"""`trunkline new`, and its page of the manual, followed as it is printed."""

import os
import re
import shlex
import signal
import subprocess
import sys
import tomllib
import venv
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.bare import Bare
from tests.support.lab import served
from tests.support.manual import blocks
from tests.support.processes import ROOT, environment, free_port, is_ready
from tests.support.waiting import PATIENCE, until
from trunkline.cli.new import new
from trunkline_protocols.errors import Invalid

PAGE = "docs/how-to/create-a-service.md"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def python(tmp_path_factory):
    """One that has Trunkline from a wheel, without its extras."""
    folder, uv = tmp_path_factory.mktemp("installed"), [sys.executable, "-m", "uv"]
    venv.create(folder)
    subprocess.run([*uv, "build", "--wheel", "--out-dir", folder, ROOT], check=True)
    wanted = ["-c", ROOT / "constraints.txt", *folder.glob("*.whl"), "pytest"]
    into = ["--python", folder / "bin/python", "--compile-bytecode"]
    subprocess.run([*uv, "pip", "install", *into, *wanted], check=True)
    return folder / "bin/python"


class Terminal:
    """Types the manual's lines, with free ports in place of its own."""

    def __init__(self, python):
        self.python = python
        self.ports = {"8100": free_port(), "8101": free_port()}

    def local(self, text):
        return re.sub("|".join(self.ports), lambda port: str(self.ports[port[0]]), text)

    def _typed(self, line):
        words, settings = shlex.split(self.local(line)), {"PYTHONPATH": ""}
        while "=" in words[0]:
            settings.update([words.pop(0).split("=")])
        module = {"python": [], "trunkline": ["-m", "trunkline"]}[words[0]]
        return {"args": [self.python, *module, *words[1:]], "env": environment(settings)}

    def run(self, line):
        done = subprocess.run(**self._typed(line), capture_output=True, text=True, timeout=PATIENCE)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def running(self, line):
        with subprocess.Popen(**self._typed(line), stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout
            finally:
                process.send_signal(signal.SIGINT)
        assert process.returncode == 0


def test_the_manual_leads_from_nothing_to_a_call_through_the_gateway(here, python):
    terminal = Terminal(python)
    typed = map(str.splitlines, blocks(PAGE, "sh"))
    (make, enter, test, up), asks, (company, serve), (add, ask) = typed
    assert re.findall(r"^  (.+)", terminal.run(make), re.MULTILINE) == [enter, test, up, *asks]
    os.chdir(enter.removeprefix("cd "))
    Path("tests/test_manual.py").write_text(blocks("docs/how-to/test-an-agent.md", "python")[0])
    assert "6 passed" in terminal.run(test)
    with terminal.running(up) as printed:
        assert printed.readline().startswith("ready ")
        assert list(map(terminal.run, asks)) == ["Note 1: Buy milk\n"] * 2

    Path("company.yaml").write_text(terminal.local(*blocks(PAGE, "yaml")))
    with terminal.running(company) as printed, terminal.running(serve):
        assert printed.readline().startswith("ready ")
        until(lambda: is_ready(terminal.local("http://127.0.0.1:8101"), "healthz"))
        added = terminal.run(add)
        assert Path(".secret").read_text() not in added
        assert terminal.run(ask) == "Note 1: Buy milk\n"


async def test_a_credential_that_cannot_be_saved_is_shown(lab):
    async with served(Bare("a").app("http://internal", lab)) as agent:
        await lab.start(teams={"red": {"role": "red-dev", "urls": [agent.url]}})
        add = ["agents", "add", "a", agent.url, "--team", "red", "--as", "o", "--role", "red-dev"]
        done = await lab.command(*add, "--secret-file", lab.file / "secret")
    assert (done.returncode != 0, "cannot write" in done.stderr) == (True, True)
    await lab.agent_client("a", secret=done.stdout.partition("TRUNKLINE_SECRET=")[2].strip())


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
    installed = re.findall(r"pip install --no-cache-dir --constraint \S+ (\S+)", image)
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
