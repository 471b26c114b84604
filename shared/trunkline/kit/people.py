"""Waiting for a person: the turn ends with a question, and the next one has its answer."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from trunkline.dialogue.answers import Asked, Meaning, Read, stands_by_it
from trunkline.dialogue.choices import as_data, gives_up, listed, named_choice
from trunkline.dialogue.consent import NOTHING_CHANGED, STOPPED
from trunkline.kit.context import RunContext, as_json
from trunkline.kit.reporting import StepNote
from trunkline.kit.runs import Question
from trunkline.kit.steps import Pause, result_of
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import Denied, Refused, TrunklineError
from trunkline_protocols.extension import Approval, Decision, Grant, Json, Terms

Choices = Sequence[str] | Mapping[str, str] | None

_NOT_FOLLOWED = "Sorry, I did not follow that."
_READINGS = {"answer": "Yes, that is my answer", "stop": "No, stop"}


async def ask(ctx: RunContext, question: str, choices: Choices, read: Read | None) -> Any:
    offered = dict(choices) if isinstance(choices, Mapping) else {c: c for c in choices or ()}
    asked = Asked(ctx.turn.hop.skill, question, offered, read)
    text = prompt = f"{question}\n{listed(offered)}".strip()
    while True:
        # Not by the labels, which may show something that changes while the user thinks.
        key = ctx.scope.key("ask", question, list(offered))
        may_refuse = _mark(ctx, key)
        put = Question(key=key, text=prompt, data=as_data(offered) if offered else None)
        given = answer_to(ctx, "question", put)
        answer, meaning = given["text"], Meaning.ANSWER
        if may_refuse and (offered or not _is_value(given)):
            answer, meaning = asked.hear(answer)
        if meaning is Meaning.STOP:
            raise Refused(STOPPED)
        if (understood := asked.value_of(answer)) is not None:
            if meaning is Meaning.UNCLEAR:
                _check_meant(ctx, key, answer)
            return understood
        way_out = ' To stop, say "never mind".' if meaning is Meaning.UNCLEAR else ""
        prompt = f"{_NOT_FOLLOWED}{way_out} {text}"


def _mark(ctx: RunContext, key: str) -> bool:
    """False for an earlier answer with no mark: release 0.1 took it, and may have acted on it."""
    mark, kept = derived_id(key, "may refuse"), ctx.steps.kept
    if key not in kept or key == ctx.turn.answered:
        kept[mark] = {}
    return mark in kept


def _is_value(given: Json) -> bool:
    """The text only stands for a data part, in which a program gave a field's value."""
    data = given["data"]
    return bool(data) and given["text"] in (*data.values(), json.dumps(data))


def _check_meant(ctx: RunContext, asked: str, answer: str) -> None:
    quoted = " ".join(answer[:200].split()) + ("…" if len(answer) > 200 else "")
    text = prompt = (
        f'I cannot tell whether you want to stop. Is "{quoted}" your answer?\n{listed(_READINGS)}'
    )
    while True:
        put = Question(key=ctx.scope.key("meant", asked), text=prompt, data=as_data(_READINGS))
        reply = answer_to(ctx, "question", put)["text"]
        choice = named_choice(reply, _READINGS)
        if choice == "answer" or stands_by_it(reply):
            return
        if choice == "stop" or gives_up(reply):
            raise Refused(STOPPED)
        prompt = f"{_NOT_FOLLOWED} Reply 1 or 2. {text}"


def answer_to(ctx: RunContext, name: str, question: Question) -> Json:
    given = ctx.steps.kept.get(question.key)
    if given is None or question.key == ctx.turn.answered:
        note = StepNote("person", name, question.text, "human")
        outcome = given and {"value": given}
        ctx.steps.records.append(note.record(question.key, ctx.scope, outcome))
    return ctx.steps.answer(question)


def approved(ctx: RunContext, name: str, question: Question) -> Decision:
    """The yes to a proposal. A no raises `Refused`."""
    answer = answer_to(ctx, name, question)["data"] or {}
    if "decision" not in answer:
        raise Denied("only the gateway can deliver an approval")
    decision = Decision.model_validate(answer["decision"])
    if not decision.approved:
        done = ctx.ledger.tools_done()
        extent = f"That change was not made. Before it, these were: {done}."
        raise Refused(decision.reason.replace(NOTHING_CHANGED, extent) if done else decision.reason)
    return decision


def check_covers(grant: Grant, proposal: Approval) -> None:
    """A guardrail may have masked the values that people were shown, and nothing else."""

    def outline(terms: Terms) -> object:
        return terms.action, [(each.skill, each.compensates) for each in terms.effects]

    is_masked = grant.masked and outline(grant.terms) == outline(proposal)
    if grant.terms.digest != proposal.digest and not is_masked:
        raise Denied("the grant is for something other than what was proposed")


async def confirm(ctx: RunContext, given: Json) -> None:
    """A write skill that rests on a guess may be wrong, so wait for its owner's yes.

    `given` is what the first write would be given. A skill has no code for this question, so it
    can catch neither the wait nor a no.
    """
    steps = ctx.steps
    if not ctx.must_confirm or steps.committed or ctx.effect != "write":
        return
    key = _confirmation(ctx)
    async with steps.confirming:
        steps.check_going()
        try:
            if key not in steps.kept:
                await _ask_to_confirm(ctx, key, given)
            result_of(steps.kept[key])
        except (Pause, TrunklineError) as ending:
            steps.end(ending)


def is_confirmed(ctx: RunContext) -> bool:
    return _confirmation(ctx) in ctx.steps.kept


def _confirmation(ctx: RunContext) -> str:
    """Its key. A yes does not cover an answer that was guessed after it."""
    return derived_id(ctx.turn.task_id, "confirmed", *ctx.turn.guessed)


async def _ask_to_confirm(ctx: RunContext, key: str, given: Json) -> None:
    try:
        proposal = Approval(action=ctx.turn.hop.skill, input=ctx.input)
    except ValueError:  # it has a number that terms cannot hold, which the summary still shows
        proposal = Approval(action=ctx.turn.hop.skill)
    data = {"approval": as_json(proposal)}
    question = Question(key=derived_id(key, proposal.digest), text=_summary(ctx, given), data=data)
    decision = approved(ctx, "confirmation", question)
    client = ctx.session.client(ctx.turn, patience=math.inf)

    async def commit() -> None:
        check_covers(await client.commit_approval(decision.approval, confirmation=True), proposal)

    await ctx.steps.run("confirm", key, commit, None, keep=True, writes=False)


def _summary(ctx: RunContext, given: Json) -> str:
    fields, name = ctx.input, ctx.turn.hop.skill
    opening = "I took that as a request for" if ctx.turn.confirm else "This is a request for"
    lines = [f"{opening} {name}. {ctx.description}".strip()]
    lines += _listed(fields)
    if not fields or ctx.turn.told_more:
        more = {key: value for key, value in given.items() if (key, value) not in fields.items()}
        lines += ["It will use:", *_listed(more)] if more and fields else _listed(more)
    return "\n".join([*lines, *assumptions(ctx), "Shall I go ahead?"])


def _listed(fields: Json) -> Iterator[str]:
    for name, value in fields.items():
        if value is not None:
            yield f"- {name.replace('_', ' ')}: {shown(value)}"


def assumptions(ctx: RunContext) -> Iterator[str]:
    """A sentence for each thing that was taken for granted."""
    for name, value in ctx.sources.assumed.items():
        field = f"the {name.replace('_', ' ').replace('.', ' ')}"
        if ctx.sources.of[name] == "carried":
            yield f"I assumed {field} is {shown(value)}, from earlier in this conversation."
        else:
            yield f"I assumed {field} is {shown(value)}, as a language model read your words."
    for key in ctx.turn.guessed[-1:]:
        answer = json.dumps(ctx.turn.steps[key]["text"][:200], ensure_ascii=False)
        yield f"I took {answer} as your answer to my earlier question."


def shown(value: Any) -> str:
    """On one line, so that a value cannot pass for more of the message."""
    plain = isinstance(value, str) and value.isprintable() and value.strip()
    return str(value) if plain else json.dumps(value, ensure_ascii=False)
