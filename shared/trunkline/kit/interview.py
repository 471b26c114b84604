"""Asking a person for what a skill's input still lacks, one field at a time, in plain words."""

import re
from dataclasses import dataclass

from pydantic_core import ErrorDetails

from trunkline.fields import Ambiguous, Found, hint
from trunkline.fields.flags import yes_or_no
from trunkline.kit import people
from trunkline.kit.context import RunContext
from trunkline.kit.form import Form, Slot
from trunkline.kit.questions import ask_for, misfit
from trunkline_protocols.errors import Invalid

_TRIES = 3


@dataclass
class Interview:
    """The questions for one form."""

    ctx: RunContext
    form: Form

    async def complete(self) -> None:
        await self._fill(self.form.whole)
        for attempt in range(_TRIES + 1):
            while slot := self._unsettled():  # an answer may have put another field in doubt
                await self._ask(slot)
            await self._fill(self.form.whole)
            if not (clashing := next(filter(None, map(self._behind, self.form.errors())), None)):
                return
            await self._ask_again(clashing, attempt)

    async def _fill(self, holder: Slot) -> None:
        form = self.form
        for slot in holder.parts:
            if form.is_fixed(slot) or slot.name in form.filled:
                continue
            if not (slot.parts or slot.item(0)):
                if slot.required or slot.name in form.unsettled:
                    await self._ask(slot)
            elif slot.parts and (form.has(slot) or await self._is_wanted(slot)):
                form.begin(slot)
                await self._fill(slot)
            elif not form.has(slot) and not slot.parts and await self._is_wanted(slot):
                await self._fill_list(slot)

    async def _is_wanted(self, slot: Slot) -> bool:
        """An optional object is asked about only if the user has spoken of it."""
        if slot.required or any(name.startswith(f"{slot.name}.") for name in self.form.unsettled):
            return True
        label = str(slot.path[-1]).replace("_", " ")
        named = re.search(rf"\b{re.escape(label.removesuffix('s'))}", self.ctx.turn.text, re.I)
        if not (named and label[3:] and self.form.reads_optional):
            return False
        return await self._agrees(f"Do you want to give the {slot.field.label}?", once=slot.name)

    async def _fill_list(self, slot: Slot) -> None:
        self.form.begin(slot)
        fewest, most = slot.field.items
        count = 0
        while count != most and (item := slot.item(count)):
            more = f"Is there another to add to the {slot.field.label}?"
            if count >= max(fewest, 1) and not await self._agrees(more):
                return
            self.form.begin(item)
            await self._fill(item)
            count += 1

    async def _agrees(self, question: str, once: str = "") -> bool:
        if once in self.form.declined:
            return False
        agreed = await people.ask(self.ctx, question, None, yes_or_no)
        self.form.declined |= {once} if once and not agreed else set()
        return bool(agreed)

    async def _ask(self, slot: Slot, preface: str = "") -> None:
        """Until it has a value. An answer that narrows it down is not counted as a try."""
        form, field, wrong = self.form, slot.field, 0
        said = form.unsettled.pop(slot.name, None)
        while wrong < _TRIES:
            if isinstance(said, Found):
                preface = misfit(field, said)
            earlier = said if isinstance(said, Ambiguous) else None
            said = await ask_for(self.ctx, form, slot, preface, earlier)
            if said is None and not slot.required and not form.has(slot):
                return
            if isinstance(said, Found) and form.put(slot, said.value, "human"):
                return
            narrowed = isinstance(said, Ambiguous) and said.readings and said != earlier
            preface = "" if narrowed or (earlier and earlier.readings) else misfit(field, None)
            wrong += not narrowed
        raise Invalid(
            f"I could not get the {field.label}, so I have stopped. I need {hint(field)}."
        )

    def _unsettled(self) -> Slot | None:
        return next((s for s in self.form.whole.leaves() if s.name in self.form.unsettled), None)

    def _behind(self, error: ErrorDetails) -> list[Slot]:
        """The fields that a validator may be objecting to, of those that a person can change."""
        depth, slots = len(error["loc"]), self.form.changeable()
        within = [s for s in slots if s.path[:depth] == error["loc"][: len(s.path)]]
        said = error["msg"].lower().replace("_", " ")
        named = [s for s in within if str(s.path[-1]).replace("_", " ").lower() in said]
        return [s for s in named or within if self.form.has(s) or s.path == error["loc"]]

    async def _ask_again(self, slots: list[Slot], attempt: int) -> None:
        """First for the last thing that was answered, and then for each."""
        form = self.form
        if not (held := [slot for slot in slots if form.has(slot)]):
            await self._ask(slots[0])
            return
        shown = ", ".join(f"{slot.field.label} {people.shown(form.get(slot))}" for slot in held)
        preface = f"That does not fit {'together' if slots[1:] else 'with the rest'}: {shown}."
        if attempt == _TRIES:
            raise Invalid(f"{preface} So I have stopped.")
        just_answered = not attempt and form.sources.of.get(slots[-1].name) == "human"
        order = [slot.name for slot in form.whole.leaves()]
        in_order = sorted(
            slots, key=lambda s: order.index(s.name) if s.name in order else len(order)
        )
        for slot in slots[-1:] if just_answered else in_order:
            await self._ask(slot, preface)
            if not form.errors():
                return
            preface = ""
