"""What is stored after a save is the whole record, and no edit is lost."""

from dataclasses import FrozenInstanceError, replace

import pytest

from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.kit.runs import MIGRATIONS, RUNS, Question, Run, Turn
from trunkline.storage import Database
from trunkline.tasks.records import Records
from trunkline.tasks.tables import Content
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.tasks import COMPLETED, WORKING, status
from trunkline_protocols.errors import NotFound


@pytest.fixture
async def do(location):
    async with Database.open(location, "main", MIGRATIONS) as database:
        yield lambda work, *args: database.run(lambda db: work(Records(db, RUNS), *args))


@pytest.fixture
async def run(do):
    hop = HopClaims(principal=Principal(subject="alice"), skill="a.b", root="r")
    turn = Turn(task_id="t", hop=hop, parent="", traceparent="", text="", given={}, context={})
    task = Task(id="t", context_id="c", status=status(WORKING))
    return await do(
        Records.save, Run(owner="alice", content=Content(task=task), root="r", turn=turn)
    )


async def test_each_change_is_stored_even_one_that_undoes_the_last(do, run):
    for question, root in (Question(key="k", text="Which?"), "other"), (None, "r"):
        run = await do(Records.save, replace(run, question=question, root=root))
        assert await do(Records.get, "t") == run


async def test_an_edit_is_refused_or_else_saved(do, run):
    with pytest.raises(FrozenInstanceError):
        run.root = "other"
    run.turn.given["x"] = 1
    run.task.metadata["y"] = 2
    await do(Records.save, run)
    stored = await do(Records.get, "t")
    assert (stored.turn.given, stored.task.metadata["y"]) == ({"x": 1}, 2)


async def test_an_older_copy_cannot_undo_a_later_save(do, run):
    await do(Records.save, run.with_status(status(COMPLETED)))
    with pytest.raises(RuntimeError, match="has been saved since"):
        await do(Records.save, replace(run, root="other"))
    assert (await do(Records.get, "t")).ended


async def test_a_save_leaves_its_argument_as_it_was_so_that_it_can_be_tried_again(do, run):
    def save_and_fail(records):
        records.save(changed)
        raise NotFound("undone")

    changed = replace(run, root="other").with_status(status(COMPLETED))
    with pytest.raises(NotFound):
        await do(save_and_fail)
    await do(Records.save, changed)
    stored = await do(Records.get, "t")
    assert (stored.root, stored.ended, stored.version) == ("other", True, 2)


async def test_a_save_does_not_write_a_column_that_it_has_not_changed(do, run):
    await do(lambda records: records.db.execute(RUNS.table.update().values(root="set apart")))
    await do(Records.save, run.with_status(status(COMPLETED)))
    assert (await do(Records.get, "t")).root == "set apart"
