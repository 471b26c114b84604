"""Score routing on recorded conversations, with the gateway's own decision."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean
from typing import Any

from trunkline.fleet.sections import Routing
from trunkline.routing.cards import agent_of, cards_of
from trunkline.routing.classifier import Classifier
from trunkline.routing.conversation import InHand, decide
from trunkline.routing.conversation_files import Recorded
from trunkline.routing.corrections import OUT_OF_SCOPE
from trunkline.routing.reading import Reading
from trunkline.routing.rules import matching_rule

ASKED = "a question"


@dataclass(frozen=True)
class Scored:
    """Where one turn went."""

    kind: str
    wanted: str
    reached: str
    """An agent, or `ASKED`."""

    @property
    def right(self) -> bool:
        return self.reached == (ASKED if self.wanted == OUT_OF_SCOPE else self.wanted)


def kind_of(turn: Recorded, in_hand: str | None) -> str:
    if turn.agent == OUT_OF_SCOPE:
        return "out_of_scope"
    if in_hand is None:
        return "first_turns"
    return "follow_ups" if turn.agent == in_hand else "switches"


def replay(
    turns: Sequence[Recorded], classifier: Classifier, kit: Collection[str], routing: Routing
) -> Iterator[Scored]:
    """After a miss the right agent is in hand all the same, so that one miss counts once."""
    hand: InHand | None = None
    rule, seconds = partial(matching_rule, routing.rules), routing.conversation_seconds
    for turn in turns:
        hand = hand and replace(hand, seconds=hand.seconds + turn.seconds)
        found = decide(Reading(turn.user, classifier, kit, rule, routing.several), hand, seconds)
        # The fallback is where a request that fits nothing should go.
        fallback = routing.fallback if turn.agent != OUT_OF_SCOPE else None
        skill = found.skill if found.sure or not routing.fallback else fallback
        kind = kind_of(turn, hand.agent if hand else None)
        yield Scored(kind, turn.agent, agent_of(skill) if skill else ASKED)
        if turn.agent != OUT_OF_SCOPE:
            hand = _after(turn, skill, hand, cards_of(classifier).skills, turn.agent in kit)


def _after(
    turn: Recorded,
    reached: str | None,
    hand: InHand | None,
    skills: dict[str, list[str]],
    kit: bool,
) -> InHand:
    own = skills.get(turn.agent) or [f"{turn.agent}.{turn.skill}"]
    named = (f"{turn.agent}.{turn.skill}", turn.skill, reached)
    skill = next((each for each in named if each and each in own), own[0])
    before = (hand.agent, *hand.earlier) if hand else ()
    return InHand(skill, kit, turn.reply or "", earlier=tuple(a for a in before if a != turn.agent))


def figures(turns: Sequence[Scored]) -> dict[str, Any]:
    """The share of each kind of turn that reached its agent with no question."""
    report: dict[str, Any] = {"turns": len(turns), "all_turns": fmean(t.right for t in turns)}
    for kind in ("first_turns", "follow_ups", "switches", "out_of_scope"):
        some = [turn.right for turn in turns if turn.kind == kind]
        report[kind] = fmean(some) if some else None
    misses = Counter((turn.wanted, turn.reached) for turn in turns if not turn.right)
    report["asked"] = fmean(turn.reached == ASKED for turn in turns)
    report["most_confused"] = [
        {"label": wanted, "taken_for": reached, "count": count}
        for (wanted, reached), count in misses.most_common()
    ]
    return report
