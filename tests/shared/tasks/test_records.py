"""A save writes only what has changed, and what is then stored is the whole record."""

import pytest

from trunkline.auth.claims import HopClaims
from trunkline.auth.principal import Principal
from trunkline.kit.runs import MIGRATIONS, RUNS, Question, Run, Turn
from trunkline.storage import Database
from trunkline.tasks.records import Records
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.tasks import COMPLETED, WORKING, set_status, status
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
    await do(Records.save, made := Run(owner="alice", task=task, root="r", turn=turn))
    return made


async def test_each_change_is_stored_even_one_that_undoes_the_last(do, run):
    for question in Question(key="k", text="Which?"), None:
        run.question = question
        run.task.metadata["asked"] = bool(question)
        await do(Records.save, run)
        assert await do(Records.get, "t") == run


async def test_a_worker_resumes_from_a_copy_with_its_unsaved_changes(do, run):
    run.root = "the worker's"
    resumed = await do(Records.resume, run)
    set_status(resumed.task, status(COMPLETED))
    await do(Records.save, resumed)
    stored = await do(Records.get, "t")
    assert (stored.root, stored.ended) == ("the worker's", True)
    assert (run.version, run.ended) == (1, False)  # so that a failed commit can be tried again


async def test_a_worker_resumes_from_what_another_has_saved_meanwhile(do, run):
    theirs = await do(Records.get, "t")
    theirs.root = "another's"
    await do(lambda records: records.save(theirs, moved=False))
    assert await do(Records.resume, run) == theirs
    await do(Records.delete, RUNS.table.c.id == "t")
    with pytest.raises(NotFound):
        await do(Records.resume, run)
