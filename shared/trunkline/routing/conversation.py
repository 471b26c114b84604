"""Whether a message stays with the agent in hand, or moves to another.

The gateway and `route eval` both call `decide`, which reads nothing but what it is given.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from trunkline.dialogue.forms import asks_something
from trunkline.frozen import replace
from trunkline.routing import cues, pull
from trunkline.routing.cards import agent_of, by_agent, stems
from trunkline.routing.index import is_in_scope
from trunkline.routing.reading import FOR_THE_AGENT, Decision, Reading

ASKED_LASTS = 4
"""How many times longer the pull lasts when the reply asked a question."""
REMEMBERED = 48
"""For how many times the pull's length a follow-up with no better home still stays."""

_ANSWERS = "it answers the agent's question"

LIKELY = 0.5
CLEAR = 0.8
"""The confidence that another agent needs to be given what follows a "which?" or a "when?"."""
RIVAL = 0.02
"""The least confidence in a skill for words that name their object to be taken to fit it too."""


@dataclass(frozen=True)
class InHand:
    """The agent that had the user's last turn, and how it left things."""

    skill: str
    kit: bool
    """If not, the agent reads the words and chooses among its own skills."""
    reply: str = ""
    waits: bool = False
    """Its task is waiting for an answer."""
    seconds: float = 0
    """Since its reply."""
    earlier: tuple[str, ...] = ()
    """The other agents that the conversation has been with, latest first."""

    @property
    def agent(self) -> str:
        return agent_of(self.skill)


def decide(words: Reading, hand: InHand | None, seconds: float) -> Decision:
    """`seconds` is how long the agent in hand keeps its pull."""
    if words.classifier.corrected(words.text):
        found = words.by_classifier()
        if not found and hand and not hand.kit:
            found = _FollowUp(words, hand, seconds).as_an_answer()
    elif hand is None or not (hand.waits or hand.seconds < seconds * REMEMBERED):
        found = words.by_rule() or words.as_several() or words.by_classifier()
    elif hand.kit:
        found = _FollowUp(words, hand, seconds).after_a_kit_agent()
    else:
        found = _FollowUp(words, hand, seconds).after_a_stock_agent()
    found = found or words.unsure()
    return replace(found, why=reason(hand, found.skill, found.why))


def reason(hand: InHand | None, skill: str | None, why: str) -> str:
    """The sentence for a hop's record. A first message neither stays nor moves."""
    if hand is None:
        return ""
    if skill is None:
        return f"Did not stay: {why}."
    return f"{'Stayed' if agent_of(skill) == hand.agent else 'Moved'}: {why}."


@dataclass(frozen=True)
class _FollowUp:
    """A message that comes after an agent's reply."""

    words: Reading
    hand: InHand
    seconds: float

    def after_a_stock_agent(self) -> Decision | None:
        """It reads the words for itself, so a message that it cannot use does no harm there."""
        words = self.words
        if self._question and cues.is_bare_value(words.text):  # whatever rule there is for ids
            return self._stay(_ANSWERS)
        if ruled := words.by_rule():
            return ruled
        if self._is_plain_answer():
            return self._stay(_ANSWERS)
        several = words.as_several()
        if self._faded == 1 and (afresh := several or words.by_classifier()):
            return afresh
        likeliest, chance = self._likeliest
        if likeliest == self.hand.agent and self._question:
            return self._stay(_ANSWERS, chance)
        if several:
            return several
        confidence = max(by_agent(words.ranking).values(), default=0)
        if cues.asks_for_details(self._question) and self._faded < 1 and confidence < CLEAR:
            return self._stay(_ANSWERS)  # however long it is, and whatever it mentions
        if likeliest == self.hand.agent:
            return self._stay("it follows on from the agent's reply", chance)
        if moved := self._drawn_elsewhere() or self._settled_by_history() or words.by_classifier():
            return moved
        if self._faded < 1 and (likeliest == pull.NOBODY or confidence < LIKELY):
            return replace(self._stay("no other agent fits"), sure=False)
        return None

    def after_a_kit_agent(self) -> Decision | None:
        """It runs the skill that is named, so the words themselves must bear that skill out."""
        words = self.words
        return (
            words.by_rule()
            or words.as_several()
            or self._same_read_again(frozenset())
            or self._settled_by_history()
            or words.by_classifier()
            or self._same_read_again(words.cards.stems.get(self.hand.skill, frozenset()))
            or self._drawn_elsewhere()
        )

    def as_an_answer(self) -> Decision | None:
        """What is out of scope as a request may still answer a question."""
        return self._stay(_ANSWERS) if self._question and self._faded < 1 else None

    def _is_plain_answer(self) -> bool:
        """It has only values and the question's words, as "bank transfer" or "tomorrow" may."""
        text, question = self.words.text, self._question
        return bool(question and stems(text)) and cues.subjects(text) <= stems(question)

    def _same_read_again(self, known: frozenset[str]) -> Decision | None:
        cards, skill = self.words.cards, self.hand.skill
        if cards.effects.get(skill) != "read":
            return None
        if cues.is_elliptical(self.words.text, known, skill in cards.take_names):
            return self._stay("it repeats the last request with another value")
        return None

    def _drawn_elsewhere(self) -> Decision | None:
        """To an agent without the kit that the conversation makes likely, if the words do not."""
        agent, chance = self._likeliest
        if agent in (pull.NOBODY, self.hand.agent, *self.words.kit) or chance < LIKELY:
            return None
        skill = self.words.skill_of(agent)
        if agent in self.hand.earlier:
            return self.words.to(skill, "it goes back to an earlier agent", chance)
        return None if self.hand.kit else self.words.to(skill, FOR_THE_AGENT, chance)

    def _settled_by_history(self) -> Decision | None:
        """Of several agents' skills that the words fit alike, that of the kit agent used last."""
        words = self.words
        if self._faded == 1 or not is_in_scope(words.scores):
            return None
        best = next(iter(words.scores))
        for agent in (self.hand.agent, *self.hand.earlier):
            if agent == agent_of(best) and (words.ranking.sure or agent not in words.kit):
                break
            skills = words.cards.skills.get(agent, []) if agent in words.kit else []
            if fitting := list(self._fitting_as_well(skills, best)):
                within = words.classifier.rank_query(words.query, skills)
                if not (within.sure and (own := within.candidates[0]).skill in fitting):
                    break
                why = "the words fit several agents, and this one was used last"
                found = words.to(own.skill, why, own.confidence)
                return replace(found, stage="conversation") if agent == self.hand.agent else found
        return None

    def _fitting_as_well(self, skills: Sequence[str], best: str) -> Iterator[str]:
        """Those that have the message's words, if it names nothing that is another's."""
        text, cards, scores = self.words.text, self.words.cards, self.words.scores
        subjects, objects = cues.subjects(text), cues.objects(text)
        effect, refers_back = cards.effects[best], cues.refers_back(text)
        if agent_of(best) not in self.words.kit and asks_something(text):
            effect = "read"  # such an agent counts as a write, whatever it is asked
        for skill in skills:
            if cards.effects[skill] != effect or (objects and scores.get(skill, 0) < RIVAL):
                continue
            others = subjects - cards.stems[skill]
            # "Cancel it right away" has other words, but "cancel this flight" has another object.
            is_of_another = others & objects or others & cards.titles[agent_of(best)]
            is_shared = subjects & cards.stems[skill] & cards.stems[best]
            if is_shared and (not others or (refers_back and not is_of_another)):
                yield skill

    def _stay(self, why: str, chance: float | None = None) -> Decision:
        skill = self.hand.skill
        if not self.hand.kit:
            likely = (each for each, score in self.words.scores.items() if score >= LIKELY)
            skill = next((each for each in likely if agent_of(each) == self.hand.agent), skill)
        confidence = None if chance is None else round(chance, 3)
        return replace(self.words.to(skill, why), stage="conversation", confidence=confidence)

    @cached_property
    def _question(self) -> str:
        """A task that waits has asked, though its words may not show it."""
        hand = self.hand
        return cues.question_in(hand.reply) or (f"{hand.reply}?" if hand.waits else "")

    @cached_property
    def _faded(self) -> float:
        """From 0, just after the reply, to 1."""
        lasts = self.seconds * (ASKED_LASTS if self._question else 1)
        return min(max(self.hand.seconds / lasts, 0), 1) if lasts else 1

    @cached_property
    def _likeliest(self) -> tuple[str, float]:
        hand = self.hand
        options = pull.signs(self.words, hand.agent, hand.reply, self._question, hand.earlier)
        if hand.kit:  # only its own skills' words keep a message there
            del options[hand.agent]
        return pull.likeliest(options, self._faded)
