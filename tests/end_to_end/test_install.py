"""`trunkline demo`, from the checkout and from a plain install outside it."""

import os
import subprocess
import sys
import venv

import pytest

from tests.support.processes import ROOT, environment, trunkline


def check_demo(shown):
    assert shown.returncode == 0, shown.stdout + shown.stderr
    for part in [
        "orders → policy.check",
        "decided by rule",
        "decided by code",
        "decided by human",
        "REJECTED: bob may not use billing.refund",
        "supervisor hands off to billing.dispute",
        "$1,249.00 was refunded",
    ]:
        assert part in shown.stdout
    assert '{"' not in shown.stdout
    assert "Traceback" not in shown.stderr


def test_the_demo_runs_and_leaves_no_file(tmp_path):
    check_demo(trunkline("demo", cwd=tmp_path, env={"RETAIL_DATA": "not-to-be-read.json"}))
    assert not list(tmp_path.iterdir())


def test_the_demo_runs_from_a_wheel_and_from_a_git_url(tmp_path):
    if not os.environ.get("TRUNKLINE_TEST_EVERYTHING"):
        pytest.skip("installs every dependency afresh: set TRUNKLINE_TEST_EVERYTHING=1")
    venv.create(tmp_path / "venv")
    outside = {
        "cwd": tmp_path,
        "env": environment({"PYTHONPATH": ""}),
        "capture_output": True,
        "text": True,
    }

    def uv(*arguments):
        done = subprocess.run([sys.executable, "-m", "uv", *arguments], **outside)
        assert done.returncode == 0, done.stderr

    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    into = ("--python", tmp_path / "venv/bin/python")
    for source in next(tmp_path.glob("trunkline-*.whl")), f"git+{ROOT.as_uri()}":
        uv("pip", "install", *into, "--compile-bytecode", "-c", ROOT / "constraints.txt", source)
        check_demo(shown := subprocess.run([tmp_path / "venv/bin/trunkline", "demo"], **outside))
        assert "routing on lexical features alone: the encoder needs onnxruntime" in shown.stderr
        uv("pip", "uninstall", *into, "trunkline")
