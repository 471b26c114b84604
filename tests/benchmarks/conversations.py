"""Measure routing in conversations, and fit its weights.

docs/explanation/conversations.md has the figures.

    python -m tests.benchmarks.conversations gateway FOLDER
    python -m tests.benchmarks.conversations fit TRAIN CLINC

FOLDER has cards.json and conversations.jsonl. TRAIN is the train folder of Schema-Guided Dialogue,
and CLINC is one or more CSV files of CLINC150, with text and label.
"""

import argparse
import asyncio
import json
import uuid
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AsyncExitStack
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import yaml
from a2a.helpers import new_text_message
from google.protobuf.json_format import ParseDict

from tests.benchmarks.dialogues import simulate
from tests.benchmarks.rig import Rig, wait_for_agents
from tests.support.bare import Bare
from tests.support.client import Client, message
from tests.support.lab import Server
from tests.support.processes import TRUNKLINE, free_port
from trunkline.auth.principal import Principal
from trunkline.auth.tokens import Issuer
from trunkline.routing import Classifier, Encoder, load_encoder
from trunkline.routing.conversation_files import Recorded, read_conversations
from trunkline.routing.cues import question_in
from trunkline.routing.labelled import read_labelled
from trunkline.routing.pull import Signs, signs
from trunkline.routing.reading import Reading
from trunkline.routing.replay import ASKED, Scored, figures, kind_of

FLEETS = 60
LEXICAL_EVERY = 5
"""One fleet in so many has no encoder."""
MOVE_WEIGHT = 1.5
"""A move that is missed is worse than a stay that is: it recurs until the user rephrases."""


class Replaying(Bare):
    """A stock agent that answers with a bare message: whatever reply is next in the recording."""

    def __init__(self, name, written, stage):
        super().__init__(name)
        self.written, self.stage = written, stage

    def card(self, url):
        card = super().card(url)
        card.ClearField("skills")
        return ParseDict(self.written, card)

    async def execute(self, context, event_queue):
        self.stage.reached = self.name
        reply = new_text_message(self.stage.reply, context_id=context.context_id)
        await event_queue.enqueue_event(reply)


async def through_a_gateway(folder: Path, encoder: str) -> dict[str, object]:
    cards = json.loads((folder / "cards.json").read_text())
    stage = SimpleNamespace(reply="", reached=ASKED)
    async with AsyncExitStack() as stack:
        rig, agents = stack.enter_context(Rig()), {}
        for name, card in cards.items():
            server = Server()
            await server.start(Replaying(name, card, stage).app(server.url, None))
            stack.push_async_callback(server.stop)
            agents[name] = {"url": server.url, "allow": ["customer"]}
        client = await _gateway(rig, {"agents": agents, "routing": {"encoder": encoder}})
        sdk = await stack.enter_async_context(client.sdk())

        async def send(turn: Recorded, context: str, skill: str | None = None) -> str:
            stage.reply, stage.reached = turn.reply, ASKED
            async for _ in sdk.send_message(message(turn.user, context=context, skill=skill)):
                pass
            return stage.reached

        scored = []
        for turns in read_conversations(folder / "conversations.jsonl", cards):
            context, in_hand = str(uuid.uuid4()), None
            for turn in turns:
                scored.append(Scored(kind_of(turn, in_hand), turn.agent, await send(turn, context)))
                if not scored[-1].right:
                    skill = cards[turn.agent]["skills"][0]["id"]
                    await send(turn, context, f"{turn.agent}.{skill}")
                in_hand = turn.agent
    return figures(scored)


async def _gateway(rig: Rig, fleet: dict[str, object]) -> Client:
    """A process of its own, started as users start it."""
    file, port = rig.folder / "trunkline.yaml", free_port()
    file.write_text(yaml.safe_dump(fleet | {"limits": {"requests_per_minute": 10**6}}))
    token = Issuer.open(rig.folder).bearer(Principal(subject="alice", roles=("customer",)), 86_400)
    command = [*TRUNKLINE, "gateway", file, "--port", port]
    server = await asyncio.to_thread(rig.start, command, port, {"TRUNKLINE_DATA": rig.folder})
    await asyncio.to_thread(wait_for_agents, server, len(fleet["agents"]))
    return Client(server.url.rstrip("/"), token)


def fit(train: Path, clinc: list[Path], encoder: Encoder) -> Signs:
    """The weights under which each turn's right option is likeliest, by Newton's method."""
    cases = list(_cases(train, clinc, encoder))
    tables = np.zeros((len(cases), max(len(rows) for rows, _ in cases), len(Signs._fields)))
    absent = np.full(tables.shape[:2], -np.inf)
    for at, (rows, _) in enumerate(cases):
        tables[at, : len(rows)], absent[at, : len(rows)] = rows, 0
    right = np.array([right for _, right in cases])
    shares = np.where(right == 0, 1, MOVE_WEIGHT)
    weights = np.zeros(tables.shape[2])
    for _ in range(30):
        scores = tables @ weights + absent
        chances = np.exp(scores - np.logaddexp.reduce(scores, axis=1, keepdims=True))
        centred = tables - np.einsum("nk,nkf->nf", chances, tables)[:, None]
        spread = (centred * np.sqrt(shares[:, None] * chances)[..., None]).reshape(-1, len(weights))
        slope = shares @ centred[np.arange(len(right)), right] - weights
        weights += np.linalg.solve(spread.T @ spread + np.eye(len(weights)), slope) / 2
    return Signs(*np.round(weights, 2).tolist())


def _cases(train: Path, clinc: list[Path], encoder: Encoder) -> Iterator[tuple[list[Signs], int]]:
    intents = defaultdict(list)
    for row in (row for file in clinc for row in read_labelled(file)):
        intents[row.label].append(row.text)
    for number, (targets, cases) in enumerate(simulate(train, intents, FLEETS), 1):
        classifier = Classifier(targets, encoder=encoder if number % LEXICAL_EVERY else None)
        for case in cases:
            words, last = Reading(case.turn.user, classifier), case.last
            options = signs(words, last.agent, last.reply, question_in(last.reply), case.earlier)
            if case.turn.agent in options:
                yield list(options.values()), list(options).index(case.turn.agent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    gateway, fitting = commands.add_parser("gateway"), commands.add_parser("fit")
    gateway.add_argument("folder", type=Path, metavar="FOLDER")
    gateway.add_argument("--encoder", default="default")
    fitting.add_argument("train", type=Path, metavar="TRAIN")
    fitting.add_argument("clinc", type=Path, metavar="CLINC", nargs="+")
    given = parser.parse_args()
    if given.command == "fit":
        print(fit(given.train, given.clinc, load_encoder()))
    else:
        print(json.dumps(asyncio.run(through_a_gateway(given.folder, given.encoder))))


if __name__ == "__main__":
    main()
