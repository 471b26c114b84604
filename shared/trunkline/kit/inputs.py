"""A skill's input: from the data part, the words, the model, the conversation, then by asking."""

import re

from pydantic import BaseModel, ValidationError

from trunkline.fields import read_request, without_null
from trunkline.kit import carrying
from trunkline.kit.agent import Skill
from trunkline.kit.call import Call, context_of
from trunkline.kit.context import RunContext, as_json
from trunkline.kit.filling import fill_with_model
from trunkline.kit.form import Form, Slot
from trunkline.kit.interview import Interview
from trunkline.kit.questions import setting_of
from trunkline.kit.reporting import StepNote
from trunkline.kit.sources import DECIDERS
from trunkline.words.second_thoughts import Corrected
from trunkline_protocols.a2a.parts import derived_id
from trunkline_protocols.errors import Invalid, explain
from trunkline_protocols.extension import Json


async def take_input(skill: Skill, call: Call, given: Json) -> BaseModel:
    """`understand` sees the given fields as JSON, and only once each of them is valid."""
    ctx, schema = context_of(call), skill.spec.input_schema or {}
    whole = Slot((), without_null(schema, schema), schema)
    form = Form(skill.input, whole, dict(given), ctx.sources, not (skill.understand or given))
    _check_given(skill, form)
    for name, value in given.items():
        ctx.sources.note(name, "given", value)
    if not skill.needs_grant:  # or it has what people approved, and nothing may be added to that
        await _understand(skill, call, form)
        unread = _read_words(ctx, form)
        if skill.model_fills:
            await fill_with_model(ctx, form)
        _assume(ctx, form, unread)
        await Interview(ctx, form).complete()
    try:
        input = skill.input.model_validate(form.values, extra="forbid")
    except ValidationError as error:
        raise Invalid(f"bad input for {skill.name}: {explain(error)}") from None
    ctx.input = as_json(input)
    carrying.leave(ctx, (slot.name for slot in form.whole.parts if slot.carried), form.values)
    _record_sources(ctx)
    return input


def _check_given(skill: Skill, form: Form) -> None:
    """A program is told exactly what is wrong, other than that more fields are needed."""
    wrong = [e for e in form.errors() if e["type"] != "missing" or len(e["loc"]) > 1]
    if not all(form.has(slot) for slot in form.whole.parts if slot.required):
        wrong = [error for error in wrong if error["loc"]]  # it is too soon to judge the whole
    if wrong and form.values:
        known = ", ".join(slot.name for slot in form.whole.parts) or "none"
        raise Invalid(f"bad input for {skill.name}: {explain(wrong)} (its fields: {known})")


async def _understand(skill: Skill, call: Call, form: Form) -> None:
    if not skill.understand:
        return
    ctx, given = context_of(call), form.values
    fields, reading = dict(given), call
    while True:
        try:
            form.values = dict(await skill.understand(reading, fields))
            break
        except Corrected as corrected:
            fields, reading = dict(corrected.kept), Call(ctx, text=corrected.text)
    for name in ctx.sources.assumed.keys() - form.values.keys():
        ctx.sources.forget(name)
    for name, value in form.values.items():
        if name not in ctx.sources.of or value != (given | ctx.sources.assumed).get(name):
            ctx.sources.note(name, "given" if name in given else "code", value)


def _read_words(ctx: RunContext, form: Form) -> str:
    """Gives the rest of the text."""
    text, slots = ctx.turn.text, form.open_to_words()
    if not (slots and text.strip()):
        return text
    results = read_request(text, form.fields, setting_of(ctx, form))
    for slot in slots:
        if result := results.get(slot.name):
            form.take(slot, result, "code")
            text = re.sub(re.escape(result.words), " ", text, count=1, flags=re.IGNORECASE)
    return text


def _assume(ctx: RunContext, form: Form, unread: str) -> None:
    for slot in form.whole.parts:
        spoken_of = any(name.partition(".")[0] == slot.name for name in form.unsettled)
        if slot.carried and not (form.has(slot) or spoken_of):
            value = carrying.assume(ctx, slot.name, unread)
            if value is not None and not form.put(slot, value, "carried"):
                ctx.sources.forget(slot.name)


def _record_sources(ctx: RunContext) -> None:
    """Once in a task. A call whose fields were all given pays for no report."""
    mark, sources = derived_id(ctx.turn.task_id, "sources"), ctx.sources.of
    if mark in ctx.steps.kept or {*sources.values()} <= {"given"}:
        return
    ctx.steps.kept[mark] = {}
    for name, source in sources.items():
        note = StepNote("field", f"{name}: {source}", decider=DECIDERS[source])
        ctx.steps.records.append(note.record(derived_id(mark, name), ctx.scope, {"value": None}))
