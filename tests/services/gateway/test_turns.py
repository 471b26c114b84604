"""A conversation with no task ids, on lexical features."""

import uuid

import pytest

from tests.support.help_desk import Talk, start, written
from tests.support.lab import Lab


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("turns"))
    yield await start(lab, queues={"support": {"role": "staff"}})
    await lab.down()


@pytest.fixture
def say(fleet):
    written.clear()
    return Talk(fleet)


async def test_a_new_request_is_served_while_a_question_waits_which_can_still_be_answered(say):
    asked = await say("open a ticket")
    assert (await say("what is the weather?")).hop["skill"] == "weather.run"
    assert (await say("where is my parcel?")).text == "It is in Leeds."
    back = await say("Printer on fire")
    assert (back.id, back.approval["input"]) == (asked.id, {"title": "Printer on fire"})
    assert (await say("yes")).text == "Opened: Printer on fire"


async def test_a_late_answer_is_confirmed_although_its_skill_was_named(say):
    await say("", {}, skill="desk.ticket")
    await say("where is my parcel?")
    assert ((await say("Printer on fire")).approval["action"], written) == ("desk.ticket", [])


async def test_a_direct_answer_to_a_named_skill_needs_no_confirmation(say):
    await say("", {}, skill="desk.ticket")
    assert (await say("Printer on fire")).text == "Opened: Printer on fire"


@pytest.mark.parametrize("title", ["My parcel is late", "Weather app crashes", "VPN", "#4411"])
async def test_a_statement_answers_a_question_although_it_is_like_another_skill(say, title):
    await say("open a ticket")
    assert (await say(title)).approval["input"] == {"title": title}


@pytest.mark.parametrize("aside", ["who won the cup final?", "thanks", "hello"])
async def test_what_is_no_answer_is_not_taken_for_one_unless_it_is_sent_again(say, aside):
    asked = await say("open a ticket")
    reply = await say(aside)
    assert reply.id != asked.id
    assert "desk.ticket is waiting for your answer: What is the ticket's title?" in reply.text
    assert (await say(aside)).approval["input"] == {"title": aside}


async def test_words_like_a_request_are_the_answer_once_the_user_has_come_back_to_give_it(say):
    await say("open a ticket")
    assert (await say("book a hotel room")).hop["skill"] == "hotels.run"
    await say("back to my ticket")
    assert (await say("book a hotel room")).approval["input"] == {"title": "book a hotel room"}


async def test_a_message_with_a_task_id_answers_that_task(say):
    asked = await say("open a ticket")
    await say("where is my parcel?")
    task = await say("what is the weather?", task=asked)
    assert task.approval["input"] == {"title": "what is the weather?"}


@pytest.mark.parametrize("words", ["back to my ticket", "continue", "where were we?"])
async def test_the_user_can_ask_to_go_back(say, words):
    asked = await say("open a ticket")
    await say("will it rain tomorrow?")
    again = await say(words)
    assert (again.id, again.text) == (asked.id, asked.text)
    assert (await say("never mind")).state == "REJECTED"


async def test_requests_are_served_while_a_manager_is_awaited(say, fleet):
    refund = await say.awaits_the_manager()
    for words in "thanks", "has the manager looked at it yet?":
        assert "waiting for a manager" in (await say(words)).text
    assert (await say("where is my parcel?")).text == "It is in Leeds."
    assert (await say("open a ticket")).hop["skill"] == "desk.ticket"
    assert "waiting for a manager" in (await say("any news?")).text
    await fleet.client("morgan", "manager").decide(refund.approval)
    await say.client.ended(refund)
    assert "Refunded $900." in (await say("any news?")).text


@pytest.mark.parametrize(
    "between", [[], ["will it rain tomorrow?"], ["where is my parcel?"], ["qwerty zxcvb"], ["hi"]]
)
async def test_no_thanks_does_not_withdraw_a_refund(say, between):
    refund = await say.awaits_the_manager()
    for words in *between, "no thanks", "no":
        if between or words != "no":
            assert (await say(words)).state != "REJECTED" or between == ["qwerty zxcvb"]
    assert (await say.client.get(refund)).approval == refund.approval


@pytest.mark.parametrize("words", ["no", "never mind", "no, forget it"])
async def test_a_refund_that_is_showing_can_be_withdrawn(say, words):
    refund = await say.awaits_the_manager()
    task = await say(words)
    assert (task.id, task.state) == (refund.id, "REJECTED")


@pytest.mark.parametrize("words", ["withdraw the refund", "never mind the refund", "continue"])
async def test_a_refund_that_was_left_is_shown_before_it_is_withdrawn(say, words):
    refund = await say.awaits_the_manager()
    await say("where is my parcel?")
    shown = await say(words)
    assert (shown.id, shown.state) == (refund.id, "INPUT_REQUIRED")
    assert (await say("no")).state == "REJECTED"


@pytest.mark.parametrize("between", ["where is my parcel?", "hello", "qwerty, who is zxcvb?"])
async def test_a_yes_after_something_else_shows_the_approval_again(say, between):
    asked = await say("I want a refund")
    await say(between)
    message_id = str(uuid.uuid4())
    for _ in range(2):  # sent again, it is still the same message
        assert (await say("yes", id=message_id)).approval == asked.approval
    assert (await say("yes")).approval["approver"] == "manager"


async def test_a_yes_to_another_agents_question_approves_nothing(say, fleet):
    asked = await say("I want a refund")
    await say("will it rain tomorrow?")
    assert (await say("yes")).hop["skill"] == "weather.run"
    assert (await say.client.get(asked)).approval == asked.approval


async def test_a_yes_that_names_an_approval_counts_for_it_after_a_detour(say):
    asked = await say("I want a refund")
    await say("will it rain tomorrow?")
    task = await say(f"yes {asked.approval['id'][-4:]}")
    assert (task.id, task.approval["approver"]) == (asked.id, "manager")


async def test_a_client_that_names_the_approval_it_shows_can_still_ask_for_something_else(say):
    asked = await say("I want a refund")
    showing = {"approval": asked.approval["id"]}
    assert (await say("where is my parcel?", showing)).text == "It is in Leeds."
    assert (await say("yes", showing)).approval["approver"] == "manager"


@pytest.mark.parametrize("words", ["yes, but where is my parcel?", "hmm", "refund it in part"])
async def test_an_unclear_answer_to_an_approval_is_asked_again(say, words):
    asked = await say("I want a refund")
    again = await say(words)
    assert (again.id, again.approval) == (asked.id, asked.approval)


async def test_a_stock_agent_gets_the_answer_to_its_question_after_a_detour(say):
    asked = await say("find a hotel in Rome")
    assert (await say("will it rain tomorrow?")).hop["skill"] == "weather.run"
    task = await say("about the hotel room: March 3rd to 7th")
    assert (task.id, task.text) == (asked.id, "Booked.")


async def test_thanks_go_to_a_stock_agent_in_hand_and_a_greeting_does_not(say):
    assert "Open a support ticket" in (await say("hello")).text
    await say("weather forecast for Oslo")
    assert (await say("what can you do?")).hop["stage"] == "small_talk"
    for words in "thanks a lot", "goodbye":
        hop = (await say(words)).hop
        assert (hop["skill"], hop["stage"]) == ("weather.run", "conversation")
        assert hop["why"]


async def test_thanks_start_no_write_in_a_kit_skill(say):
    await say("", {"title": "Printer"}, skill="desk.ticket")
    for words in "thanks", "ok", "great, thank you", "yes":
        task = await say(words)
        assert (task.state, task.hop["skill"]) == ("COMPLETED", None)
    assert written == ["Printer"]


async def test_an_agent_that_is_returned_to_has_its_own_context_and_no_other_turns(say, fleet):
    weather = fleet.agents["weather"]
    await say("weather forecast for Oslo")
    await say("find a hotel in Rome for March, code swordfish")
    await say("will it rain tomorrow?")
    first, second = weather.turns[-2:]
    assert first.message["contextId"] == second.message["contextId"]
    assert b"swordfish" not in weather.received


async def test_another_user_with_the_same_context_id_has_a_conversation_of_their_own(say, fleet):
    asked = await say("I want a refund")
    other = await fleet.client("mallory").send("yes", context=say.context)
    assert (other.hop["stage"], "refund" in other.text) == ("small_talk", False)
    assert (await say.client.get(asked)).approval == asked.approval


async def test_requests_are_served_in_a_queue_until_a_person_has_answered(say, fleet):
    queued = await say("I need a human agent")
    assert queued.data == {"queue": "support"}
    assert (await say("where is my parcel?")).text == "It is in Leeds."
    assert (await say("it has been a fortnight")).id == queued.id
    assert (await say("open a ticket")).hop["skill"] == "desk.ticket"
    staff, path = fleet.client("sam", "staff"), f"/api/queues/{queued.id}"
    (await staff.api("POST", path, json={"text": "Sam here."})).raise_for_status()
    for _ in range(2):
        assert (await say("where is my parcel?")).id == queued.id


@pytest.mark.parametrize("words", ["never mind", "no need for a human anymore"])
async def test_a_user_can_leave_a_queue_before_a_person_has_answered(say, words):
    queued = await say("I need a human agent")
    left = await say(words)
    assert (left.id, left.state) == (queued.id, "REJECTED")
    assert (await say("hello")).hop["stage"] == "small_talk"


@pytest.mark.parametrize("between", ["hello", "what can you do?"])
async def test_an_ok_to_the_gateway_is_no_yes_to_a_stock_agent(say, fleet, between):
    heard = fleet.agents["weather"].turns
    await say("will it rain tomorrow?")
    await say(between)
    before = len(heard)
    assert ("Anything else?" in (await say("ok")).text, len(heard)) == (True, before)
    assert (await say("ok")).hop["skill"] == "weather.run"


async def test_a_question_is_the_answer_if_it_is_sent_again_after_coming_back(say):
    await say("open a ticket")
    for words in "where is my parcel?", "continue":
        await say(words)
    assert (await say("where is my parcel?")).approval["input"] == {"title": "where is my parcel?"}


async def test_a_request_may_follow_an_aside(say):
    await say("open a ticket")
    task = await say("one sec, before that can you find a hotel in Rome")
    assert task.hop["skill"] == "hotels.run"


async def test_an_answer_may_end_with_a_wish(say):
    await say("open a ticket")
    title = "the hotel room page is blank, can you fix it?"
    assert (await say(title)).approval["input"] == {"title": title}


async def test_never_mind_after_a_detour_shows_the_question_and_then_stops_it(say):
    asked = await say("open a ticket")
    await say("where is my parcel?")
    assert (await say("never mind")).text == asked.text
    assert (await say("never mind")).state == "REJECTED"


async def test_a_request_that_is_only_repeated_returns_to_the_one_that_waits(say):
    refund = await say.awaits_the_manager()
    assert (await say("I want a refund")).id == refund.id
    assert (await say("I want a refund for order 7788")).id != refund.id
