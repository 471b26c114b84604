"""A reader who is slow is sent the difference, and not every large update that it missed."""

from trunkline.tasks.tables import Content, Record
from trunkline.tasks.watcher import Watcher
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.parts import artifact, text_of
from trunkline_protocols.a2a.tasks import artifact_event, fold


async def test_large_updates_do_not_pile_up_behind_a_slow_reader():
    record = Record(owner="alice", content=Content(task=Task(id="t")))

    async def read():
        return record

    events = (watcher := Watcher(read)).events()
    await anext(events)
    for draft in "abcdefgh":
        update = artifact_event(record.task, artifact("a", "draft", draft * 2**20, None))
        fold(record.task, update)
        watcher.tell(record.epoch, update)
    assert text_of((await anext(events)).artifact)[0] == "h"
    await events.aclose()
