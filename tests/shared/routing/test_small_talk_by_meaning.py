"""The encoder knows small talk that no pattern has, and leaves requests alone. Model-labelled."""

import pytest

from trunkline.dialogue.small_talk import Talk, small_talk
from trunkline.dialogue.small_talk.hints import could_be_an_answer, is_in_the_words_of
from trunkline.routing.small_talk import TalkReader, courtesy_with_a_name, may_be_courtesy

WISHES = """
    I'd like to speak to a specialist, please|just escalate it|Get me your boss.
    |can somebody from your company give me a ring?|my parcel is late again so please escalate
    |I'd like this looked at by an actual employee|I've had it with this bot
    |Three weeks, no parcel, no answer. Honestly just let me speak to whoever is responsible
    |is it possible to be transferred to an associate|you're useless, get me someone competent
"""
MENTIONS = """
    I don't want this escalated|no need to speak with a specialist|someone stole my parcel
    |has my ticket been escalated?|when does a refund need a manager?|I'd like to talk to a dentist
    |do I need to speak to a manager to get a refund?|the chat bot on our site crashes
    |I spoke to an agent yesterday|send it to my manager|I need someone to fix my sink
    |transfer $50 to someone|your staff were lovely|who is my manager?|does it support Linux?
    |find me someone else
"""


@pytest.fixture(scope="module")
def reader(encoder):
    return TalkReader(encoder)


def each(texts):
    return [text.strip() for text in texts.split("|")]


def test_a_wish_for_a_person_is_told_from_a_mention_of_one(reader):
    texts = each(WISHES) + each(MENTIONS)
    assert [text for text in texts if reader.asks_for_a_person(text)] == each(WISHES)


@pytest.mark.parametrize(
    ("text", "talk"),
    [
        ("how have things been going lately", Talk.GREETING),
        ("I really can't thank you enough", Talk.THANKS),
        ("cheerio then", Talk.GOODBYE),
        ("what kinda stuff are you useful for", Talk.HELP),
        ("thanks, but my parcel is lost", None),
        ("what can you do about my lamp?", None),
        ("Sara", None),
        ("tomorrow evening", None),
    ],
)
def test_courtesy_is_known_by_its_meaning(reader, text, talk):
    assert small_talk(text) is None
    assert (reader.courtesy(text) if may_be_courtesy(text) else None) is talk


def test_a_name_after_a_courtesy_needs_no_encoder():
    said = ["hi Sara", "thanks a lot, Mr Li", "bye Maria", "Sara", "how old are you", "no pizza"]
    kinds = [Talk.GREETING, Talk.THANKS, Talk.GOODBYE, None, None, None]
    assert [*map(courtesy_with_a_name, said)] == kinds


def test_naming_somebody_can_answer_a_question_and_asking_to_reach_them_cannot():
    said = ["a specialist", "I need a specialist", "someone in sales", "escalate this", "a human"]
    assert [*filter(could_be_an_answer, said)] == said[:3]


def test_a_skill_has_a_wish_only_if_its_examples_offer_what_is_asked_for():
    examples = ("talk to a doctor", "escalate my ticket")
    said = ["speak with a specialist", "escalate it to a manager", "talk to a human", "an agent"]
    assert [text for text in said if is_in_the_words_of(text, examples)] == said[:2]
