"""Simulated fleets, drawn from a labelled set, to calibrate the classifier and to measure it.

A benchmark gives every intent ten tidy examples. A shop gives one skill three and another a
hundred, and its customers send keywords, misspell them, and ask for what it almost does.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from trunkline.routing import Encoder, Target
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.labelled import Labelled, to_targets
from trunkline.routing.lexical import content_words
from trunkline.routing.vectors import unit


@dataclass(frozen=True)
class Fleet:
    """Some skills, and the messages that are sent to them."""

    targets: list[Target]
    asked: list[Labelled]


class Pool:
    """The intents of one set. Skills take their examples from one file, messages from the other."""

    def __init__(self, examples: list[Labelled], dev: list[Labelled], encoder: Encoder) -> None:
        self.examples = {each.skill: each.examples for each in to_targets(examples)}
        self.messages = {each.skill: each.examples for each in to_targets(dev)}
        self.intents = sorted(self.examples.keys() & self.messages)
        encoded = (encoder.encode(self.examples[intent][:5]) for intent in self.intents)
        self._centres = unit(np.array([np.concatenate(rows).mean(axis=0) for rows in encoded]))

    def neighbours(self, count: int, chance: random.Random) -> list[str]:
        """Intents that lie near one another, in no order."""
        nearest = np.argsort(-(self._centres @ chance.choice(self._centres)))[:count]
        return chance.sample([self.intents[index] for index in nearest], len(nearest))

    def ask(self, intent: str, label: str, chance: random.Random, *, rough: bool) -> Labelled:
        text = chance.choice(self.messages[intent])
        return Labelled(as_typed(text) if rough else text, label)


def shops(pool: Pool, count: int, chance: random.Random) -> Iterator[Fleet]:
    """20 to 60 skills where the set has that many. A quarter of the intents are out of scope."""
    for _ in range(count):
        intents = pool.neighbours(chance.randint(30, 85), chance)
        outside, inside = intents[: len(intents) // 4], intents[len(intents) // 4 :]
        usual, coded = chance.choice([5, 8, 12]), chance.choice([0, 0.3, 1])
        # Authors write more examples for what is asked more often, but not all of them do.
        skew, terse = chance.choice([0, 1, 1]), chance.random() < 0.3
        skills: dict[Target, list[str]] = {}
        while inside:
            broad = chance.random() < (0.1 if skills else 0.5)
            some = [inside.pop() for _ in range(min(len(inside), 3 if broad else 1))]
            wanted = np.clip(round(usual * len(some) * chance.lognormvariate(0, 0.8)), 3, 100)
            texts = [text for intent in some for text in pool.examples[intent]]
            texts = chance.sample(texts, min(len(texts), wanted * 2))
            texts = (sorted(texts, key=len) if terse else texts)[:wanted]
            name = f"S{len(skills)}" if chance.random() < coded else some[0].upper()
            skills[Target(name, examples=tuple(map(as_typed, texts) if terse else texts))] = some
        asked_for = chance.choices(list(skills), [len(t.examples) ** skew for t in skills], k=200)
        drawn = [(chance.choice(skills[target]), target.skill) for target in asked_for]
        drawn += [(intent, OUT_OF_SCOPE) for intent in chance.choices(outside, k=80)]
        yield Fleet(list(skills), [pool.ask(*each, chance, rough=True) for each in drawn])


def tidy(pool: Pool, size: int, counts: list[int], breadth: int, chance: random.Random) -> Fleet:
    """Skills of `breadth` intents each, asked for equally often. The rest are out of scope."""
    intents = chance.sample(pool.intents, len(pool.intents))
    skills: dict[Target, list[str]] = {}
    while len(skills) < size and len(intents) >= breadth:
        some = [intents.pop() for _ in range(breadth)]
        texts = [text for intent in some for text in pool.examples[intent]]
        texts = chance.sample(texts, min(len(texts), chance.choice(counts)))
        skills[Target(", ".join(some), examples=tuple(texts))] = some
    asked_for = chance.choices(list(skills), k=max(50, 5 * len(skills)))
    drawn = [(chance.choice(skills[target]), target.skill) for target in asked_for]
    drawn += [(chance.choice(intents), OUT_OF_SCOPE) for _ in range(len(drawn) // 4) if intents]
    return Fleet(list(skills), [pool.ask(*each, chance, rough=False) for each in drawn])


def as_typed(text: str) -> str:
    """Two texts in five are left alone. The others are cut to keywords, misspelt, or both."""
    chance = random.Random(text)
    kind = chance.randrange(5)
    if kind in (0, 1):
        text = " ".join(content_words(text.lower())) or text
    return with_typo(text, chance) if kind in (1, 2) else text


def with_typo(text: str, chance: random.Random) -> str:
    """In one of its two longest words, a letter is dropped, doubled, swapped or mistaken."""
    word = chance.choice(sorted(text.split(), key=len)[-2:])
    if len(word) < 4:
        return text
    at = chance.randrange(1, len(word) - 1)
    this, following = word[at : at + 2]
    slips = [following, following + this, 2 * this + following, chance.choice("aeiou") + following]
    return text.replace(word, word[:at] + chance.choice(slips) + word[at + 2 :], 1)
