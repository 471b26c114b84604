"""Waiting for a person: the turn ends with a question, and the next one has its answer."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from trunkline.choices import as_data, chosen, gives_up, listed
from trunkline.kit.runs import Question
from trunkline.kit.stage import Stage, as_json
from trunkline.kit.trail import Note
from trunkline_protocols.errors import Denied, Invalid, Refused
from trunkline_protocols.extension import OWNER, Approval, Decision, Effect, Grant, Json

Choices = Sequence[str] | Mapping[str, str] | None


async def ask(
    stage: Stage, question: str, choices: Choices, read: Callable[[str], Any] | None
) -> Any:
    offered = dict(choices) if isinstance(choices, Mapping) else {c: c for c in choices or ()}
    text = prompt = f"{question}\n{listed(offered)}".strip()
    while True:
        # Not by the labels, which may show something that changes while the user thinks.
        key = stage.scope.key("ask", question, list(offered))
        asked = Question(key=key, text=prompt, data=as_data(offered) if offered else None)
        answer: str = _answer(stage, "question", asked)["text"]
        if gives_up(answer) and answer not in offered:
            raise Refused("Stopped, as you asked.")
        plain = chosen(answer, offered) if offered else answer.strip() or None
        if (understood := read(answer) if read else plain) is not None:
            return understood
        prompt = f"Sorry, I did not follow that. {text}"


async def require_approval(
    stage: Stage, summary: str, effects: Sequence[Effect], role: str | None
) -> Grant:
    if stage.effect != "write":
        what = "only reads here" if stage.bounds else "is a read skill"
        raise Invalid(f"{stage.turn.hop.skill} {what}, and cannot ask for approval")
    proposal = Approval(
        action=stage.turn.hop.skill,
        input=stage.input,
        effects=as_json(effects),
        approver=role or OWNER,
    )
    key = stage.scope.key("approval", proposal.digest, role)
    question = Question(key=key, text=summary, data={"approval": as_json(proposal)})
    answer = _answer(stage, "approval", question)["data"] or {}
    if "decision" not in answer:
        raise Denied("only the gateway can deliver an approval")
    decision = Decision.model_validate(answer["decision"])
    if not decision.approved:
        raise Refused(decision.reason)
    # With no answer it may have been committed, and then we must go through with it.
    path = f"/api/approvals/{quote(decision.approval, safe='')}/commit"
    grant = Grant.model_validate(await stage.api("POST", path, patience=math.inf))
    if grant.terms.digest != proposal.digest:
        raise Denied("the grant is for something other than what was proposed")
    stage.steps.committed = True
    return grant


def _answer(stage: Stage, name: str, question: Question) -> Json:
    given = stage.steps.kept.get(question.key)
    if given is None or question.key == stage.turn.answered:
        note = Note("person", name, question.text, "human")
        outcome = given and {"value": given}
        stage.steps.records.append(note.record(question.key, stage.scope, outcome))
    return stage.steps.answer(question)
