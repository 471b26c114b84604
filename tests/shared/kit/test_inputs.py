"""A skill's typed fields are read from words, and what is still lacking is asked for."""

import datetime as dt
import json
import time
from decimal import Decimal
from typing import Literal

import pytest
from pydantic import BaseModel, Field, field_validator, model_validator

from trunkline import Agent, Call, Unavailable
from trunkline.kit import runs
from trunkline.models import Price, Scripted
from trunkline.testing import offline

__all__ = ["offline"]


class Expense(BaseModel):
    amount: Decimal = Field(gt=0, le=500, description="How much was it?")
    day: dt.date


class Stay(BaseModel):
    start: dt.date
    end: dt.date

    @model_validator(mode="after")
    def _in_order(self):
        if self.end < self.start:
            raise ValueError("SECRET: end is before start")
        return self


class Range(BaseModel):
    low: int = Field(ge=0)
    high: int

    @model_validator(mode="before")
    @classmethod
    def _is_whole(cls, given):
        assert given, "SECRET"
        return given

    @field_validator("high")
    @classmethod
    def _is_higher(cls, high, so_far):
        assert high > so_far.data["low"], "SECRET"
        return high


class Address(BaseModel):
    street: str
    zip: str = Field(pattern=r"^\d{5}$")

    @field_validator("street")
    @classmethod
    def _is_no_box(cls, street):
        assert "box" not in street.lower(), "SECRET"
        return street


class Line(BaseModel):
    product: str
    count: int = Field(ge=1)


class Shipment(BaseModel):
    address: Address
    billing: Address | None = None


class Basket(BaseModel):
    lines: list[Line]


class Pizza(BaseModel):
    toppings: list[Literal["ham", "olives", "basil"]]
    size: Literal["small", "large"] = "small"


class Refund(BaseModel):
    order: str = Field(pattern=r"^W\d{4}$")
    amount: Decimal | None = Field(None, description="The part to refund")


class Claim(Expense):
    purpose: str


@pytest.fixture
def start(offline):
    def start(model, text, *, effect="read", replies=(), context=None, understand=None):
        agent = Agent("desk", "A desk", models={"default": Scripted(*replies)} if replies else {})

        @agent.skill(effect=effect, model_fills=bool(replies), understand=understand)
        async def take(call: Call, input: model) -> model:
            """Take it down."""
            return input

        return offline(agent).call("take", text, context=context)

    return start


def after(reply, *answers):
    for answer in answers:
        reply = reply.answer(answer)
        assert "SECRET" not in reply.text and "Input should" not in reply.text
    return reply


def sources(reply):
    return [step.name for step in reply.steps if step.kind == "field"]


def test_an_amount_and_a_date_are_read_with_nothing_declared(start):
    done = start(Expense, "I spent $42.50 on a taxi on 2026-12-29")
    assert done.data == {"amount": "42.50", "day": "2026-12-29"}
    assert sources(done) == ["amount: code", "day: code"]
    assert "42.50" not in "".join(step.model_dump_json() for step in done.steps)


def test_an_answer_is_read_too_and_may_correct_another_field(start):
    asked = start(Expense, "a taxi on 2026-12-29")
    assert asked.text == "How much was it?"
    done = asked.answer("$42.50, and it was on 2026-12-28")
    assert done.data == {"amount": "42.50", "day": "2026-12-28"}
    assert sorted(sources(done)) == ["amount: human", "day: human"]


def test_what_is_ambiguous_is_asked_about_with_its_readings(start):
    asked = start(Expense, "I spent $12 or $15 on 03/04/2026")
    assert "12" in asked.text and "15" in asked.text
    asked = asked.answer("the second one")
    assert "March" in asked.text and "April" in asked.text
    assert asked.answer("April").data == {"amount": "15", "day": "2026-04-03"}


def test_a_wrong_answer_is_asked_again_in_plain_words_to_the_last(start):
    asked = start(Expense, "I spent $900 on 2026-12-29")
    assert asked.text.endswith("I need an amount above 0 and at most 500. How much was it?")
    ended = after(asked, "lots", "$501", "a fortune")
    assert ended.status == "REJECTED"
    assert ended.text.startswith("I could not get the amount")


def test_a_program_is_told_exactly_what_is_wrong(start):
    assert "less than or equal to 500" in start(Expense, {"amount": "900"}).text
    assert "end is before start" in start(Stay, {"start": "2027-03-05", "end": "2027-03-01"}).text


def test_fields_that_clash_are_asked_for_again(start):
    asked = after(start(Stay, "book a room"), "2027-03-05", "2027-03-01")
    assert asked.text.startswith("That does not fit together: start 2027-03-05, end 2027-03-01.")
    assert asked.answer("2027-03-07").data == {"start": "2027-03-05", "end": "2027-03-07"}
    stubborn = after(start(Stay, "book a room"), *["2027-03-05", "2027-03-01"], "2027-03-01")
    assert after(stubborn, *["2027-03-05", "2027-03-01"] * 2).status == "REJECTED"


def test_validators_that_look_at_other_fields_wait_for_them(start):
    done = after(start(Range, "high is 3"), "-1", "5", "9")
    assert done.data == {"low": 5, "high": 9}


def test_what_the_skills_own_reading_got_wrong_is_asked_for(start):
    async def understand(call, given):
        return {"address": {"street": "PO Box 4"}}

    done = after(start(Shipment, "ship it", understand=understand), "12 Oak Street", "78701")
    assert done.data["address"] == {"street": "12 Oak Street", "zip": "78701"}


def test_today_is_the_users_when_they_wrote_it_however_late_the_rerun(start, monkeypatch):
    noon = dt.datetime(2027, 1, 10, 12, tzinfo=dt.UTC).timestamp()
    clock = type("Clock", (), {"time_ns": lambda: int(noon * 1e9), "time": time.time})
    monkeypatch.setattr(runs, "time", clock)
    asked = start(Expense, "a taxi yesterday", context={"timezone": "Pacific/Kiritimati"})
    noon += 3 * 86400
    assert asked.answer("$5").data["day"] == "2027-01-10"
    assert start(Expense, "$5").answer("today").data["day"] == "2027-01-13"
    assert "IANA" in start(Expense, "$5 today", context={"timezone": "../Mars"}).text


def test_a_nested_object_is_asked_for_field_by_field(start):
    asked = start(Shipment, "ship it")
    assert asked.text == "Address: What is the street?"
    done = after(asked, "PO Box 4", "12 Oak Street", "78701")
    assert done.data == {"address": {"street": "12 Oak Street", "zip": "78701"}, "billing": None}


def test_an_optional_object_is_asked_for_only_if_it_is_spoken_of(start):
    asked = after(start(Shipment, "ship it, with separate billing"), "12 Oak Street", "78701")
    assert asked.text == "Do you want to give the billing?"
    done = after(asked, "yes", "1 Elm Road", "10001")
    assert done.data["billing"] == {"street": "1 Elm Road", "zip": "10001"}
    assert done.data["address"]["zip"] == "78701"


def test_a_list_of_objects_is_asked_for_one_at_a_time(start):
    done = after(start(Basket, "an order"), "mug", "two", "yes", "lamp", "0", "1", "no")
    assert done.data == {"lines": [{"product": "mug", "count": 2}, {"product": "lamp", "count": 1}]}


def test_a_list_of_choices_and_an_optional_field(start):
    wanted = {"toppings": ["ham", "basil"], "size": "large"}
    assert start(Pizza, "a large one with ham and basil").data == wanted
    assert start(Pizza, "a large pizza").answer("1 and 3").data == wanted


@pytest.mark.parametrize(
    ("answers", "amount"),
    [(["yes"], "5"), (["no"], None), (["no, $20"], "20"), (["no, less", "default"], None)],
)
def test_an_optional_value_that_is_in_doubt_can_be_changed_or_left_out(start, answers, amount):
    asked = start(Refund, "refund W1234, I paid $5 for shipping")
    assert asked.text == "The part to refund. Do you mean 5?"
    assert after(asked, *answers).data == {"order": "W1234", "amount": amount}


async def test_through_a_gateway_the_model_is_charged_once_and_a_data_part_keeps_defaults(lab):
    model, written = Scripted({"purpose": "taxi"}, price=Price(input=1000, output=1000)), []
    agent = Agent("desk", "A desk", models={"default": model})

    @agent.skill(effect="write", model_fills=True)
    async def claim(call: Call, input: Claim) -> None:
        """Claim an expense."""
        written.append(input.purpose)

    @agent.skill(effect="read")
    async def quote(call: Call, input: Refund) -> str:
        """Quote a refund."""
        return str(input.amount)

    await lab.start(agent)
    alice = lab.client()
    task = await alice.send("$42.50 for a taxi", skill="desk.claim")
    task = await alice.send("2026-12-29", task=task)
    assert "I assumed the purpose is taxi, as a language model" in task.text
    assert not written
    assert (await alice.send("yes", task=task)).state == "COMPLETED"
    assert (written, len(model.prompts)) == (["taxi"], 1)

    steps = (await alice.api("GET", f"/api/tasks/{task.id}/steps")).json()
    read = {step["name"] for step in steps if step["kind"] == "field"}
    assert read == {"amount: code", "purpose: model", "day: human"}
    (tokens,) = [s["input_tokens"] + s["output_tokens"] for s in steps if s["input_tokens"]]
    tree = (await alice.api("GET", f"/api/tasks/{task.id}/trace")).json()
    assert (tree["tokens"], Decimal(tree["cost"])) == (tokens, Decimal(tokens) / 1000)

    quoted = await alice.send("refund $5", data={"order": "W1234"}, skill="desk.quote")
    assert quoted.text == "None"


def test_the_model_fills_what_code_could_not_and_a_named_write_shows_it(start):
    prompts = []

    def reply(prompt):
        prompts.append(prompt)
        return {"purpose": "taxi", "amount": "999", "day": "some day"}

    asked = start(Claim, "$42.50 for a taxi", effect="write", replies=[reply])
    assert asked.text == "What is the day?"
    asked = asked.answer("2026-12-29")
    assert "I assumed the purpose is taxi, as a language model read your words." in asked.text
    done = asked.approve()
    assert done.data == {"amount": "42.50", "day": "2026-12-29", "purpose": "taxi"}
    assert sources(done) == ["amount: code", "purpose: model", "day: human"]
    assert [list(each.output_schema["properties"]) for each in prompts] == [["day", "purpose"]]


def test_the_model_fills_nested_objects(start):
    lines = {"lines": [{"product": "mug", "count": 2}]}
    assert start(Basket, "a couple of mugs", replies=[json.dumps(lines)]).data == lines
    asked = start(Shipment, "to Oak Street", replies=[{"address": {"street": "Oak Street"}}])
    assert asked.text == "Address: What is the zip?"


@pytest.mark.parametrize("reply", ["no idea", Unavailable("down")])
def test_when_the_model_fails_the_user_is_asked(start, reply):
    asked = start(Claim, "$42.50 on 2026-12-29", replies=[reply])
    assert asked.answer("a taxi").data["purpose"] == "a taxi"
