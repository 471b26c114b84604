"""Runs the properties in this folder under Atheris, which steers their inputs by coverage.

python -m tests.parsers.fuzz -max_total_time=300 -seed=1
"""

import sys
from importlib import import_module
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["trunkline", "trunkline_gateway", "trunkline_retail"]):
    MODULES = [
        import_module(f"tests.parsers.{file.stem}")
        for file in sorted(Path(__file__).parent.glob("test_*.py"))
    ]
PROPERTIES = [
    test.hypothesis.fuzz_one_input
    for module in MODULES
    for name, test in vars(module).items()
    if name.startswith("test_") and hasattr(test, "hypothesis")
]


def try_one(data):
    if data:
        PROPERTIES[data[0] % len(PROPERTIES)](data[1:])


if __name__ == "__main__":
    atheris.Setup([*sys.argv, "-len_control=0", "-max_len=2048"], try_one)
    atheris.Fuzz()
