"""A request that waits is approved by those whom its entry names now."""

import yaml

from tests.support.office import start_office


def named(*users, **more):
    return {"approval": {"users": [*users], **more}}


async def test_a_waiting_request_is_not_sent_on_less_than_the_edited_entry_needs(lab):
    edits = {
        "mail.send": ({"to": []}, {}, named("bob")),
        "mail.purge": ({}, named("bob", "cy"), named("cy")),
        "mail.stamp": ({"cents": 1}, named("bob", "cy"), named("bob", "cy", count=2)),
        "mail.chart": (None, named("bob"), named("bob", "cy")),
    }
    before = {skill.removeprefix("mail."): old for skill, (_, old, _) in edits.items()}
    await start_office(lab, entry={"skills": before})
    alice, bob = lab.client("alice", "employee"), lab.client("bob", "employee")
    fleet, tasks = yaml.safe_load(lab.file.read_text()), {}
    for skill, (more, old, new) in edits.items():
        arguments = {} if more is None else {"subject": skill} | more
        tasks[skill] = await alice.send(data=arguments, skill=skill)
        if old:
            await alice.send("yes", task=tasks[skill])
        fleet["agents"]["mail"]["skills"][skill.removeprefix("mail.")] = new
    lab.file.write_text(yaml.safe_dump(fleet))
    await lab.down("gateway")
    await lab.up("gateway")

    for skill, task in tasks.items():
        await (alice if skill == "mail.send" else bob).decide(task.approval)
    assert (await alice.ended(tasks.pop("mail.chart"))).state == "COMPLETED"
    for task in tasks.values():
        assert "has come to need approval by" in (await alice.ended(task)).text
    assert lab.mail.calls == []
