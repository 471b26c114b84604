"""What a service stores about each task, so that it can run the skill again after any wait.

A task makes two moves: a message starts a turn, and a turn's outcome is stored.
"""

import json
import time
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa
from pydantic import Field, ValidationError

from trunkline.auth.claims import HopClaims
from trunkline.tasks.records import Records
from trunkline.tasks.tables import Content, Record, TaskTables
from trunkline_protocols import extension
from trunkline_protocols.a2a import Artifact, Message, Task, TaskStatus, parts, protojson, tasks
from trunkline_protocols.errors import Denied, Invalid, explain, from_kind
from trunkline_protocols.extension import Contract, Grant, Handoff, Json, Provenance, Value

MIGRATIONS = Path(__file__).with_name("migrations")


class Question(Value):
    """Why a turn stopped short of an end."""

    key: str
    """The step that the answer belongs to."""
    text: str
    data: Json | None = None
    for_input: bool = False
    """It is about the skill's input, so an answer's data part adds to that."""
    sign_in: bool = False
    """An agent beneath needs the user to authorize something."""


class Turn(Value):
    """Everything that one run of a skill, from the top, depends on."""

    task_id: str
    number: int = 0
    hop: HopClaims
    parent: str
    traceparent: str
    text: str
    given: Json
    context: Json
    files: list[str] = []
    """Each `File` as JSON text, since a turn is copied in ways that would not keep bytes."""
    history: list[Json] = []
    carried: Json = {}
    """What the conversation was last about, by the name of a field."""
    heard_ns: dict[str, int] = Field(default_factory=lambda: {"": time.time_ns()})
    """When each answer came, by its question's key. The request's own key is empty."""
    contract: Contract = Contract()
    handoff: Handoff | None = None
    grant: Grant | None = None
    confirm: bool = False
    """The skill was chosen from words, so its user must agree before it writes."""
    guessed: list[str] = []
    """The keys of the questions whose answers may have been meant for something else."""
    told_more: bool = False
    """The user has answered a question that was not about the skill's input."""
    steps: dict[str, Json] = {}
    """The answers so far, and the outcome of each step that earlier turns kept."""
    ledger_from: int | None = None
    """The first turn whose writes were recorded before they were sent. Release 0.1 had none."""
    answered: str = ""
    """The key of the question whose answer began this turn."""

    @property
    def approved(self) -> bool:
        """Whether the answer that began it was a yes to an approval, its own or one beneath it."""
        decision = (self.steps.get(self.answered, {}).get("data") or {}).get("decision")
        return isinstance(decision, dict) and decision.get("approved") is True


class Outcome(Value):
    """How a turn ended: with a question, an error, a handoff, or its result as last artifact."""

    artifacts: list[Json] = []
    """As marked JSON, so that their numbers stay as the skill gave them."""
    steps: dict[str, Json] = {}
    question: Question | None = None
    error: tuple[str, str] | None = None
    """Its kind and its message."""
    rule: str = ""
    """For a refusal by this service's own checks, the rule that refused."""
    handoff: Handoff | None = None
    provenance: Provenance | None = None
    """For an error: what had been done, and by whom."""
    carried: Json = {}
    """For a question or an error. A result has its own."""


@dataclass(frozen=True, kw_only=True)
class Run(Record):
    """A task as its service stores it."""

    root: str
    turn: Turn
    question: Question | None = None


RUNS = TaskTables(
    Run,
    "tasks",
    sa.Index("tasks_by_context", "owner", "context_id"),
    sa.Index("tasks_by_root", "root"),
)


@dataclass(frozen=True)
class Delivery:
    """The caller, as a service sees it: a verified hop token, and the headers beside it."""

    hop: HopClaims
    parent: str
    traceparent: str

    @property
    def owner(self) -> str:
        return self.hop.principal.id


def receive(records: Records[Run], caller: Delivery, message: Message) -> str:
    if repeated := records.received(caller.owner, message):
        return repeated.id
    if message.task_id:
        run = records.get(message.task_id, caller.owner)
        run.check_takes(message)
        run = replace(run, turn=_next_turn(run, caller, message), question=None)
    else:
        task = Task(id=parts.new_id(), context_id=message.context_id or parts.new_id())
        turn = _first_turn(task.id, caller, message)
        run = Run(owner=caller.owner, content=Content(task=task), root=caller.hop.root, turn=turn)
    records.receive(caller.owner, message.message_id, run.id)
    return records.save(run.with_turn(message)).id


def _first_turn(task_id: str, caller: Delivery, message: Message) -> Turn:
    metadata = parts.to_json(message.metadata)
    try:
        return Turn(
            task_id=task_id,
            hop=caller.hop,
            parent=caller.parent,
            traceparent=caller.traceparent,
            text=parts.text_of(message),
            given=parts.input_of(message) or {},
            files=_files(message),
            context=metadata.get(extension.CONTEXT, {}),
            history=metadata.get(extension.HISTORY, []),
            carried=metadata.get(extension.CARRIED, {}),
            contract=metadata.get(extension.CONTRACT, {}),
            handoff=metadata.get(extension.HANDOFF),
            grant=metadata.get(extension.GRANT),
            confirm=metadata.get(extension.CONFIRM, False),
            ledger_from=0,
        )
    except ValidationError as error:
        raise Invalid(f"malformed metadata: {explain(error)}") from None


def _next_turn(run: Run, caller: Delivery, answer: Message) -> Turn:
    turn, question = run.turn, run.question
    assert question
    if (caller.hop.skill, caller.hop.root) != (turn.hop.skill, turn.hop.root):
        raise Denied(f"this token is for another request than task {run.id}")
    text, data = parts.text_of(answer), parts.input_of(answer)
    change: extension.Json = {"number": turn.number + 1, "hop": caller.hop}
    change["answered"] = question.key
    change["told_more"] = turn.told_more or not question.for_input
    change["heard_ns"] = turn.heard_ns | {question.key: time.time_ns()}
    is_a_decision = "approval" in (question.data or {})
    if parts.in_metadata(answer, extension.CONFIRM, bool) and not is_a_decision:
        change["guessed"] = [*turn.guessed, question.key]
    if turn.ledger_from is None:
        change["ledger_from"] = turn.number + 1
    change["files"] = turn.files + _files(answer)
    if data and question.for_input:
        change["given"] = turn.given | data
    elif data and not text:
        only, *others = data.values()
        text = only if isinstance(only, str) and not others else json.dumps(data)
    change["steps"] = turn.steps | {question.key: {"text": text, "data": data}}
    return turn.model_copy(update=change)


def _files(message: Message) -> list[str]:
    return [file.model_dump_json() for file in parts.files_of(message)]


def settle(records: Records[Run], turn: Turn, outcome: Outcome) -> None:
    run = records.get(turn.task_id)
    if not run.working or run.turn.number != turn.number:
        return
    for made in outcome.artifacts:
        tasks.fold(run.task, tasks.artifact_event(run.task, protojson.load(Artifact, made)))
    status = _status(outcome)
    if outcome.carried:
        protojson.put(status.message.metadata, extension.CARRIED, outcome.carried)
    tasks.set_status(run.task, status)
    spent: extension.Json = {
        "context": {},
        "history": [],
        "files": [],
        "grant": None,
        "carried": {},
    }
    turn = turn.model_copy(update={"steps": outcome.steps} | (spent if run.ended else {}))
    records.save(replace(run, turn=turn, question=outcome.question))


def _status(outcome: Outcome) -> TaskStatus:
    if question := outcome.question:
        state = tasks.AUTH_REQUIRED if question.sign_in else tasks.INPUT_REQUIRED
        return tasks.status(state, parts.agent_message(question.text, question.data))
    if outcome.error:
        provenance = outcome.provenance and outcome.provenance.model_dump(mode="json")
        ending = tasks.error_status(from_kind(*outcome.error, provenance=provenance))
        if outcome.rule:
            ending.message.metadata[extension.RULE] = outcome.rule
        return ending
    if outcome.handoff:
        offer = {extension.HANDOFF: outcome.handoff.model_dump(mode="json")}
        return tasks.status(tasks.COMPLETED, parts.agent_message("", offer))
    return tasks.status(tasks.COMPLETED)
