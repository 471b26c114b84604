"""The question for one field: how it is worded, and what its answer says."""

import json
import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from trunkline.dialogue.choices import chosen
from trunkline.dialogue.refusals import ReplyKind, classify
from trunkline.fields import Ambiguous, Field, Found, Kind, Setting, hint, read_answer
from trunkline.fields.field import CALENDAR, NUMBERS
from trunkline.fields.flags import yes_or_no
from trunkline.kit import people
from trunkline.kit.context import RunContext
from trunkline.kit.form import Form, Slot
from trunkline.words.positions import outright, positions_in
from trunkline_protocols.errors import Invalid

TIME_ZONE, LOCALE = "timezone", "locale"
"""The keys of the context that say how its user writes dates and numbers."""

_SKIPS = re.compile(r"(?:skip(?: it)?|none|any|either|whatever|default)[.!]?", re.IGNORECASE)
_PAIR = re.compile(r"([^:=]+)[:=](.+)")
_NOTHING = Ambiguous((), "")


async def ask_for(
    ctx: RunContext, form: Form, slot: Slot, preface: str, earlier: Ambiguous | None
) -> Found | Ambiguous | None:
    """One question and its answer. None leaves an optional field out."""
    field, readings = slot.field, earlier.readings if earlier else ()
    values = {each.label: each.value for each in readings} or {str(o): o for o in field.options}
    question, listed = _wording(slot, list(values) if readings else [])
    choices = {label: label for label in values} if listed else {}
    several, may_skip = field.many and not readings, not (slot.required or form.has(slot))
    if may_skip and len(readings) != 1:
        question += ' To leave it out, say "default".'

    def read(answer: str) -> Any:
        """False tells `ask` that a no is a value, and does not stop the task. None asks again."""
        if field.kind is Kind.BOOLEAN and yes_or_no(answer) is False:
            return False
        if len(readings) == 1 and classify(answer) is ReplyKind.NO:
            return False
        if several and (picked := positions_in(answer, len(choices))):
            return Found([field.options[position - 1] for position in picked], answer)
        if not several and (label := outright(answer, choices)):
            return Found(values[label], answer)
        if may_skip and _SKIPS.fullmatch(answer.strip()):
            return _SKIPS
        result = _read(ctx, form, slot, answer.strip(), earlier) if answer.strip() else None
        if not (result or several or answer.strip().isdecimal()):
            label = chosen(answer, {label: label for label in values})
            result = Found(values[label], answer) if label else None
        is_choosing = bool(choices) and not readings
        if not answer.strip() or (is_choosing and not isinstance(result, Found)):
            return None
        return result or _NOTHING

    said = await people.ask(ctx, f"{preface} {question}".strip(), choices, read)
    if said is False and field.kind is Kind.BOOLEAN:
        return Found(False, "")
    if said is False:
        return None if may_skip else _NOTHING
    return said if isinstance(said, Found | Ambiguous) else None


def _read(
    ctx: RunContext, form: Form, slot: Slot, answer: str, earlier: Ambiguous | None
) -> Found | Ambiguous | None:
    """An answer may also give, or correct, other fields. Those are put in the form."""
    field = slot.field
    if field.kind is Kind.OTHER:
        return Found(_structure_in(answer), answer)
    in_a_list = any(isinstance(part, int) for part in slot.path)
    others = [] if in_a_list else [each for each in form.fields if each.name != field.name]
    results = read_answer(answer, field, others, setting_of(ctx, form, field), earlier=earlier)
    for other in form.open_to_words():
        if other.name != slot.name and (result := results.get(other.name)):
            form.take(other, result, "human")
    return results.get(field.name)


def setting_of(ctx: RunContext, form: Form, *more: Field) -> Setting:
    """As of the last message that was read, so a rerun on another day reads the same date."""
    context, heard_ns = ctx.turn.context, ctx.turn.heard_ns
    has_dates = any(field.kind in CALENDAR for field in (*form.fields, *more))
    zone = _zone(context[TIME_ZONE]) if has_dates and context.get(TIME_ZONE) else UTC
    now = datetime.fromtimestamp(heard_ns.get(ctx.steps.last_answered, heard_ns[""]) / 1e9, zone)
    locale = context.get(LOCALE)
    topic = f"{ctx.turn.hop.skill} {ctx.description} {ctx.turn.text[:500]}"
    return Setting(now, locale if isinstance(locale, str) else None, topic=topic)


def _zone(name: object) -> tzinfo:
    try:
        return ZoneInfo(str(name))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        wanted = "an IANA name, such as Europe/Paris"
        raise Invalid(f"context.{TIME_ZONE} must be {wanted}, not {str(name)[:60]!r}") from None


def _wording(slot: Slot, readings: list[str]) -> tuple[str, bool]:
    """The question, and whether a numbered list follows it. Among numbers, "1" would be unclear."""
    field = slot.field
    own = str(slot.path[-1]).replace("_", " ")
    question = field.description or f"What is the {own}?"
    if field.kind is Kind.BOOLEAN and not field.description:
        question = f"{own.capitalize()}: yes or no?"
    if outer := slot.name.rpartition(".")[0]:
        question = f"{outer.replace('_', ' ').replace('.', ' ').capitalize()}: {question}"
    is_followed = readings or not slot.required or (field.many and field.options)
    question += "." if is_followed and question[-1].isalnum() else ""
    if field.many and field.options and not readings:
        return f"{question} You may name several.", True
    if len(readings) == 1 or (readings and field.kind in NUMBERS):
        return f"{question} Do you mean {' or '.join(readings)}?", False
    return (f"{question} Which do you mean?", True) if readings else (question, bool(field.options))


def misfit(field: Field, found: Found | None) -> str:
    """If only the skill's own validator objects, a hint at the type would mislead."""
    limited = field.schema.keys() - {"type", "format", "title", "description", "default"}
    if found and not (limited or field.many):
        value = people.shown(found.value)[:80]
        return f"That does not fit: I cannot take {value} as the {field.label}."
    return f"That does not fit: I need {hint(field)}."


def _structure_in(answer: str) -> Any:
    """For a type with no fields of its own, such as a `dict` or a union."""
    with suppress(ValueError, RecursionError):
        return json.loads(answer)
    pairs = [_PAIR.fullmatch(each) for each in re.split(r"[,;\n]", answer)]
    return {pair[1].strip(): pair[2].strip() for pair in pairs if pair} if all(pairs) else answer
