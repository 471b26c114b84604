"""Simulated fleets, and conversations with them, for fitting the pull of a conversation.

The dialogues are Schema-Guided Dialogue's (Rastogi et al., 2020). Their users never interrupt, and
ask in whole sentences, so requests from CLINC150 (Larson et al., 2019) are put in as asides.
"""

import json
import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from trunkline.routing import Target
from trunkline.routing.lexical import content_words
from trunkline.routing.pull import NOBODY

SIZES = (2, 3, 5, 8, 12, 15, 15, 20)
EXAMPLES = ([0], [2], [5], [10], [10], [0, 3, 10])
TURNS_A_FLEET = 220
ASIDES = 0.05
"""The share of replies that are also followed by an aside."""

OTHER_AGENTS = {
    "hr": ("pto_request", "pto_balance", "payday", "w2", "insurance_change"),
    "cards": ("report_lost_card", "credit_limit_change", "redeem_rewards", "card_declined"),
    "garage": ("schedule_maintenance", "tire_pressure", "jump_start", "oil_change_when"),
    "kitchen": ("recipe", "calories", "cook_time"),
    "lists": ("shopping_list_update", "todo_list"),
    "parcels": ("order_status",),
    "languages": ("translate", "definition"),
    "phone": ("make_call", "text", "find_phone"),
    "timers": ("timer",),
}
"""Agents made of CLINC150's intents. None does what a service of the dialogues does."""


@dataclass(frozen=True)
class Said:
    """A user's turn, with the agent that it is for and that agent's reply."""

    user: str
    agent: str
    skill: str = ""
    reply: str = ""


@dataclass(frozen=True)
class Case:
    """A turn, and what came before it."""

    turn: Said
    last: Said
    earlier: tuple[str, ...]


def simulate(
    folder: Path, intents: Mapping[str, Sequence[str]], fleets: int
) -> Iterator[tuple[list[Target], list[Case]]]:
    """Fleets of many sizes, each with turns from dialogues that none of its examples come from."""
    chance = random.Random(0)
    services = {s["service_name"]: s for s in json.loads((folder / "schema.json").read_text())}
    dialogues = list(_read(folder))
    chance.shuffle(dialogues)
    openings = defaultdict(list)
    for first, *_ in dialogues[::2]:
        openings[first.agent, first.skill].append(first.user)
    moving = [each for each in dialogues[1::2] if len({turn.agent for turn in each}) > 1]
    for number in range(fleets):
        size, counts = SIZES[number % len(SIZES)], chance.choice(EXAMPLES)
        chance.shuffle(moving)
        agents, talks = _gather(moving, size)
        targets = [
            Target(
                f"{_domain(agent)}.{intent['name']}",
                intent["description"],
                tuple(openings[agent, intent["name"]][: chance.choice(counts)]),
            )
            for agent in sorted(agents)
            for intent in services[agent]["intents"]
        ]
        asides = []
        room = min(len(OTHER_AGENTS), max(size - len(agents), size // 5, 1))
        for agent in chance.sample(sorted(OTHER_AGENTS), room):
            for intent in OTHER_AGENTS[agent]:
                texts = chance.sample(intents[intent], len(intents[intent]))
                shown = tuple(texts[: chance.choice(counts)])
                targets.append(Target(f"{agent}.{intent}", examples=shown))
                asides += [Said(text, agent) for text in texts[-4:]]
        asides += [Said(text, NOBODY) for text in chance.sample(intents["oos"], len(asides) // 2)]
        yield targets, [case for talk in talks for case in _cases(talk, asides, chance)]


def _cases(talk: list[Said], asides: list[Said], chance: random.Random) -> Iterator[Case]:
    talk = [replace(turn, agent=_domain(turn.agent)) for turn in talk]
    for at, last in enumerate(talk[:-1]):
        earlier = tuple({turn.agent for turn in talk[:at]} - {last.agent})
        yield Case(talk[at + 1], last, earlier)
        if chance.random() < ASIDES:
            aside = chance.choice(asides)
            if aside.agent != NOBODY and chance.random() < 0.3:  # as typed into a search box
                aside = replace(aside, user=" ".join(content_words(aside.user)))
            yield Case(aside, last, earlier)


def _read(folder: Path) -> Iterator[list[Said]]:
    for file in sorted(folder.glob("dialogues_*.json")):
        for dialogue in json.loads(file.read_text()):
            turns, talk = dialogue["turns"], []
            for asked, answered in zip(turns[::2], turns[1::2], strict=True):
                service = answered["frames"][0]["service"]
                states = {frame["service"]: frame["state"] for frame in asked["frames"]}
                intent = states.get(service, {}).get("active_intent", "")
                talk.append(Said(asked["utterance"], service, intent, answered["utterance"]))
            yield talk


def _gather(dialogues: list[list[Said]], size: int) -> tuple[set[str], list[list[Said]]]:
    """Up to that many services, one of each domain, and some dialogues that keep to them."""
    agents: set[str] = set()
    talks: list[list[Said]] = []
    for dialogue in dialogues:
        joined = agents | {turn.agent for turn in dialogue}
        if len(joined) == len(set(map(_domain, joined))) <= size:
            agents = joined
            if sum(map(len, talks)) < TURNS_A_FLEET:
                talks.append(dialogue)
    return agents, talks


def _domain(service: str) -> str:
    return service.partition("_")[0].lower()
