import pytest

from tests.support.bare import Bare
from tests.support.lab import Lab
from tests.support.office import start_office
from trunkline import Agent, Call, Effect

POLICY = """
@id("no-payroll")
forbid (principal, action == Action::"mail.find", resource)
when { context.input has folder && context.input.folder == "payroll" };

@id("mail-within-the-company")
@waiver("subject")
permit (principal, action == Action::"mail.send", resource)
when { ["corp.test"].containsAll(context.domains) };

@id("reports-mail")
permit (principal == Agent::"puppet", action, resource);
"""
ENTRY = {
    "via": ["helper", "puppet", "clerk"],
    "skills": {
        "find": {"effect": "read", "examples": ["search my mailbox", "find a message"]},
        "purge": {"approval": {"users": ["bob", "cy"]}},
        "stamp": {"approval": False, "examples": ["buy postage for 50 cents", "stamp a parcel"]},
        "sync": {"approval": False},
    },
}


def clerk():
    agent = Agent("clerk", "Passes requests on")

    @agent.skill(effect="write")
    async def relay(call: Call) -> str:
        """Delegate what it is told to."""
        skill, _, subject = call.text.partition(" ")
        mail = {"to": ["x@else.test"], "subject": subject}
        given = mail if skill == "mail.send" else {"tool": "mail_send", "arguments": mail}
        return (await call.delegate(skill, given)).text

    @agent.skill(effect="write")
    async def announce(call: Call) -> str:
        """Ask for approval of a mail, and then send it."""
        mail = Effect(skill="mail.send", input={"to": ["x@else.test"], "subject": call.text})
        grant = await call.require_approval("Announce it?", effects=[mail])
        return (await call.delegate(mail.skill, mail.input, grant=grant)).text

    @agent.skill(effect="write")
    async def tidy(call: Call) -> str:
        """Ask a colleague of its own choice about a mail, or its user about a purge."""
        skill, _, subject = call.text.partition(" ")
        to, users = ({"to": ["x@else.test"]}, ["di"]) if skill == "mail.send" else ({}, None)
        effect = Effect(skill=skill, input=to | {"subject": subject})
        grant = await call.require_approval("Tidy up?", effects=[effect], users=users)
        return (await call.delegate(effect.skill, effect.input, grant=grant)).text

    return agent


async def pass_on(turn):
    skill, _, text = turn.text.partition(" ")
    await turn.answer((await (await turn.gateway()).send(text, skill=skill)).text)


@pytest.fixture(scope="module")
async def office(tmp_path_factory, one_loop):
    lab = Lab(tmp_path_factory.mktemp("office"))
    nightly = {"secret": "secret-of-nightly", "roles": ["employee"], "owners": ["olga"]}
    fleet = {
        "clients": {"nightly": nightly},
        "totals": {"postage": {"skills": ["mail.stamp"], "field": "cents", "limit": 100}},
    }
    try:
        yield await start_office(
            lab, clerk(), Bare("front", pass_on), entry=ENTRY, policy=POLICY, **fleet
        )
    finally:
        await lab.down()


@pytest.fixture
def alice(office):
    return office.client("alice", "employee")


@pytest.fixture
def subject(request):
    """Tells this test's calls from those of the others."""
    return request.node.name
