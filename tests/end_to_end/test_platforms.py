"""Each platform and Python that the manual names has a wheel for all that the scripts install."""

import os
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from tests.support.processes import ROOT

PYTHONS = ["3.11", "3.12", "3.13", "3.14"]
NAMED = [
    *(("x86_64-manylinux_2_34", "", python) for python in [*PYTHONS, "3.15"]),
    *(("aarch64-manylinux_2_34", "", python) for python in PYTHONS),
    *(("aarch64-apple-darwin", macos, python) for macos in ("12", "14") for python in PYTHONS),
]


def resolve(platform, macos, python, *options, source="pyproject.toml", given=""):
    command = [sys.executable, "-m", "uv", "pip", "compile", source, *options]
    command += ["--constraint", "constraints.txt", "--only-binary", ":all:", "--no-annotate"]
    command += ["--python-platform", platform, "--python-version", python, "--no-header"]
    env = os.environ | ({"MACOSX_DEPLOYMENT_TARGET": f"{macos}.0"} if macos else {})
    return subprocess.run(command, cwd=ROOT, env=env, input=given, capture_output=True, text=True)


def asks_for_the_encoder(platform, macos, python):
    """The resolver's made-up platforms have no kernel version, so this is worked out here."""
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"][
        "optional-dependencies"
    ]
    (runtime,) = [Requirement(each) for each in extras["encoder"] if each.startswith("onnxruntime")]
    machine = platform.partition("-")[0]
    darwin = {
        "sys_platform": "darwin",
        "platform_machine": machine.replace("aarch64", "arm64"),
        "platform_version": f"Darwin Kernel Version {int(macos or 0) + 9}.6.0: root:xnu/RELEASE",
    }
    linux = {"sys_platform": "linux", "platform_machine": machine, "platform_version": "#1 SMP"}
    return runtime.marker.evaluate((darwin if macos else linux) | {"python_version": python})


@pytest.mark.slow
@pytest.mark.parametrize("place", NAMED, ids="-".join)
def test_the_scripts_need_no_compiler_and_install_only_what_is_pinned(place):
    done = resolve(*place, "--extra", "all", "--extra", "dev")
    assert done.returncode == 0, done.stderr
    pinned = {each.split(" ")[0] for each in (ROOT / "constraints.txt").read_text().splitlines()}
    assert set(done.stdout.split()) - pinned == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    "place",
    [*NAMED, ("aarch64-apple-darwin", "13", "3.12"), ("x86_64-apple-darwin", "15", "3.12")],
    ids="-".join,
)
def test_the_encoder_is_asked_for_exactly_where_it_has_a_wheel(place):
    has_a_wheel = resolve(*place, source="-", given="onnxruntime").returncode == 0
    assert asks_for_the_encoder(*place) == has_a_wheel
