"""The encoder's libraries are told not to report on their use, before they are imported."""

import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

SWITCHES = {"onnxruntime": "ORT_DISABLE_TELEMETRY", "huggingface_hub": "HF_HUB_DISABLE_TELEMETRY"}
# It stops each import as it begins, so that neither library runs even if this test fails.
WATCH = f"""
import os, sys
from contextlib import suppress
from pathlib import Path

def watch(event, arguments):
    if event == "import" and (switch := {SWITCHES}.get(arguments[0])):
        print(arguments[0], os.environ.get(switch))
        raise ImportError

sys.addaudithook(watch)
from trunkline.routing import encoder
with suppress(ImportError):
    encoder.OnnxEncoder("any", Path(), Path())
with suppress(ImportError):
    encoder.load_encoder("any")
"""


@pytest.mark.skipif(not find_spec("onnxruntime"), reason="needs the encoder")
def test_telemetry_is_off_by_the_time_each_library_is_imported():
    env = {name: value for name, value in os.environ.items() if name not in SWITCHES.values()}
    ran = subprocess.run([sys.executable, "-c", WATCH], env=env, capture_output=True, text=True)
    assert ran.stdout.splitlines() == ["onnxruntime 1", "huggingface_hub 1"], ran.stderr
