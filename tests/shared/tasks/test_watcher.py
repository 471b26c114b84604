"""However a reader lags, what it is sent adds up to the task."""

import asyncio
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from trunkline.tasks import watcher
from trunkline.tasks.tables import Content, Record
from trunkline_protocols.a2a import Task
from trunkline_protocols.a2a.parts import artifact, copy
from trunkline_protocols.a2a.tasks import COMPLETED, ENDED, artifact_event, fold, reaches, status

STEP = st.tuples(
    st.sampled_from(["add", "replace", "flood", "miss", "read"]), st.sampled_from("ab")
)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(STEP, max_size=20))
def test_a_reader_ends_with_the_whole_task_and_a_bounded_queue(steps):
    record = Record(owner="", content=Content(task=Task(id="t", context_id="c")))

    async def read():
        return record

    async def run():
        nonlocal record
        watching = watcher.Watcher(read)
        events = watching.events()
        seen, unread = fold(None, await anext(events)), False
        for number, (step, name) in enumerate(steps):
            if step == "read":
                seen, unread = fold(seen, await anext(events)) if unread else seen, False
                continue
            for _ in range(300 if step == "flood" else 1):
                begun = any(each.artifact_id == name for each in record.task.artifacts)
                chunk = artifact(name, name, str(number), None)
                update = artifact_event(record.task, chunk, append=begun and step != "replace")
                fold(record.task, update)
                watching.fall_behind() if step == "miss" else watching.tell(0, update)
            unread = True
            assert len(watching._waiting) <= watcher._MOST_WAITING
        record = replace(record, epoch=1)
        record.task.status.CopyFrom(status(COMPLETED))
        watching.tell(1, copy(record.task))
        async for event in events:
            seen = fold(seen, event)
            if reaches(event, ENDED):
                return seen
        return None

    assert asyncio.run(run()) == record.task
