"""How soon a large fleet is routed to: at a first start, after a restart, and when a card changes.

python -m tests.benchmarks.fitting [--postgres] [--skills 170] [--examples 100]
"""

import argparse
import json
import time
from contextlib import contextmanager

import httpx

from tests.benchmarks import shop
from tests.benchmarks.rig import Rig, wait_for_agents

PAUSE = 1


def explained(gateway, text):
    options = {"headers": gateway.headers, "timeout": 600, "trust_env": False}
    reply = httpx.post(f"{gateway.url}api/route", json={"text": text}, **options)
    return reply.raise_for_status().json()


def wait_for_every_example(gateway):
    while "still to encode" in explained(gateway, "hello")["method"]:
        time.sleep(PAUSE)


@contextmanager
def timed(what, gateway, *, since_start=True):
    before = 0 if since_start else gateway.cpu_seconds()
    began = gateway.process.create_time() if since_start else time.time()
    yield
    cpu, passed = gateway.cpu_seconds() - before, time.time() - began
    print(f"| {what} | {cpu:.1f} | {passed:.1f} | {gateway.megabytes():.0f} |", flush=True)


def main(rig, options):
    cards = shop.cards(shop.large(options.skills, options.examples))
    entries = rig.agents(cards)
    database = rig.postgres() if options.postgres else ""
    assert database or not options.postgres, "set TRUNKLINE_TEST_POSTGRES"
    print("| | CPU seconds | Seconds | MB |")

    small = rig.gateway(rig.server("scripted").url)
    with timed("A start with one skill and no examples", small):
        wait_for_agents(small)

    gateway = rig.gateway("", 1, database, more={"agents": entries})
    with timed("First start: every agent is routed to", gateway):
        wait_for_agents(gateway, len(entries))
    with timed("First start: every example is in use", gateway):
        wait_for_every_example(gateway)

    gateway = rig.restart(gateway)
    with timed("Restart: every example is in use", gateway):
        wait_for_agents(gateway, len(entries))
        wait_for_every_example(gateway)

    agent, skills = next(iter(cards.items()))
    examples = [f"water the {each} in the greenhouse" for each in shop.things()[: options.examples]]
    skills.append({"id": "water", "name": "water", "description": "", "examples": examples})
    with timed(f"A card gains a skill of {len(examples)} examples", gateway, since_start=False):
        (rig.folder / "cards.json").write_text(json.dumps(cards))
        while explained(gateway, examples[0])["skill"] != f"{agent}.water":
            time.sleep(PAUSE)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--postgres", action="store_true")
    parser.add_argument("--skills", type=int, default=170)
    parser.add_argument("--examples", type=int, default=100, help="of each skill")
    with Rig() as rig:
        main(rig, parser.parse_args())
