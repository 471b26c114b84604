"""The retail fleet's start, against each of its services alone. Run it on an idle machine:

    python -m tests.benchmarks.start

A fleet is ready when `trunkline up` says so. A service alone is started with `trunkline serve`,
beside a gateway that is already running, and is ready when `/readyz` says so.
"""

import argparse
import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import httpx
import psutil

from tests.benchmarks.rig import _TUNING
from tests.support.processes import TRUNKLINE, environment, free_port
from trunkline.fleet.file import find_fleet, load_fleet
from trunkline.fleet.model import variable

AGENTS = {name: entry.run for name, entry in load_fleet(find_fleet("retail")).agents.items()}
FLEET, SECRET = "the fleet", "the-secret-of-{}"


@contextmanager
def running(*arguments, env=None):
    settings = {k: v for k, v in environment(env).items() if not k.endswith(_TUNING)}
    command = [*TRUNKLINE, *map(str, arguments)]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, stderr=log) as process,
    ):
        try:
            yield process
        except BaseException:
            log.seek(0)
            print(log.read())
            raise
        finally:
            process.terminate()


def wait_until_ready(http, process, port):
    while True:
        assert process.poll() is None, "it stopped"
        with suppress(httpx.TransportError):
            if http.get(f"http://127.0.0.1:{port}/readyz").is_success:
                return
        time.sleep(0.05)  # as often as `up` asks


def cost(process, began):
    """Seconds, CPU-seconds with those of children that have ended, and megabytes."""
    seconds, top = time.perf_counter() - began, psutil.Process(process.pid)
    tree = [top, *top.children(recursive=True)]
    cpu = sum(sum(each.cpu_times()[:4]) for each in tree)
    memory = [each.memory_full_info() for each in tree]
    return seconds, cpu, sum(getattr(each, "pss", each.uss) for each in memory) / 1e6


def start_fleet(data):
    began = time.perf_counter()
    with running("up", "retail", "--port", 0, "--data", data) as up:
        assert up.stdout.readline().startswith(b"ready ")
        return cost(up, began)


def start_service(http, name, data, gateway):
    own = {"GATEWAY": gateway, "NAME": name, "SECRET": SECRET.format(name), "DATA": data}
    env = {f"TRUNKLINE_{key}": value for key, value in own.items()}
    port, began = free_port(), time.perf_counter()
    with running("serve", AGENTS[name], "--port", port, env=env) as service:
        wait_until_ready(http, service, port)
        return cost(service, began)


@contextmanager
def idle_gateway(http, data):
    """It gives the services their policies, and never finds them, so it fits no classifier."""
    env, port = {"TRUNKLINE_DATA": data}, free_port()
    for name in AGENTS:
        env[variable(name, "URL")] = f"http://127.0.0.1:{free_port()}"
        env[variable(name, "SECRET")] = SECRET.format(name)
    with running("gateway", "retail", "--port", port, env=env) as gateway:
        wait_until_ready(http, gateway, port)
        yield f"http://127.0.0.1:{port}"


def main(folder, rounds):
    costs = defaultdict(lambda: defaultdict(list))
    start_fleet(folder / "warm-up")  # which compiles bytecode, as an install does
    with httpx.Client(trust_env=False) as http, idle_gateway(http, folder / "gateway") as gateway:
        for number in range(rounds):
            data = folder / str(number)
            for kind in "first start", "restart":
                costs[kind][FLEET].append(start_fleet(data / "fleet"))
                for name in AGENTS:
                    costs[kind][name].append(start_service(http, name, data / name, gateway))
    for kind, targets in costs.items():
        medians = {name: [*map(median, zip(*runs, strict=True))] for name, runs in targets.items()}
        print(f"\n{kind}, median of {rounds}\n{'':12} seconds  CPU-s    MB  fleet/this: time   CPU")
        for name, (seconds, cpu, megabytes) in medians.items():
            times = f"{medians[FLEET][0] / seconds:17.2f} {medians[FLEET][1] / cpu:5.2f}"
            print(f"{name:12} {seconds:7.2f} {cpu:6.2f} {megabytes:5.0f} {times}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().rounds)
