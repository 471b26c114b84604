"""Rotel, an OTLP receiver written in Rust by other people, and the spans that it prints."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.processes import free_port
from tests.support.waiting import until


@dataclass
class Span:
    service: str
    trace: str
    parent: str
    id: str
    name: str
    attributes: dict


@dataclass
class Receiver:
    url: str
    log: Path

    def spans(self):
        found = []
        for resource in self.log.read_text().split("ResourceSpans #")[1:]:
            head, *spans = re.split(r"(?m)^Span #", resource)
            for text in spans:
                named = re.findall(r"(?m)^ +(?:Trace ID|Parent ID|ID|Name) +: (.*)", text)[:4]
                if len(named) == 4:  # or it is still being written
                    found.append(Span(_attributes(head)["service.name"], *named, _attributes(text)))
        return found


def _attributes(text):
    return dict(re.findall(r"(?m)^ +-> (\S+): \w+\((.*)\)$", text))


@contextmanager
def receiver(folder):
    package = find_spec("rotel") or pytest.skip(
        "needs an OTLP receiver: pip install rotel, on Linux"
    )
    http, log = f"127.0.0.1:{free_port()}", folder / "rotel.log"
    command = [Path(package.origin).with_name("rotel-agent"), "start", "--exporter", "blackhole"]
    command += ["--otlp-http-endpoint", http, "--otlp-grpc-endpoint", f"127.0.0.1:{free_port()}"]
    command += ["--debug-log", "traces", "--debug-log-verbosity", "detailed"]
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            until(lambda: "Starting Rotel" in log.read_text())
            yield Receiver(f"http://{http}", log)
        finally:
            process.kill()
