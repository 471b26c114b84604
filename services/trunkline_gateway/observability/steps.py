"""The steps inside each task, as its agent reports them. Their content is for inspectors alone."""

import json

import sqlalchemy as sa

from trunkline.api.tasks import Step, StepReport
from trunkline.storage import upsert
from trunkline_gateway.audit import audit
from trunkline_gateway.callers import Caller
from trunkline_gateway.hops import HOPS, Hop, Hops, column
from trunkline_gateway.observability.model_calls import INSPECTOR, as_steps, parsed
from trunkline_protocols.errors import TooLarge

_MOST_IN_A_TASK = 10_000
_MOST_CHARACTERS = 16 * 2**20
"""Of a whole tree's summaries, and again of its contents, since they are read together."""
_LEFT_OUT = json.dumps(dict.fromkeys(("input", "output"), "[left out: too much was reported]"))

STEPS = sa.Table(
    "steps",
    HOPS.metadata,
    sa.Column("hop_id", sa.Text, primary_key=True),
    sa.Column("agent", sa.Text, primary_key=True),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("started_ns", sa.BigInteger, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("content", sa.Text, nullable=False),
)


def store(hops: Hops, hop: Hop, report: StepReport, prompts: bool) -> None:
    """A step that waited is reported again when it ends, and keeps its first start."""
    own = {"hop_id": hop.id, "agent": hop.agent}
    known = hops.db.execute(sa.select(STEPS.c.id, STEPS.c.started_ns).filter_by(**own))
    started = {row.id: row.started_ns for row in known}
    if len(started.keys() | {step.id for step in report.steps}) > _MOST_IN_A_TASK:
        raise TooLarge(f"at most {_MOST_IN_A_TASK} steps are kept for one task")
    summaries, contents = _characters_kept(hops, hop.root_id)
    for step in report.steps:
        summary = step.model_dump_json(exclude={"started_ns", "content"})
        content = step.content if contents + len(step.content) <= _MOST_CHARACTERS else _LEFT_OUT
        content = content if prompts or step.kind != "model" else ""
        summaries, contents = summaries + len(summary), contents + len(content)
        if summaries > _MOST_CHARACTERS:
            raise TooLarge(f"at most {_MOST_CHARACTERS} characters of steps are kept for a request")
        first = started.setdefault(step.id, step.started_ns)
        row = {"id": step.id, "started_ns": first, "summary": summary, "content": content}
        upsert(hops.db, STEPS, own | row)


def _characters_kept(hops: Hops, root_id: str) -> tuple[int, int]:
    hops.exclusive(root_id)
    lengths = map(sa.func.length, (STEPS.c.summary, STEPS.c.content))
    sums = sa.select(*map(sa.func.sum, lengths))
    joined = sums.join_from(STEPS, HOPS.table, STEPS.c.hop_id == column.id)
    summaries, contents = hops.db.execute(joined.where(column.root_id == root_id)).one()
    return summaries or 0, contents or 0


def steps_of(hops: Hops, caller: Caller, task_id: str, content: bool) -> list[Step]:
    """Of the task's whole tree, in the order that they began.

    A prompt holds an agent's instructions and whatever it looked up, so not even the user whose
    task it is may read one.
    """
    if content:
        caller.require(INSPECTOR)
    asked = hops.get(task_id, lock=False)
    root = hops.get(asked.root_id, lock=False)
    if not (caller.has("operator", "auditor", INSPECTOR) or root.owner == caller.owner):
        asked.owned_by("nobody")
    if content:
        audit(hops.db, caller.principal, "inspect", f"role.{INSPECTOR}", root.skill, root.id)
    wanted = [each for each in STEPS.c if content or each.name != "content"]
    joined = sa.select(*wanted).join_from(STEPS, HOPS.table, STEPS.c.hop_id == column.id)
    rows = hops.db.execute(joined.where(column.root_id == root.id).order_by(STEPS.c.started_ns))
    reported = [
        Step(
            task=row.hop_id,
            agent=row.agent,
            started_ns=row.started_ns,
            **json.loads(row.summary) | ({"content": parsed(row.content)} if content else {}),
        )
        for row in rows
    ]
    return _with_metered(reported, as_steps(hops.db, root.id, content))


def _with_metered(reported: list[Step], calls: list[tuple[str, Step]]) -> list[Step]:
    """A call that its agent reports too is shown once, where the agent has it."""
    steps = {(step.task, step.agent, step.id): step for step in reported if step.kind == "model"}
    metered, replaced = [], set()
    for step_id, call in calls:
        if step := steps.get((call.task, call.agent, step_id)):
            replaced.add(id(step))
        metered.append(call.model_copy(update={"parent": step.parent}) if step else call)
    kept = (step for step in reported if id(step) not in replaced)
    return sorted([*kept, *metered], key=lambda step: step.started_ns)
