"""A tool's write is made only as its owner was shown it, and once, whoever calls it."""

import asyncio

import pytest

from tests.support.chat import Chat
from tests.support.client import Client, http
from tests.support.mcp_client import NEW, OLD, Person, both_protocols, connect, said, task_of
from tests.support.office import approve, as_agent, asked, puppet_of
from tests.support.waiting import eventually


def outside(subject):
    return {"to": ["x@else.test"], "subject": subject}


async def test_a_write_waits_for_its_owner_and_is_sent_as_shown(office, alice, subject):
    mail = outside(subject) | {"bcc": "y@else.test\u202e"}
    task = await alice.send(data=mail, skill="mail.send", metadata={"note": "unseen"})
    assert (task.state, task.approval["input"]) == ("INPUT_REQUIRED", mail)
    assert "y@else.test\\u202e" in task.text
    assert office.mail.sent(subject) == []
    decision = {"decision": "approve", "approval": task.approval["id"]}
    done = await alice.send(data=decision, task=task)
    assert f"sent {subject}" in done.text
    assert office.mail.sent(subject) == [mail]


async def test_a_no_sends_nothing(office, alice, subject):
    task = await alice.send(data=outside(subject), skill="mail.send")
    assert (await alice.send("no", task=task)).state == "REJECTED"
    assert office.mail.sent(subject) == []


async def test_named_people_approve_after_the_owner(office, alice, subject):
    task = await alice.send(data={"subject": subject}, skill="mail.purge")
    bob = office.client("bob", "employee")
    assert (await bob.decide(task.approval)).status_code == 404
    assert "bob or cy" in (await alice.send("yes", task=task)).text
    assert office.mail.sent(subject) == []
    await bob.decide(task.approval)
    assert (await alice.ended(task)).state == "COMPLETED"
    assert len(office.mail.sent(subject)) == 1


@pytest.mark.parametrize(
    ("skill", "words"),
    [
        ("clerk.relay", "mail.send"),
        ("clerk.relay", "helper.run"),
        pytest.param("front.run", "clerk.relay mail.send", marks=pytest.mark.slow),
        pytest.param("front.run", "clerk.relay helper.run", marks=pytest.mark.slow),
    ],
)
async def test_it_is_shown_on_the_root_task_however_deep_the_caller(office, alice, skill, words):
    subject = f"{skill}/{words}".replace(" ", "/")
    root = await alice.send(f"{words} {subject}", skill=skill, immediately=True)
    assert (await asked(alice, root)).approval["input"] == outside(subject)
    assert office.mail.sent(subject) == []
    await approve(alice, root)
    assert f"sent {subject}" in (await alice.ended(root)).text
    assert office.mail.sent(subject) == [outside(subject)]


async def test_an_effect_that_was_approved_is_not_asked_about_again(office, alice, subject):
    task = await alice.send(subject, skill="clerk.announce")
    assert f"sent {subject}" in (await alice.send("yes", task=task)).text
    assert office.mail.sent(subject) == [outside(subject)]


@pytest.mark.parametrize("protocol", [OLD, NEW])
async def test_the_user_approves_a_stock_agents_write_in_the_chat(office, alice, subject, protocol):
    call = {"tool": "mail_send", "arguments": outside(subject), "protocol": protocol}
    office.agents["helper"].next = call
    chat = Chat(alice, "helper")
    assert "x@else.test" in await chat.say(f"tell them of {protocol}")
    assert f"my tool said: sent {subject}" in await chat.say("yes")
    assert office.mail.sent(subject) == [outside(subject)]


@both_protocols
async def test_a_person_approves_in_their_clients_form(office, alice, subject, protocol):
    person = Person({"approve": True}, {"approve": False})
    async with connect(alice, protocol, person) as client:
        assert said(await client.call_tool("mail_send", outside(subject))) == f"sent {subject}"
        assert (await client.call_tool("mail_send", outside(subject))).is_error  # a new write
    assert ["x@else.test" in each for each in person.shown] == [True, True]
    assert len(office.mail.sent(subject)) == 1


@both_protocols
async def test_a_stock_agents_write_is_a_form_in_its_users_client(office, alice, subject, protocol):
    office.agents["helper"].next = {"tool": "mail_send", "arguments": outside(subject)}
    person = Person({"approve": True})
    async with connect(alice, protocol, person) as client:
        result = await client.call_tool("helper_run", {"text": "tell them"})
    assert "x@else.test" in person.shown[0]
    assert said(result) == f"my tool said: sent {subject}"


async def test_an_agent_cannot_approve(office, alice, subject):
    root, agent = await puppet_of(office, alice)
    person = Person({"approve": True})
    async with connect(agent, NEW, person) as client:
        calling = asyncio.create_task(client.call_tool("mail_send", outside(subject)))
        approval = (await asked(alice, root)).approval
        with_token = await office.agent_client("puppet", agent.headers["Trunkline-Parent"])
        (child,) = (await with_token.list()).tasks
        assert (await with_token.send("yes", task=child)).state == "INPUT_REQUIRED"
        assert not (await with_token.decide(approval)).is_success
        answer = {"task": child.id, "answer": "yes"}
        assert (await client.call_tool("gateway_answer", answer)).is_error
        await alice.send("no", task=root, immediately=True)
        assert "You said no" in said(await calling)
    assert (person.shown, office.mail.sent(subject)) == ([], [])
    await alice.cancel(root)


async def test_an_agent_that_acts_as_itself_needs_named_approvers(office, subject):
    async with connect(as_agent(office, "puppet")) as client:
        assert "for no person" in said(await client.call_tool("mail_send", outside(subject)))
        calling = asyncio.create_task(client.call_tool("mail_purge", {"subject": subject}))
        cy = office.client("cy", "employee")
        (approval,) = await eventually(cy.approvals)
        await cy.decide(approval)
        assert said(await calling) == "purged"
    assert office.mail.sent(subject) == [{"subject": subject}]


@pytest.fixture
async def nightly(office):
    async with http(office.url) as connection:
        form, key = {"grant_type": "client_credentials"}, ("nightly", "secret-of-nightly")
        issued = await connection.post("/oauth/token", auth=key, data=form)
    return Client(office.url, issued.json()["access_token"])


@pytest.mark.slow
async def test_an_approval_that_an_agent_chose_does_not_replace_the_tools_own(
    office, alice, nightly, subject
):
    for_a_program = await nightly.send(f"mail.send {subject}", skill="clerk.tidy")
    await office.client("di", "employee").decide(for_a_program.approval)
    for_alice = await alice.send(f"mail.purge {subject}", skill="clerk.tidy")
    await approve(alice, await alice.send("yes", task=for_alice))
    for name, user, task in ("olga", nightly, for_a_program), ("cy", alice, for_alice):
        approver, before = office.client(name, "employee"), len(office.mail.sent(subject))
        (approval,) = await eventually(approver.approvals)
        await approver.decide(approval)
        assert (await user.ended(task)).state == "COMPLETED"
        assert len(office.mail.sent(subject)) == before + 1


async def test_a_service_accounts_write_goes_to_its_owners(office, nightly, subject):
    task = await nightly.send(data=outside(subject), skill="mail.send")
    assert (await nightly.send("yes", task=task)).state == "INPUT_REQUIRED"
    await office.client("olga", "employee").decide(task.approval)
    assert (await nightly.ended(task)).state == "COMPLETED"


async def test_a_waiver_lets_mail_go_within_the_company_and_is_audited(office, alice, subject):
    inside = {"to": ["bob@corp.test"], "cc": ["Cy <cy@CORP.test>"], "subject": subject}
    async with connect(alice) as client:
        sent = await client.call_tool("mail_send", inside)
        leaking = await client.call_tool("mail_send", inside | {"bcc": "x@else.test"})
    assert task_of(leaking)["state"] == "INPUT_REQUIRED"
    assert office.mail.sent(subject) == [inside]
    entries = await office.audit(task=task_of(sent)["id"])
    assert ("waive approval", "mail-within-the-company") in [
        (e["action"], e["rule"]) for e in entries
    ]


@pytest.mark.parametrize(
    ("sent", "why"),
    [
        ({"data": {"to": "x@else.test", "subject": "s"}}, "$.to"),
        ({"data": {"to": ["x@else.test"]}}, "'subject' is a required"),
        ({"data": outside("s") | {"Bcc": "y@else.test"}}, "no argument 'Bcc'"),
        ({"data": outside("s"), "files": [{"raw": b"x"}]}, "no file"),
    ],
)
async def test_bad_arguments_are_refused_before_anyone_is_asked(alice, sent, why):
    task = await alice.send(skill="mail.send", **sent)
    assert task.state in ("REJECTED", "FAILED")
    assert why in task.text


async def test_a_rule_reads_the_arguments_however_they_come(office, alice, subject):
    find = {"words": subject, "folder": "payroll"}
    assert "no-payroll" in (await alice.send(data=find, skill="mail.find")).text
    beside = await alice.send("in payroll", {"words": subject}, skill="mail.find")
    assert "no-payroll" in beside.text
    task = await alice.send("search my mailbox")
    assert 'what is "words"' in task.text
    assert "no-payroll" in (await alice.send(data=find, task=task)).text
    assert [each for each in office.mail.calls if each.get("words") == subject] == []


async def test_words_become_arguments_and_such_a_write_is_never_waived(office, alice, subject):
    chat = Chat(office.client("wanda", "employee"))
    assert 'what is "subject"' in await chat.say("buy postage for 50 cents")
    assert '{"cents":50,"subject":"Q3 report"}' in await chat.say("Q3 report")
    assert office.mail.sent("Q3 report") == []
    assert "stamped" in await chat.say("yes")
    assert office.mail.sent("Q3 report") == [{"subject": "Q3 report", "cents": 50}]


async def test_words_never_stay_with_a_tool_that_has_no_examples(alice):
    drawn = await alice.send(skill="mail.chart")
    for words in "again", "do that again please", "and for last week?":
        assert (await alice.send(words, context=drawn.context)).hop["skill"] != "mail.chart"


async def test_a_question_for_an_argument_can_be_given_up(alice):
    task = await alice.send("search my mailbox")
    assert (await alice.send("never mind", task=task)).state == "REJECTED"


async def test_only_the_agents_in_via_call_for_an_employee(office, alice):
    refused = await alice.send("mail.find anything", skill="front.run")
    assert "add it to `via`" in refused.text
    customer = await office.client("carl").send(data={"wrong": 1}, skill="mail.find")
    assert (customer.state, "words" in customer.text) == ("REJECTED", False)
