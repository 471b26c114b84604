"""Only the record of a call that merely reads is committed before it is on the disk."""

import pytest

from tests.support.bare import Bare
from trunkline.tasks.records import Records


@pytest.fixture
def saves(monkeypatch):
    """For each save of a hop, its skill, and whether SQLite is to sync the commit."""
    seen, save = [], Records.save

    def watched(records, hop, **options):
        level = records.db.exec_driver_sql("PRAGMA synchronous").scalar()
        seen.append((hop.skill, level == 2))
        return save(records, hop, **options)

    monkeypatch.setattr(Records, "save", watched)
    return seen


async def asks_if_told_to(turn):
    return await turn.ask("Which?") if turn.text == "ask" else await turn.finish("done")


async def test_all_but_a_reads_beginning_and_end_are_synced(lab, saves):
    effects = {"look": "read", "pay": "write"}
    agents = {name: {"skills": {"run": {"effect": effect}}} for name, effect in effects.items()}
    await lab.start(*(Bare(name, asks_if_told_to) for name in effects), agents=agents)
    client = lab.client()
    for _ in range(3):  # a read's commit may be shared with a chore's, which is synced
        for name in effects:
            assert (await client.send("go", skill=f"{name}.run")).state == "COMPLETED"
    assert {synced for skill, synced in saves if skill == "pay.run"} == {True}
    assert ("look.run", False) in saves

    saves.clear()
    await client.send("this one", task=await client.send("ask", skill="look.run"))
    _, question, answer, _ = (synced for _, synced in saves)
    assert question
    assert answer
