"""The pull of a conversation: the chance that a message is for each agent, given who had the last.

It is one small logistic model. Its options are to stay, to move to each agent that the classifier
or the conversation suggests, and that the message is a new request which fits no agent.
"""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

import numpy as np

from trunkline.routing import cues
from trunkline.routing.cards import by_agent, stems
from trunkline.routing.reading import Reading
from trunkline.routing.text import normalize, words

NOBODY = ""
"""The option that no agent fits."""

LARGEST_FLEET = 20
"""That the weights were fitted on."""
LONGEST = 24
"""A new request tends to be longer than a follow-up, but a pasted page is no likelier to be one."""

FADED = 2.5
"""What a long pause takes from the log-odds of staying."""


class Signs(NamedTuple):
    """What speaks for one option. Those that do not apply to it are 0."""

    # For staying.
    stay: float = 0
    own_confidence: float = 0
    length: float = 0
    refers_back: float = 0
    revises: float = 0
    opens_a_topic: float = 0
    was_asked_for_details: float = 0
    repeats_the_question: float = 0
    says_yes_or_no: float = 0
    # For moving to one other agent.
    confidence: float = 0
    sureness: float = 0
    naming: float = 0
    naming_from_the_reply: float = 0
    goes_back: float = 0
    fleet_size: float = 0
    # For nobody.
    nobody: float = 0
    strangeness: float = 0


# Fitted once, on simulated fleets: `python -m tests.benchmarks.conversations fit` prints them.
WEIGHTS = Signs(
    stay=6.63,
    own_confidence=0.32,
    length=-2.3,
    refers_back=2.07,
    revises=2.27,
    opens_a_topic=-0.63,
    was_asked_for_details=1.19,
    repeats_the_question=4.33,
    says_yes_or_no=1.53,
    confidence=1.13,
    sureness=0.85,
    naming=2.21,
    naming_from_the_reply=-1.58,
    goes_back=0.83,
    fleet_size=-0.39,
    nobody=-4.51,
    strangeness=3.5,
)


def signs(
    message: Reading, agent: str, reply: str, question: str, earlier: Sequence[str]
) -> dict[str, Signs]:
    """By option. `agent` is in hand, and gave that reply, which may have asked that question."""
    text, cards, pooled = message.text, message.cards, by_agent(message.ranking)
    said = stems(text)
    # After "I can't tell you the weather", a second try at the weather is no follow-up.
    repeated = frozenset() if cues.declines(reply) else said & stems(reply)
    options = {
        agent: Signs(
            stay=1,
            own_confidence=_log(pooled.get(agent, 0)),
            length=log(1 + min(len(words(normalize(text))), LONGEST)),
            refers_back=cues.refers_back(text),
            revises=cues.revises(text),
            opens_a_topic=cues.opens_a_topic(text),
            was_asked_for_details=cues.asks_for_details(question),
            repeats_the_question=len(said & stems(question)) / (1 + len(said)),
            says_yes_or_no=bool(question) and cues.opens_with_yes_or_no(text),
        ),
        NOBODY: Signs(nobody=1, strangeness=1 - sum(pooled.values())),
    }
    for other in (*pooled, *earlier):
        if other != agent and other in cards.skills:
            options[other] = Signs(
                confidence=_log(pooled.get(other, 0)),
                sureness=-_log(1 - pooled.get(other, 0)),
                naming=cards.naming(said, other),
                naming_from_the_reply=cards.naming(repeated, other),
                goes_back=other in earlier,
                fleet_size=log(min(len(cards.skills), LARGEST_FLEET)),
            )
    return options


def likeliest(options: dict[str, Signs], faded: float) -> tuple[str, float]:
    """An option and its chance. `faded` goes from 0, just after the reply, to 1."""
    weights = WEIGHTS._replace(stay=WEIGHTS.stay - faded * FADED)
    scores = np.array(list(options.values())) @ weights
    return list(options)[scores.argmax()], float(np.exp(scores.max() - np.logaddexp.reduce(scores)))


def _log(chance: float) -> float:
    return log(max(chance, 0) + 0.001)
