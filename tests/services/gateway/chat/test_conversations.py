"""Questions, approvals and repeats, for clients that resend a history and have no task id."""

import asyncio
import uuid

import pytest

from tests.support.bare import Bare
from tests.support.chat import Chat, said, sdk, visible
from tests.support.lab import Lab
from trunkline import Agent, Call
from trunkline_gateway.chat import placing

PAID = []
bank = Agent("bank", "Pays people")


@bank.skill(effect="write")
async def pay(call: Call) -> str:
    """Pay someone."""
    payee = await call.ask("Whom shall I pay?")
    await call.require_approval(f"Pay {payee}?", role="manager" if payee == "Max" else None)
    PAID.append((call.principal.subject, payee))
    return f"Paid {payee}."


async def take_notes(turn):
    """It remembers by context, and asks in ordinary replies, as a language model's agent does."""
    context = turn.message["contextId"]
    heard = [each.text for each in turn.agent.turns if each.message["contextId"] == context]
    await turn.answer(f"Noted: {' + '.join(heard)}." + (" And?" if "ask" in heard[0] else ""))


@pytest.fixture(scope="module")
async def fleet(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("chat"))
    rules = [{"match": "^pay", "skill": "bank.pay"}, {"match": "^note", "skill": "notes.run"}]
    members = bank, Bare("notes", take_notes), Bare("reads", take_notes)
    yield await lab.start(
        *members,
        routing={"rules": rules},
        queues={"support": {"role": "staff"}},
        agents={"reads": {"skills": {"run": {"effect": "read"}}}},
    )
    await lab.down()


@pytest.fixture
def user(fleet):
    user = fleet.client(name := f"u{uuid.uuid4().hex}")
    user.name, user.paid = name, lambda: [payee for who, payee in PAID if who == name]
    return user


async def about_to_pay(user, payee="Bo", **options):
    chat = Chat(user, **options)
    assert "Whom shall I pay?" in await chat.say("pay someone")
    assert f"Pay {payee}?" in await chat.say(payee)
    return chat


CLIENTS = {
    "whole": {},
    "streamed": {"stream": True},
    "no markers": {"keep": visible},
    "other line ends": {"keep": lambda reply: f" {reply}\n".replace("\n", "\r\n")},
    "short window": {"window": 2},
    "short window and no markers": {"window": 3, "keep": visible},
    "agent's door": {"model": "bank"},
}


@pytest.mark.parametrize("options", CLIENTS.values(), ids=CLIENTS)
async def test_a_question_and_an_approval_are_answered_and_each_can_be_regenerated(user, options):
    chat = await about_to_pay(user, **options)
    assert await chat.say("yes") == "Paid Bo."
    for end in 5, 3:
        again = await chat.complete(chat.messages[:end][-chat.window :])
        assert chat.keep(again) == chat.messages[end]["content"]
    assert user.paid() == ["Bo"]


async def test_a_yes_that_is_sent_many_times_at_once_pays_once(user):
    chat = await about_to_pay(user)
    replies = await asyncio.gather(*(chat.complete([*chat.messages, said("yes")]) for _ in "abcd"))
    assert ({*map(visible, replies)}, len({*replies}), user.paid()) == ({"Paid Bo."}, 1, ["Bo"])


@pytest.mark.parametrize("keep", [str, visible], ids=["markers", "none"])
async def test_two_chats_that_begin_alike_stay_apart(user, keep):
    one, two = Chat(user, keep=keep), Chat(user, keep=keep)
    for chat, words in (one, "pay"), (two, "pay"), (one, "Bo"), (two, "Cy"):
        await chat.say(words)
    assert (await one.say("yes"), user.paid()) == ("Paid Bo.", ["Bo"])
    assert "Nothing was changed" in await two.say("no")


async def test_the_same_opening_to_an_agent_that_only_reads_is_a_new_chat(user):
    one, two = Chat(user, "reads"), Chat(user, "reads")
    await one.say("hello"), await two.say("hello")
    assert one.ids["task"] != two.ids["task"]
    assert (await one.say("a"), await two.say("b")) == ("Noted: hello + a.", "Noted: hello + b.")


async def test_an_opening_that_may_have_written_is_not_sent_again_for_a_while(
    fleet, user, monkeypatch
):
    def times():
        return sum(turn.text == user.name for turn in fleet.agents["notes"].turns)

    first, again = Chat(user, "notes"), Chat(user, "notes")
    assert await first.say(user.name) == await again.say(user.name)
    assert await again.say("more") == f"Noted: {user.name} + more."
    assert (await first.say("other"), times()) == ("Noted: other.", 1)
    await Chat(fleet.client("someone-else"), "notes").say(user.name)
    assert times() == 2
    await Chat(user, "notes").say(user.name, extra_headers={"Trunkline-Chat": "another"})
    assert times() == 3
    monkeypatch.setattr(placing, "REPEAT_SECONDS", 0)
    await Chat(user, "notes").say(user.name)
    assert times() == 4


async def test_chats_that_shared_an_opening_question_each_get_a_whole_context(user):
    one, two = Chat(user, "notes"), Chat(user, "notes")
    await asyncio.gather(one.say("ask me"), two.say("ask me"))
    replies = await asyncio.gather(one.say("a"), two.say("b"))
    assert replies == ["Noted: ask me + a. And?", "Noted: ask me + b. And?"]
    assert await two.say("c") == "Noted: ask me + b + c. And?"


async def test_an_sdk_retry_of_an_opening_gets_the_same_task(user):
    lost, retried = Chat(user), Chat(user)
    await lost.say("pay")
    await retried.say("pay", extra_headers={"x-stainless-retry-count": "1"})
    assert retried.ids == lost.ids
    assert "Pay Bo?" in await retried.say("Bo")


@pytest.mark.parametrize("keep", [str, visible], ids=["markers", "none"])
@pytest.mark.parametrize("position", [0, 1, 2, 3])
async def test_a_yes_in_an_edited_history_approves_nothing(user, position, keep):
    chat = await about_to_pay(user, keep=keep)
    edited = chat.fork()
    edited.messages[position]["content"] = "Cy " + edited.messages[position]["content"]
    assert "Paid" not in await edited.say("yes")
    assert user.paid() == []
    assert await chat.say("yes") == "Paid Bo."


async def test_after_an_edit_the_real_question_is_shown_and_can_be_answered(user):
    chat = await about_to_pay(user)
    chat.messages[3]["content"] = chat.messages[3]["content"].replace("Bo", "Cy")
    again = await chat.say("yes")
    assert again.startswith("That was not taken as an answer") and "Pay Bo?" in again
    assert await chat.say("yes") == "Paid Bo."


async def test_a_yes_to_an_old_question_does_not_approve_a_later_one(user):
    chat = await about_to_pay(user)
    stale = chat.fork()
    for words in "no", "pay someone", "Cy":
        await chat.say(words)
    await stale.say("yes")
    await chat.fork(2).say("yes")
    assert user.paid() == []
    assert await chat.say("yes") == "Paid Cy."


@pytest.mark.parametrize(
    "words", ["Yes, book it", "that one, yes", "Perfect, book it", "go for it"]
)
async def test_a_yes_from_another_branch_does_not_reach_an_agent_that_has_moved_on(user, words):
    chat = Chat(user, "notes")
    await chat.say("ask to book"), await chat.say("no, the other one")
    assert await chat.fork(2).say(words) == f"Noted: {words}."


async def test_an_edit_that_gives_another_value_stays_in_the_agents_context(user):
    chat = Chat(user, "notes")
    await chat.say("ask to book"), await chat.say("March 3rd")
    assert "ask to book" in await chat.fork(2).say("March 4th")


@pytest.mark.parametrize("words", ["yes", "no thanks"])
async def test_an_answer_to_a_later_reply_is_not_taken_for_the_waiting_approval(user, words):
    chat = await about_to_pay(user)
    task = chat.ids["task"]
    await chat.say("note: ask me something")
    assert (await chat.say(words)).startswith("Noted:")
    assert (await user.get(task)).state == "INPUT_REQUIRED"
    assert "Pay Bo?" in await chat.say("continue")
    assert await chat.say("yes") == "Paid Bo."


async def test_what_staff_answer_is_told_and_what_is_added_for_them_is_never_lost(fleet, user):
    chat, staff = Chat(user), fleet.client("sam", "staff")
    await chat.say("I want to talk to a person")
    path = f"/api/queues/{chat.ids['task']}"
    (await staff.api("POST", path, json={"text": "Which branch?"})).raise_for_status()
    assert "Which branch?" in await chat.say("It is urgent")
    assert "Which branch?" not in await chat.fork(4).say("Leeds")
    await chat.fork(4).say("York, I mean")
    closed = await staff.api("POST", path, json={"text": "Fixed.", "close": True})
    heard = [each["text"] for each in closed.json()["messages"] if each["role"] == "user"]
    assert heard[1:] == ["It is urgent", "Leeds", "York, I mean"]
    assert "Fixed." in await chat.say("note this")


async def test_another_users_history_gives_nothing_of_theirs(fleet, user):
    stolen = (await about_to_pay(user)).fork()
    stolen.user = fleet.client("mallory")
    assert "Bo" not in await stolen.say("yes")
    assert user.paid() == []


@pytest.mark.parametrize(
    ("decision", "news"), [("approve", "a manager approved it.\n\nPaid Max."), ("deny", "denied")]
)
async def test_a_managers_decision_is_told_once_whatever_is_said_next(fleet, user, decision, news):
    chat = await about_to_pay(user, "Max")
    assert "Waiting for a manager" in await chat.say("yes")
    task, manager = chat.ids["task"], fleet.client("mona", "manager")
    await manager.decide((await user.get(task)).approval, decision)
    await user.ended(task)
    reply = await chat.say("note this")
    assert reply.startswith('An update on "pay someone"')
    assert news in reply and reply.endswith("Noted: note this.")
    assert "update" not in await chat.say("note that")
    assert visible(await chat.complete(chat.messages[:-3])) == reply


@pytest.mark.parametrize("kept", [[], [said("Work", "assistant")]], ids=["nothing", "a part"])
@pytest.mark.parametrize("earlier", [[], ["hello"]], ids=["first", "later"])
async def test_a_client_that_hangs_up_is_told_the_result_next_time(lab, kept, earlier):
    async def slowly(turn):
        if turn.text == "go":
            await gone.wait()
        await turn.answer(f"Did {turn.text}.")

    gone = asyncio.Event()
    await lab.start(Bare("slow", slowly))
    chat = Chat(alice := lab.client(), "slow")
    for words in earlier:
        await chat.say(words)
    chat.messages.append(said("go"))
    async with sdk(alice) as client:
        stream = await client.chat.completions.create(
            model="slow", messages=chat.messages, stream=True
        )
        task = (await anext(stream)).trunkline["task"]
        await stream.close()
    gone.set()
    await alice.ended(task)
    chat.messages += kept
    assert await chat.say("more") == 'An update on "go":\n\nDid go.\n\nDid more.'


async def test_a_chat_goes_on_at_another_replica_and_after_a_restart(lab, postgres):
    lab.database = postgres
    await lab.start(notes := Bare("notes", take_notes))
    chat = Chat(lab.client(), "notes")
    await chat.say("a")
    await lab.twin("gateway")
    chat.user = lab.client(at="gateway 2")
    assert await chat.say("b\0") == "Noted: a + b\0."
    await lab.down("gateway", "gateway 2")
    await lab.up("gateway")
    chat.user = lab.client()
    assert await chat.complete(chat.messages[:3]) == chat.messages[3]["content"]
    assert len(notes.turns) == 2


async def test_erasing_a_user_erases_their_chats(lab):
    await lab.start(Bare("notes", take_notes))
    chat = Chat(lab.client(), "notes")
    await chat.say("my secret"), await chat.say("is safe")
    assert b"my secret + is safe" in lab.stored("gateway")
    operator = lab.client("olga", "operator")
    (await operator.api("POST", "/api/erase", json={"user": "alice"})).raise_for_status()
    assert b"my secret" not in lab.stored("gateway")
