"""Staying with the agent in hand, or moving. The fleet and the turns are model-labelled."""

import pytest

from trunkline.routing import Classifier, Target
from trunkline.routing.conversation import InHand, decide
from trunkline.routing.reading import Reading

WRITES = {
    "orders.cancel": "Cancel an order|cancel my order|I no longer want order 5512|stop the order",
    "plans.cancel": "Cancel a subscription|end my plan|cancel it, I do not use the service",
    "rooms.cancel": "Cancel a room booking|cancel my room booking|cancel the meeting",
    "hr.balance": "Leave balance|how many vacation days do I have|show my remaining leave",
    "hr.request": "Request time off|I want to take Friday off|book leave for March",
    "it.password": "Reset a password|reset my password|I am locked out",
    "it.vpn": "Fix VPN and wifi|the vpn is not working|cannot connect to wifi",
    "bank.send": "Make a bank transfer|transfer money to Sam|send a bank transfer",
}
READS = {
    "orders.status": "Say where an order is|where is my order|track my package|has it shipped",
    "rooms.free": "List free rooms|which rooms are free today|is room 4 free at 3pm",
    "weather.forecast": "Weather for a city|what is the weather in Oslo|will it rain tomorrow",
    "policy.answer": "Explain the rules|what are the rules on cancelling|can orders be cancelled",
}
KIT = {"orders", "plans", "rooms", "weather", "policy"}
HOUR = 3600
WHICH_DATES = {"skill": "hr.request", "reply": "Which dates would you like off?"}
ADVICE = {"skill": "it.vpn", "reply": "Restart the client. Anything else I can help with?"}


@pytest.fixture(scope="module")
def after(any_encoder):
    targets = [
        Target(skill, texts.split("|")[0], tuple(texts.split("|")[1:]), effect)
        for effect, skills in (("write", WRITES), ("read", READS))
        for skill, texts in skills.items()
    ]
    classifier = Classifier(targets, encoder=any_encoder)

    def decided(text, skill=None, rule=lambda text: None, lasts=HOUR / 2, **state):
        hand = skill and InHand(skill, skill.partition(".")[0] in KIT, **state)
        return decide(Reading(text, classifier, KIT, rule, "boss.assist"), hand, lasts)

    return decided


@pytest.mark.parametrize(
    "answer", ["March 3rd to 7th", "tomorrow", "vom 3. bis 7. März", "Monday, and maybe Tuesday"]
)
def test_an_answer_stays_with_the_agent_that_asked(after, answer):
    found = after(answer, **WHICH_DATES)
    assert (found.skill, found.stage, found.sure) == ("hr.request", "conversation", True)
    assert found.why == "Stayed: it answers the agent's question."


def test_a_long_answer_to_an_open_question_stays_whatever_it_mentions(after):
    story = (
        "Since the update my laptop drops off every ten minutes or so, usually while I am in a "
        "meeting, and I have to restart it in order to get back on. My plan was to leave early."
    )
    found = after(story, "it.vpn", reply="Please describe the problem.")
    assert (found.skill, found.sure) == ("it.vpn", True)


@pytest.mark.parametrize("text", ["still broken", "it says error 809", "is there another way?"])
def test_a_follow_up_stays_though_nothing_was_asked(after, text):
    assert after(text, **ADVICE).skill == "it.vpn"
    assert after(text).skill is None


@pytest.mark.parametrize("hand", [WHICH_DATES, ADVICE, {"skill": "rooms.free"}])
@pytest.mark.parametrize(
    ("text", "skill"),
    [
        ("what's the weather in Paris?", "weather.forecast"),
        ("weather in Paris?", "weather.forecast"),
        ("where is my order?", "orders.status"),
        ("I need to send a bank transfer to Kim", "bank.send"),
    ],
)
def test_a_clear_request_for_another_agent_moves(after, hand, text, skill):
    found = after(text, **hand)
    assert (found.skill, found.stage) == (skill, "classifier")
    assert found.why.startswith("Moved: ")


def test_a_choice_that_the_agent_offered_is_no_request_for_another(after):
    assert after("bank transfer", "hr.request", reply="Done.").skill == "bank.send"
    offer = "Should it be paid by cheque or by bank transfer?"
    assert after("bank transfer", "hr.request", reply=offer).skill == "hr.request"


def test_a_request_that_the_agent_declined_moves_when_it_is_repeated(after):
    declined = "Sorry, I can't tell you the weather in Paris."
    assert after("weather in Paris", "it.vpn", reply=declined).skill == "weather.forecast"


def test_a_rule_comes_first_unless_a_bare_id_answers_a_question(after):
    always = {"rule": lambda text: "orders.status"}
    assert after("March 3rd", **WHICH_DATES, **always).why == "Moved: a rule matched."
    assert after("#W1000001", **ADVICE, **always).skill == "orders.status"
    assert after("#W1000001", "it.vpn", reply="Which asset is it?", **always).skill == "it.vpn"


def test_requests_for_two_agents_are_several_and_for_one_stock_agent_are_one(after):
    two = "where is my order? Also, what is the weather in Oslo?"
    assert after(two, **ADVICE).skill == "boss.assist"
    assert after("reset my password, and fix the vpn and wifi").skill == "it.password"


def test_the_pull_fades_and_a_question_keeps_it_longer(after):
    def pulls(hand):
        return [after("how come?", **hand, seconds=n * HOUR).confidence for n in (0, 1, 3)]

    fresh, later, faded = pulls(ADVICE)
    assert fresh > later == faded
    fresh, later, faded = pulls(WHICH_DATES)
    assert fresh > later > faded


def test_after_a_pause_only_a_bare_follow_up_stays_and_after_a_day_nothing_does(after):
    assert after("how come?", **ADVICE, seconds=2 * HOUR).skill == "it.vpn"
    poem = "please write me a long poem about the sea and all the fish"
    assert after(poem, **ADVICE, seconds=2 * HOUR).skill is None
    assert after("how come?", **ADVICE, seconds=25 * HOUR).skill is None
    assert after("how come?", **ADVICE, lasts=0).skill is None


@pytest.mark.parametrize("lasts", [0, HOUR])
def test_a_task_that_waits_gets_its_answer_however_late(after, lasts):
    waiting = {"reply": "Dates.", "waits": True, "seconds": 70 * HOUR, "lasts": lasts}
    assert after("tomorrow", "hr.request", **waiting).skill == "hr.request"


@pytest.mark.parametrize("text", ["cancel it", "please cancel that", "can you cancel it?"])
def test_words_that_fit_several_agents_go_to_the_one_used_last(after, text):
    assert after(text, "orders.status").skill == "orders.cancel"
    assert after(text, "rooms.free", earlier=("orders",)).skill == "rooms.cancel"
    assert after(text, "weather.forecast", earlier=("rooms", "orders")).skill == "rooms.cancel"


@pytest.mark.parametrize(
    "text",
    [
        *("thanks", "ok", "yes", "don't cancel it", "cancel my flight", "cancel this flight"),
        *("cancel my subscription", "can orders be cancelled?", "and #W1000002?"),
    ],
)
@pytest.mark.parametrize("skill", ["orders.status", "orders.cancel"])
def test_staying_starts_no_write_that_the_words_do_not_ask_for(after, skill, text):
    assert after(text, skill).skill != "orders.cancel"


def test_a_request_for_a_change_leaves_an_agent_that_only_talks_about_it(after):
    assert after("cancel my order", "policy.answer").skill == "orders.cancel"
    assert after("where is my order", "policy.answer").skill == "orders.status"


@pytest.mark.parametrize(
    ("skill", "text"),
    [
        ("orders.status", "and #W1000002?"),
        ("orders.status", "what about the other one?"),
        ("rooms.free", "what about tomorrow?"),
        ("rooms.free", "at 4pm?"),
        ("weather.forecast", "and in paris?"),
        ("weather.forecast", "ok, same for New York"),
    ],
)
def test_an_elliptical_follow_up_repeats_the_read(after, skill, text):
    found = after(text, skill)
    assert (found.skill, found.stage) == (skill, "conversation")


@pytest.mark.parametrize(
    "text", ["and who won the cup?", "how about a joke", "what about Bitcoin?", "12*12?", "ok"]
)
def test_what_is_out_of_scope_is_not_forced_on_a_kit_skill(after, text):
    found = after(text, "orders.status")
    assert (found.skill, found.why) == (None, "Did not stay: no skill is sure.")


def test_corrected_words_take_the_corrected_route_in_a_conversation_too():
    targets = [Target("hr.request"), Target("rooms.free"), Target("weather.forecast")]
    corrections = {"tomorrow": "weather.forecast", "and Friday?": "oos"}
    classifier = Classifier(targets, corrections=corrections)

    def after(text, hand):
        return decide(Reading(text, classifier, KIT, lambda text: "rooms.free"), hand, HOUR).skill

    asked = InHand(kit=False, **WHICH_DATES)
    assert after("tomorrow", asked) == "weather.forecast"
    assert after("and Friday?", InHand("rooms.free", kit=True)) is None
    assert after("and Friday?", asked) == "hr.request"
